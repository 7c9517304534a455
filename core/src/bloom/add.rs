//! Adds items to a filter, growing it as needed.
//!
//! A replica gets the same items in other batches, and must reach the same bytes. So however the
//! items are grouped here, the result is that of adding them one by one.

use smallvec::SmallVec;

use super::block::{block_at, block_at_mut, is_sound, prefetch_block};
use super::burst::{BURST, Findings, everyone};
use super::filter::Filter;
use super::growth::{Growth, next_capacity};
use super::header::FilterHeader;
use super::layer::Layer;
use super::parameters::MAX_LAYERS;
use super::probe::Item;
use crate::{Buffer, Error, Limits, Result};

/// When a layer fills up, the rest of the burst is searched again. So bursts shrink with the room
/// that is left, down to this.
const SHORTEST_BURST: u64 = 8;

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

impl Added {
    #[inline]
    pub fn ends_batch(self) -> bool {
        matches!(self, Self::Full | Self::Damaged)
    }
}

#[derive(Debug)]
pub struct Additions {
    /// What became of each item, up to one that ends the batch.
    pub outcomes: SmallVec<[Added; 16]>,
    /// The reason for every [`Added::CannotGrow`].
    pub obstacle: Option<Error>,
}

/// Items that were added stay, even if a later one fails.
pub fn add_all(buffer: &mut impl Buffer, items: &[Item], limits: &Limits) -> Result<Additions> {
    let mut filter = Filter::open(buffer.bytes())?;
    limits.check_work(filter.work_with_layers(items.len(), layers_after(&filter, items.len())))?;
    let size_before = filter.size();
    let mut done = Additions { outcomes: SmallVec::with_capacity(items.len()), obstacle: None };
    while let rest @ [_, ..] = &items[done.outcomes.len()..] {
        let room = filter.room();
        let burst = &rest[..rest.len().min(room.clamp(SHORTEST_BURST, BURST as u64) as usize)];
        if room > 0 {
            let newest = Newest::of(&filter);
            let older = filter.search(newest.index, burst, everyone(burst.len()));
            newest.take(buffer.bytes_mut(), burst, older, &mut done);
        } else if let Some(growth) = offer_to_full(&filter, burst, size_before, limits, &mut done) {
            growth.apply(buffer);
        }
        if done.outcomes.len() == items.len()
            || done.outcomes.last().is_some_and(|last| last.ends_batch())
        {
            break;
        }
        filter = Filter::open(buffer.bytes()).expect("adding keeps a filter sound");
    }
    Ok(done)
}

/// The commonest call, without the bookkeeping of a batch. It does nothing, and gives `None`, if
/// the newest layer is full.
#[inline]
pub fn add_if_room(value: &mut [u8], item: Item, limits: &Limits) -> Result<Option<Added>> {
    let filter = Filter::open(value)?;
    if filter.room() == 0 {
        return Ok(None);
    }
    let newest = Newest::of(&filter);
    let offsets = newest.locate(value, &item);
    limits.check_work(filter.work(1))?;
    let older = filter.search(newest.index, &[item], everyone(1));
    let outcome = verdict(older, 0).unwrap_or_else(|| newest.insert(value, &item, offsets));
    newest.count(value, u64::from(outcome == Added::New));
    Ok(Some(outcome))
}

/// About how many layers of its own the filter has once it has taken `items` more items.
#[inline]
fn layers_after(filter: &Filter, items: usize) -> u64 {
    let beyond = (items as u64).saturating_sub(filter.room());
    let more = match filter.header.expansion.get() {
        0 => 0,
        _ if beyond == 0 => 0,
        1 => beyond.div_ceil(filter.parameters().capacity).min(MAX_LAYERS as u64),
        _ => beyond.div_ceil(filter.parameters().capacity).ilog2().into(),
    };
    filter.layers.len() as u64 + more
}

/// What a search says of one item, unless that is "absent".
#[inline]
fn verdict(findings: Findings, item: usize) -> Option<Added> {
    match (findings.present >> item & 1, findings.damaged >> item & 1) {
        (0, 0) => None,
        (_, 0) => Some(Added::Present),
        _ => Some(Added::Damaged),
    }
}

/// The layer that takes new items. It is never searched first, because setting an item's bits
/// tells whether they were set before.
struct Newest {
    header: FilterHeader,
    index: usize,
    layer: Layer,
    room: u64,
}

impl Newest {
    #[inline]
    fn of(filter: &Filter) -> Self {
        let index = filter.layers.len() - 1;
        Self { header: *filter.header, index, layer: filter.layers[index], room: filter.room() }
    }

    /// Takes the items that no older layer has, until the burst ends or the room is used up.
    #[inline]
    fn take(self, value: &mut [u8], burst: &[Item], older: Findings, done: &mut Additions) {
        let mut offsets = SmallVec::<[[usize; 2]; BURST]>::new();
        offsets.extend(burst.iter().map(|item| self.locate(value, item)));
        let mut added = 0;
        for (number, (item, &offsets)) in burst.iter().zip(&offsets).enumerate() {
            let outcome =
                verdict(older, number).unwrap_or_else(|| self.insert(value, item, offsets));
            done.outcomes.push(outcome);
            added += u64::from(outcome == Added::New);
            if added == self.room || outcome.ends_batch() {
                break;
            }
        }
        self.count(value, added);
    }

    /// Records in the header that `added` items were new.
    #[inline]
    fn count(mut self, value: &mut [u8], added: u64) {
        if added > 0 {
            self.header.items += added;
            self.header.seal(value);
        }
    }

    /// The offsets of the item's block in each line, which are also requested from memory.
    #[inline(always)]
    fn locate(&self, value: &[u8], item: &Item) -> [usize; 2] {
        let locate = |line| {
            let offset = self.layer.offset_of(line, item.seed.probes(self.index, line));
            prefetch_block(value, offset);
            offset
        };
        [locate(0), if self.layer.lines == 2 { locate(1) } else { 0 }]
    }

    #[inline(always)]
    fn insert(&self, value: &mut [u8], item: &Item, [first, second]: [usize; 2]) -> Added {
        let has_second = self.layer.lines == 2;
        if !is_sound(block_at(value, first)) || has_second && !is_sound(block_at(value, second)) {
            return Added::Damaged;
        }
        let count = self.layer.probes;
        let mut is_new = item.seed.probes(self.index, 0).set(block_at_mut(value, first), count);
        if has_second {
            is_new |= item.seed.probes(self.index, 1).set(block_at_mut(value, second), count);
        }
        if is_new { Added::New } else { Added::Present }
    }
}

/// Answers for a burst when every layer is full. It stops before the first new item if the filter
/// can grow to take it, and then returns that growth.
#[cold]
fn offer_to_full(
    filter: &Filter,
    burst: &[Item],
    size_before: usize,
    limits: &Limits,
    done: &mut Additions,
) -> Option<Growth> {
    let findings = filter.search(filter.layers.len(), burst, everyone(burst.len()));
    for number in 0..burst.len() {
        let outcome = match (verdict(findings, number), next_capacity(filter)) {
            (Some(outcome), _) => outcome,
            (None, None) => Added::Full,
            (None, Some(capacity)) => {
                if done.obstacle.is_none() {
                    match Growth::plan(filter, capacity, size_before, limits) {
                        Ok(growth) => return Some(growth),
                        Err(obstacle) => done.obstacle = Some(obstacle),
                    }
                }
                Added::CannotGrow
            }
        };
        done.outcomes.push(outcome);
        if outcome.ends_batch() {
            break;
        }
    }
    None
}
