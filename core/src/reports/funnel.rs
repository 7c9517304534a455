//! How many ids reach each step of a funnel.

use super::{scan_within, segment_plan};
use crate::engine::Engine;
use crate::engine::algebra::Algebra;
use crate::engine::bits::Bits;
use crate::engine::counters::Counters;
use crate::engine::lower::Sources;
use crate::engine::plan::Plan;
use crate::engine::scan::Load;
use crate::kernels::Op;
use crate::query::inputs::{Group, Key};
use crate::{Result, refuse};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Order {
    #[default]
    Any,
    /// Each step falls on or after the one before.
    Ordered,
    /// Each step falls after the one before.
    Strict,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Funnel<'a> {
    pub order: Order,
    /// The most periods from the first step to the last one counted.
    pub window: Option<u64>,
    pub segment: Option<&'a Key<'a>>,
}

impl<'a> Funnel<'a> {
    pub fn run(self, steps: &[Group<'a>], engine: &Engine) -> Result<Vec<u64>> {
        engine.limits.check_cells(steps.len() as u128)?;
        if self.order == Order::Any {
            if self.window.is_some() {
                refuse!(Report, "WINDOW needs the steps in order; add ORDERED or STRICT");
            }
            return self.in_any_order(steps, engine);
        }
        let covered = |step: &Group| step.steps.map(|steps| (steps.first, steps.last));
        if let Some(odd) = steps
            .iter()
            .position(|step| covered(step).is_none() || covered(step) != covered(&steps[0]))
        {
            refuse!(
                Report,
                "with ORDERED or STRICT every step must be a range over the same periods, and step \
                 {} is not",
                odd + 1
            );
        }
        self.in_order(steps, engine)
    }

    fn in_any_order(self, steps: &[Group<'a>], engine: &Engine) -> Result<Vec<u64>> {
        let mut sources = Sources::default();
        let segment = segment_plan(&mut sources, self.segment);
        let plans: Vec<_> = steps.iter().map(|step| sources.union(step.keys)).collect();
        let load = Load { rows: 3, passes: steps.len() as f64 * 2.0 };
        scan_within(sources, &segment, &plans[..1], load, engine)?.tally(
            engine,
            steps.len(),
            |tile, totals| {
                let mut reached = segment.evaluate(tile);
                for (plan, total) in plans.iter().zip(totals) {
                    reached = tile.algebra.fold(
                        Op::And,
                        reached,
                        std::iter::once_with(|| plan.evaluate(tile)),
                    );
                    *total += tile.algebra.count(&reached);
                }
            },
        )
    }

    fn in_order(self, steps: &[Group<'a>], engine: &Engine) -> Result<Vec<u64>> {
        let periods = steps[0].keys.len();
        let window = self.window.filter(|&window| window < periods as u64 - 1);
        let mut sources = Sources::default();
        let segment = segment_plan(&mut sources, self.segment);
        let plans: Vec<_> = steps.iter().flat_map(|step| sources.keys(step.keys)).collect();
        let depth = window.map_or(0, |_| Counters::depth_for(periods));
        let load = Load {
            rows: plans.len() + steps.len() * (depth + 1),
            passes: (plans.len() * (2 + depth)) as f64,
        };
        scan_within(sources, &segment, &plans[..periods], load, engine)?.tally(
            engine,
            steps.len(),
            |tile, totals| {
                let allowed = segment.evaluate(tile);
                if !matches!(allowed, Bits::Empty) {
                    let reached = self.follow(
                        tile.algebra,
                        &Plan::evaluate_all(&plans, tile),
                        periods,
                        window,
                    );
                    for (reached, total) in reached.iter().zip(totals) {
                        *total += tile.algebra.count_both(reached, &allowed);
                    }
                }
            },
        )
    }

    /// The ids that reach each step. `rows` holds each step's `periods` rows in turn.
    ///
    /// With a window, each step also keeps for each id the latest start of any path to it: that is
    /// the path with the most time left. So the cost does not depend on the window's width.
    fn follow<'t>(
        self,
        algebra: Algebra<'t>,
        rows: &[Bits<'t>],
        periods: usize,
        window: Option<u64>,
    ) -> Vec<Bits<'t>> {
        let steps = rows.len() / periods;
        let mut reached = vec![Bits::Empty; steps];
        let mut starts: Vec<_> =
            (1..steps).filter_map(|_| window.map(|_| Counters::new(algebra, periods))).collect();
        for period in 0..periods {
            // Periods are stamped from 1, since 0 means that there is no path.
            let now = period as u64 + 1;
            for turn in 0..steps {
                // Going from the last step down, none sees what happened in this same period.
                let step = if self.order == Order::Strict { steps - 1 - turn } else { turn };
                let acted = &rows[step * periods + period];
                if matches!(acted, Bits::Empty) {
                    continue;
                }
                let ready = match (step.checked_sub(1), window) {
                    (None, _) => Bits::Full,
                    (Some(before), None) => reached[before].clone(),
                    (Some(before), Some(window)) => {
                        starts[before].between(now.saturating_sub(window).max(1), now)
                    }
                };
                let arrived = algebra.pair(Op::And, ready, acted.clone());
                match starts.get_mut(..=step) {
                    Some([first]) => first.set_where(&arrived, now),
                    Some([.., before, this]) => this.copy_where(&arrived, before),
                    _ => {}
                }
                reached[step] = algebra.pair(
                    Op::Or,
                    std::mem::replace(&mut reached[step], Bits::Empty),
                    arrived,
                );
            }
        }
        reached
    }
}
