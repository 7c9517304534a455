//! Writes to one bitmap, on either encoding.
//!
//! A write is planned against the bitmap as it is, which may refuse it, and then applied to its
//! buffer. So a command can check all its keys before it changes any. A write that changes nothing
//! only reads its buffer.

use super::read::Bitmap;
use crate::format::sparse::{self, Editor};
use crate::format::{Buffer, Encoding, plain};
use crate::kernels::Op;
use crate::limits::Cost;
use crate::span::Span;
use crate::{Limits, Result, cost, refuse};

/// The most that setting or clearing one id adds to a packed sparse value: an entry and a page.
const BYTES_PER_ID: usize = 32;

/// How many bytes a plain string must grow by to reach `id`.
pub(super) fn plain_growth(bytes: &[u8], id: u64, limits: &Limits) -> Result<usize> {
    if id / 8 >= limits.value_len.max(bytes.len()) as u64 {
        refuse!(
            Argument,
            "id {id} is out of range for a plain string, whose size limit is {} bytes; \
             a sparse bitmap holds any id",
            limits.value_len
        );
    }
    Ok((id as usize / 8 + 1).saturating_sub(bytes.len()))
}

pub(super) fn reach_plain(buffer: &mut impl Buffer, id: u64) -> bool {
    let grows = id / 8 >= buffer.bytes().len() as u64;
    if grows {
        buffer.resize(id as usize / 8 + 1);
    }
    grows
}

/// Setting or clearing spans of ids. Only setting lengthens a bitmap.
#[derive(Debug)]
pub struct SpanEdit<'s> {
    spans: &'s [Span],
    on: bool,
    rebuilds: bool,
    pub cost: Cost,
}

impl<'s> SpanEdit<'s> {
    /// `spans` are normalized: see [`Span::normalize`].
    pub fn plan(bitmap: Bitmap, spans: &'s [Span], on: bool, limits: &Limits) -> Result<Self> {
        if on {
            bitmap.check_has_no_numbers()?;
        }
        let (cost, rebuilds) = match bitmap {
            Bitmap::Sparse(sparse) => sparse::estimate(sparse, spans, on, limits)?,
            Bitmap::Plain(bytes) => {
                let highest = spans.last().filter(|_| on);
                let new_bytes =
                    highest.map_or(Ok(0), |span| plain_growth(bytes, span.last, limits))?;
                let inside = clipped(spans, bytes.len() + new_bytes);
                let work = inside.map(|span| cost::plain_span(span.count() as u64)).sum();
                (Cost { work, new_bytes }, false)
            }
        };
        Ok(Self { spans, on, rebuilds, cost })
    }

    /// Returns how many ids changed.
    pub fn apply(self, buffer: &mut impl Buffer) -> Result<u64> {
        let Self { spans, on, .. } = self;
        if Encoding::of(buffer.bytes()) == Encoding::Sparse {
            return Ok(sparse::apply(buffer, spans, on, self.rebuilds)?);
        }
        if let Some(highest) = spans.last().filter(|_| on) {
            reach_plain(buffer, highest.last);
        }
        let mut changed = 0;
        for span in clipped(spans, buffer.bytes().len()) {
            let alterations = plain::alterations(buffer.bytes(), span, on);
            if alterations > 0 {
                plain::paint(buffer.bytes_mut(), Op::setting(on), span);
            }
            changed += alterations;
        }
        Ok(changed)
    }
}

/// The parts of ascending `spans` that lie in a plain string of `len` bytes.
fn clipped(spans: &[Span], len: usize) -> impl Iterator<Item = Span> {
    spans.iter().map_while(move |span| span.intersect(Span::of_bytes(len as u64)?))
}

/// Checks that [`write_bits`] may write `ids` ids, none above `highest`.
pub fn check_bits(bitmap: Bitmap, ids: usize, highest: u64, limits: &Limits) -> Result<()> {
    bitmap.check_has_no_numbers()?;
    limits.check_new_bytes(match bitmap {
        Bitmap::Plain(bytes) => plain_growth(bytes, highest, limits)?,
        Bitmap::Sparse(sparse) => sparse::growth_for(sparse, ids * BYTES_PER_ID, limits)?,
    })
}

/// The most bytes that setting `id` adds. If this and [`Bitmap::get`] succeed, [`write_bits`] will.
#[inline]
pub fn growth_to_set(bitmap: Bitmap, id: u64, limits: &Limits) -> Result<usize> {
    match bitmap {
        Bitmap::Plain(bytes) => plain_growth(bytes, id, limits),
        Bitmap::Sparse(sparse) => {
            sparse::check_compaction(sparse)?;
            sparse::growth_for(sparse, BYTES_PER_ID, limits)
        }
    }
}

/// What [`write_bits`] did.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Written {
    pub flipped: bool,
    pub lengthened: bool,
}

/// Gives each id its bit, and makes the bitmap reach `highest` as `SETBIT` would.
pub fn write_bits(
    buffer: &mut impl Buffer,
    bits: impl IntoIterator<Item = (u64, bool)>,
    highest: u64,
) -> Result<Written> {
    let mut flipped = false;
    if Encoding::of(buffer.bytes()) == Encoding::Sparse {
        let mut editor = Editor::open(buffer)?;
        for (id, on) in bits {
            flipped |= editor.set(id, on)?;
        }
        let lengthened = editor.reach(highest);
        editor.finish();
        return Ok(Written { flipped, lengthened });
    }
    let lengthened = reach_plain(buffer, highest);
    for (id, on) in bits {
        if plain::get(buffer.bytes(), id) != on {
            buffer.bytes_mut()[id as usize / 8] ^= plain::mask(id);
            flipped = true;
        }
    }
    Ok(Written { flipped, lengthened })
}
