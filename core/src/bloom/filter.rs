//! A checked view of a filter, and what can be read from it.

use zerocopy::{FromBytes, IntoBytes};

use super::layout::{HEADER_LEN, Header, Layer};
use super::probe::{BLOCK_BITS, Block, Hash, MAX_PROBES, checked_count};
use super::sizing::{items_for_fill, power};
use super::{MAX_ERROR, MAX_LAYERS, MIN_ERROR, Parameters};
use crate::format::signature::checksum;
use crate::kernels::{Kernels, LINE, prefetch};
use crate::{Damage, Encoding, Error, Result, refuse};

/// How many items' blocks are requested from memory at once. Only requests that are close together
/// have their addresses translated side by side.
const BURST: usize = 32;
/// The work of testing one item against one layer.
const PROBE_WORK: u64 = 1000;

#[derive(Clone, Copy, Debug)]
pub struct Filter<'a> {
    pub(super) bytes: &'a [u8],
    pub(super) header: &'a Header,
    /// Oldest first, and never empty.
    pub(super) layers: &'a [Layer],
}

/// What the bits themselves show.
#[derive(Clone, Copy, Debug)]
pub struct Fill {
    /// The share of bits that are set.
    pub share: f64,
    pub estimated_items: u64,
    /// The chance that an item never added looks present.
    pub error_rate: f64,
}

impl<'a> Filter<'a> {
    /// Checks everything but the blocks, which are checked as they are used.
    pub fn open(bytes: &'a [u8]) -> Result<Self> {
        if Encoding::of(bytes) != Encoding::Bloom {
            return Err(Error::WRONG_TYPE);
        }
        let header = Header::open(bytes)?;
        if header.loading != 0 {
            refuse!(
                Argument,
                "the filter is only half loaded; send its other chunks, or delete it"
            );
        }
        Ok(Self::with_table(header, bytes)?)
    }

    fn with_table(header: &'a Header, bytes: &'a [u8]) -> Result<Self, Damage> {
        const BAD_TABLE: Damage = Damage("its table of sub-filters was altered");
        let count = usize::from(header.layers.get());
        let (body, layers) =
            <[Layer]>::ref_from_suffix_with_elems(bytes, count).map_err(|_| BAD_TABLE)?;
        let mut next = HEADER_LEN;
        let follows = |layer: &Layer| {
            let start = std::mem::replace(&mut next, layer.bytes().end);
            let shaped = (1..=2).contains(&layer.lines) && (1..=MAX_PROBES).contains(&layer.probes);
            shaped && layer.capacity() > 0 && start == layer.bytes().start && start < next
        };
        let sound = (1..=MAX_LAYERS).contains(&count)
            && checksum(layers.as_bytes()) == header.table_checksum.get()
            && layers.iter().all(follows)
            && next == body.len();
        let filter = Self { bytes, header, layers };
        if !sound {
            return Err(BAD_TABLE);
        }
        if !(MIN_ERROR..=MAX_ERROR).contains(&header.error.get())
            || filter.items() > filter.capacity()
        {
            return Err(Damage("its header holds impossible numbers"));
        }
        Ok(filter)
    }

    /// As it was created.
    pub fn parameters(&self) -> Parameters {
        let Header { error, expansion, .. } = self.header;
        Parameters {
            error: error.get(),
            capacity: self.layers[0].capacity(),
            expansion: expansion.get(),
        }
    }

    /// Of all the layers together.
    pub fn capacity(&self) -> u64 {
        self.layers.iter().map(Layer::capacity).sum()
    }

    pub fn items(&self) -> u64 {
        self.header.items.get()
    }

    pub fn layer_count(&self) -> usize {
        self.layers.len()
    }

    pub fn size(&self) -> usize {
        self.bytes.len()
    }

    /// The work of looking up `items` items.
    pub fn work(&self, items: usize) -> u64 {
        (items * self.layers.len()) as u64 * PROBE_WORK
    }

    /// Sets the flag of each item that may be in the filter. Items already flagged are skipped.
    pub fn flag_present(&self, hashes: &[Hash], flags: &mut [bool]) -> Result<(), Damage> {
        for (index, (&hash, flag)) in hashes.iter().zip(flags).enumerate() {
            prefetch_ahead(self.bytes, self.layers, hashes, index);
            *flag = *flag || contains(self.bytes, self.layers, hash)?;
        }
        Ok(())
    }

    /// Reads, and so verifies, every block.
    pub fn fill(&self) -> Result<Fill, Damage> {
        let kernels = Kernels::active();
        let (mut all_set, mut estimated_items, mut all_miss) = (0, 0, 0.0);
        for layer in self.layers {
            let geometry = layer.geometry();
            let (mut set, mut hit) = (0, 1.0);
            for line in self.bytes[layer.bytes()].as_chunks().0.chunks(geometry.blocks as usize) {
                let mut hits = 0.0;
                for block in line {
                    let count = checked_count(block, kernels)?;
                    hits += power(count as f64 / BLOCK_BITS as f64, geometry.probes.into());
                    set += count;
                }
                hit *= hits / geometry.blocks as f64;
            }
            all_set += set;
            estimated_items += items_for_fill(geometry, set);
            // In logarithms, since 1 - hit rounds to 1 for the smallest rates.
            all_miss += f64::ln_1p(-hit);
        }
        let blocks: usize = self.layers.iter().map(|layer| layer.bytes().len() / LINE).sum();
        let share = all_set as f64 / (blocks as u64 * BLOCK_BITS) as f64;
        Ok(Fill { share, estimated_items, error_rate: all_miss.exp_m1().abs() })
    }
}

/// Newest layer first: it holds the most items.
#[inline]
pub(super) fn contains(bytes: &[u8], layers: &[Layer], hash: Hash) -> Result<bool, Damage> {
    'layers: for (index, layer) in layers.iter().enumerate().rev() {
        for (offset, probe) in layer.places(index, hash) {
            let block: &Block = bytes[offset..].first_chunk().expect("the table was checked");
            if !probe.is_in(block, layer.probes)? {
                continue 'layers;
            }
        }
        return Ok(true);
    }
    Ok(false)
}

/// Called before each item, and requests the blocks of a whole burst before its first.
#[inline]
pub(super) fn prefetch_ahead(bytes: &[u8], layers: &[Layer], hashes: &[Hash], index: usize) {
    /// Older layers are small enough to be cached, or too many to wait for.
    const NEWEST: usize = 4;
    if !index.is_multiple_of(BURST) || hashes.len() == 1 {
        return;
    }
    let burst = &hashes[index..hashes.len().min(index + BURST)];
    for (number, layer) in layers.iter().enumerate().rev().take(NEWEST) {
        for line in 0..layer.lines {
            let mut offsets = [0; BURST];
            for (offset, &hash) in offsets.iter_mut().zip(burst) {
                *offset = layer.place(number, line, hash).0;
            }
            // The last byte is in the same cache line, unless the allocator aligns unusually.
            for end in [0, LINE - 1] {
                offsets[..burst.len()].iter().for_each(|offset| prefetch(bytes, offset + end));
            }
        }
    }
}
