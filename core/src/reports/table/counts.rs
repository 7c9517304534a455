//! The cells of a report, for each segment that has any.

/// Exact: there are at most 2^64 ids, and no key can hold enough large fields to overflow a sum.
pub type Cells = [i128];

pub struct Counts {
    cells: usize,
    segments: Vec<Option<Box<Cells>>>,
    /// How many more segments may get cells.
    room: usize,
    /// Set once a segment has been turned away.
    pub is_overfull: bool,
}

impl Counts {
    pub fn new(cells: usize, most_segments: usize) -> Self {
        Self { cells, segments: Vec::new(), room: most_segments, is_overfull: false }
    }

    /// The cells of `segment`, which start as zeros.
    #[inline]
    pub fn of(&mut self, segment: usize) -> Option<&mut Cells> {
        if !matches!(self.segments.get(segment), Some(Some(_))) {
            self.open(segment);
        }
        self.segments.get_mut(segment)?.as_deref_mut()
    }

    #[cold]
    fn open(&mut self, segment: usize) {
        self.is_overfull |= self.room == 0;
        if !self.is_overfull {
            self.room -= 1;
            self.segments.resize(self.segments.len().max(segment + 1), None);
            self.segments[segment] = Some(vec![0; self.cells].into());
        }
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
        self.segments.get(segment)?.as_deref()
    }

    pub fn iter(&self) -> impl Iterator<Item = (usize, &Cells)> {
        let segments = self.segments.iter().enumerate();
        segments.filter_map(|(segment, cells)| Some((segment, cells.as_deref()?)))
    }

    pub fn merge(&mut self, other: &Self, is_highest: impl Fn(usize) -> bool) {
        for (segment, more) in other.iter() {
            let cells = self.of(segment).unwrap_or_default();
            for (cell, (total, &more)) in cells.iter_mut().zip(more).enumerate() {
                *total = if is_highest(cell) { more.max(*total) } else { *total + more };
            }
        }
    }
}
