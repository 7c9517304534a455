//! Boolean operations and population counts.

use fearless_simd::{dispatch, prelude::*};

use super::level::Kernels;
use super::line::{LINE, Line, STREAMS, any, lines, lines_mut, load, read, write, zeros};
use super::prefetch::prefetch;

/// The lines that are asked for ahead, shared among a kernel's streams. Further is slower.
const LINES_AHEAD: usize = 32;

/// The totals for a square of this many rows and columns fill half the registers of AVX-512.
pub const SIDE: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    And,
    Or,
    Xor,
    /// The left operand without the right.
    AndNot,
}

impl Op {
    /// The operation that sets the bits of its right operand if `on`, and otherwise clears them.
    pub fn setting(on: bool) -> Self {
        if on { Self::Or } else { Self::AndNot }
    }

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

/// Evaluates `$body` with the slice `$streams` as an array. Its loop over them then unrolls, which
/// gives each stream a load instruction of its own for the hardware prefetcher to follow.
macro_rules! with_fixed_count {
    ($streams:ident => $body:expr) => {
        with_fixed_count!($streams => $body, 1 2 3 4 5 6 7 8)
    };
    ($streams:ident => $body:expr, $($count:literal)*) => {
        match $streams.len() {
            $($count => {
                let $streams: [_; $count] = std::array::from_fn(|index| $streams[index]);
                $body
            })*
            _ => unreachable!("a kernel reads 1 to {STREAMS} streams"),
        }
    };
}

impl Kernels {
    /// Sets `out` to `first op rest[0] op rest[1] ...`, and tells whether any bit is set.
    /// Without `first`, `out` itself is the first operand. `rest` has 1 to [`STREAMS`] operands.
    pub fn fold(self, op: Op, out: &mut [u8], first: Option<&[u8]>, rest: &[&[u8]]) -> bool {
        with_fixed_count!(rest => self.fold_fixed(op, out, first, rest))
    }

    fn fold_fixed<const N: usize>(
        self,
        op: Op,
        out: &mut [u8],
        first: Option<&[u8]>,
        rest: [&[u8]; N],
    ) -> bool {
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

    /// Counts the bits that each of `columns` shares with each of `rows`. A line is loaded once for
    /// all its pairs, so the more columns, the less it waits for the cache.
    pub fn count_pairs<const N: usize>(
        self,
        rows: [&[u8]; SIDE],
        columns: [&[u8]; N],
    ) -> [[u64; SIDE]; N] {
        dispatch!(self.simd, simd => count_pairs(simd, rows, columns))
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
        for group in rows.chunks(STREAMS) {
            with_fixed_count!(group => warm(group));
        }
    }
}

fn warm<const N: usize>(rows: [&[u8]; N]) {
    let longest = rows.iter().map(|row| row.len()).max().unwrap_or(0);
    let touch = |sum, at| rows.iter().fold(sum, |sum, row| sum ^ row.get(at).unwrap_or(&0));
    std::hint::black_box((0..longest).step_by(LINE).fold(0, touch));
}

#[inline(always)]
fn fold<S: Simd, const N: usize>(
    simd: S,
    op: Op,
    out: &mut [u8],
    first: Option<&[u8]>,
    rest: [&[u8]; N],
) -> bool {
    let (mut seen, out) = (zeros(simd), lines_mut(out));
    // The lines that every input has need no check of their bounds.
    let whole =
        rest.iter().chain(&first).fold(out.len(), |whole, bytes| whole.min(bytes.len() / LINE));
    let (first_lines, rest_lines) =
        (first.map(|bytes| lines(bytes, whole)), rest.map(|bytes| lines(bytes, whole)));
    for (index, line) in out[..whole].iter_mut().enumerate() {
        let first = first_lines.map_or(&*line, |lines| &lines[index]);
        prefetch(first, LINES_AHEAD / N * LINE);
        let mut value = read(simd, first);
        for source in rest_lines {
            prefetch(source.as_flattened(), (index + LINES_AHEAD / N) * LINE);
            value = op.apply(value, read(simd, &source[index]));
        }
        write(line, value);
        seen |= value;
    }
    for (index, line) in out.iter_mut().enumerate().skip(whole) {
        let mut value = load(
            simd,
            first.map_or(&line[..], |first| first.get(index * LINE..).unwrap_or_default()),
            0,
        );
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
        prefetch(line, LINES_AHEAD * LINE);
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

#[inline(always)]
fn count_pairs<S: Simd, const N: usize>(
    simd: S,
    rows: [&[u8]; SIDE],
    columns: [&[u8]; N],
) -> [[u64; SIDE]; N] {
    let whole = rows.iter().chain(&columns).map(|bytes| bytes.len() / LINE).min().unwrap_or(0);
    let (row_lines, column_lines) =
        (rows.map(|row| lines(row, whole)), columns.map(|column| lines(column, whole)));
    let mut totals = [[zeros(simd); SIDE]; N];
    for index in 0..whole {
        for (totals, column) in totals.iter_mut().zip(column_lines) {
            let line = read(simd, &column[index]);
            for (total, row) in totals.iter_mut().zip(row_lines) {
                *total += (read(simd, &row[index]) & line).count_ones();
            }
        }
    }
    let mut counts = [[0; SIDE]; N];
    for (column, row) in (0..N).flat_map(|column| (0..SIDE).map(move |row| (column, row))) {
        counts[column][row] = totals[column][row].reduce_sum();
        let (a, b) = (&rows[row][whole * LINE..], &columns[column][whole * LINE..]);
        if !a.is_empty() && !b.is_empty() {
            counts[column][row] += count_both(simd, a, b);
        }
    }
    counts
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
