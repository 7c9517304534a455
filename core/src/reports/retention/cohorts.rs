//! The table whose cells count the ids that return.

use std::ops::Range;

use smallvec::SmallVec;

use crate::engine::Answer;
use crate::engine::ops::Bits;
use crate::engine::plan::{Load, Plan};
use crate::engine::reuse::Fingerprint;
use crate::engine::scan::Tile;
use crate::kernels::{Op, SIDE, STREAMS};
use crate::query::periods::Label;
use crate::reports::table::{CellGroup, Cells, Counting, Report, Tally};

/// Which returns cell `k` counts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Returning {
    /// In period `k`.
    #[default]
    Exact,
    /// In any of the periods 1 to `k`. Cell 0 is exact.
    Within,
    /// In period `k` or later.
    Onward,
}

/// The outputs are the periods of the cohorts, and then those of the returns.
#[derive(Hash)]
pub struct Cohorts {
    pub rows: Vec<Cohort>,
    pub cohorts: usize,
    /// For each period of the returns, whether its cells are numbers and not nil.
    pub shown_returns: Vec<bool>,
    pub columns: usize,
    pub returning: Returning,
    pub first_only: bool,
}

#[derive(Hash)]
pub struct Cohort {
    pub period: usize,
    pub label: Label,
    /// Its size, and then a cell for each period that the returns reach.
    pub cells: Range<usize>,
}

impl Cohort {
    /// The cell for a period of the returns, if the cohort has one.
    pub fn cell_for(&self, period: usize) -> Option<usize> {
        Some(self.cells.start + 1 + period.checked_sub(self.period)?)
            .filter(|cell| self.cells.contains(cell))
    }

    /// Each cell after the size, and the period of the returns that it is for.
    fn returns(&self) -> impl DoubleEndedIterator<Item = (usize, usize)> + use<> {
        (self.cells.start + 1..self.cells.end).zip(self.period..self.period + self.cells.len() - 1)
    }
}

impl Cohorts {
    /// The periods of the returns that a cohort's wanted cells depend on.
    pub fn returns_needed(&self, cohort: &Cohort, wants: impl Fn(usize) -> bool) -> Range<usize> {
        let mut wanted =
            cohort.returns().filter(|&(cell, _)| wants(cell)).map(|(_, period)| period);
        let Some(first) = wanted.next() else { return 0..0 };
        let last = wanted.next_back().unwrap_or(first);
        match self.returning {
            Returning::Exact => first..last + 1,
            Returning::Within => first.min(cohort.period + 1)..last + 1,
            Returning::Onward => first..self.shown_returns.len(),
        }
    }

    /// Counts the size of each cohort that has ids in the tile, and visits those ids.
    #[inline]
    pub fn for_each_cohort<'c, 't, 'a>(
        &'c self,
        tile: &Tile<'_, 'a>,
        tally: &mut Tally<'t, 'a>,
        mut visit: impl FnMut(&mut Tally<'t, 'a>, &'c Cohort, Bits<'a>),
    ) {
        let algebra = tile.algebra;
        let (mut eligible, mut rows) = (tally.allowed(Bits::Full), self.rows.iter().peekable());
        let cohorts = algebra.warmed((0..self.cohorts).map(|period| tile.output(period)));
        for (period, ids) in cohorts.enumerate() {
            let members = algebra.pair(Op::And, eligible.clone(), ids.clone());
            if self.first_only {
                algebra.update(Op::AndNot, &mut eligible, ids);
            }
            let Some(cohort) = rows.next_if(|cohort| cohort.period == period) else { continue };
            if algebra.is_empty(&members) {
                continue;
            }
            if tally.wants(cohort.cells.start) {
                tally.add_both(cohort.cells.start, &members, &Bits::Full);
                tally.charge_cells(1);
            }
            visit(tally, cohort, members);
        }
    }

    /// The reply, with each cell after a cohort's size as `show` gives it.
    pub fn answer_with(&self, cells: &Cells, show: impl Fn(i128) -> Answer) -> Answer {
        Answer::list(self.rows.iter().map(|cohort| {
            let shown = |(cell, period): (usize, usize)| {
                self.shown_returns[period].then(|| show(cells[cell]))
            };
            let returns =
                cohort.returns().map(shown).chain(std::iter::repeat(None)).take(self.columns);
            let size = cells[cohort.cells.start];
            Answer::List(vec![cohort.label.clone().into(), size.into(), Answer::list(returns)])
        }))
    }

    /// Reads the returns in `periods` that no earlier cohort of the tile has needed.
    fn read_returns<'a>(
        &self,
        tile: &Tile<'_, 'a>,
        returns: &mut [Option<Bits<'a>>],
        periods: Range<usize>,
    ) {
        let algebra = tile.algebra;
        // With `ONWARD`, every period after one that has been read has been read too.
        let is_unread = |period: &usize| returns[*period].is_none();
        let end = match self.returning {
            Returning::Onward => periods.clone().find(|at| !is_unread(at)).unwrap_or(periods.end),
            _ => periods.end,
        };
        let unread: Vec<_> = (periods.start..end).rev().filter(is_unread).collect();
        let rows = unread.iter().map(|period| algebra.unpacked(tile.output(self.cohorts + period)));
        for (&period, mut row) in unread.iter().zip(algebra.warmed(rows)) {
            if let (Returning::Onward, Some(Some(later))) =
                (self.returning, returns.get(period + 1))
            {
                row = algebra.pair(Op::Or, row, later.clone());
            }
            returns[period] = Some(row);
        }
    }

    /// Counts the cells of a few cohorts together, so that each row of returns is read once for all.
    fn count_returns<'a>(
        &self,
        tile: &Tile<'_, 'a>,
        tally: &mut Tally<'_, 'a>,
        batch: &[Members<'_, 'a>],
        returns: &mut [Option<Bits<'a>>],
    ) {
        batch.iter().for_each(|members| self.read_returns(tile, returns, members.needed.clone()));
        let first = batch.iter().map(|members| members.needed.start).min().unwrap_or(0);
        // `ONWARD` also reads the periods past a cohort's last cell, but counts none of them.
        let end_of = |Members { cohort, needed, .. }: &Members| {
            needed.end.min(cohort.period + cohort.cells.len() - 1)
        };
        let end = batch.iter().map(end_of).max().unwrap_or(0);
        let wanted = tally.wanted();
        let cell =
            |members: &Members, period| members.cohort.cell_for(period).filter(|&at| wanted[at]);
        let read = returns.iter().enumerate().take(end).skip(first);
        let read = read.filter_map(|(period, returned)| Some((period, returned.as_ref()?)));
        let cells_in = |period| batch.iter().filter_map(|members| cell(members, period)).count();
        tally.charge_cells(read.clone().map(|(period, _)| cells_in(period)).sum());
        if let (Returning::Within, [members]) = (self.returning, batch) {
            let mut so_far = Bits::Empty;
            for (period, mut returned) in read {
                if period > members.cohort.period {
                    tile.algebra.update(Op::Or, &mut so_far, returned.clone());
                    tile.charge_passes(1.0);
                    returned = &so_far;
                }
                cell(members, period)
                    .into_iter()
                    .for_each(|at| tally.add_both(at, &members.ids, returned));
            }
        } else {
            let rows: SmallVec<[_; SIDE]> = batch.iter().map(|members| &members.ids).collect();
            let (periods, columns): (Vec<_>, Vec<_>) =
                read.filter(|&(period, _)| cells_in(period) > 0).unzip();
            tally.add_pairs(&rows, &columns, |row, column| cell(&batch[row], periods[column]));
        }
        let passed = batch.last().map_or(0, |members| members.cohort.period + 1).min(returns.len());
        returns[first.min(passed)..passed].fill(None);
    }
}

/// A cohort's ids in one tile, and the periods of the returns that they are counted against.
struct Members<'c, 'a> {
    cohort: &'c Cohort,
    ids: Bits<'a>,
    needed: Range<usize>,
}

impl Report for Cohorts {
    fn cells(&self) -> usize {
        self.rows.last().map_or(0, |cohort| cohort.cells.end)
    }

    fn reply_cells(&self) -> usize {
        self.rows.len() * self.columns
    }

    fn bound(&self) -> Plan {
        Plan::any((0..self.cohorts).map(Plan::Source))
    }

    /// A tile in which a cohort has no ids skips that cohort's cells, so they are optional.
    fn load(&self, wanted: &[bool], counting: Counting) -> Load {
        let cells = wanted.iter().filter(|&&wanted| wanted).count();
        let needed =
            || self.rows.iter().map(|cohort| self.returns_needed(cohort, |cell| wanted[cell]));
        // Returns are dropped once the cohorts have passed them.
        let held = needed().map(|periods| periods.len()).max().unwrap_or(0) + SIDE;
        let unions = if self.returning == Returning::Within {
            needed().map(|periods| periods.len()).sum()
        } else {
            0
        };
        Load::new(held + self.cohorts.min(held + STREAMS), self.cohorts + held - SIDE)
            + (counting.cell() * cells + Load::new(0, unions)).optional()
    }

    fn count<'a>(&self, tile: &Tile<'_, 'a>, tally: &mut Tally<'_, 'a>) {
        let algebra = tile.algebra;
        let (mut returns, mut batch) = (vec![None; self.shown_returns.len()], Vec::new());
        self.for_each_cohort(tile, tally, |tally, cohort, members| {
            let needed = self.returns_needed(cohort, |cell| tally.wants(cell));
            if !needed.is_empty() {
                let ids = if needed.len() > 2 { algebra.for_many_counts(members) } else { members };
                batch.push(Members { cohort, ids, needed });
            }
            // `WITHIN` builds a union of returns that belongs to one cohort.
            if batch.len() == if self.returning == Returning::Within { 1 } else { SIDE } {
                self.count_returns(tile, tally, &batch, &mut returns);
                batch.clear();
            }
        });
        self.count_returns(tile, tally, &batch, &mut returns);
    }

    fn answer(&self, cells: &Cells) -> Answer {
        self.answer_with(cells, Answer::Integer)
    }

    fn size(&self, cells: &Cells) -> i128 {
        self.rows.iter().map(|cohort| cells[cohort.cells.start]).sum()
    }

    fn rows(&self, outputs: &[Fingerprint]) -> Option<Vec<CellGroup>> {
        let (mut cohorts, mut returns) =
            (outputs[..self.cohorts].to_vec(), outputs[self.cohorts..].to_vec());
        if self.first_only {
            (1..cohorts.len()).for_each(|at| cohorts[at] = cohorts[at - 1].then(cohorts[at]));
        }
        if self.returning == Returning::Onward {
            (1..returns.len())
                .rev()
                .for_each(|at| returns[at - 1] = returns[at].then(returns[at - 1]));
        }
        let options = Fingerprint::of((self.returning, self.first_only));
        let row = |cohort: &Cohort| {
            let members = options.then(cohorts[cohort.period]);
            let mut cells = vec![members];
            for (_, period) in cohort.returns() {
                let builds_on_last = self.returning == Returning::Within && period > cohort.period;
                cells.push(
                    if builds_on_last { cells[cells.len() - 1] } else { members }
                        .then(returns[period]),
                );
            }
            let first_returns = outputs.get(self.cohorts + cohort.period).copied();
            CellGroup { name: members.then_all(first_returns), cells }
        };
        Some(self.rows.iter().map(row).collect())
    }

    fn narrow(&self, wanted: &[bool], outputs: &mut [Plan]) {
        let mut is_needed = vec![false; outputs.len()];
        let (cohorts, returns) = is_needed.split_at_mut(self.cohorts);
        for cohort in self.rows.iter().filter(|cohort| wanted[cohort.cells.clone()].contains(&true))
        {
            cohorts[if self.first_only { 0 } else { cohort.period }..=cohort.period].fill(true);
            returns[self.returns_needed(cohort, |cell| wanted[cell])].fill(true);
        }
        for (output, _) in outputs.iter_mut().zip(is_needed).filter(|(_, is_needed)| !is_needed) {
            *output = Plan::Constant(false);
        }
    }
}
