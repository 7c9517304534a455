//! From an item to its blocks and bits. All of this is part of the format.

use twox_hash::XxHash3_128;

use crate::kernels::{Kernels, LINE};
use crate::{Damage, plain};

pub const BLOCK_BITS: u64 = 504;
pub const MAX_PROBES: u8 = 32;
/// Six probes use 54 of a word's 64 bits.
const PROBES_PER_WORD: u8 = 6;

pub type Block = [u8; LINE];

/// An item, hashed once for every layer and filter.
#[derive(Clone, Copy, Debug)]
pub struct Hash {
    low: u64,
    high: u64,
}

impl Hash {
    #[inline]
    pub fn of(item: &[u8]) -> Self {
        let hash = XxHash3_128::oneshot(item);
        Self { low: hash as u64, high: (hash >> 64) as u64 | 1 }
    }

    /// Each line of each layer has eight words to itself, so that they err independently.
    #[inline]
    pub(super) fn probe(self, layer: usize, line: u8) -> Probe {
        let first_word = (layer as u64 * 2 + u64::from(line)) * 8;
        Probe { state: self.low.wrapping_add(first_word.wrapping_mul(self.high)), step: self.high }
    }
}

/// An item's place in one line of one layer.
#[derive(Clone, Copy)]
pub struct Probe {
    state: u64,
    step: u64,
}

impl Probe {
    /// SplitMix64's finalizer, on an arithmetic sequence.
    #[inline]
    fn word(self, index: u64) -> u64 {
        let mut word = self.state.wrapping_add(index.wrapping_mul(self.step));
        word = (word ^ word >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        word = (word ^ word >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        word ^ word >> 31
    }

    #[inline]
    pub fn block(self, blocks: u64) -> u64 {
        scale(self.word(0), blocks).0
    }

    #[inline]
    fn for_each_bit(self, probes: u8, mut visit: impl FnMut(usize, u8)) {
        for (index, done) in (1..).zip((0..probes).step_by(PROBES_PER_WORD.into())) {
            let mut word = self.word(index);
            for _ in 0..(probes - done).min(PROBES_PER_WORD) {
                let position;
                (position, word) = scale(word, BLOCK_BITS);
                visit(position as usize / 8 % LINE, plain::mask(position));
            }
        }
    }

    /// Whether all the item's bits are set. Saying no takes a sound block.
    #[inline]
    pub fn is_in(self, block: &Block, probes: u8, kernels: Kernels) -> Result<bool, Damage> {
        let mut missing = 0;
        self.for_each_bit(probes, |byte, mask| missing |= mask & !block[byte]);
        if missing != 0 {
            checked_count(block, kernels)?;
        }
        Ok(missing == 0)
    }

    /// Moves the check byte by the bits set, so that a damaged block stays recognisable.
    #[inline]
    pub fn insert(self, block: &mut Block, probes: u8) {
        let mut count = u64::from(block[LINE - 1]) + 254;
        self.for_each_bit(probes, |byte, mask| {
            count += u64::from(block[byte] & mask == 0);
            block[byte] |= mask;
        });
        block[LINE - 1] = check_byte(count);
    }
}

/// Maps `word` evenly below `bound`, and returns what is left of its randomness.
#[inline]
fn scale(word: u64, bound: u64) -> (u64, u64) {
    let product = u128::from(word) * u128::from(bound);
    ((product >> 64) as u64, product as u64)
}

/// Never 0, so a block that was zeroed is not an empty block.
#[inline]
fn check_byte(set_bits: u64) -> u8 {
    (set_bits % 255) as u8 + 1
}

#[inline]
fn set_bits(block: &Block, kernels: Kernels) -> u64 {
    kernels.count(block) - u64::from(block[LINE - 1].count_ones())
}

/// How many of the block's bits are set, if its check byte agrees.
#[inline]
pub fn checked_count(block: &Block, kernels: Kernels) -> Result<u64, Damage> {
    let count = set_bits(block, kernels);
    if block[LINE - 1] == check_byte(count) {
        Ok(count)
    } else {
        Err(Damage("a block of the filter was altered"))
    }
}

/// Gives each block its check byte, and returns how many bits are set in all.
pub fn seal_blocks(blocks: &mut [u8]) -> u64 {
    let kernels = Kernels::active();
    let seal = |block: &mut Block| {
        let count = set_bits(block, kernels);
        block[LINE - 1] = check_byte(count);
        count
    };
    blocks.as_chunks_mut().0.iter_mut().map(seal).sum()
}

/// Gives zeroed blocks the check byte of an empty one.
pub fn seal_empty_blocks(blocks: &mut [u8]) {
    blocks.as_chunks_mut::<LINE>().0.iter_mut().for_each(|block| block[LINE - 1] = check_byte(0));
}
