//! Sums, ranks and slices packed fields, a vector at a time.

use std::borrow::Cow;

use fearless_simd::{dispatch, mask8x64, mask32x16, prelude::*, u8x64, u16x32, u32x16};

use super::level::Kernels;
use super::line::{LINE, Line, lines_mut};
use super::unpack::{Packed, Unpacker};
use super::word::word;

/// How many edges one pass compares with. Their counts stay in registers.
const EDGES: usize = 12;
/// So many vectors can be added up before a lane may overflow.
const BYTE_ROUNDS: usize = 128;
const WORD_ROUNDS: usize = 4096;

/// The sum, the lowest and the highest of some unsigned numbers. With none, `min` is above `max`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Summary {
    pub sum: u128,
    pub min: u64,
    pub max: u64,
}

impl Summary {
    pub const EMPTY: Self = Self { sum: 0, min: u64::MAX, max: 0 };

    #[inline]
    pub fn add(&mut self, value: u64) {
        self.merge_unless_empty(value.into(), value, value);
    }

    #[inline]
    fn merge_unless_empty(&mut self, sum: u128, min: u64, max: u64) {
        if min <= max {
            *self = Self { sum: self.sum + sum, min: self.min.min(min), max: self.max.max(max) };
        }
    }
}

/// Calls `$bytes` for fields of up to 8 bits and `$words` for wider ones, with their unpacker.
/// The fields must [have lanes](Packed::has_lanes).
macro_rules! by_lanes {
    ($kernels:expr, $fields:expr, $bytes:ident, $words:ident, $($argument:expr),*) => {
        dispatch!($kernels.simd, simd => match $fields.width {
            8 => $bytes(simd, Unpacker::<_, true>::of_bytes(simd, $fields), $($argument),*),
            ..8 => $bytes(simd, Unpacker::<_, false>::of_bytes(simd, $fields), $($argument),*),
            32 => $words(simd, Unpacker::<_, true>::of_words(simd, $fields), $($argument),*),
            _ => $words(simd, Unpacker::<_, false>::of_words(simd, $fields), $($argument),*),
        })
    };
}

impl Kernels {
    /// Summarises the fields whose bits are set in `mask`.
    pub fn summarise(self, fields: Packed, mask: &[u8]) -> Summary {
        if Packed::has_lanes(fields.width) {
            let mask = &*in_whole_words(mask);
            return by_lanes!(self, fields, summarise_bytes, summarise_words, mask);
        }
        let mut summary = Summary::EMPTY;
        for at in (0..mask.len()).step_by(8) {
            let mut bits = word(mask, at);
            while bits != 0 {
                summary.add(fields.get(at as u64 * 8 + 63 - u64::from(bits.trailing_zeros())));
                bits &= bits - 1;
            }
        }
        summary
    }

    /// For each of `edges`, counts the fields that are no higher and whose bits are set in `mask`.
    /// The fields must [have lanes](Packed::has_lanes), and the edges must fit their width.
    pub fn count_at_most(self, fields: Packed, mask: &[u8], edges: &[u64], totals: &mut [u64]) {
        let (mask, chosen) = (&*in_whole_words(mask), self.count(mask));
        for (edges, totals) in edges.chunks(EDGES).zip(totals.chunks_mut(EDGES)) {
            let edges = std::array::from_fn(|at| edges.get(at).copied().unwrap_or(0));
            let above = by_lanes!(self, fields, count_bytes_above, count_words_above, mask, edges);
            totals.iter_mut().zip(above).for_each(|(total, above)| *total += chosen - above);
        }
    }

    /// Writes fields of up to 8 bits as bit-sliced numbers of `depth` planes, at most 8.
    pub fn slice(self, numbers: &mut [u8], depth: usize, fields: Packed) {
        dispatch!(self.simd, simd => slice(Unpacker::of_bytes(simd, fields), numbers, depth));
    }
}

fn in_whole_words(mask: &[u8]) -> Cow<'_, [u8]> {
    let mut mask = Cow::Borrowed(mask);
    if !mask.len().is_multiple_of(8) {
        let len = mask.len().next_multiple_of(8);
        mask.to_mut().resize(len, 0);
    }
    mask
}

/// All ones in the lanes whose bits are set.
#[inline(always)]
fn chosen_bytes<S: Simd>(simd: S, bits: &[u8; 8]) -> u8x64<S> {
    mask8x64::from_bitmask(simd, u64::from_le_bytes(*bits)).to_vector().bitcast()
}

#[inline(always)]
fn chosen_words<S: Simd>(simd: S, bits: &[u8; 2]) -> u32x16<S> {
    mask32x16::from_bitmask(simd, u16::from_le_bytes(*bits).into()).to_vector().bitcast()
}

/// The sum of the bytes of each 16-bit lane.
#[inline(always)]
fn in_pairs<S: Simd>(bytes: u8x64<S>) -> u16x32<S> {
    let pairs: u16x32<S> = bytes.bitcast();
    (pairs & 0xff) + (pairs >> 8)
}

/// A field that is not chosen counts as 0 for the sum and the highest, and as all ones for the
/// lowest.
#[inline(always)]
fn summarise_bytes<S: Simd, const FILLS: bool>(
    simd: S,
    fields: Unpacker<S, FILLS>,
    mask: &[u8],
) -> Summary {
    let mut summary = Summary::EMPTY;
    for (first, mask) in (0..).step_by(BYTE_ROUNDS).zip(mask.as_chunks().0.chunks(BYTE_ROUNDS)) {
        let (mut min, mut max) = (u8x64::splat(simd, u8::MAX), u8x64::splat(simd, 0));
        let mut sums = u16x32::splat(simd, 0);
        for (index, bits) in (first..).zip(mask) {
            let (values, chosen) = (fields.bytes(index), chosen_bytes(simd, bits));
            sums += in_pairs(values & chosen);
            (min, max) = (min.min(values | !chosen), max.max(values & chosen));
        }
        let pairs: u32x16<S> = sums.bitcast();
        let sum = ((pairs & 0xffff) + (pairs >> 16)).reduce_sum();
        summary.merge_unless_empty(sum.into(), min.reduce_min().into(), max.reduce_max().into());
    }
    summary
}

#[inline(always)]
fn summarise_words<S: Simd, const FILLS: bool>(
    simd: S,
    fields: Unpacker<S, FILLS>,
    mask: &[u8],
) -> Summary {
    let (zero, mut summary) = (u32x16::splat(simd, 0), Summary::EMPTY);
    for (first, mask) in (0..).step_by(WORD_ROUNDS).zip(mask.as_chunks().0.chunks(WORD_ROUNDS)) {
        let (mut min, mut max, mut lows, mut highs) = (!zero, zero, zero, zero);
        for (index, bits) in (first..).zip(mask) {
            let (values, chosen) = (fields.words(index), chosen_words(simd, bits));
            (lows, highs) = (lows + (values & chosen & 0xffff), highs + ((values & chosen) >> 16));
            (min, max) = (min.min(values | !chosen), max.max(values & chosen));
        }
        let sum = u128::from(lows.reduce_sum()) + (u128::from(highs.reduce_sum()) << 16);
        summary.merge_unless_empty(sum, min.reduce_min().into(), max.reduce_max().into());
    }
    summary
}

/// A field that is not chosen counts as 0, which is above no edge.
#[inline(always)]
fn count_bytes_above<S: Simd, const FILLS: bool>(
    simd: S,
    fields: Unpacker<S, FILLS>,
    mask: &[u8],
    edges: [u64; EDGES],
) -> [u64; EDGES] {
    let mut totals = [0; EDGES];
    for (first, mask) in (0..).step_by(BYTE_ROUNDS).zip(mask.as_chunks().0.chunks(BYTE_ROUNDS)) {
        let mut counts = [u8x64::splat(simd, 0); EDGES];
        for (index, bits) in (first..).zip(mask) {
            let values = fields.bytes(index) & chosen_bytes(simd, bits);
            for (count, edge) in counts.iter_mut().zip(edges) {
                *count = values.simd_gt(edge as u8).select(*count + 1, *count);
            }
        }
        for (total, count) in totals.iter_mut().zip(counts) {
            *total += u64::from(in_pairs(count).reduce_sum());
        }
    }
    totals
}

#[inline(always)]
fn count_words_above<S: Simd, const FILLS: bool>(
    simd: S,
    fields: Unpacker<S, FILLS>,
    mask: &[u8],
    edges: [u64; EDGES],
) -> [u64; EDGES] {
    let (mut counts, mut totals) = ([u32x16::splat(simd, 0); EDGES], [0; EDGES]);
    for (index, bits) in mask.as_chunks().0.iter().enumerate() {
        let values = fields.words(index) & chosen_words(simd, bits);
        for (count, edge) in counts.iter_mut().zip(edges) {
            *count = values.simd_gt(edge as u32).select(*count + 1, *count);
        }
    }
    for (total, count) in totals.iter_mut().zip(counts) {
        *total = count.reduce_sum().into();
    }
    totals
}

#[inline(always)]
fn slice<S: Simd>(fields: Unpacker<S, false>, numbers: &mut [u8], depth: usize) {
    for (line, planes) in lines_mut(numbers).chunks_exact_mut(depth).enumerate() {
        for word in 0..LINE / 8 {
            let mut values =
                fields.bytes(line * 8 + word).bitcast::<Line<S>>() << (8 - depth as u32);
            for plane in planes.iter_mut().rev() {
                let tops = values.to_bytes().cast_signed().simd_lt(0).to_bitmask();
                plane.as_chunks_mut().0[word] = tops.to_le_bytes();
                values += values;
            }
        }
    }
}
