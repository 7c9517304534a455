//! A quick first test of a whole burst against one layer.
//!
//! An item is in one layer at most, so in a filter of many layers nearly every test fails. Four
//! bits are enough to fail fifteen items in sixteen. Finding those bits is plain arithmetic on
//! arrays, which the compiler turns into vector instructions, and testing them takes no branch.

use super::block::{block_at, is_sound, prefetch_block};
use super::burst::{BURST, Subset, for_each};
use super::layer::Layer;
use super::probe::{Item, Probes, Seed};
use crate::kernels::{Kernels, LINE};

/// How many of an item's bits are tested.
const PROBES: usize = 4;
/// The arithmetic is done for a full burst, so it does not pay for fewer items than this.
const FEWEST_ITEMS: u32 = 16;

/// The hashes of a burst, side by side.
pub struct Screen {
    lows: [u64; BURST],
    highs: [u64; BURST],
    kernels: Kernels,
}

impl Screen {
    pub fn new(burst: &[Item]) -> Self {
        let mut screen = Self { lows: [0; BURST], highs: [0; BURST], kernels: Kernels::active() };
        for (index, item) in burst.iter().enumerate() {
            (screen.lows[index], screen.highs[index]) = (item.seed.low, item.seed.high);
        }
        screen
    }

    /// Drops some of the `candidates` that a sound block shows to be absent from a layer. `index`
    /// is the layer's number.
    pub fn keep_possible(
        &self,
        value: &[u8],
        index: usize,
        layer: Layer,
        candidates: Subset,
    ) -> Subset {
        if usize::from(layer.probes) < PROBES || candidates.count_ones() < FEWEST_ITEMS {
            return candidates;
        }
        let mut offsets = [0u32; BURST];
        self.kernels.vectorize(
            #[inline(always)]
            || {
                for (item, offset) in offsets.iter_mut().enumerate() {
                    *offset = layer.offset_of(0, self.probes(item, index)) as u32;
                }
            },
        );
        for_each(candidates, |item| prefetch_block(value, offsets[item] as usize));
        // The blocks arrive from memory while this is worked out.
        let mut bits = ProbedBits { bytes: [[0; BURST]; PROBES], masks: [[0; BURST]; PROBES] };
        self.kernels.vectorize(
            #[inline(always)]
            || self.find_bits(index, &mut bits),
        );
        let mut kept = 0;
        for_each(candidates, |item| {
            let block = block_at(value, offsets[item] as usize);
            let mut missing = 0;
            for (bytes, masks) in bits.bytes.iter().zip(&bits.masks) {
                missing |= masks[item] & !block[usize::from(bytes[item]) % LINE];
            }
            kept |= Subset::from((missing == 0) | !is_sound(block)) << item;
        });
        kept
    }

    #[inline(always)]
    fn find_bits(&self, layer: usize, bits: &mut ProbedBits) {
        for item in 0..BURST {
            let positions = self.probes(item, layer).first_bits::<PROBES>();
            for (probe, position) in positions.into_iter().enumerate() {
                bits.bytes[probe][item] = (position / 8) as u8;
                bits.masks[probe][item] = (0x80u64 >> (position % 8)) as u8;
            }
        }
    }

    #[inline(always)]
    fn probes(&self, item: usize, layer: usize) -> Probes {
        Seed { low: self.lows[item], high: self.highs[item] }.probes(layer, 0)
    }
}

/// For each probe and each item, a byte of the item's block and the bit to test in it.
struct ProbedBits {
    bytes: [[u8; BURST]; PROBES],
    masks: [[u8; BURST]; PROBES],
}
