//! Tests many items side by side. One item at a time would spend most of its time waiting for
//! memory, so the blocks of a whole burst are requested before the first of them is read.

use super::block::{FilterBlock, block_at, is_sound, prefetch_block};

/// The most items in a burst.
pub const BURST: usize = u64::BITS as usize;

/// Some of a burst's items: bit `i` stands for item `i`.
pub type Subset = u64;

/// All the items of a burst of 1 to [`BURST`].
#[inline]
pub fn everyone(len: usize) -> Subset {
    Subset::MAX >> (BURST - len)
}

#[inline(always)]
pub fn for_each(mut items: Subset, mut visit: impl FnMut(usize)) {
    while items != 0 {
        visit(items.trailing_zeros() as usize);
        items &= items - 1;
    }
}

/// What a search has learned so far. An item that is in neither subset is absent.
#[derive(Clone, Copy, Default)]
pub struct Findings {
    pub present: Subset,
    /// An altered block lacked one of these items' bits, so they may have been added after all.
    pub damaged: Subset,
}

impl Findings {
    /// Those of `items` that need to be looked for in further layers.
    #[inline]
    pub fn undecided(self, items: Subset) -> Subset {
        items & !(self.present | self.damaged)
    }

    /// Keeps the `candidates` that pass one test. `locate` gives the offset of an item's block in
    /// `value`, and `has_bits` tells whether that block holds the item's bits.
    #[inline(always)]
    pub fn sift(
        &mut self,
        value: &[u8],
        candidates: Subset,
        locate: impl Fn(usize) -> usize,
        has_bits: impl Fn(usize, &FilterBlock) -> bool,
    ) -> Subset {
        let mut offsets = [0u32; BURST];
        for_each(candidates, |item| {
            let offset = locate(item);
            prefetch_block(value, offset);
            offsets[item] = offset as u32;
        });
        let mut kept = 0;
        for_each(candidates, |item| {
            let block = block_at(value, offsets[item] as usize);
            if has_bits(item, block) {
                kept |= 1 << item;
            } else if !is_sound(block) {
                self.damaged |= 1 << item;
            }
        });
        kept
    }
}
