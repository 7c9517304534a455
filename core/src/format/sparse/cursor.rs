//! Forward movement through the containers of a sparse value.

use std::ops::Range;

use super::entry::{Entry, Flavor, WRONG_SHAPE};
use super::layout::{ITEM_LEN, Page};
use crate::Damage;
use crate::format::container::Container;
use crate::format::numbers::NumberChunk;
use crate::kernels::{Op, read_field};
use crate::span::{CHUNK_BYTES, CHUNK_IDS, Span, chunk_of};

/// A container and its place.
#[derive(Clone, Copy, Debug)]
pub struct Slot<'a> {
    pub chunk: u64,
    pub container: Container<'a>,
    pub(super) entry: &'a Entry,
}

impl Slot<'_> {
    /// The count that the entry records, so the container is not read.
    pub fn count(&self) -> u64 {
        self.entry.count().into()
    }
}

/// A cursor never moves back: each request is for the same place as the last, or a later one.
#[derive(Clone, Copy, Debug)]
pub struct Cursor<'a> {
    bytes: &'a [u8],
    flavor: Flavor,
    current: Option<Slot<'a>>,
    /// What follows `current`: the rest of its page, then whole pages.
    entries: &'a [Entry],
    pages: &'a [Page],
    /// A forged value could have many entries share a payload. Counting keeps the work linear.
    unvisited_bytes: usize,
}

impl<'a> Cursor<'a> {
    pub(super) fn new(bytes: &'a [u8], root: &'a [Page], flavor: Flavor) -> Self {
        Self {
            bytes,
            flavor,
            current: None,
            entries: &[],
            pages: root,
            unvisited_bytes: bytes.len(),
        }
    }

    /// The first container at or after `chunk`.
    #[inline]
    pub fn seek(&mut self, chunk: u64) -> Result<Option<Slot<'a>>, Damage> {
        if self.current.is_none_or(|slot| slot.chunk < chunk) {
            self.current = self.advance(chunk)?;
        }
        Ok(self.current)
    }

    /// The container of exactly `chunk`.
    #[inline]
    pub fn at(&mut self, chunk: u64) -> Result<Option<Slot<'a>>, Damage> {
        Ok(self.seek(chunk)?.filter(|slot| slot.chunk == chunk))
    }

    /// The members of `slot` with their numbers, of which there are as many. In a bitmap, each
    /// member has the number 1.
    #[inline]
    pub fn numbers(&self, slot: Slot<'a>) -> Result<NumberChunk<'a>, Damage> {
        if self.flavor == Flavor::Bitmap {
            return Ok(NumberChunk { container: slot.container, ..NumberChunk::EMPTY });
        }
        let chunk = slot.entry.numbers(self.bytes)?;
        if chunk.container.count() == slot.count() { Ok(chunk) } else { Err(WRONG_SHAPE) }
    }

    /// Visits the containers of `chunks`, and moves past them.
    #[inline]
    pub fn for_each_in(
        &mut self,
        chunks: Range<u64>,
        mut visit: impl FnMut(Slot<'a>),
    ) -> Result<(), Damage> {
        let mut next = self.seek(chunks.start)?;
        while let Some(slot) = next.filter(|slot| slot.chunk < chunks.end) {
            visit(slot);
            next = self.advance(slot.chunk + 1)?;
        }
        self.current = next;
        Ok(())
    }

    /// Where a sweep from `chunk` must stop: at `end`, at the first container that is not tiny, or
    /// at the one that takes the members past `most`.
    #[inline]
    pub fn end_of_tiny(&self, chunk: u64, end: u64, most: u32) -> u64 {
        const TINY: u32 = 4;
        let current = self.current.filter(|slot| slot.chunk >= chunk).map(|slot| slot.entry);
        // Damage shows once the containers are read.
        let later = self.pages.iter().map_while(|page| page.entries(self.bytes).ok()).flatten();
        let mut members = 0;
        let stop = current.into_iter().chain(self.entries).chain(later).find(|entry| {
            members += entry.count();
            entry.chunk() >= end || entry.count() > TINY || members > most
        });
        stop.map_or(end, |entry| entry.chunk().min(end))
    }

    /// Visits the members in `chunks`, and moves past them. Unless `with_numbers`, the numbers that
    /// it gives may be anything.
    #[inline]
    pub fn for_each_member_in(
        &mut self,
        chunks: Range<u64>,
        with_numbers: bool,
        mut visit: impl FnMut(u64, i64),
    ) -> Result<(), Damage> {
        let mut next = self.seek(chunks.start)?;
        while let Some(slot) = next.filter(|slot| slot.chunk < chunks.end) {
            let (first, mut after) = (Span::of_chunk(slot.chunk).first, slot.chunk + 1);
            if with_numbers {
                self.numbers(slot)?.for_each(|at, number| visit(first + u64::from(at), number));
            } else {
                slot.container.for_each(|at| visit(first + at, 1));
            }
            // Scattered ids have an entry each, which is quicker to read than to make a slot of.
            while let [entry, rest @ ..] = self.entries
                && (after..chunks.end).contains(&entry.chunk())
                && let Some((id, number)) = entry.lone_member(self.flavor)
            {
                visit(id, number);
                (self.entries, after) = (rest, entry.chunk() + 1);
            }
            next = self.advance(after)?;
        }
        self.current = next;
        Ok(())
    }

    #[inline(always)]
    fn advance(&mut self, chunk: u64) -> Result<Option<Slot<'a>>, Damage> {
        if self.entries.first().is_none_or(|next| next.chunk() < chunk) {
            self.skip_to(chunk)?;
        }
        let Some(entry) = self.entries.split_off_first() else { return Ok(None) };
        let container = entry.container(self.flavor, self.bytes)?;
        let left = self.unvisited_bytes.checked_sub(ITEM_LEN + entry.shape(self.flavor).size());
        self.unvisited_bytes = left.ok_or(Damage("its containers overlap"))?;
        if entry.chunk() < chunk {
            return Err(Damage("its directory is out of order"));
        }
        Ok(Some(Slot { chunk: entry.chunk(), container, entry }))
    }

    fn skip_to(&mut self, chunk: u64) -> Result<(), Damage> {
        while self.entries.last().is_none_or(|last| last.chunk() < chunk) {
            // A scan mostly wants the very next page, and a search would touch many others.
            let is_next = self.pages.get(1).is_none_or(|after| after.first_chunk() > chunk);
            let started = match is_next {
                true => 0,
                false => self.pages.partition_point(|page| page.first_chunk() <= chunk),
            };
            self.pages = &self.pages[started.saturating_sub(1)..];
            let Some(page) = self.pages.split_off_first() else {
                self.entries = &[];
                return Ok(());
            };
            self.entries = page.entries(self.bytes)?;
            if let Some(place) = page.guess_place(self.entries, chunk) {
                self.entries = &self.entries[place..];
                return Ok(());
            }
        }
        self.entries = &self.entries[self.entries.partition_point(|entry| entry.chunk() < chunk)..];
        Ok(())
    }

    pub fn contains(&mut self, id: u64) -> Result<bool, Damage> {
        Ok(self.at(chunk_of(id))?.is_some_and(|slot| slot.container.contains(id % CHUNK_IDS)))
    }

    /// The first member from `id` on, and its container.
    pub fn next_member(&mut self, id: u64) -> Result<Option<(u64, Slot<'a>)>, Damage> {
        let mut chunk = chunk_of(id);
        while let Some(slot) = self.seek(chunk)? {
            let base = Span::of_chunk(slot.chunk).first;
            if let Some(member) = slot.container.next_member(id.saturating_sub(base)) {
                return Ok(Some((base + member, slot)));
            }
            chunk = slot.chunk + 1;
        }
        Ok(None)
    }

    /// The `width` bits (1 to 64) from `position` on, as a number.
    #[inline]
    pub fn read_field(&mut self, position: u64, width: u32) -> Result<u64, Damage> {
        let mut window = [0; 9];
        let used = (position as u32 % 8 + width).div_ceil(8) as usize;
        self.paint(position / 8, &mut window[..used])?;
        Ok(read_field(&window, position % 8, width))
    }

    /// Sets in `out` the bits that the plain string would have from byte `start` on.
    pub fn paint(&mut self, start: u64, out: &mut [u8]) -> Result<(), Damage> {
        let end = start + out.len() as u64;
        let mut at = start;
        while at < end {
            let Some(slot) = self.seek(at / CHUNK_BYTES as u64)? else { break };
            let base = slot.chunk * CHUNK_BYTES as u64;
            let from = base.max(at);
            at = base + CHUNK_BYTES as u64;
            if from < end {
                let window = &mut out[(from - start) as usize..(at.min(end) - start) as usize];
                slot.container.paint(Op::Or, window, (from - base) as usize);
            }
        }
        Ok(())
    }
}
