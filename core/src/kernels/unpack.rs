//! Unpacks packed fields into the lanes of a vector.
//!
//! Within each group of eight, the last field goes in the first lane. That is the order of the bits
//! of a mask, since Redis numbers the bits of a byte from its highest.

use std::hint::black_box;

use fearless_simd::{prelude::*, u8x16, u8x64, u32x16};

use super::line::{LINE, Line, padded};
use super::prefetch::prefetch;
use super::word::read_field;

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

    /// Whether fields of this width can be taken a vector at a time.
    pub fn has_lanes(width: u32) -> bool {
        // Up to 25 bits, a field lies within four bytes wherever it starts.
        width <= 25 || width == 32
    }
}

/// Gives the fields of one vector after another. `FILLS` says that each fills its lane already,
/// which leaves little to do.
pub(super) struct Unpacker<'r, S: Simd, const FILLS: bool> {
    simd: S,
    fields: Packed<'r>,
    /// The bytes of the fields of one vector, and where the four blocks of sixteen bytes start from
    /// which its quarters are shuffled.
    stride: usize,
    offsets: [usize; 4],
    shuffle: u8x64<S>,
    /// For 32-bit lanes, the bits of its first byte that come before each field.
    skipped: u32x16<S>,
}

impl<'r, S: Simd, const FILLS: bool> Unpacker<'r, S, FILLS> {
    /// For fields of up to 8 bits, 64 to a vector.
    #[inline(always)]
    pub fn of_bytes(simd: S, fields: Packed<'r>) -> Self {
        // Eight fields take `width` bytes, which become one little-endian word.
        let width = fields.width as usize;
        let source = |at: usize| (at / 8 % 2 * width + (width - 1).saturating_sub(at % 8)) as u8;
        let (offsets, shuffle) =
            ([0, 2 * width, 4 * width, 6 * width], u8x64::from_fn(simd, source));
        Self { simd, fields, stride: 8 * width, offsets, shuffle, skipped: u32x16::splat(simd, 0) }
    }

    /// For fields of up to 25 bits, or of 32, 16 to a vector.
    #[inline(always)]
    pub fn of_words(simd: S, fields: Packed<'r>) -> Self {
        let width = fields.width as usize;
        let start = |lane: usize| (lane / 8 * 8 + 7 - lane % 8) * width;
        let offsets = [start(3) / 8, start(7) / 8, start(11) / 8, start(15) / 8];
        let source = |at: usize| (start(at / 4) / 8 - offsets[at / 16] + 3 - at % 4) as u8;
        let skipped = u32x16::from_fn(simd, |lane| start(lane) as u32 % 8);
        Self {
            simd,
            fields,
            stride: 2 * width,
            offsets,
            // Without `black_box`, the compiler builds this vector anew for every sixteen fields.
            shuffle: black_box(u8x64::from_fn(simd, source)),
            skipped,
        }
    }

    #[inline(always)]
    pub fn bytes(&self, index: usize) -> u8x64<S> {
        let (mut words, width) =
            (self.shuffled(index, [0, 16, 32, 48]).bitcast::<Line<S>>(), self.fields.width);
        if !FILLS {
            // Each round moves the upper half of every group of fields to its own half of a lane.
            for (half, lanes) in [(4, 1), (2, 0x1_0000_0001), (1, 0x1_0001_0001_0001)] {
                let lower = ((1 << (half * width)) - 1) * lanes;
                words = words & lower | words << (half * (8 - width)) & (lower << (half * 8));
            }
        }
        words.to_bytes() ^ self.fields.flip as u8
    }

    #[inline(always)]
    pub fn words(&self, index: usize) -> u32x16<S> {
        let words: u32x16<S> = self.shuffled(index, [16, 0, 48, 32]).bitcast();
        let fields = if FILLS { words } else { words << self.skipped >> (32 - self.fields.width) };
        fields ^ self.fields.flip as u32
    }

    /// Loads the bytes of vector `index`, and shuffles them into their lanes. If `FILLS`, the
    /// offsets are always `if_filled`, and passing them as constants lets the compiler use them.
    #[inline(always)]
    fn shuffled(&self, index: usize, if_filled: [usize; 4]) -> u8x64<S> {
        let (at, spare) = (index * self.stride, &mut None);
        prefetch(self.fields.bytes, at + 32 * LINE);
        let line: &[u8; LINE] = match self.fields.bytes.get(at..at + LINE) {
            Some(line) => line.try_into().expect("a line"),
            None => spare.insert(padded(self.fields.bytes.get(at..).unwrap_or_default())),
        };
        let offsets = if FILLS { if_filled } else { self.offsets };
        macro_rules! block {
            ($index:literal) => {
                u8x16::from_slice(self.simd, &line[offsets[$index].min(LINE - 16)..][..16])
            };
        }
        let blocks = block!(0).combine(block!(1)).combine(block!(2).combine(block!(3)));
        blocks.swizzle_dyn_within_blocks(self.shuffle)
    }
}
