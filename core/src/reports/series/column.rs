//! A set or a measure for each step of a series, and what it depends on.

use std::ops::Range;

use crate::engine::ops::Counters;
use crate::engine::plan::{Load, NumberTest, Plan};
use crate::engine::reuse::Fingerprint;
use crate::kernels::{Op, STREAMS};
use crate::query::formula::Arithmetic;

/// One node of a compiled formula, which has a row for every step. No two columns share an output,
/// since a tile gives each only once.
#[derive(Hash)]
pub enum Column {
    /// The same output at every step.
    Fixed(usize),
    /// One of these outputs for each step.
    Moving(Range<usize>),
    /// The row of so many `steps` before. Until there is one, it has all ids or none.
    Delayed { steps: usize, is_full_at_first: bool, of: Box<Column> },
    /// An operation over the current row and those just before it, this many in all.
    Window(Op, usize, Box<Column>),
    /// An operation over the current row and all before it.
    Running(Op, Box<Column>),
    /// The ids that are in from `low` to `high` of the `fixed` outputs and the rows of the windows.
    Between { low: u64, high: u64, fixed: Range<usize>, windows: Vec<(usize, Column)> },
    /// A plan of `&`, `|`, `^` and `~` whose sources are columns.
    Formula(Plan, Vec<Column>),
    /// The ids whose number in a measure passes.
    Compared(NumberTest, Box<Column>),
    /// A measure that gives 1 to each id of a set.
    Ones(Box<Column>),
    /// A measure made of others at the same step.
    Combined(Arithmetic, Vec<Column>),
    /// A measure made of another's latest steps: so many, or all.
    Rolled(Arithmetic, Option<usize>, Box<Column>),
}

impl Column {
    /// The highest number that the counters of a [`Column::Between`] reach.
    pub fn most_counted(fixed: &Range<usize>, windows: &[(usize, Self)]) -> usize {
        fixed.len() + windows.iter().map(|(width, _)| width).sum::<usize>()
    }

    /// A plan over the outputs that holds every id that is in any row. With `is_negated`, it holds
    /// every id that is missing from any row.
    pub fn bound(&self, is_negated: bool) -> Plan {
        match self {
            Self::Fixed(output) if is_negated => Plan::Source(*output).negated(),
            Self::Fixed(output) => Plan::Source(*output),
            Self::Formula(plan, columns) => bound_of(plan, columns, is_negated),
            _ if is_negated => Plan::Constant(true),
            Self::Moving(outputs) => Plan::any(outputs.clone().map(Plan::Source)),
            Self::Delayed { is_full_at_first: true, .. } | Self::Between { low: 0, .. } => {
                Plan::Constant(true)
            }
            Self::Delayed { of, .. }
            | Self::Window(.., of)
            | Self::Running(_, of)
            | Self::Compared(_, of)
            | Self::Ones(of)
            | Self::Rolled(.., of) => of.bound(false),
            Self::Combined(_, columns) => Plan::any(columns.iter().map(|of| of.bound(false))),
            Self::Between { fixed, windows, .. } => {
                let windows = windows.iter().map(|(_, column)| column.bound(false));
                Plan::any(fixed.clone().map(Plan::Source).chain(windows))
            }
        }
    }

    pub fn load(&self, steps: usize) -> Load {
        match self {
            Self::Fixed(_) => Load::new(1, 0),
            Self::Moving(_) => Load::new(STREAMS, 0),
            Self::Delayed { steps: held, of, .. } => {
                Load::new(steps.min(*held), 0) + of.load(steps)
            }
            Self::Window(_, width, of) => {
                Load::new(steps.min(*width) + 2, 3 * steps) + of.load(steps)
            }
            Self::Running(_, of) => Load::new(1, steps) + of.load(steps),
            Self::Between { fixed, windows, .. } => {
                let depth = Counters::depth_for(Self::most_counted(fixed, windows));
                let of_window = |(width, column): &(usize, Self)| {
                    Load::new(if *width < steps { *width } else { 0 }, steps * depth)
                        + column.load(steps)
                };
                Load::new(depth + 1, steps * depth / 2) + windows.iter().map(of_window).sum()
            }
            Self::Formula(plan, columns) => {
                Load::of_plan(plan) * steps + columns.iter().map(|column| column.load(steps)).sum()
            }
            Self::Compared(_, of) => Load::new(1, steps) + of.load(steps),
            Self::Ones(of) => Load::of_numbers(1, 0) + of.load(steps),
            Self::Combined(_, columns) => {
                let computed = columns.iter().filter(|column| !column.is_stored()).count();
                let held = columns.iter().filter(|column| matches!(column, Self::Fixed(_))).count();
                Load::of_accumulating(computed) * steps
                    + Load::of_numbers(held, 0)
                    + columns.iter().map(|column| column.load(steps)).sum()
            }
            Self::Rolled(arithmetic, width, of) => {
                let held = width.map_or(0, |width| steps.min(width));
                let rolling = match (arithmetic, width) {
                    // The steps in the window are mostly far smaller than rows of numbers.
                    (Arithmetic::Sum, _) | (_, None) => {
                        Load::of_numbers(1 + held / 8, 1) + Load::new(held, 3)
                    }
                    _ => Load::of_numbers(2 + held, 12),
                };
                let taking = Load::of_numbers(0, if of.is_stored() { 0 } else { 6 });
                (rolling + taking) * steps + of.load(steps)
            }
        }
    }

    /// Whether its steps are outputs as they come, so that no two steps share any work.
    pub fn is_stored(&self) -> bool {
        match self {
            Self::Delayed { of, .. } => of.is_stored(),
            other => matches!(other, Self::Moving(_)),
        }
    }

    /// For each step, a fingerprint of all that its row depends on. A row has the same one
    /// wherever it lies in the range, so a range that has moved on finds its old rows.
    pub fn fingerprints(&self, outputs: &[Fingerprint], steps: usize) -> Vec<Fingerprint> {
        let of_steps = |column: &Self| column.fingerprints(outputs, steps);
        let of_windows = |width: usize, column: &Self| {
            let mut prints = of_steps(column);
            if width < steps {
                return Fingerprint::of_windows(&prints, width);
            }
            (1..steps).for_each(|step| prints[step] = prints[step - 1].then(prints[step]));
            prints
        };
        let named = |name: Fingerprint| vec![name; steps];
        let join = |prints: Vec<Fingerprint>, more: Vec<Fingerprint>| -> Vec<Fingerprint> {
            prints.into_iter().zip(more).map(|(print, more)| print.then(more)).collect()
        };
        match self {
            Self::Fixed(output) => vec![outputs[*output]; steps],
            Self::Moving(own) => outputs[own.clone()].to_vec(),
            Self::Delayed { steps: delay, is_full_at_first, of } => {
                let at_first =
                    std::iter::repeat_n(Fingerprint::of(("at first", is_full_at_first)), *delay);
                at_first.chain(of_steps(of)).take(steps).collect()
            }
            Self::Window(op, width, of) => {
                join(named(Fingerprint::of(("window", op, width))), of_windows(*width, of))
            }
            Self::Running(op, of) => {
                join(named(Fingerprint::of(("running", op))), of_windows(steps, of))
            }
            Self::Between { low, high, fixed, windows } => {
                let widths: Vec<_> =
                    windows.iter().map(|(width, _)| (*width < steps).then_some(width)).collect();
                let name = Fingerprint::of(("between", low, high, fixed.len(), widths));
                let windows = windows.iter().map(|(width, column)| of_windows(*width, column));
                windows.fold(named(name.then_all(outputs[fixed.clone()].iter().copied())), join)
            }
            Self::Formula(plan, columns) => {
                columns.iter().map(of_steps).fold(named(Fingerprint::of(("formula", plan))), join)
            }
            Self::Compared(test, of) => {
                join(named(Fingerprint::of(("compared", test))), of_steps(of))
            }
            Self::Ones(of) => join(named(Fingerprint::of("ones")), of_steps(of)),
            Self::Combined(arithmetic, columns) => {
                let name = Fingerprint::of(("combined", arithmetic));
                columns.iter().map(of_steps).fold(named(name), join)
            }
            Self::Rolled(arithmetic, width, of) => {
                let name = Fingerprint::of(("rolled", arithmetic, width));
                join(named(name), of_windows(width.unwrap_or(steps), of))
            }
        }
    }

    /// Simplifies `outputs` as far as it can without changing the rows of the `wanted` steps.
    pub fn narrow(&self, wanted: &[bool], outputs: &mut [Plan]) {
        match self {
            Self::Fixed(_) => {}
            Self::Moving(own) => {
                let unwanted =
                    outputs[own.clone()].iter_mut().zip(wanted).filter(|(_, wanted)| !**wanted);
                unwanted.for_each(|(output, _)| *output = Plan::Constant(false));
            }
            Self::Delayed { steps, of, .. } => {
                let earlier = (0..wanted.len())
                    .map(|step| wanted.get(step.saturating_add(*steps)) == Some(&true));
                of.narrow(&earlier.collect::<Vec<_>>(), outputs);
            }
            Self::Window(_, width, of) => of.narrow(&within_reach(wanted, *width), outputs),
            Self::Running(op, of) => {
                of.narrow(&within_reach(wanted, wanted.len()), outputs);
                // All that comes before the first wanted step becomes one fold, which can be saved.
                if let Self::Delayed { steps: 1, of, .. } = &**of
                    && let Self::Moving(own) = &**of
                    && let Some(first @ 2..) = wanted.iter().position(|&wanted| wanted)
                {
                    let neutral = |output: &mut Plan| {
                        std::mem::replace(output, Plan::Constant(*op == Op::And))
                    };
                    let earlier = &mut outputs[own.start..own.start + first];
                    earlier[0] = Plan::fold(*op, earlier.iter_mut().map(neutral).collect());
                }
            }
            Self::Between { windows, .. } => {
                for (width, column) in windows {
                    column.narrow(&within_reach(wanted, *width), outputs);
                }
            }
            Self::Compared(_, of) | Self::Ones(of) => of.narrow(wanted, outputs),
            Self::Rolled(_, width, of) => {
                of.narrow(&within_reach(wanted, width.unwrap_or(wanted.len())), outputs)
            }
            Self::Formula(_, columns) | Self::Combined(_, columns) => {
                columns.iter().for_each(|column| column.narrow(wanted, outputs))
            }
        }
    }
}

fn bound_of(plan: &Plan, columns: &[Column], is_negated: bool) -> Plan {
    let of = |plan, is_negated| bound_of(plan, columns, is_negated);
    match plan {
        Plan::Source(column) => columns[*column].bound(is_negated),
        Plan::Not(inner) => of(inner, !is_negated),
        Plan::Fold(Op::Xor, plans) if !is_negated => {
            Plan::any(plans.iter().map(|plan| of(plan, false)))
        }
        Plan::Fold(op @ (Op::And | Op::Or | Op::AndNot), plans) => {
            let flips = |at: usize| *op == Op::AndNot && at > 0;
            let bounds =
                plans.iter().enumerate().map(|(at, plan)| of(plan, is_negated != flips(at)));
            if (*op == Op::Or) != is_negated { Plan::any(bounds) } else { Plan::all(bounds) }
        }
        Plan::Constant(value) => Plan::Constant(*value != is_negated),
        _ => Plan::Constant(true),
    }
}

/// The steps that lie in a window of `width` steps that ends on a `wanted` one.
fn within_reach(wanted: &[bool], width: usize) -> Vec<bool> {
    let (mut reached, mut left) = (wanted.to_vec(), 0);
    for step in reached.iter_mut().rev() {
        left = if *step { width } else { left.saturating_sub(1) };
        *step = left > 0;
    }
    reached
}
