//! Adds a tile's ids to a report's cells, in whichever segments they belong to.

use std::ops::Range;

use smallvec::SmallVec;

use super::counts::{Cells, Counts};
use super::scope::Segments;
use crate::bitmap::fields::FieldType;
use crate::engine::ops::{Bits, Counters, Dense, Values};
use crate::engine::plan::Load;
use crate::engine::scan::Tile;
use crate::kernels::{Op, SIDE};

/// Up to this width, counting all the values of a field side by side beats visiting each id.
const WIDEST_SLICED_FIELD: u32 = 5;

/// How a tile's positions divide into segments.
enum Division<'a> {
    /// The allowed positions of each segment.
    Masks(Vec<Bits<'a>>),
    Field {
        kind: FieldType,
        fields: Dense<'a>,
        sliced: Option<Counters<'a>>,
    },
}

/// Some of one segment's numbers.
#[derive(Clone, Copy)]
pub enum Share<'b, 'a> {
    Many(&'b Values<'a>),
    /// A position, and its number.
    One(u64, i128),
}

pub struct Tally<'t, 'a> {
    tile: &'t Tile<'t, 'a>,
    /// The positions that `WHERE` and `FILTER` allow.
    allowed: Bits<'a>,
    /// `None` if there is no split.
    division: Option<Division<'a>>,
    wanted: &'t [bool],
    counts: &'t mut Counts,
    /// How many ids each position stands for.
    weight: i128,
    passes_per_cell: f64,
}

impl<'t, 'a> Tally<'t, 'a> {
    /// `scope` is the number of the scope's first output. `None` means that no id is allowed.
    pub(super) fn new(
        tile: &'t Tile<'t, 'a>,
        scope: usize,
        segments: &Segments,
        wanted: &'t [bool],
        counts: &'t mut Counts,
    ) -> Option<Self> {
        let algebra = tile.algebra;
        let allowed =
            algebra.fold(Op::And, tile.wanted(), std::iter::once_with(|| tile.output(scope)));
        if matches!(allowed, Bits::Empty) {
            return None;
        }
        let allowed = if wanted.len() > 1 { algebra.unpacked(allowed) } else { allowed };
        let division = match *segments {
            Segments::One => None,
            Segments::Keys(ref labels) => {
                let keys = algebra.warmed((1..=labels.len()).map(|key| tile.output(scope + key)));
                let masks = keys.map(|key| algebra.pair(Op::And, allowed.clone(), key));
                Some(Division::Masks(masks.collect()))
            }
            Segments::Values(kind) => {
                let fields = tile.fields(scope + 1);
                let slice = || Counters::of_fields(algebra, kind.above_min(&fields));
                let sliced = (kind.width <= WIDEST_SLICED_FIELD).then(slice);
                Some(Division::Field { kind, fields, sliced })
            }
        };
        let (weight, passes_per_cell) =
            (tile.weight_up_to(u64::MAX) as i128, Counting(segments).cell().passes);
        Some(Self { tile, allowed, division, wanted, counts, weight, passes_per_cell })
    }

    /// Whether the cell must be counted. The others are known, and adding to them does no harm.
    #[inline]
    pub fn wants(&self, cell: usize) -> bool {
        self.wanted[cell]
    }

    /// For each cell, whether the scan must count it.
    pub fn wanted(&self) -> &'t [bool] {
        self.wanted
    }

    /// The allowed part of `ids`. Everything that is added must lie within such a part.
    pub fn allowed(&self, ids: Bits<'a>) -> Bits<'a> {
        self.tile.algebra.pair(Op::And, self.allowed.clone(), ids)
    }

    /// Adds the allowed part of `ids` to a cell.
    pub fn add(&mut self, cell: usize, ids: &Bits<'a>) {
        self.add_both(cell, &self.allowed.clone(), ids);
    }

    /// Adds the ids that are in both sets to a cell. `allowed` must lie within a result of
    /// [`Tally::allowed`].
    #[inline]
    pub fn add_both(&mut self, cell: usize, allowed: &Bits<'a>, ids: &Bits<'a>) {
        let (algebra, weight, counts) = (self.tile.algebra, self.weight, &mut *self.counts);
        let mut add = |segment, count: u64| counts.add(segment, cell, i128::from(count) * weight);
        let Some(division) = &self.division else {
            return add(0, algebra.count_both(allowed, ids));
        };
        match (division, algebra.pair(Op::And, allowed.clone(), ids.clone())) {
            (_, Bits::Empty) => {}
            (Division::Masks(masks), ids) => {
                let ids = if masks.len() > 1 { algebra.unpacked(ids) } else { ids };
                let masks: SmallVec<[_; 32]> = masks.iter().collect();
                algebra.count_pairs(&masks, &[&ids], |segment, _, count| add(segment, count));
            }
            (Division::Field { kind, sliced: Some(values), .. }, ids) => {
                let mut totals = [0; 1 << WIDEST_SLICED_FIELD];
                let totals = &mut totals[..1 << kind.width];
                values.histogram(&ids, totals);
                totals.iter().enumerate().for_each(|(segment, &count)| add(segment, count));
            }
            (Division::Field { kind, fields, .. }, ids) => {
                let values = kind.above_min(fields);
                algebra.view(&ids).for_each(|position| add(values.get(position) as usize, 1));
                self.tile.charge_visits(algebra.count(&ids));
            }
        }
    }

    /// Does [`Tally::add_both`] for each of the sets in `allowed` with each of `others`, if `cell`
    /// gives a cell for their indexes.
    #[inline]
    pub fn add_pairs(
        &mut self,
        allowed: &[&Bits<'a>],
        others: &[&Bits<'a>],
        cell: impl Fn(usize, usize) -> Option<usize>,
    ) {
        let (algebra, weight) = (self.tile.algebra, self.weight);
        let mut add_in = |segment, rows: &[&Bits<'a>]| {
            algebra.count_pairs(rows, others, |row, column, count| {
                if let Some(cell) = cell(row, column) {
                    self.counts.add(segment, cell, i128::from(count) * weight);
                }
            });
        };
        let pairs = (0..allowed.len()).flat_map(|row| (0..others.len()).map(move |at| (row, at)));
        let wanted = pairs.filter_map(|(row, column)| Some((row, column, cell(row, column)?)));
        // Counting all the pairs together is about twice as fast as counting each.
        let is_mostly_wanted = 2 * wanted.clone().count() > allowed.len() * others.len();
        match &self.division {
            None if is_mostly_wanted => add_in(0, allowed),
            Some(Division::Masks(masks)) if is_mostly_wanted => {
                for (segment, mask) in masks.iter().enumerate() {
                    let within =
                        |&ids: &&Bits<'a>| algebra.pair(Op::And, ids.clone(), mask.clone());
                    let rows: SmallVec<[_; SIDE]> = allowed.iter().map(within).collect();
                    add_in(segment, &rows.iter().collect::<SmallVec<[_; SIDE]>>());
                }
            }
            _ => {
                wanted.for_each(|(row, column, at)| self.add_both(at, allowed[row], others[column]))
            }
        }
    }

    /// Charges for adding to so many cells, where the report's load calls that optional.
    pub fn charge_cells(&self, cells: usize) {
        self.tile.charge_passes(self.passes_per_cell * cells as f64);
    }

    /// For each of `numbers` in turn, adds the ids that have it to the cells from `first` on.
    pub fn add_histogram(
        &mut self,
        first: usize,
        allowed: &Bits<'a>,
        counters: &Counters<'a>,
        numbers: Range<usize>,
    ) {
        if let Some(Division::Field { .. }) = self.division {
            for (cell, number) in (first..).zip(numbers) {
                self.add_both(cell, allowed, &counters.between(number as u64, number as u64));
            }
            return;
        }
        let (algebra, everyone) = (self.tile.algebra, [Bits::Full]);
        let masks =
            if let Some(Division::Masks(masks)) = &self.division { masks } else { &everyone[..] };
        for (segment, mask) in masks.iter().enumerate() {
            let ids = algebra.pair(Op::And, allowed.clone(), mask.clone());
            if !matches!(ids, Bits::Empty)
                && let Some(cells) = self.counts.of(segment)
            {
                let mut totals = vec![0; numbers.end];
                counters.histogram(&ids, &mut totals);
                for (cell, &count) in cells[first..].iter_mut().zip(&totals[numbers.clone()]) {
                    *cell += i128::from(count) * self.weight;
                }
            }
        }
    }

    /// Divides the allowed members of `values` among the segments, for a report that fills its
    /// cells by itself. `visit` is given a segment, a share, and the segment's cells.
    #[inline]
    pub fn share_out(
        &mut self,
        values: &Values<'a>,
        mut visit: impl FnMut(usize, Share<'_, 'a>, &mut Cells),
    ) {
        let (tile, algebra, counts) = (self.tile, self.tile.algebra, &mut *self.counts);
        let mut visit_many = |segment: usize, own: &Values<'a>| {
            if !own.is_empty()
                && let Some(cells) = counts.of(segment)
            {
                visit(segment, Share::Many(own), cells);
            }
        };
        let values = values.within(algebra, &self.allowed);
        match &self.division {
            _ if values.is_empty() => {}
            None => visit_many(0, &values),
            Some(Division::Masks(masks)) => {
                let values = values.for_many_masks(algebra);
                for (segment, mask) in masks.iter().enumerate() {
                    visit_many(segment, &values.within(algebra, mask));
                }
                tile.charge_picks(values.listed_len() * masks.len() as u64);
            }
            Some(Division::Field { kind, sliced: Some(fields), .. }) => {
                let values = values.for_many_masks(algebra);
                for field in 0..=kind.mask() {
                    visit_many(
                        field as usize,
                        &values.within(algebra, &fields.between(field, field)),
                    );
                }
                tile.charge_picks(values.listed_len() << kind.width);
            }
            Some(Division::Field { kind, fields, .. }) => {
                let fields = kind.above_min(fields);
                values.for_each(algebra, |position, number| {
                    let segment = fields.get(position) as usize;
                    if let Some(cells) = counts.of(segment) {
                        visit(segment, Share::One(position, number), cells);
                    }
                });
                tile.charge_visits(algebra.count(&values.members) * visits_per_share(*kind) as u64);
            }
        }
    }
}

/// Adding one number to its own segment takes so many visits. The cells of a wide field do not
/// stay in the CPU's cache.
fn visits_per_share(kind: FieldType) -> usize {
    if kind.width > 12 { 5 } else { 2 }
}

/// The loads of a [`Tally`]'s methods, which depend on the split.
#[derive(Clone, Copy)]
pub struct Counting<'s>(pub(super) &'s Segments);

impl Counting<'_> {
    /// The load of dividing a tile into segments.
    pub(super) fn division(self) -> Load {
        match *self.0 {
            Segments::One => Load::default(),
            Segments::Keys(ref labels) => Load::new(labels.len(), labels.len()),
            Segments::Values(kind) if kind.width <= WIDEST_SLICED_FIELD => {
                Load::new(2 * kind.width as usize, 0) + Load::of_summary(kind)
            }
            Segments::Values(kind) => Load::new(kind.width as usize, 0),
        }
    }

    /// The load of adding to one cell.
    pub fn cell(self) -> Load {
        match *self.0 {
            Segments::One => Load::new(0, 1),
            Segments::Keys(ref labels) => Load::new(1, 1 + labels.len()),
            Segments::Values(kind) if kind.width <= WIDEST_SLICED_FIELD => {
                Load::new(0, 1) + Load::of_histogram(1 << kind.width)
            }
            Segments::Values(_) => Load::new(1, 2) + Load::of_visits(1),
        }
    }

    /// The load of adding a histogram of so many numbers.
    pub fn histogram(self, numbers: usize) -> Load {
        match self.0 {
            Segments::Values(_) => {
                (self.cell() + Load::new(1, Counters::depth_for(numbers))) * numbers
            }
            _ => self.shares(Load::of_histogram(numbers)),
        }
    }

    /// The load of [`Tally::share_out`], if visiting one [`Share::Many`] has the load `each`.
    pub fn shares(self, each: Load) -> Load {
        match *self.0 {
            Segments::One => each,
            Segments::Keys(ref labels) => (each + Load::new(1, 1)) * labels.len(),
            Segments::Values(kind) if kind.width <= WIDEST_SLICED_FIELD => {
                (each + Load::new(1, 4)) * (1 << kind.width)
            }
            Segments::Values(kind) => {
                Load::of_numbers(1, 0) + Load::of_visits(visits_per_share(kind))
            }
        }
    }
}
