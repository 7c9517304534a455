//! Finds the tiles of a scan. Where a plain driver reaches, they are consecutive windows. Past
//! that, the sparse drivers' containers are merged in order: crowded chunks become windows, and the
//! members of all the others are gathered. So time follows the data, not the span of ids.

use std::cell::RefCell;
use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;
use std::ops::ControlFlow;
use std::sync::atomic::Ordering;

use smallvec::SmallVec;

use super::BYTES_SCANNED;
use super::algebra::Algebra;
use super::bits::Scratch;
use super::scan::Scan;
use super::source::Reader;
use super::tile::{Frame, Lane, Tile};
use crate::kernels::{Kernels, LINE};
use crate::span::chunk_of;
use crate::{Damage, Error, Result, Span};

enum Stop {
    /// The sink has had enough.
    Satisfied,
    Damaged(usize, Damage),
}

pub fn walk(
    scan: &Scan,
    span: Span,
    visit: impl FnMut(&Tile) -> ControlFlow<()>,
) -> Result<ControlFlow<()>> {
    let scratch = Scratch::default();
    let lanes =
        scan.sources.iter().map(|source| Lane { reader: Reader::new(source), gathered: None });
    let mut walk = Walk {
        scan,
        visit,
        kernels: Kernels::active(),
        scratch: &scratch,
        lanes: RefCell::new(lanes.collect()),
        gathered: Vec::new(),
        gather_target: 512,
    };
    let outcome = walk.run(span);
    BYTES_SCANNED.fetch_add(
        walk.lanes.get_mut().iter().map(|lane| lane.reader.bytes_read).sum(),
        Ordering::Relaxed,
    );
    match outcome {
        Ok(()) => Ok(ControlFlow::Continue(())),
        Err(Stop::Satisfied) => Ok(ControlFlow::Break(())),
        Err(Stop::Damaged(source, damage)) => {
            Err(Error::from(damage).in_key(scan.sources[source].name))
        }
    }
}

struct Walk<'a, V> {
    scan: &'a Scan<'a>,
    visit: V,
    kernels: Kernels,
    scratch: &'a Scratch,
    lanes: RefCell<Vec<Lane<'a>>>,
    /// The ids of the next gathered tile.
    gathered: Vec<u64>,
    /// Starts small and doubles, so that a short page of members gathers little.
    gather_target: usize,
}

impl<'a, V: FnMut(&Tile) -> ControlFlow<()>> Walk<'a, V> {
    fn run(&mut self, span: Span) -> Result<(), Stop> {
        let Some(plain_last) = self.scan.plain_last else { return self.merge(span) };
        let plain_last = plain_last | Span::of_chunk(0).last;
        if let Some(plain) = Span::new(span.first, span.last.min(plain_last)) {
            self.windows(plain, self.scan.plain_tile)?;
        }
        Span::new(span.first.max(plain_last + 1), span.last).map_or(Ok(()), |rest| self.merge(rest))
    }

    fn windows(&mut self, span: Span, width: usize) -> Result<(), Stop> {
        let (width_mask, grain_mask) = (width as u64 * 8 - 1, self.scan.grain as u64 * 8 - 1);
        let mut next = span.first;
        loop {
            let wanted = Span { first: next, last: span.last.min(next | width_mask) };
            let (first, last) = (wanted.first & !grain_mask, wanted.last | grain_mask);
            self.tile(Frame::Window { first, wanted }, ((last - first) / 8 + 1) as usize)?;
            if wanted.last == span.last {
                return Ok(());
            }
            next = wanted.last + 1;
        }
    }

    fn merge(&mut self, span: Span) -> Result<(), Stop> {
        let mut upcoming = BinaryHeap::with_capacity(self.scan.drivers.len());
        let mut present = SmallVec::<[usize; 8]>::from_slice(&self.scan.drivers);
        for &driver in &present {
            self.lanes.get_mut()[driver].gathered = Some(Vec::new());
        }
        let (mut chunk, mut members) = (chunk_of(span.first), Vec::new());
        loop {
            // Drivers with a container in the very next chunk skip the heap.
            let mut kept = 0;
            for index in 0..present.len() {
                let driver = present[index];
                match self.read(driver, |reader| reader.seek(chunk))? {
                    Some(next) if next == chunk => (present[kept], kept) = (driver, kept + 1),
                    Some(next) => upcoming.push(Reverse((next, driver))),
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
                self.windows(wanted, self.scan.sparse_tile)?;
            } else {
                self.gather(wanted, &present, &mut members)?;
            }
            chunk += 1;
        }
        self.flush()
    }

    fn is_crowded(&mut self, chunk: u64, present: &[usize]) -> Result<bool, Stop> {
        let mut population = 0;
        for &driver in present {
            population += self.read(driver, |reader| reader.population(chunk))?;
            if population > self.scan.gather_limit {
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
        for &driver in present {
            self.read(driver, |reader| {
                reader.list(chunk, |at| members.push(at << 32 | driver as u64))
            })?;
        }
        // Only a damaged container holds more than its entry says.
        members.truncate(self.scan.gather_limit as usize);
        members.sort_unstable();
        if self.gathered.len() + members.len() > self.gather_target.min(self.scan.sparse_tile * 8) {
            self.flush()?;
            self.gather_target = (self.gather_target * 2).min(self.scan.sparse_tile * 8);
        }
        let (base, lanes) = (Span::of_chunk(chunk).first, self.lanes.get_mut());
        for &member in members.iter().filter(|&member| wanted.contains(base + (member >> 32))) {
            let (id, driver) = (base + (member >> 32), member as u32 as usize);
            if self.gathered.last() != Some(&id) {
                self.gathered.push(id);
            }
            lanes[driver]
                .gathered
                .get_or_insert_default()
                .push((self.gathered.len() as u16).wrapping_sub(1).into());
        }
        Ok(())
    }

    fn flush(&mut self) -> Result<(), Stop> {
        if self.gathered.is_empty() {
            return Ok(());
        }
        let mut ids = std::mem::take(&mut self.gathered);
        self.tile(Frame::Gathered(&ids), ids.len().div_ceil(8).next_multiple_of(LINE))?;
        ids.clear();
        self.gathered = ids;
        self.lanes.get_mut().iter_mut().flat_map(|lane| &mut lane.gathered).for_each(Vec::clear);
        Ok(())
    }

    fn tile(&mut self, frame: Frame, len: usize) -> Result<(), Stop> {
        let algebra = Algebra { kernels: self.kernels, scratch: self.scratch, len };
        let tile = Tile { frame, algebra, lanes: &self.lanes, fault: None.into() };
        let flow = (self.visit)(&tile);
        match tile.fault.get() {
            Some((source, damage)) => Err(Stop::Damaged(source, damage)),
            None if flow.is_break() => Err(Stop::Satisfied),
            None => Ok(()),
        }
    }

    #[inline]
    fn read<T>(
        &mut self,
        source: usize,
        read: impl FnOnce(&mut Reader<'a>) -> Result<T, Damage>,
    ) -> Result<T, Stop> {
        read(&mut self.lanes.get_mut()[source].reader)
            .map_err(|damage| Stop::Damaged(source, damage))
    }
}
