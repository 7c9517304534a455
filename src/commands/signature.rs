//! Keeps a write from turning a plain string into something else.
//!
//! A sparse bitmap or a Bloom filter is known by a signature in its first 16 bytes. A plain bitmap
//! whose lowest ids spelled one would from then on be read as a damaged value of that kind.

use bitmill_core::bitmap::fields::bitfield::{self, Action, Operation};
use bitmill_core::format::plain;
use bitmill_core::kernels::Op;
use bitmill_core::{Bitmap, Encoding, Result, Span};

use crate::request::Request;

/// The ids whose bits lie where a signature would.
const HEAD: Span = Span { first: 0, last: 127 };

/// Refuses a plain value that would begin with these bytes.
pub fn check_head(request: &Request, head: &[u8]) -> Result<()> {
    // An older primary made no such check, and a replica must not refuse its writes.
    if request.context.is_replaying() { Ok(()) } else { plain::check_head(head) }
}

/// Checks setting or clearing ascending spans of ids.
#[inline]
pub fn check_spans(request: &Request, bitmap: Bitmap, spans: &[Span], on: bool) -> Result<()> {
    let (Bitmap::Plain(bytes), [Span { first: ..=127, .. }, ..]) = (bitmap, spans) else {
        return Ok(());
    };
    let (mut head, len) = ([0; 16], bytes.len().min(16));
    head[..len].copy_from_slice(&bytes[..len]);
    for span in spans.iter().map_while(|span| span.intersect(HEAD)) {
        plain::paint(&mut head, if on { Op::Or } else { Op::AndNot }, span);
    }
    check_head(request, &head)
}

/// Checks each step of a `BITFIELD`, by running it on a copy of the string's start.
pub fn check_fields(request: &Request, bitmap: Bitmap, operations: &[Operation]) -> Result<()> {
    let writes = || operations.iter().filter(|operation| operation.action != Action::Get);
    let end_of = |write: &Operation| write.position + u64::from(write.kind.width);
    if bitmap.encoding() != Encoding::Plain || writes().all(|write| write.position > HEAD.last) {
        return Ok(());
    }
    // A carry travels through overlapping fields, so the copy holds every field linked to the head.
    let mut sorted: Vec<_> = writes().collect();
    sorted.sort_unstable_by_key(|write| write.position);
    let end = sorted.into_iter().fold(HEAD.last + 1, |end, write| {
        if write.position < end { end.max(end_of(write)) } else { end }
    });
    let mut copy = bitmap.as_bytes()[..bitmap.size().min(end.div_ceil(8) as usize)].to_vec();
    for write in writes().filter(|write| write.position < end) {
        bitfield::write(&mut copy, &[*write], end - 1)?;
        check_head(request, &copy)?;
    }
    Ok(())
}
