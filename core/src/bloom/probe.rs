//! From an item to its blocks and bits. Every number here is part of the stored format.

use twox_hash::XxHash3_128;

use super::block::{BLOCK_BITS, FilterBlock, compensate};
use crate::format::plain;

pub const MAX_PROBES: u8 = 32;
/// Choosing one of 496 bits uses up nine bits of a random word, so a word lasts for six probes.
const PROBES_PER_WORD: u8 = 6;

/// An item with its hash, which serves for every layer of every filter.
#[derive(Clone, Copy, Debug)]
pub struct Item<'a> {
    /// Adopted layers hash these in their own way.
    pub(super) bytes: &'a [u8],
    pub(super) seed: Seed,
}

impl<'a> Item<'a> {
    #[inline]
    pub fn new(bytes: &'a [u8]) -> Self {
        let hash = XxHash3_128::oneshot(bytes);
        Self { bytes, seed: Seed { low: hash as u64, high: (hash >> 64) as u64 | 1 } }
    }
}

/// The two halves of an item's hash.
#[derive(Clone, Copy, Debug)]
pub struct Seed {
    pub low: u64,
    pub high: u64,
}

impl Seed {
    /// The hash seeds a sequence of random words. Each line of each layer has eight of them to
    /// itself, so that a false positive in one says nothing about another.
    #[inline]
    pub fn probes(self, layer: usize, line: u8) -> Probes {
        let first_word = (layer as u64 * 2 + u64::from(line)) * 8;
        Probes { state: self.low.wrapping_add(first_word.wrapping_mul(self.high)), step: self.high }
    }
}

/// An item's random words for one line of one layer. The first picks a block, and the rest bits.
#[derive(Clone, Copy)]
pub struct Probes {
    state: u64,
    step: u64,
}

impl Probes {
    /// SplitMix64's finalizer, on an arithmetic sequence.
    #[inline]
    fn word(self, index: u64) -> u64 {
        let mut word = self.state.wrapping_add(index.wrapping_mul(self.step));
        word = (word ^ word >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        word = (word ^ word >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        word ^ word >> 31
    }

    /// Which of the line's `blocks` is the item's.
    #[inline]
    pub fn block(self, blocks: u64) -> u64 {
        scale_in_halves(&mut self.word(0), blocks)
    }

    /// The positions of the item's first `N` bits, for `N` up to six.
    #[inline(always)]
    pub fn first_bits<const N: usize>(self) -> [u64; N] {
        let mut word = self.word(1);
        std::array::from_fn(|_| scale_in_halves(&mut word, BLOCK_BITS))
    }

    /// Visits the positions of the item's `count` bits, and stops after a word's worth of them if
    /// `visit` refused one. Tells whether it refused none.
    #[inline(always)]
    fn all(self, count: u8, mut visit: impl FnMut(usize) -> bool) -> bool {
        let (mut left, mut index) = (count, 1);
        loop {
            let (mut word, mut is_accepted) = (self.word(index), true);
            for probe in 0..PROBES_PER_WORD {
                is_accepted &= visit(scale(&mut word, BLOCK_BITS) as usize);
                if probe + 1 == left {
                    return is_accepted;
                }
            }
            if !is_accepted {
                return false;
            }
            (left, index) = (left - PROBES_PER_WORD, index + 1);
        }
    }

    /// Whether all the item's bits are set.
    #[inline(always)]
    pub fn are_set(self, block: &FilterBlock, count: u8) -> bool {
        self.all(count, |position| block[position / 8] & plain::mask(position as u64) != 0)
    }

    /// Sets the item's bits, and tells whether any was clear.
    #[inline(always)]
    pub fn set(self, block: &mut FilterBlock, count: u8) -> bool {
        let mut added = 0;
        self.all(count, |position| {
            let pair = &mut block.as_chunks_mut().0[position / 16];
            let (old, mask) = (u16::from_le_bytes(*pair), PAIR_MASKS[position % 16]);
            added += u32::from(mask & !old);
            *pair = (old | mask).to_le_bytes();
            true
        });
        compensate(block, added);
        added != 0
    }
}

/// The bits of two bytes that are read as one little-endian word. As in a Redis bitmap, the first
/// bit of a byte is its highest.
const PAIR_MASKS: [u16; 16] = [
    0x80, 0x40, 0x20, 0x10, 8, 4, 2, 1, 0x8000, 0x4000, 0x2000, 0x1000, 0x800, 0x400, 0x200, 0x100,
];

/// Draws a number below `bound` from `word`, and leaves there what remains of its randomness.
#[inline]
fn scale(word: &mut u64, bound: u64) -> u64 {
    let product = u128::from(*word) * u128::from(bound);
    *word = product as u64;
    (product >> 64) as u64
}

/// The same for a `bound` of up to 32 bits, without the wide product, which vectors do not have.
#[inline(always)]
fn scale_in_halves(word: &mut u64, bound: u64) -> u64 {
    let (high, low) = ((*word >> 32) * bound, (*word & 0xffff_ffff) * bound);
    *word = word.wrapping_mul(bound);
    (high + (low >> 32)) >> 32
}
