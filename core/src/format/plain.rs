//! Bits in a byte string, in Redis's order. Reads past the end see zeros.

use super::signature::Encoding;
pub use crate::kernels::read_field;
use crate::kernels::{Kernels, Op, word};
use crate::refuse;
use crate::span::Span;

#[inline]
pub fn mask(position: u64) -> u8 {
    // A load is quicker than a shift by a register on x86-64 without BMI2.
    const MASKS: &[u8; 8] = &[0x80, 0x40, 0x20, 0x10, 8, 4, 2, 1];
    MASKS[position as usize % 8]
}

#[inline]
pub fn get(bytes: &[u8], position: u64) -> bool {
    bytes.get((position / 8) as usize).is_some_and(|byte| byte & mask(position) != 0)
}

/// Applies `op` with ones to the bits of `span`, which lies inside `bytes`.
#[inline]
pub fn paint(bytes: &mut [u8], op: Op, span: Span) {
    let (head, tail) = (0xff >> (span.first % 8), 0xff << (7 - span.last % 8));
    match &mut bytes[(span.first / 8) as usize..=(span.last / 8) as usize] {
        [first, middle @ .., last] => {
            *first = op.apply(*first, head);
            middle.iter_mut().for_each(|byte| *byte = op.apply(*byte, 0xff));
            *last = op.apply(*last, tail);
        }
        only => only[0] = op.apply(only[0], head & tail),
    }
}

/// Counts the bits set in `span`.
pub fn count(bytes: &[u8], span: Span) -> u64 {
    let Some(span) = Span::of_bytes(bytes.len() as u64).and_then(|all| all.intersect(span)) else {
        return 0;
    };
    let covered = &bytes[(span.first / 8) as usize..=(span.last / 8) as usize];
    let before = covered[0] & !(0xff >> (span.first % 8));
    let after = covered[covered.len() - 1] & 0x7f >> (span.last % 8);
    Kernels::active().count(covered) - u64::from(before.count_ones() + after.count_ones())
}

/// How many bits it would change to set `span`, or to clear it.
pub fn alterations(bytes: &[u8], span: Span, on: bool) -> u64 {
    if on { span.count() as u64 - count(bytes, span) } else { count(bytes, span) }
}

/// The first position from `from` on, inside `bytes`, whose bit is `bit`.
#[inline]
pub fn find(bytes: &[u8], bit: bool, from: u64) -> Option<u64> {
    let filler = if bit { 0 } else { 0xff };
    let at = (from / 8) as usize;
    let near = (word(bytes, at) ^ u64::from_ne_bytes([filler; 8])) << (from % 8);
    if near != 0 {
        let found = from.checked_add(near.leading_zeros().into())?;
        return (found / 8 < bytes.len() as u64).then_some(found);
    }
    let at = at + 8 + Kernels::active().find_other(bytes.get(at + 8..)?, filler)?;
    Some(at as u64 * 8 + u64::from((bytes[at] ^ filler).leading_zeros()))
}

pub fn last_set(bytes: &[u8]) -> Option<u64> {
    let mut end = bytes.len();
    for block in bytes.rchunks(4096) {
        end -= block.len();
        if Kernels::active().find_other(block, 0).is_some() {
            let at = end + block.iter().rposition(|&byte| byte != 0)?;
            return Some(at as u64 * 8 + 7 - u64::from(bytes[at].trailing_zeros()));
        }
    }
    None
}

/// The position of set bit number `n`, counted from 0.
pub fn select(bytes: &[u8], mut n: u64) -> Option<u64> {
    const BLOCK: usize = 1024;
    let kernels = Kernels::active();
    for (index, block) in bytes.chunks(BLOCK).enumerate() {
        match n.checked_sub(kernels.count(block)) {
            Some(rest) => n = rest,
            None => return Some((index * BLOCK * 8) as u64 + ones(block).nth(n as usize)?),
        }
    }
    None
}

/// The positions of the set bits, ascending.
pub fn ones(bytes: &[u8]) -> impl Iterator<Item = u64> {
    (0..bytes.len()).step_by(8).flat_map(move |at| {
        let mut bits = word(bytes, at).reverse_bits();
        std::iter::from_fn(move || {
            let lowest = (bits != 0).then(|| bits.trailing_zeros())?;
            bits &= bits - 1;
            Some(at as u64 * 8 + u64::from(lowest))
        })
    })
}

/// Refuses a plain string that begins with `head`, if it would be read as a value of another kind.
pub fn check_head(head: &[u8]) -> crate::Result<()> {
    match Encoding::of(head) {
        Encoding::Plain => Ok(()),
        other => refuse!(
            Argument,
            "the first bytes of the plain string would spell the signature of a {} value; use the \
             sparse encoding, which holds any ids",
            other.name()
        ),
    }
}
