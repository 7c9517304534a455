//! Adds items to a filter, growing it as needed.

use smallvec::SmallVec;

use super::filter::{contains, prefetch_ahead};
use super::layout::{Header, Layer};
use super::probe::{Block, Hash, is_sound, seal_empty_blocks};
use super::{Filter, MAX_LAYERS, Parameters};

use crate::{Buffer, Limits, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Added {
    New,
    /// It was added before, or is a false positive.
    Present,
    /// The next layer would pass a limit. Later items are still tried.
    CannotGrow,
    /// The filter does not scale. This ends the batch.
    Full,
    /// One of the item's blocks was altered. This ends the batch.
    Damaged,
}

/// What became of each item, up to one that ends the batch.
pub type Outcomes = SmallVec<[Added; 16]>;

/// Additions stay, even if a later item fails.
pub fn add_all(buffer: &mut impl Buffer, hashes: &[Hash], limits: &Limits) -> Result<Outcomes> {
    let filter = Filter::open(buffer.bytes())?;
    let mut writer = Writer {
        header: *filter.header,
        parameters: filter.parameters(),
        layers: SmallVec::from_slice(filter.layers),
        capacity: filter.capacity(),
        size_before: filter.size(),
        is_stuck: false,
    };
    limits.check_work(filter.work(hashes.len()) * writer.growth_factor(hashes.len()))?;
    let items_before = filter.items();
    let mut outcomes = Outcomes::with_capacity(hashes.len());
    let mut bytes = buffer.bytes_mut();
    for (index, &hash) in hashes.iter().enumerate() {
        prefetch_ahead(bytes, &writer.layers, hashes, index);
        let has_room = writer.header.items.get() < writer.capacity;
        // Inserting into the newest layer also tells whether the item was in it.
        let searched = &writer.layers[..writer.layers.len() - usize::from(has_room)];
        let outcome = match contains(bytes, searched, hash) {
            Err(_) => Added::Damaged,
            Ok(true) => Added::Present,
            Ok(false) if has_room => writer.insert(bytes, hash),
            Ok(false) if writer.parameters.expansion == 0 => Added::Full,
            Ok(false) => {
                writer.is_stuck = writer.is_stuck || writer.grow(buffer, limits).is_none();
                bytes = buffer.bytes_mut();
                if writer.is_stuck { Added::CannotGrow } else { writer.insert(bytes, hash) }
            }
        };
        outcomes.push(outcome);
        if matches!(outcome, Added::Full | Added::Damaged) {
            break;
        }
    }
    if writer.header.items.get() != items_before {
        writer.header.seal(bytes);
    }
    Ok(outcomes)
}

struct Writer {
    header: Header,
    parameters: Parameters,
    layers: SmallVec<[Layer; 8]>,
    capacity: u64,
    size_before: usize,
    is_stuck: bool,
}

impl Writer {
    /// At most how many times as many layers there are after `items` more items.
    fn growth_factor(&self, items: usize) -> u64 {
        let beyond = (self.header.items.get() + items as u64).saturating_sub(self.capacity);
        if beyond == 0 || self.parameters.expansion == 0 {
            return 1;
        }
        let more = match (self.parameters.expansion, beyond.div_ceil(self.parameters.capacity)) {
            (1, layers) => layers.min(MAX_LAYERS as u64),
            (_, layers) => layers.ilog2().into(),
        };
        1 + more / self.layers.len() as u64
    }

    #[inline]
    fn insert(&mut self, bytes: &mut [u8], hash: Hash) -> Added {
        let index = self.layers.len() - 1;
        let layer = &self.layers[index];
        let places = [0, layer.lines - 1].map(|line| layer.place(index, line, hash));
        let places = &places[..layer.lines.into()];
        if !places.iter().all(|&(offset, _)| is_sound(block_at(bytes, offset))) {
            return Added::Damaged;
        }
        let mut is_new = false;
        for &(offset, probe) in places {
            is_new |= probe.insert(block_at(bytes, offset), layer.probes);
        }
        self.header.items += u64::from(is_new);
        if is_new { Added::New } else { Added::Present }
    }

    fn grow(&mut self, buffer: &mut impl Buffer, limits: &Limits) -> Option<()> {
        let index = Some(self.layers.len()).filter(|&index| index < MAX_LAYERS)?;
        let last = self.layers[index - 1];
        let capacity = last.capacity() * u64::from(self.parameters.expansion);
        let error = self.parameters.error_of_layer(index);
        let layer = Layer::plan(index, last.bytes().end, capacity, error, limits)?;
        let size = layer.bytes().end + (index + 1) * size_of::<Layer>();
        limits.check_new_bytes(size - self.size_before).ok()?;

        // The new blocks begin where the table was.
        buffer.bytes_mut()[last.bytes().end..].fill(0);
        buffer.resize(size);
        seal_empty_blocks(&mut buffer.bytes_mut()[layer.bytes()]);
        self.layers.push(layer);
        self.capacity += capacity;
        self.header.put_table(&self.layers, buffer.bytes_mut());
        Some(())
    }
}

#[inline]
fn block_at(bytes: &mut [u8], offset: usize) -> &mut Block {
    bytes[offset..].first_chunk_mut().expect("the table was checked")
}
