//! The unit of a filter: one cache line, which holds 496 bits and their checksum.
//!
//! The last two bytes make the block's 16-bit words add up to 1, modulo 65535. Neither a block of
//! zeros nor one of ones does that, and setting a bit can adjust the sum without reading the rest.

use crate::Damage;
use crate::kernels::{Kernels, LINE, prefetch};

pub type FilterBlock = [u8; LINE];

/// The bytes of a block that come before its checksum.
pub const BLOCK_BYTES: usize = LINE - 2;
pub const BLOCK_BITS: u64 = BLOCK_BYTES as u64 * 8;
pub const ALTERED_BLOCK: Damage = Damage("a block of the filter was altered");
const MODULUS: u64 = 0xffff;

#[inline]
pub fn block_at(value: &[u8], offset: usize) -> &FilterBlock {
    value[offset..].first_chunk().expect("opening the filter checked its offsets")
}

#[inline]
pub fn block_at_mut(value: &mut [u8], offset: usize) -> &mut FilterBlock {
    value[offset..].first_chunk_mut().expect("opening the filter checked its offsets")
}

/// Starts to fetch a block from memory. With some allocators it lies across two cache lines.
#[inline]
pub fn prefetch_block(value: &[u8], offset: usize) {
    prefetch(value, offset);
    prefetch(value, offset + LINE - 1);
}

/// The sum of the 16-bit words, modulo 65535. Every power of 65536 leaves 1, so 64-bit words give
/// the same sum, provided that each carry out of the top comes back in at the bottom.
#[inline]
fn residue(block: &FilterBlock) -> u64 {
    let (mut sum, mut carry) = (0u64, false);
    for &word in block.as_chunks().0 {
        (sum, carry) = sum.carrying_add(u64::from_le_bytes(word), carry);
    }
    ((sum >> 32) + (sum & 0xffff_ffff) + u64::from(carry)) % MODULUS
}

#[inline]
pub fn is_sound(block: &FilterBlock) -> bool {
    residue(block) == 1
}

/// Lowers the checksum by what was `added` to the sum of the other words, which is below 2^21.
#[inline]
pub fn compensate(block: &mut FilterBlock, added: u32) {
    let old = u32::from(u16::from_le_bytes([block[BLOCK_BYTES], block[BLOCK_BYTES + 1]]));
    let new = (old + (MODULUS as u32 * 64 - added)) % MODULUS as u32;
    block[BLOCK_BYTES..].copy_from_slice(&(new as u16).to_le_bytes());
}

/// Gives a block the checksum that fits its bits.
pub fn seal(block: &mut FilterBlock) {
    compensate(block, (residue(block) + MODULUS - 1) as u32);
}

/// Gives zeroed blocks the checksum of an empty one.
pub fn seal_empty(blocks: &mut [u8]) {
    blocks.as_chunks_mut::<LINE>().0.iter_mut().for_each(|block| block[BLOCK_BYTES] = 1);
}

/// How many of the block's bits are set, if its checksum agrees.
pub fn checked_count(block: &FilterBlock, kernels: Kernels) -> Result<u64, Damage> {
    let in_checksum = block[BLOCK_BYTES].count_ones() + block[BLOCK_BYTES + 1].count_ones();
    is_sound(block).then(|| kernels.count(block) - u64::from(in_checksum)).ok_or(ALTERED_BLOCK)
}

/// How many bits are set in a row of blocks, if all their checksums agree.
pub fn checked_total(blocks: &[u8]) -> Result<u64, Damage> {
    let kernels = Kernels::active();
    blocks.as_chunks().0.iter().map(|block| checked_count(block, kernels)).sum()
}
