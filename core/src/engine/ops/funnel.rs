//! Steps that an id must take in order, over a sequence of periods.

use super::algebra::Algebra;
use super::bits::{Bits, Row};
use super::counters::Counters;
use crate::kernels::{FunnelPeriod, FunnelState, Kernels};

/// About this many operands are read side by side.
const BATCH: usize = 8;

/// The shape of an ordered funnel. Its operands are numbered step by step, each with one operand
/// for every period, and those of the barrier come last.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Sequence {
    pub steps: usize,
    pub periods: usize,
    /// Whether a step must fall after the one before, and not in the same period.
    pub is_strict: bool,
    /// The most periods from the first step of a run to its last.
    pub window: usize,
    /// Whether there is a barrier, as `WITHOUT` gives: one more set for each period. An id that is
    /// in it loses the runs that it has started.
    pub has_barrier: bool,
    pub is_timed: bool,
}

pub struct Followed<'a> {
    /// For each step, the positions that reach it.
    pub reached: Vec<Bits<'a>>,
    /// If the sequence is timed, how many periods the shortest complete run of each position takes.
    pub times: Option<Counters<'a>>,
}

impl Sequence {
    pub fn operands(self) -> usize {
        self.operands_per_period() * self.periods
    }

    fn operands_per_period(self) -> usize {
        self.steps + usize::from(self.has_barrier)
    }

    /// Whether it matters when a run started, and not only that it has.
    fn needs_stamps(self) -> bool {
        self.is_timed || self.window < self.periods - 1
    }

    /// How many bits say when a run started.
    pub fn depth(self) -> usize {
        let least = if self.needs_stamps() { Counters::depth_for(self.periods) } else { 1 };
        Kernels::STAMP_DEPTHS.into_iter().find(|&depth| depth >= least).expect("ranges are limited")
    }

    /// How many rows [`Sequence::follow`] holds at once.
    pub fn rows(self) -> usize {
        self.steps * (self.depth() + 1) + BATCH.max(self.operands_per_period())
    }

    pub fn follow<'a>(
        self,
        algebra: Algebra<'a>,
        operand: impl Fn(usize) -> Bits<'a>,
    ) -> Followed<'a> {
        let (depth, per_period) = (self.depth(), self.operands_per_period());
        let zeroed = |rows: usize| algebra.scratch.zeroed(rows * algebra.len);
        let mut reached: Vec<Row> = (0..self.steps).map(|_| zeroed(1)).collect();
        let mut stamps: Vec<Row> = (1..self.steps).map(|_| zeroed(depth)).collect();
        let mut shortest = self.is_timed.then(|| zeroed(depth));
        let mut state = FunnelState {
            depth,
            is_strict: self.is_strict,
            reached: reached.iter_mut().map(|row| &mut **row).collect(),
            stamps: stamps.iter_mut().map(|row| &mut **row).collect(),
            shortest: shortest.as_deref_mut(),
        };

        let batch = (BATCH / per_period).max(1);
        for first in (0..self.periods).step_by(batch) {
            let periods = first..self.periods.min(first + batch);
            let operands = periods
                .clone()
                .flat_map(|period| (0..per_period).map(move |step| step * self.periods + period));
            let rows: Vec<_> = operands.map(|index| algebra.dense(operand(index))).collect();
            let rows: Vec<&[u8]> = rows.iter().map(|row| &**row).collect();
            let describe = |(period, rows)| self.describe(period, rows);
            let periods: Vec<_> = periods.zip(rows.chunks(per_period)).map(describe).collect();
            algebra.kernels.follow(&mut state, &periods);
        }

        // The kernel keeps each time with its bits inverted, so turn them back. It never times a
        // funnel of one step, whose times are rightly still 0.
        if let Some(inverted) = shortest.as_mut().filter(|_| self.steps > 1) {
            inverted.iter_mut().for_each(|byte| *byte = !*byte);
        }
        Followed {
            reached: reached.into_iter().map(|row| Bits::computed(row, true)).collect(),
            times: shortest.map(|planes| Counters::of_planes(algebra, planes)),
        }
    }

    fn describe<'r>(self, period: usize, rows: &'r [&'r [u8]]) -> FunnelPeriod<'r> {
        // Stamps start from 1, since 0 means that there is no run.
        let stamp = if self.needs_stamps() { period as u64 + 1 } else { 1 };
        let (acts, barred) = rows.split_at(self.steps);
        let oldest = stamp.saturating_sub(self.window as u64).max(1);
        FunnelPeriod { stamp, oldest, acts, barred: barred.first().copied().unwrap_or_default() }
    }

    /// Whether one id reaches the last step, given which operands hold it.
    pub fn is_completed_by(self, mut holds: impl FnMut(usize) -> bool) -> bool {
        debug_assert!(!self.has_barrier, "only a report has a barrier");
        let mut latest_start = vec![None; self.steps];
        (0..self.periods).any(|period| {
            for turn in 0..self.steps {
                let step = if self.is_strict { self.steps - 1 - turn } else { turn };
                if holds(step * self.periods + period) {
                    let start = if step == 0 { Some(period) } else { latest_start[step - 1] };
                    latest_start[step] = start.filter(|start| period - start <= self.window);
                }
            }
            latest_start[self.steps - 1].is_some()
        })
    }
}
