//! Boolean operations and population counts.

use fearless_simd::{dispatch, prelude::*};

use super::line::{LINE, Line, any, lines_mut, load, read, write, zeros};
use super::{Kernels, STREAMS};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Op {
    And,
    Or,
    Xor,
    /// The left operand without the right.
    AndNot,
}

impl Op {
    #[inline(always)]
    pub fn apply<T>(self, a: T, b: T) -> T
    where
        T: std::ops::BitAnd<Output = T>
            + std::ops::BitOr<Output = T>
            + std::ops::BitXor<Output = T>
            + std::ops::Not<Output = T>,
    {
        match self {
            Self::And => a & b,
            Self::Or => a | b,
            Self::Xor => a ^ b,
            Self::AndNot => a & !b,
        }
    }
}

impl Kernels {
    /// Sets `out` to `first op rest[0] op rest[1] ...`, and tells whether any bit is set.
    /// Without `first`, `out` itself is the first operand.
    pub fn fold(self, op: Op, out: &mut [u8], first: Option<&[u8]>, rest: &[&[u8]]) -> bool {
        // A constant `op` in each call keeps the choice out of the loop.
        dispatch!(self.simd, simd => match op {
            Op::And => fold(simd, Op::And, out, first, rest),
            Op::Or => fold(simd, Op::Or, out, first, rest),
            Op::Xor => fold(simd, Op::Xor, out, first, rest),
            Op::AndNot => fold(simd, Op::AndNot, out, first, rest),
        })
    }

    pub fn count(self, bytes: &[u8]) -> u64 {
        dispatch!(self.simd, simd => count(simd, bytes))
    }

    /// Counts the bits set in both.
    pub fn count_both(self, a: &[u8], b: &[u8]) -> u64 {
        dispatch!(self.simd, simd => count_both(simd, a, b))
    }

    /// Counts the runs of consecutive set bits.
    pub fn count_runs(self, bytes: &[u8]) -> u64 {
        dispatch!(self.simd, simd => count_runs(simd, bytes))
    }

    /// The index of the first byte that is not `filler`.
    pub fn find_other(self, bytes: &[u8], filler: u8) -> Option<usize> {
        dispatch!(self.simd, simd => find_other(simd, bytes, filler))
    }

    /// Pulls `rows` into the cache, [`STREAMS`] at a time, for work that takes them one by one.
    pub fn warm(self, rows: &[&[u8]]) {
        let mut sum = 0;
        for group in rows.chunks(STREAMS) {
            let longest = group.iter().map(|row| row.len()).max().unwrap_or(0);
            for at in (0..longest).step_by(LINE) {
                sum = group.iter().fold(sum, |sum, row| sum ^ row.get(at).unwrap_or(&0));
            }
        }
        std::hint::black_box(sum);
    }
}

#[inline(always)]
fn fold<S: Simd>(simd: S, op: Op, out: &mut [u8], first: Option<&[u8]>, rest: &[&[u8]]) -> bool {
    let mut seen = zeros(simd);
    for (index, line) in lines_mut(out).iter_mut().enumerate() {
        let mut value = match first {
            Some(first) => load(simd, first, index),
            None => read(simd, line),
        };
        for source in rest {
            value = op.apply(value, load(simd, source, index));
        }
        write(line, value);
        seen |= value;
    }
    any(seen)
}

#[inline(always)]
fn count<S: Simd>(simd: S, bytes: &[u8]) -> u64 {
    let (lines, tail) = bytes.as_chunks();
    let mut total = zeros(simd);
    for line in lines {
        total += read(simd, line).count_ones();
    }
    total.reduce_sum() + tail.iter().map(|byte| u64::from(byte.count_ones())).sum::<u64>()
}

#[inline(always)]
fn count_both<S: Simd>(simd: S, a: &[u8], b: &[u8]) -> u64 {
    let whole = a.len().min(b.len()) / LINE;
    let mut total = (load(simd, a, whole) & load(simd, b, whole)).count_ones();
    for (a, b) in a.as_chunks().0.iter().zip(b.as_chunks().0) {
        total += (read(simd, a) & read(simd, b)).count_ones();
    }
    total.reduce_sum()
}

/// A run ends at each set bit whose successor is clear.
#[inline(always)]
fn count_runs<S: Simd>(simd: S, bytes: &[u8]) -> u64 {
    let following = bytes.get(8..).unwrap_or_default();
    let mut total = zeros(simd);
    for index in 0..bytes.len().div_ceil(LINE) {
        let words = load(simd, bytes, index).swap_bytes();
        let next_words = load(simd, following, index).swap_bytes();
        total += (words & !((words << 1) | (next_words >> 63))).count_ones();
    }
    total.reduce_sum()
}

#[inline(always)]
fn find_other<S: Simd>(simd: S, bytes: &[u8], filler: u8) -> Option<usize> {
    let fill = Line::splat(simd, u64::from_ne_bytes([filler; 8]));
    let mut skipped = 0;
    for line in bytes.as_chunks().0 {
        if read(simd, line).simd_eq(fill).any_false() {
            break;
        }
        skipped += LINE;
    }
    Some(skipped + bytes[skipped..].iter().position(|&byte| byte != filler)?)
}
