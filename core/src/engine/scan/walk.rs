//! Finds the tiles of a scan. Where a plain guide reaches, they are consecutive windows. Past that,
//! the containers of the sparse guides are merged in order: crowded chunks become windows, and the
//! members of all the others are gathered. So time follows the data, not the span of ids.

use std::cell::{Cell, RefCell};
use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;
use std::ops::ControlFlow;

use smallvec::SmallVec;

use super::layout::Layout;
use super::meter::Meter;
use super::reader::Reader;
use super::tile::{Ids, Tile};
use crate::cost;
use crate::engine::ops::{Algebra, Scratch};
use crate::kernels::{Kernels, LINE};
use crate::span::chunk_of;
use crate::{Damage, Error, Result, Span};

enum Stop {
    Asked,
    Failed(Error),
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
        let mut upcoming = BinaryHeap::with_capacity(self.layout.guides.len());
        let mut present = SmallVec::<[usize; 8]>::from_slice(&self.layout.guides);
        for &guide in &present {
            self.readers.get_mut()[guide].gathered = Some(Vec::new());
        }
        let (mut chunk, mut members) = (chunk_of(span.first), Vec::new());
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
            if present.is_empty() {
                let Some(&Reverse((next, _))) = upcoming.peek() else { break };
                chunk = next;
            }
            if chunk > chunk_of(span.last) {
                break;
            }
            while let Some(top) = upcoming.peek_mut().filter(|top| top.0.0 == chunk) {
                present.push(PeekMut::pop(top).0.1);
            }

            let wanted = span.intersect(Span::of_chunk(chunk)).expect("a chunk of the span");
            if self.is_crowded(chunk, &present)? {
                self.flush()?;
                self.windows(wanted, self.layout.sparse_tile)?;
            } else {
                self.gather(wanted, &present, &mut members)?;
            }
            chunk += 1;
        }
        self.flush()
    }

    fn is_crowded(&mut self, chunk: u64, present: &[usize]) -> Result<bool, Stop> {
        let mut population = 0;
        for &guide in present {
            population += self.read(guide, |reader| reader.population(chunk))?;
            if population > self.layout.gather_limit {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Adds the members of one chunk to the gathered ids. `members` is only space to sort in.
    fn gather(
        &mut self,
        wanted: Span,
        present: &[usize],
        members: &mut Vec<u64>,
    ) -> Result<(), Stop> {
        let chunk = chunk_of(wanted.first);
        members.clear();
        for &guide in present {
            self.read(guide, |reader| {
                reader.list(chunk, |at| members.push(at << 32 | guide as u64))
            })?;
        }
        // Only a damaged container holds more than its entry says.
        members.truncate(self.layout.gather_limit as usize);
        members.sort_unstable();
        if self.gathered.len() + members.len() > self.gather_target.min(self.layout.gather_capacity)
        {
            self.flush()?;
            self.gather_target = (self.gather_target * 2).min(self.layout.gather_capacity);
        }
        let (base, readers) = (Span::of_chunk(chunk).first, self.readers.get_mut());
        for &member in members.iter().filter(|&member| wanted.contains(base + (member >> 32))) {
            let (id, guide) = (base + (member >> 32), member as u32 as usize);
            if self.gathered.last() != Some(&id) {
                self.gathered.push(id);
            }
            readers[guide]
                .gathered
                .get_or_insert_default()
                .push((self.gathered.len() as u16).wrapping_sub(1).into());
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
        readers.flat_map(|reader| &mut reader.gathered).for_each(Vec::clear);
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
