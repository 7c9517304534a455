//! The cohort table: of the ids in each cohort, how many return in each later period.

use super::{Label, scan_within, segment_plan};
use crate::engine::Engine;
use crate::engine::algebra::Algebra;
use crate::engine::bits::Bits;
use crate::engine::lower::Sources;
use crate::engine::plan::Plan;
use crate::engine::scan::Load;
use crate::kernels::Op;
use crate::query::inputs::{Group, Key};
use crate::query::periods::{Period, periods};
use crate::query::ranges::Unit;
use crate::{Result, refuse};

/// Which returns cell `k` counts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Returning {
    /// In period `k`.
    #[default]
    Exact,
    /// In any of the periods 1 to `k`. Cell 0 is exact.
    Within,
    /// In period `k` or later.
    Onward,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Retention<'a> {
    /// The number of the last cell. By default, the last that the first cohort reaches.
    pub periods: Option<u64>,
    pub by: Option<Unit>,
    pub returning: Returning,
    /// Whether an id belongs only to its earliest cohort.
    pub first_only: bool,
    pub segment: Option<&'a Key<'a>>,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Cohort {
    pub label: Label,
    pub size: u64,
    /// `None` past the end of the returns.
    pub cells: Vec<Option<u64>>,
}

impl<'a> Retention<'a> {
    pub fn run(
        self,
        cohorts: Group<'a>,
        returns: Group<'a>,
        engine: &Engine,
    ) -> Result<Vec<Cohort>> {
        let (Some(cohort_steps), Some(return_steps)) = (cohorts.steps, returns.steps) else {
            refuse!(
                Report,
                "the cohorts and the returns must each be a range, such as \
                 signup:[2024-06-01..2024-06-30]"
            );
        };
        if cohort_steps.first != return_steps.first {
            refuse!(
                Report,
                "the cohorts start at {} but the returns at {}; start both ranges on the same step",
                cohort_steps.first,
                return_steps.first
            );
        }
        let (cohorts, mut returns) = (periods(cohorts, self.by)?, periods(returns, self.by)?);
        let columns = self.periods.map_or(returns.len() as u128, |last| u128::from(last) + 1);
        engine.limits.check_cells(columns * cohorts.len() as u128)?;
        let columns = columns as usize;
        if self.returning != Returning::Onward {
            returns.truncate(cohorts.len() - 1 + columns);
        }
        let reached = |cohort: usize| returns.len().saturating_sub(cohort).min(columns);

        let mut sources = Sources::default();
        let segment = segment_plan(&mut sources, self.segment);
        let mut unions = |all: &[Period<'a>]| {
            all.iter().map(|period| sources.union(period.keys)).collect::<Vec<_>>()
        };
        let (cohort_plans, return_plans) = (unions(&cohorts), unions(&returns));
        let cells: usize = (0..cohorts.len()).map(reached).sum();
        let rows =
            cohorts.len() + returns.len() * if self.returning == Returning::Onward { 2 } else { 1 };
        let per_cell = if self.returning == Returning::Within { 1.5 } else { 0.5 };
        let load = Load { rows, passes: cells as f64 * per_cell + rows as f64 };
        let scan = scan_within(sources, &segment, &cohort_plans, load, engine)?;

        // Each cohort has its size, then the cells that the first cohort reaches.
        let stride = 1 + reached(0);
        let totals = scan.tally(engine, cohorts.len() * stride, |tile, totals| {
            let allowed = tile.algebra.unpacked(segment.evaluate(tile));
            if !matches!(allowed, Bits::Empty) {
                let rows = |plans: &[Plan]| Plan::evaluate_all(plans, tile);
                let totals = totals.chunks_exact_mut(stride);
                self.count(tile.algebra, allowed, rows(&cohort_plans), rows(&return_plans), totals);
            }
        })?;
        let table = cohorts.iter().zip(totals.chunks_exact(stride)).enumerate().map(
            |(index, (cohort, totals))| {
                let cells =
                    (0..columns).map(|cell| (cell < reached(index)).then(|| totals[1 + cell]));
                Cohort { label: cohort.label(), size: totals[0], cells: cells.collect() }
            },
        );
        Ok(table.collect())
    }

    fn count<'t, 'c>(
        self,
        algebra: Algebra<'t>,
        mut eligible: Bits<'t>,
        cohorts: Vec<Bits<'t>>,
        mut returns: Vec<Bits<'t>>,
        totals: impl Iterator<Item = &'c mut [u64]>,
    ) {
        if self.returning == Returning::Onward {
            returns = algebra.running(Op::Or, returns.iter().rev());
            returns.reverse();
        }
        for (index, (cohort, totals)) in cohorts.into_iter().zip(totals).enumerate() {
            let members = algebra.pair(Op::And, eligible.clone(), cohort.clone());
            if self.first_only {
                eligible = algebra.pair(Op::AndNot, eligible, cohort);
            }
            let size = algebra.count(&members);
            totals[0] += size;
            let mut absent = members.clone();
            let later = returns.iter().skip(index).zip(&mut totals[1..]).filter(|_| size > 0);
            for (cell, (returned, total)) in later.enumerate() {
                *total += if self.returning == Returning::Within && cell > 0 {
                    absent = algebra.pair(Op::AndNot, absent, returned.clone());
                    size - algebra.count(&absent)
                } else {
                    algebra.count_both(&members, returned)
                };
            }
        }
    }
}
