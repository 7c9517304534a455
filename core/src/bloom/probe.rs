//! From an item to its blocks and bits. All of this is part of the format.

use twox_hash::XxHash3_128;

use crate::Damage;
use crate::format::plain;
use crate::kernels::{Kernels, LINE};

pub const BLOCK_BITS: u64 = 496;
/// Where a block's last two bytes are. They make its 16-bit words add up to 1, modulo 65535, which
/// neither a block of zeros nor one of ones does.
const CHECK: usize = LINE - 2;
const MODULUS: u64 = 0xffff;
pub const ALTERED_BLOCK: Damage = Damage("a block of the filter was altered");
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
        let (mut left, mut index) = (probes, 1);
        while left > 0 {
            let mut word = self.word(index);
            for _ in 0..left.min(PROBES_PER_WORD) {
                let position;
                (position, word) = scale(word, BLOCK_BITS);
                visit(position as usize / 8 % LINE, plain::mask(position));
            }
            (left, index) = (left.saturating_sub(PROBES_PER_WORD), index + 1);
        }
    }

    /// Whether all the item's bits are set. Saying no takes a sound block.
    #[inline]
    pub fn is_in(self, block: &Block, probes: u8) -> Result<bool, Damage> {
        let mut missing = 0;
        self.for_each_bit(probes, |byte, mask| missing |= mask & !block[byte]);
        if missing != 0 && !is_sound(block) { Err(ALTERED_BLOCK) } else { Ok(missing == 0) }
    }

    /// Sets the item's bits, and tells whether any was clear.
    #[inline]
    pub fn insert(self, block: &mut Block, probes: u8) -> bool {
        let mut added = 0;
        self.for_each_bit(probes, |byte, mask| {
            added += u64::from(mask & !block[byte]) << (byte % 2 * 8);
            block[byte] |= mask;
        });
        compensate(block, added);
        added != 0
    }
}

/// Maps `word` evenly below `bound`, and returns what is left of its randomness.
#[inline]
fn scale(word: u64, bound: u64) -> (u64, u64) {
    let product = u128::from(word) * u128::from(bound);
    ((product >> 64) as u64, product as u64)
}

/// Since 65536 is 1 modulo 65535, 32-bit words add up to the same as 16-bit ones.
#[inline]
fn residue(block: &Block) -> u64 {
    let words = block.as_chunks().0.iter().map(|&word| u64::from(u32::from_le_bytes(word)));
    words.sum::<u64>() % MODULUS
}

#[inline]
pub fn is_sound(block: &Block) -> bool {
    residue(block) == 1
}

/// Lowers the checksum by what was `added` to the sum of the other words.
#[inline]
fn compensate(block: &mut Block, added: u64) {
    let old = u64::from(u16::from_le_bytes([block[CHECK], block[CHECK + 1]]));
    let new = (old + MODULUS * u64::from(MAX_PROBES) - added) % MODULUS;
    block[CHECK..].copy_from_slice(&(new as u16).to_le_bytes());
}

fn set_bits(block: &Block, kernels: Kernels) -> u64 {
    kernels.count(block) - u64::from(block[CHECK].count_ones() + block[CHECK + 1].count_ones())
}

/// How many of the block's bits are set, if its checksum agrees.
pub fn checked_count(block: &Block, kernels: Kernels) -> Result<u64, Damage> {
    if is_sound(block) { Ok(set_bits(block, kernels)) } else { Err(ALTERED_BLOCK) }
}

/// Gives each block its checksum, and returns how many bits are set in all.
pub fn seal_blocks(blocks: &mut [u8]) -> u64 {
    let kernels = Kernels::active();
    let seal = |block: &mut Block| {
        compensate(block, residue(block) + MODULUS - 1);
        set_bits(block, kernels)
    };
    blocks.as_chunks_mut().0.iter_mut().map(seal).sum()
}

/// Gives zeroed blocks the checksum of an empty one.
pub fn seal_empty_blocks(blocks: &mut [u8]) {
    blocks.as_chunks_mut::<LINE>().0.iter_mut().for_each(|block| block[CHECK] = 1);
}
