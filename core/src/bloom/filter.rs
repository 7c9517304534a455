//! A checked view of a stored filter.

use zerocopy::{FromBytes, IntoBytes};

use super::adopted::Adopted;
use super::header::{ADOPTED, FilterHeader, HEADER_LEN};
use super::layer::Layer;
use super::parameters::{MAX_ERROR, MAX_LAYERS, MIN_ERROR, Parameters};
use crate::format::signature::checksum;
use crate::{Damage, Encoding, Error, Result, cost, refuse};

#[derive(Clone, Copy, Debug)]
pub struct Filter<'a> {
    pub(super) bytes: &'a [u8],
    pub(super) header: &'a FilterHeader,
    pub(super) adopted: Option<Adopted<'a>>,
    /// These are bitmill's own, oldest first. An adopted filter has none until it takes an item.
    pub(super) layers: &'a [Layer],
}

impl<'a> Filter<'a> {
    /// Checks everything but the blocks, which are checked as they are used.
    #[inline(always)]
    pub fn open(bytes: &'a [u8]) -> Result<Self> {
        if Encoding::of(bytes) != Encoding::Bloom {
            return Err(Error::WRONG_TYPE);
        }
        let header = FilterHeader::open(bytes)?;
        if header.loading != 0 {
            refuse!(
                Argument,
                "the filter is only half loaded; send its other chunks, or delete it"
            );
        }
        let adopted = if header.version == ADOPTED { Some(Adopted::open(bytes)?) } else { None };
        let layers = open_table(header, adopted, bytes)
            .ok_or(Damage("its table of sub-filters was altered"))?;
        let filter = Self { bytes, header, adopted, layers };
        let possible_items = filter.adopted_items()..=filter.items_when_full();
        if !(MIN_ERROR..=MAX_ERROR).contains(&header.error.get())
            || !possible_items.contains(&filter.items())
        {
            return Err(Damage("its header holds impossible numbers").into());
        }
        Ok(filter)
    }

    /// What it was created with.
    pub fn parameters(&self) -> Parameters {
        let (error, capacity) = match self.adopted {
            Some(adopted) => (adopted.ceiling, adopted.layers[0].capacity.get()),
            None => (self.header.error.get(), self.layers[0].capacity()),
        };
        Parameters { error, capacity, expansion: self.header.expansion.get() }
    }

    /// The capacity of all the layers together.
    pub fn capacity(&self) -> u64 {
        self.items_when_full().max(self.adopted.map_or(0, |adopted| adopted.capacity()))
    }

    #[inline]
    pub fn items(&self) -> u64 {
        self.header.items.get()
    }

    /// How many layers there are, adopted ones included.
    pub fn layer_count(&self) -> usize {
        self.adopted_layer_count() + self.layers.len()
    }

    pub fn adopted_layer_count(&self) -> usize {
        self.adopted.map_or(0, |adopted| adopted.layers.len())
    }

    pub fn size(&self) -> usize {
        self.bytes.len()
    }

    /// The work of looking up `items` items.
    #[inline]
    pub fn work(&self, items: usize) -> u64 {
        self.work_with_layers(items, self.layers.len() as u64)
    }

    /// What that work would be if the filter had `layers` layers of its own.
    #[inline]
    pub(super) fn work_with_layers(&self, items: usize, layers: u64) -> u64 {
        let adopted =
            self.adopted.map_or(0, |adopted| adopted.probes() * cost::BLOOM_ADOPTED_PROBE);
        items as u64 * (cost::BLOOM_ITEM + layers * cost::BLOOM_LAYER + adopted)
    }

    /// How many more items the newest layer takes.
    #[inline]
    pub(super) fn room(&self) -> u64 {
        self.items_when_full() - self.items()
    }

    #[inline]
    fn adopted_items(&self) -> u64 {
        self.adopted.map_or(0, |adopted| adopted.items())
    }

    #[inline]
    fn items_when_full(&self) -> u64 {
        self.adopted_items() + self.layers.iter().map(Layer::capacity).sum::<u64>()
    }
}

/// The table, if its layers follow each other without a gap, up to where the table begins.
#[inline]
fn open_table<'a>(
    header: &FilterHeader,
    adopted: Option<Adopted>,
    value: &'a [u8],
) -> Option<&'a [Layer]> {
    let count = usize::from(header.layers.get());
    let (body, layers) = <[Layer]>::ref_from_suffix_with_elems(value, count).ok()?;
    let mut end = adopted.map_or(HEADER_LEN, |adopted| adopted.end());
    for layer in layers {
        end = Some(layer.bytes()).filter(|bytes| layer.is_possible() && bytes.start == end)?.end;
    }
    let is_sound = end == body.len()
        && (usize::from(adopted.is_none())..=MAX_LAYERS).contains(&count)
        && checksum(layers.as_bytes()) == header.table_checksum.get();
    is_sound.then_some(layers)
}
