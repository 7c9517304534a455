//! The cells of a report, for each segment that has any.

use std::num::NonZeroU32;
use std::ops::Range;

/// The cells of one segment. They cannot overflow: there are at most 2^64 ids, and no key can hold
/// enough large fields to overflow a sum.
pub type Cells = [i128];

pub struct Counts {
    cells: usize,
    /// For each segment that has cells, its place among those in `all`, counted from 1.
    places: Vec<Option<NonZeroU32>>,
    /// The cells of those segments, side by side, since a split by a field can have very many.
    all: Vec<i128>,
    /// How many more segments may get cells.
    room: usize,
    /// Set once a segment has been turned away.
    pub is_overfull: bool,
}

impl Counts {
    pub fn new(cells: usize, most_segments: usize) -> Self {
        Self { cells, places: Vec::new(), all: Vec::new(), room: most_segments, is_overfull: false }
    }

    /// The cells of `segment`, which start as zeros.
    #[inline]
    pub fn of(&mut self, segment: usize) -> Option<&mut Cells> {
        let own = self.range_of(segment).or_else(|| self.open(segment))?;
        Some(&mut self.all[own])
    }

    #[inline]
    fn range_of(&self, segment: usize) -> Option<Range<usize>> {
        let end = (*self.places.get(segment)?)?.get() as usize * self.cells;
        Some(end - self.cells..end)
    }

    #[cold]
    fn open(&mut self, segment: usize) -> Option<Range<usize>> {
        self.is_overfull |= self.room == 0;
        if self.is_overfull {
            return None;
        }
        self.room -= 1;
        self.places.resize(self.places.len().max(segment + 1), None);
        self.places[segment] = NonZeroU32::new((self.all.len() / self.cells.max(1) + 1) as u32);
        self.all.resize(self.all.len() + self.cells, 0);
        self.range_of(segment)
    }

    #[inline]
    pub fn add(&mut self, segment: usize, cell: usize, count: i128) {
        if count != 0
            && let Some(cells) = self.of(segment)
        {
            cells[cell] += count;
        }
    }

    pub fn get(&self, segment: usize) -> Option<&Cells> {
        Some(&self.all[self.range_of(segment)?])
    }

    pub fn iter(&self) -> impl Iterator<Item = (usize, &Cells)> {
        (0..self.places.len()).filter_map(|segment| Some((segment, self.get(segment)?)))
    }

    /// Sets each cell that is not `wanted` to 0, in every segment.
    pub fn keep_only(&mut self, wanted: &[bool]) {
        let cells = self.all.iter_mut().zip(wanted.iter().cycle());
        cells.filter(|(_, wanted)| !**wanted).for_each(|(cell, _)| *cell = 0);
    }

    pub fn merge(&mut self, other: &Self, is_highest: impl Fn(usize) -> bool) {
        let is_highest: Vec<_> = (0..self.cells).map(is_highest).collect();
        for (segment, more) in other.iter() {
            let cells = self.of(segment).unwrap_or_default();
            for ((total, &more), &is_highest) in cells.iter_mut().zip(more).zip(&is_highest) {
                *total = if is_highest { more.max(*total) } else { *total + more };
            }
        }
    }
}
