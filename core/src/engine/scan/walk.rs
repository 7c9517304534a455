//! Finds the tiles of a scan. Where a plain guide reaches, they are consecutive windows. Past that,
//! the containers of the sparse guides are merged in order: crowded chunks become windows, and the
//! members of all the others are gathered. So time follows the data, not the span of ids.

use std::cell::{Cell, RefCell};
use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;
use std::ops::{ControlFlow, Range};

use smallvec::SmallVec;

use super::layout::Layout;
use super::meter::Meter;
use super::reader::{Gathered, Reader};
use super::tile::{Ids, Tile};
use crate::cost;
use crate::engine::ops::{Algebra, Scratch};
use crate::kernels::{Kernels, LINE};
use crate::span::chunk_of;
use crate::{Damage, Error, Result, Span};

/// The members that one guide may give to a sweep. More only make sorting them slower.
const MOST_SWEPT: usize = 64;

enum Stop {
    Asked,
    Failed(Error),
}

/// The guides that may have a container in the chunks at hand.
type Present = SmallVec<[usize; 8]>;
/// The other guides, each with the chunk of its next container, nearest first.
type Upcoming = BinaryHeap<Reverse<(u64, usize)>>;

/// Space to sort members in.
#[derive(Default)]
struct Sorting {
    /// From the highest bits down: an id, its guide, and the index of its number, which is past the
    /// end if it has none. One integer sorts faster than a tuple.
    members: Vec<u128>,
    numbers: Vec<i64>,
}

/// Visits the tiles of `span` in order, until `visit` breaks. Returns the ids that are left then.
pub fn walk(
    layout: &Layout,
    span: Span,
    scratch: &Scratch,
    meter: &Meter,
    visit: impl FnMut(&Tile) -> Result<ControlFlow<()>>,
) -> Result<Option<Span>> {
    layout.sources.iter().try_for_each(|source| source.check_still_fits())?;
    let readers = layout.sources.iter().map(|source| Reader::new(source, meter));
    let mut walk = Walk {
        layout,
        visit,
        kernels: Kernels::active(),
        scratch,
        meter,
        readers: RefCell::new(readers.collect()),
        uncovered: Some(span),
        gathered: Vec::new(),
        gather_target: 512,
    };
    match walk.run(span) {
        Ok(()) => Ok(None),
        Err(Stop::Asked) => Ok(walk.uncovered),
        Err(Stop::Failed(error)) => Err(error),
    }
}

struct Walk<'a, V> {
    layout: &'a Layout<'a>,
    visit: V,
    kernels: Kernels,
    scratch: &'a Scratch,
    meter: &'a Meter,
    readers: RefCell<Vec<Reader<'a>>>,
    /// The ids after the latest tile.
    uncovered: Option<Span>,
    /// The ids of the next gathered tile.
    gathered: Vec<u64>,
    /// Starts small and doubles, so that a short page of members gathers little.
    gather_target: usize,
}

impl<'a, V: FnMut(&Tile) -> Result<ControlFlow<()>>> Walk<'a, V> {
    fn run(&mut self, span: Span) -> Result<(), Stop> {
        if let Some(reached) = self.layout.extent.and_then(|extent| extent.intersect(span)) {
            self.follow_guides(reached)?;
        }
        // A last tile, with no ids of its own, covers those that no guide reaches.
        match self.uncovered {
            Some(rest) if self.layout.skipped_ids_matter => {
                self.tile(Ids::Gathered(&[]), rest.last, LINE)
            }
            _ => Ok(()),
        }
    }

    fn follow_guides(&mut self, span: Span) -> Result<(), Stop> {
        if let Some(width) = self.layout.union_tile {
            return self.windows(span, width);
        }
        let Some(plain_last) = self.layout.plain_last else { return self.merge(span) };
        let plain_last = plain_last | Span::of_chunk(0).last;
        if let Some(plain) = Span::new(span.first, span.last.min(plain_last)) {
            self.windows(plain, self.layout.plain_tile)?;
        }
        Span::new(span.first.max(plain_last + 1), span.last).map_or(Ok(()), |rest| self.merge(rest))
    }

    fn windows(&mut self, span: Span, width: usize) -> Result<(), Stop> {
        let (width_mask, alignment_mask) =
            (width as u64 * 8 - 1, self.layout.alignment as u64 * 8 - 1);
        let mut next = span.first;
        loop {
            let wanted = Span { first: next, last: span.last.min(next | width_mask) };
            let (first, last) = (wanted.first & !alignment_mask, wanted.last | alignment_mask);
            self.tile(
                Ids::Window { first, wanted },
                wanted.last,
                ((last - first) / 8 + 1) as usize,
            )?;
            if wanted.last == span.last {
                return Ok(());
            }
            next = wanted.last + 1;
        }
    }

    fn merge(&mut self, span: Span) -> Result<(), Stop> {
        let mut upcoming = Upcoming::with_capacity(self.layout.guides.len());
        let mut present = Present::from_slice(&self.layout.guides);
        for &guide in &present {
            self.readers.get_mut()[guide].gathered = Some(Gathered::default());
        }
        let (mut chunk, mut sorting) = (chunk_of(span.first), Sorting::default());
        loop {
            // Guides with a container in the very next chunk skip the heap.
            let mut kept = 0;
            for index in 0..present.len() {
                let guide = present[index];
                match self.read(guide, |reader| reader.seek(chunk))? {
                    Some(next) if next == chunk => (present[kept], kept) = (guide, kept + 1),
                    Some(next) => upcoming.push(Reverse((next, guide))),
                    None => {}
                }
            }
            present.truncate(kept);
            let is_scattered = present.is_empty();
            if is_scattered {
                let Some(&Reverse((next, _))) = upcoming.peek() else { break };
                chunk = next;
            }
            if chunk > chunk_of(span.last) {
                break;
            }
            while let Some(top) = upcoming.peek_mut().filter(|top| top.0.0 == chunk) {
                present.push(PeekMut::pop(top).0.1);
            }

            let mut chunks = chunk..chunk + 1;
            match self.population(chunk, &present)? {
                Some(population) => {
                    if is_scattered {
                        let within = chunks.end..chunk_of(span.last) + 1;
                        chunks.end = self.sweep(within, population, &mut present, &mut upcoming);
                    }
                    self.gather(span, chunks.clone(), &present, &mut sorting)?;
                }
                None => {
                    self.flush()?;
                    let wanted = span.intersect(Span::of_chunk(chunk));
                    self.windows(wanted.expect("a chunk of the span"), self.layout.sparse_tile)?;
                }
            }
            chunk = chunks.end;
        }
        self.flush()
    }

    /// `None` if the chunk is too crowded to be gathered.
    fn population(&mut self, chunk: u64, present: &[usize]) -> Result<Option<usize>, Stop> {
        let mut population = 0;
        for &guide in present {
            population += self.read(guide, |reader| reader.population(chunk))?;
            if population > self.layout.gather_limit {
                return Ok(None);
            }
        }
        Ok(Some(population as usize))
    }

    /// Finds how many of the `following` chunks can be gathered along with one of `population` ids,
    /// and gives their end. Their guides join `present`. Scattered ids have a chunk each, and sorting
    /// many at once is several times as fast as taking each through the heap.
    fn sweep(
        &mut self,
        following: Range<u64>,
        population: usize,
        present: &mut Present,
        upcoming: &mut Upcoming,
    ) -> u64 {
        let (guides, readers) = (self.layout.guides.len(), self.readers.get_mut());
        let room = self.gather_target.min(self.layout.gather_capacity).saturating_sub(population);
        let share = (room / guides).clamp(1, MOST_SWEPT);
        let (mut from, mut end, mut asked) = (following.start, following.end, 0);
        loop {
            if asked == present.len() {
                let Some(top) = upcoming.peek_mut().filter(|top| top.0.0 < end) else { break };
                if (asked + 1) * share > room {
                    return top.0.0;
                }
                from = top.0.0;
                present.push(PeekMut::pop(top).0.1);
            }
            let most = if (asked + 1) * share > room { 0 } else { share as u32 };
            end = readers[present[asked]].end_of_tiny(from, end, most);
            asked += 1;
        }
        end.max(following.start)
    }

    /// Adds the members of `chunks` that lie in `span` to the gathered ids.
    fn gather(
        &mut self,
        span: Span,
        chunks: Range<u64>,
        present: &[usize],
        Sorting { members, numbers }: &mut Sorting,
    ) -> Result<(), Stop> {
        members.clear();
        numbers.clear();
        for &guide in present {
            let keep = |id: u64, number: Option<i64>| {
                let index = number.map_or(u32::MAX, |_| numbers.len() as u32);
                members.push(u128::from(id) << 64 | (guide as u128) << 32 | u128::from(index));
                numbers.extend(number);
            };
            self.read(guide, |reader| reader.list(chunks.clone(), keep))?;
        }
        // Only a damaged key holds more than its directory says.
        members.truncate(self.layout.gather_capacity);
        members.sort_unstable();
        if self.gathered.len() + members.len() > self.gather_target.min(self.layout.gather_capacity)
        {
            self.flush()?;
            self.gather_target = (self.gather_target * 2).min(self.layout.gather_capacity);
        }
        let readers = self.readers.get_mut();
        for &member in &*members {
            let (id, guide, index) = ((member >> 64) as u64, (member >> 32) as u32, member as u32);
            if !span.contains(id) {
                continue;
            }
            if self.gathered.last() != Some(&id) {
                self.gathered.push(id);
            }
            let own = readers[guide as usize].gathered.get_or_insert_default();
            own.positions.push((self.gathered.len() as u16).wrapping_sub(1).into());
            own.numbers.extend(numbers.get(index as usize));
        }
        Ok(())
    }

    fn flush(&mut self) -> Result<(), Stop> {
        let Some(&last) = self.gathered.last() else { return Ok(()) };
        let mut ids = std::mem::take(&mut self.gathered);
        self.meter.start_tile(cost::gathering(ids.len()), 0.0);
        self.tile(Ids::Gathered(&ids), last, ids.len().div_ceil(8).next_multiple_of(LINE))?;
        ids.clear();
        self.gathered = ids;
        let readers = self.readers.get_mut().iter_mut();
        for gathered in readers.flat_map(|reader| &mut reader.gathered) {
            gathered.positions.clear();
            gathered.numbers.clear();
        }
        Ok(())
    }

    /// Visits a tile that covers the ids up to `last`, and whose rows have `len` bytes.
    fn tile(&mut self, ids: Ids, last: u64, len: usize) -> Result<(), Stop> {
        let (uncovered, stretch) = (self.uncovered.expect("tiles ascend"), self.layout.stretch);
        self.uncovered = uncovered.after(last);
        let sure_work = stretch.load.sure_work(len, stretch.sources.len());
        self.meter.start_tile(sure_work, stretch.load.optional_work(len));
        let fault = Cell::new(None);
        let flow = (self.visit)(&Tile {
            algebra: Algebra { kernels: self.kernels, scratch: self.scratch, len },
            ids,
            covers: Span { first: uncovered.first, last },
            skipped_ids_matter: self.layout.skipped_ids_matter,
            is_stand_in: false,
            is_union: self.layout.union_tile.is_some(),
            outputs: &stretch.outputs,
            readers: &self.readers,
            meter: self.meter,
            fault: &fault,
        });
        match (fault.get(), flow) {
            (Some((source, damage)), _) => Err(self.damaged(source, damage)),
            (None, Err(error)) => Err(Stop::Failed(error)),
            (None, Ok(ControlFlow::Break(()))) => Err(Stop::Asked),
            (None, Ok(ControlFlow::Continue(()))) => Ok(()),
        }
    }

    #[inline]
    fn read<T>(
        &mut self,
        source: usize,
        read: impl FnOnce(&mut Reader<'a>) -> Result<T, Damage>,
    ) -> Result<T, Stop> {
        read(&mut self.readers.get_mut()[source]).map_err(|damage| self.damaged(source, damage))
    }

    #[cold]
    fn damaged(&self, source: usize, damage: Damage) -> Stop {
        Stop::Failed(Error::from(damage).in_key(self.layout.sources[source].name))
    }
}
