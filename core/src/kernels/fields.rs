//! Unpacks packed fields into the lanes of a vector, to sum them or to slice them into bits.
//!
//! Within each group of eight, the last field goes in the first lane. That is the order of the bits
//! of a mask, since Redis numbers the bits of a byte from its highest.

use fearless_simd::{dispatch, mask8x64, mask32x16, prelude::*, u8x16, u8x64, u16x32, u32x16};

use super::level::Kernels;
use super::line::{LINE, Line, lines_mut, padded};
use super::prefetch::prefetch;
use super::word::{read_field, word};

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

    /// Writes fields of up to 8 bits as bit-sliced numbers of `depth` planes, at most 8.
    pub fn slice(self, numbers: &mut [u8], depth: usize, fields: Packed) {
        dispatch!(self.simd, simd => slice(simd, numbers, depth, fields));
    }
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
    let words = mask.len().div_ceil(8);
    for first in (0..words).step_by(ROUNDS) {
        let (mut min, mut max) = (u8x64::splat(simd, u8::MAX), u8x64::splat(simd, 0));
        let (mut sums, mut seen) = (u16x32::splat(simd, 0), 0);
        for index in first..words.min(first + ROUNDS) {
            let bits = word(mask, index * 8).swap_bytes();
            let (mut or_low, mut or_high);
            or_low = unpacker.get(simd, index);
            or_high = or_low;
            if bits != u64::MAX {
                let chosen: u8x64<S> = mask8x64::from_bitmask(simd, bits).to_vector().bitcast();
                (or_low, or_high) = (or_low & chosen, or_high | !chosen);
            }
            let pairs: u16x32<S> = or_low.bitcast();
            sums += (pairs & 0xff) + (pairs >> 8);
            (min, max, seen) = (min.min(or_high), max.max(or_low), seen | bits);
        }
        if seen != 0 {
            let sum: u32 = sums.to_array().into_iter().map(u32::from).sum();
            summary.merge(sum.into(), min.reduce_min().into(), max.reduce_max().into());
        }
    }
    summary
}

#[inline(always)]
fn summarise_words<S: Simd>(simd: S, fields: Packed, mask: &[u8]) -> Summary {
    /// A 32-bit lane can take this many halves of a field.
    const ROUNDS: usize = 1 << 12;
    let (width, mut summary) = (fields.width as usize, Summary::EMPTY);
    // A block of sixteen bytes holds four fields. These are where they start, in bits.
    let start = |lane: usize| (lane / 8 * 8 + 7 - lane % 8) * width;
    let offsets = [3, 7, 11, 15].map(|lane| start(lane) / 8);
    let source = |at: usize| (start(at / 4) / 8 - offsets[at / 16] + 3 - at % 4) as u8;
    let shuffle = u8x64::from_fn(simd, source);
    let skipped = u32x16::from_fn(simd, |lane| start(lane) as u32 % 8);
    let pairs = mask.len().div_ceil(2);
    for first in (0..pairs).step_by(ROUNDS) {
        let zero = u32x16::splat(simd, 0);
        let (mut min, mut max, mut lows, mut highs, mut seen) = (!zero, zero, zero, zero, 0);
        for index in first..pairs.min(first + ROUNDS) {
            let bits = word(mask, index * 2).swap_bytes() as u16;
            let blocks = blocks(simd, fields.bytes, index * 2 * width, offsets);
            let words: u32x16<S> = blocks.swizzle_dyn_within_blocks(shuffle).bitcast();
            let (mut or_low, mut or_high);
            or_low = (words << skipped >> (32 - fields.width)) ^ fields.flip as u32;
            or_high = or_low;
            if bits != u16::MAX {
                let chosen = mask32x16::from_bitmask(simd, bits.into()).to_vector();
                let chosen: u32x16<S> = chosen.bitcast();
                (or_low, or_high) = (or_low & chosen, or_high | !chosen);
            }
            (lows, highs) = (lows + (or_low & 0xffff), highs + (or_low >> 16));
            (min, max, seen) = (min.min(or_high), max.max(or_low), seen | bits);
        }
        if seen != 0 {
            let sum = u128::from(lows.reduce_sum()) + (u128::from(highs.reduce_sum()) << 16);
            summary.merge(sum, min.reduce_min().into(), max.reduce_max().into());
        }
    }
    summary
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
