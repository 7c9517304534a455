//! The table whose cells are sums of numbers, such as revenue by cohort.
//!
//! Sums add up across periods, unlike counts of ids. So a cell takes only its own period, and
//! `WITHIN` and `ONWARD` are worked out for the answer.

use super::cohorts::{Cohort, Cohorts, Returning};
use crate::Decimals;
use crate::engine::Answer;
use crate::engine::ops::{Band, Values};
use crate::engine::plan::{Load, Plan};
use crate::engine::reuse::Fingerprint;
use crate::engine::scan::Tile;
use crate::reports::table::{CellGroup, Cells, Counting, Report, Share, Tally};

#[derive(Hash)]
pub struct CohortSums {
    /// Its outputs for the returns are measures. With `ONWARD`, the last cell of each row also
    /// takes all the later periods.
    table: Cohorts,
    returning: Returning,
    decimals: Decimals,
    /// The numbers that count, if not all do.
    band: Option<Band>,
}

impl CohortSums {
    pub fn new(mut table: Cohorts, decimals: Decimals, band: Option<Band>) -> Self {
        let returning = table.returning;
        if returning == Returning::Within {
            table.returning = Returning::Exact;
        }
        Self { table, returning, decimals, band }
    }

    fn read_returns<'a>(&self, tile: &Tile<'_, 'a>, period: usize) -> Values<'a> {
        let (algebra, all) = (tile.algebra, tile.measure(self.table.cohorts + period));
        self.band.map_or_else(|| all.clone(), |band| all.in_band(algebra, band)).compact(algebra)
    }

    /// Turns a cohort's cells into those of the answer.
    fn accumulate(&self, cohort: &Cohort, cells: &mut Cells) {
        let sums = &mut cells[cohort.cells.start + 1..cohort.cells.end];
        match self.returning {
            Returning::Exact => {}
            Returning::Within => (2..sums.len()).for_each(|at| sums[at] += sums[at - 1]),
            Returning::Onward => (1..sums.len()).rev().for_each(|at| sums[at - 1] += sums[at]),
        }
    }
}

impl Report for CohortSums {
    fn cells(&self) -> usize {
        self.table.cells()
    }

    fn reply_cells(&self) -> usize {
        self.table.reply_cells()
    }

    fn bound(&self) -> Plan {
        self.table.bound()
    }

    fn load(&self, wanted: &[bool], counting: Counting) -> Load {
        let needed = |cohort| self.table.returns_needed(cohort, |cell| wanted[cell]).len();
        let (rows, needed) = (self.table.rows.len(), self.table.rows.iter().map(needed));
        let held = needed.clone().max().unwrap_or(0);
        // Each number is tested against as many cohorts as have a cell for its period.
        let picks = Load::of_picks(1) + counting.shares(Load::of_picks(1));
        Load::of_numbers(1 + held / 8, 0)
            + (Load::new(1, 2) + counting.cell()) * self.table.cohorts
            + Load::new(0, needed.sum()).optional()
            + picks * rows.min(held)
    }

    fn count<'a>(&self, tile: &Tile<'_, 'a>, tally: &mut Tally<'_, 'a>) {
        let (algebra, mut returns) = (tile.algebra, vec![None; self.table.shown_returns.len()]);
        self.table.for_each_cohort(tile, tally, |tally, cohort, members| {
            let needed = self.table.returns_needed(cohort, |cell| tally.wants(cell));
            let members = algebra.unpacked(members);
            tile.charge_passes(needed.len() as f64);
            for period in needed {
                let all = returns[period].get_or_insert_with(|| self.read_returns(tile, period));
                let cell = cohort.cell_for(period).unwrap_or(cohort.cells.end - 1);
                tile.charge_picks(algebra.count(&all.members));
                tally.share_out(&all.within(algebra, &members), |_, share, cells| {
                    cells[cell] += match share {
                        Share::Many(values) => values.totals(algebra).sum,
                        Share::One(_, number) => number,
                    };
                });
            }
            if let Some(passed) = returns.get_mut(cohort.period) {
                *passed = None;
            }
        });
    }

    fn answer(&self, cells: &Cells) -> Answer {
        let mut cells = cells.to_vec();
        self.table.rows.iter().for_each(|cohort| self.accumulate(cohort, &mut cells));
        self.table.answer_with(&cells, |sum| Answer::number(sum, self.decimals))
    }

    fn size(&self, cells: &Cells) -> i128 {
        self.table.size(cells)
    }

    fn rows(&self, outputs: &[Fingerprint]) -> Option<Vec<CellGroup>> {
        // With `ONWARD`, which cell takes the later periods depends on how many there are.
        let columns = (self.returning == Returning::Onward).then_some(self.table.columns);
        let (options, mut rows) =
            (Fingerprint::of((self.band, columns)), self.table.rows(outputs)?);
        for row in &mut rows {
            row.name = options.then(row.name);
            row.cells.iter_mut().for_each(|cell| *cell = options.then(*cell));
        }
        Some(rows)
    }

    fn narrow(&self, wanted: &[bool], outputs: &mut [Plan]) {
        self.table.narrow(wanted, outputs);
    }
}
