//! How many ids reach each step of a funnel.

use super::table::{Cells, Counting, Report, Scope, Table, Tally};
use crate::engine::ops::{Bits, Sequence};
use crate::engine::plan::{Load, Plan, sequence_of};
use crate::engine::scan::Tile;
use crate::engine::{Answer, Planner, Read};
use crate::kernels::Op;
use crate::query::inputs::Group;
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
pub struct Funnel {
    pub order: Order,
    /// The most periods from the first step to the last one counted.
    pub window: Option<u64>,
    /// Whether to count how long the complete runs take.
    pub times: bool,
}

impl Funnel {
    /// A run does not count if, while it lasts, its id is in `without`.
    pub fn plan(
        self,
        planner: &Planner,
        scope: Scope,
        steps: &[Group],
        without: Option<Group>,
    ) -> Result<Read> {
        if self.order != Order::Any {
            return self.plan_in_order(planner, scope, steps, without);
        }
        let options = [
            ("WINDOW", self.window.is_some()),
            ("WITHOUT", without.is_some()),
            ("TIMES", self.times),
        ];
        if let Some((option, _)) = options.iter().find(|(_, is_given)| *is_given) {
            refuse!(Report, "{option} needs the steps in order; add ORDERED or STRICT");
        }
        Table { report: InAnyOrder { steps: steps.len() }, query: None }.plan(
            planner,
            scope,
            |lowering| Ok(steps.iter().map(|step| lowering.union(step.keys)).collect()),
        )
    }

    fn plan_in_order(
        self,
        planner: &Planner,
        scope: Scope,
        steps: &[Group],
        without: Option<Group>,
    ) -> Result<Read> {
        if let Some(odd) = steps.iter().position(|step| step.steps.is_none()) {
            refuse!(
                Report,
                "with ORDERED or STRICT every step must be a range over the same periods, and step \
                 {} is not",
                odd + 1
            );
        }
        let sequence = sequence_of(steps, self.order == Order::Strict, self.window)?;
        let covered = |group: &Group| group.steps.map(|steps| (steps.first, steps.step_count()));
        if without.is_some_and(|without| covered(&without) != covered(&steps[steps.len() - 1])) {
            refuse!(Report, "WITHOUT takes a range over the same periods as the last step");
        }
        let report =
            InOrder(Sequence { has_barrier: without.is_some(), is_timed: self.times, ..sequence });
        let groups: Vec<_> = steps.iter().copied().chain(without).collect();
        Table { report, query: None }
            .plan(planner, scope, |lowering| Ok(lowering.padded_steps(&groups, sequence.periods)))
    }
}

/// There is an output and a cell for each step.
#[derive(Hash)]
struct InAnyOrder {
    steps: usize,
}

impl Report for InAnyOrder {
    fn cells(&self) -> usize {
        self.steps
    }

    fn bound(&self) -> Plan {
        Plan::Source(0)
    }

    fn load(&self, _: &[bool], counting: Counting) -> Load {
        (Load::new(3, 1) + counting.cell()) * self.steps
    }

    fn count<'a>(&self, tile: &Tile<'_, 'a>, tally: &mut Tally<'_, 'a>) {
        let mut reached = tally.allowed(Bits::Full);
        for step in 0..self.steps {
            tile.algebra.update(Op::And, &mut reached, tile.output(step));
            if matches!(reached, Bits::Empty) {
                break;
            }
            tally.add_both(step, &reached, &Bits::Full);
        }
    }

    fn answer(&self, cells: &Cells) -> Answer {
        Answer::list(cells.iter().copied())
    }

    fn size(&self, cells: &Cells) -> i128 {
        cells[0]
    }
}

/// The outputs are the sequence's operands. There is a cell for each step, then for each time.
#[derive(Hash)]
struct InOrder(Sequence);

impl InOrder {
    fn times(&self) -> usize {
        if self.0.is_timed { self.0.window + 1 } else { 0 }
    }
}

impl Report for InOrder {
    fn cells(&self) -> usize {
        self.0.steps + self.times()
    }

    fn bound(&self) -> Plan {
        Plan::any((0..self.0.periods).map(Plan::Source))
    }

    fn load(&self, _: &[bool], counting: Counting) -> Load {
        Load::of_sequence(self.0)
            + counting.cell() * self.0.steps
            + counting.histogram(self.times())
    }

    fn count<'a>(&self, tile: &Tile<'_, 'a>, tally: &mut Tally<'_, 'a>) {
        let followed = self.0.follow(tile.algebra, |operand| tile.output(operand));
        for (step, reached) in followed.reached.iter().enumerate() {
            tally.add(step, reached);
        }
        if let Some((times, finished)) = followed.times.zip(followed.reached.last()) {
            tally.add_histogram(
                self.0.steps,
                &tally.allowed(finished.clone()),
                &times,
                0..self.times(),
            );
        }
    }

    fn answer(&self, cells: &Cells) -> Answer {
        let [counts, times] = <[_; 2]>::from(cells.split_at(self.0.steps))
            .map(|cells| Answer::list(cells.iter().copied()));
        if self.0.is_timed { Answer::pair(counts, times) } else { counts }
    }

    fn size(&self, cells: &Cells) -> i128 {
        cells[0]
    }
}
