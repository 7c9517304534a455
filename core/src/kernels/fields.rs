//! Unpacks packed fields into the lanes of a vector, to sum them or to slice them into bits.
//!
//! Within each group of eight, the last field goes in the first lane. That is the order of the bits
//! of a mask, since Redis numbers the bits of a byte from its highest.

use std::borrow::Cow;

use fearless_simd::{dispatch, mask8x64, mask32x16, prelude::*, u8x16, u8x64, u16x32, u32x16};

use super::level::Kernels;
use super::line::{LINE, Line, lines_mut, padded};
use super::prefetch::prefetch;
use super::word::{read_field, word};

/// How many edges one pass compares with. Their counts stay in registers.
const EDGES: usize = 6;

/// Of some unsigned numbers. With none, `min` is above `max`.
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
        self.merge(value.into(), value, value);
    }

    #[inline]
    fn merge(&mut self, sum: u128, min: u64, max: u64) {
        *self = Self { sum: self.sum + sum, min: self.min.min(min), max: self.max.max(max) };
    }
}

/// Packed fields, each of which is read as its bits with `flip` inverted. Inverting the sign bit
/// turns signed fields into unsigned ones of the same order.
#[derive(Clone, Copy)]
pub struct Packed<'r> {
    pub bytes: &'r [u8],
    pub width: u32,
    pub flip: u64,
}

impl Packed<'_> {
    #[inline]
    pub fn get(self, position: u64) -> u64 {
        read_field(self.bytes, position * u64::from(self.width), self.width) ^ self.flip
    }

    /// Whether [`Kernels::summarise`] takes fields of this width a vector at a time.
    pub fn has_lanes(width: u32) -> bool {
        // Up to 25 bits, a field lies within four bytes wherever it starts.
        width <= 25 || width == 32
    }
}

impl Kernels {
    /// Summarises the fields whose bits are set in `mask`.
    pub fn summarise(self, fields: Packed, mask: &[u8]) -> Summary {
        let mask = &*in_whole_words(mask);
        if fields.width <= 8 {
            dispatch!(self.simd, simd => summarise_bytes(simd, fields, mask))
        } else if Packed::has_lanes(fields.width) {
            dispatch!(self.simd, simd => summarise_words(simd, fields, mask))
        } else {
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
    }

    /// For each of `edges`, counts the fields that are no higher and whose bits are set in `mask`.
    /// The fields must [have lanes](Packed::has_lanes), and the edges must fit their width.
    pub fn count_at_most(self, fields: Packed, mask: &[u8], edges: &[u64], totals: &mut [u64]) {
        let mask = &*in_whole_words(mask);
        for (edges, totals) in edges.chunks(EDGES).zip(totals.chunks_mut(EDGES)) {
            let edges = std::array::from_fn(|at| edges.get(at).copied().unwrap_or(0));
            let counts = dispatch!(self.simd, simd => count_at_most(simd, fields, mask, edges));
            totals.iter_mut().zip(counts).for_each(|(total, count)| *total += count);
        }
    }

    /// Writes fields of up to 8 bits as bit-sliced numbers of `depth` planes, at most 8.
    pub fn slice(self, numbers: &mut [u8], depth: usize, fields: Packed) {
        dispatch!(self.simd, simd => slice(simd, numbers, depth, fields));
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

/// Sixteen bytes from each of four `offsets` past byte `at`, with zeros past the end.
#[inline(always)]
fn blocks<S: Simd>(simd: S, bytes: &[u8], at: usize, offsets: [usize; 4]) -> u8x64<S> {
    prefetch(bytes, at + 16 * LINE);
    let (rest, spare);
    rest = bytes.get(at..).unwrap_or_default();
    let line: &[u8; LINE] = match rest.first_chunk() {
        Some(line) => line,
        None => {
            spare = padded(rest);
            &spare
        }
    };
    if offsets == [0, 16, 32, 48] {
        return u8x64::load_array_ref(simd, line);
    }
    macro_rules! block {
        ($index:literal) => {
            u8x16::from_slice(simd, &line[offsets[$index].min(LINE - 16)..][..16])
        };
    }
    block!(0).combine(block!(1)).combine(block!(2).combine(block!(3)))
}

/// Spreads 64 fields of up to 8 bits over a byte each.
struct ToBytes<'r, S: Simd> {
    fields: Packed<'r>,
    shuffle: u8x64<S>,
}

impl<'r, S: Simd> ToBytes<'r, S> {
    #[inline(always)]
    fn new(simd: S, fields: Packed<'r>) -> Self {
        // Eight fields take `width` bytes, which become one little-endian word.
        let width = fields.width as usize;
        let source = |at: usize| (at / 8 % 2 * width + (width - 1).saturating_sub(at % 8)) as u8;
        Self { fields, shuffle: u8x64::from_fn(simd, source) }
    }

    #[inline(always)]
    fn get(&self, simd: S, index: usize) -> u8x64<S> {
        let (width, pair) = (self.fields.width, 2 * self.fields.width as usize);
        let blocks =
            blocks(simd, self.fields.bytes, index * 4 * pair, [0, pair, 2 * pair, 3 * pair]);
        let mut words: Line<S> = blocks.swizzle_dyn_within_blocks(self.shuffle).bitcast();
        if width < 8 {
            // Each round moves the upper half of every group of fields to its own half of a lane.
            for (half, lanes) in [(4, 1), (2, 0x1_0000_0001), (1, 0x1_0001_0001_0001)] {
                let lower = ((1 << (half * width)) - 1) * lanes;
                words = words & lower | words << (half * (8 - width)) & (lower << (half * 8));
            }
        }
        words.to_bytes() ^ self.fields.flip as u8
    }
}

#[inline(always)]
fn summarise_bytes<S: Simd>(simd: S, fields: Packed, mask: &[u8]) -> Summary {
    /// A 16-bit lane can take this many pairs of bytes.
    const ROUNDS: usize = 128;
    let (unpacker, mut summary) = (ToBytes::new(simd, fields), Summary::EMPTY);
    for (first, words) in (0..).step_by(ROUNDS).zip(mask.as_chunks().0.chunks(ROUNDS)) {
        let (mut min, mut max) = (u8x64::splat(simd, u8::MAX), u8x64::splat(simd, 0));
        let (mut sums, mut seen) = (u16x32::splat(simd, 0), 0);
        for (index, bits) in (first..).zip(words) {
            let (bits, values) = (u64::from_le_bytes(*bits), unpacker.get(simd, index));
            let (mut or_zero, mut or_ones) = (values, values);
            if bits != u64::MAX {
                let chosen: u8x64<S> = mask8x64::from_bitmask(simd, bits).to_vector().bitcast();
                (or_zero, or_ones) = (values & chosen, values | !chosen);
            }
            let pairs: u16x32<S> = or_zero.bitcast();
            sums += (pairs & 0xff) + (pairs >> 8);
            (min, max, seen) = (min.min(or_ones), max.max(or_zero), seen | bits);
        }
        if seen != 0 {
            let sum: u32 = sums.to_array().into_iter().map(u32::from).sum();
            summary.merge(sum.into(), min.reduce_min().into(), max.reduce_max().into());
        }
    }
    summary
}

/// Spreads 16 fields of 9 to 25 bits, or of 32, over four bytes each.
struct ToWords<'r, S: Simd> {
    fields: Packed<'r>,
    /// A block of sixteen bytes holds four fields. These are where the blocks start.
    offsets: [usize; 4],
    shuffle: u8x64<S>,
    /// The bits of its first byte that come before each field.
    skipped: u32x16<S>,
}

impl<'r, S: Simd> ToWords<'r, S> {
    #[inline(always)]
    fn new(simd: S, fields: Packed<'r>) -> Self {
        let start = |lane: usize| (lane / 8 * 8 + 7 - lane % 8) * fields.width as usize;
        let offsets = [3, 7, 11, 15].map(|lane| start(lane) / 8);
        let source = |at: usize| (start(at / 4) / 8 - offsets[at / 16] + 3 - at % 4) as u8;
        let skipped = u32x16::from_fn(simd, |lane| start(lane) as u32 % 8);
        Self { fields, offsets, shuffle: u8x64::from_fn(simd, source), skipped }
    }

    #[inline(always)]
    fn get(&self, simd: S, index: usize) -> u32x16<S> {
        let Packed { bytes, width, flip } = self.fields;
        let blocks = blocks(simd, bytes, index * 2 * width as usize, self.offsets);
        let words: u32x16<S> = blocks.swizzle_dyn_within_blocks(self.shuffle).bitcast();
        (words << self.skipped >> (32 - width)) ^ flip as u32
    }
}

#[inline(always)]
fn summarise_words<S: Simd>(simd: S, fields: Packed, mask: &[u8]) -> Summary {
    /// A 32-bit lane can take this many halves of a field.
    const ROUNDS: usize = 1 << 12;
    let (unpacker, mut summary) = (ToWords::new(simd, fields), Summary::EMPTY);
    let pairs = mask.as_chunks().0;
    for (first, pairs) in (0..).step_by(ROUNDS).zip(pairs.chunks(ROUNDS)) {
        let zero = u32x16::splat(simd, 0);
        let (mut min, mut max, mut lows, mut highs, mut seen) = (!zero, zero, zero, zero, 0);
        for (index, bits) in (first..).zip(pairs) {
            let (bits, values) = (u16::from_le_bytes(*bits), unpacker.get(simd, index));
            // A field that is not chosen counts as 0 for the sum and the most, and as all ones for
            // the least.
            let (mut or_zero, mut or_ones) = (values, values);
            if bits != u16::MAX {
                let chosen = mask32x16::from_bitmask(simd, bits.into()).to_vector();
                let chosen: u32x16<S> = chosen.bitcast();
                (or_zero, or_ones) = (values & chosen, values | !chosen);
            }
            (lows, highs) = (lows + (or_zero & 0xffff), highs + (or_zero >> 16));
            (min, max, seen) = (min.min(or_ones), max.max(or_zero), seen | bits);
        }
        if seen != 0 {
            let sum = u128::from(lows.reduce_sum()) + (u128::from(highs.reduce_sum()) << 16);
            summary.merge(sum, min.reduce_min().into(), max.reduce_max().into());
        }
    }
    summary
}

#[inline(always)]
fn count_at_most<S: Simd>(
    simd: S,
    fields: Packed,
    mask: &[u8],
    edges: [u64; EDGES],
) -> [u64; EDGES] {
    let mut totals = [0; EDGES];
    if fields.width <= 8 {
        let unpacker = ToBytes::new(simd, fields);
        for (index, bits) in mask.as_chunks().0.iter().enumerate() {
            let (bits, values) = (u64::from_le_bytes(*bits), unpacker.get(simd, index));
            for (total, edge) in totals.iter_mut().zip(edges) {
                *total += u64::from((values.simd_le(edge as u8).to_bitmask() & bits).count_ones());
            }
        }
    } else {
        let unpacker = ToWords::new(simd, fields);
        for (index, bits) in mask.as_chunks().0.iter().enumerate() {
            let (bits, values) = (u64::from(u16::from_le_bytes(*bits)), unpacker.get(simd, index));
            for (total, edge) in totals.iter_mut().zip(edges) {
                *total += u64::from((values.simd_le(edge as u32).to_bitmask() & bits).count_ones());
            }
        }
    }
    totals
}

#[inline(always)]
fn slice<S: Simd>(simd: S, numbers: &mut [u8], depth: usize, fields: Packed) {
    let unpacker = ToBytes::new(simd, fields);
    for (line, planes) in lines_mut(numbers).chunks_exact_mut(depth).enumerate() {
        for word in 0..LINE / 8 {
            let mut values: Line<S> = unpacker.get(simd, line * 8 + word).bitcast();
            values <<= 8 - depth as u32;
            for plane in planes.iter_mut().rev() {
                let tops = values.to_bytes().cast_signed().simd_lt(0).to_bitmask();
                plane.as_chunks_mut().0[word] = tops.to_le_bytes();
                values += values;
            }
        }
    }
}
