//! Finds the groups of a formula that move, and turns the formula into a column.

use std::ops::Range;

use super::column::Column;
use super::stream::stream;
use crate::engine::Planner;
use crate::engine::ops::{Algebra, Bits, Scratch};
use crate::engine::plan::{Lowering, Plan, unbounded};
use crate::kernels::{Kernels, LINE, Op};
use crate::query::formula::{Aggregate, Expr, Name, Query};
use crate::query::periods::{Merging, Period};
use crate::{Result, refuse};

/// What some of the outputs are made of.
enum Ingredient<'q> {
    /// One output: a part of the formula that does not move.
    Fixed(&'q Expr),
    /// An output for each step of a group that stays whole.
    Spread(Name),
    /// One output: those steps, folded.
    Folded(Op, Name),
    /// An output for each period of a moving group, as the expression reads it.
    Moving(Name, &'q Expr),
}

pub struct Compiled<'q> {
    query: &'q Query<'q>,
    merging: Merging,
    /// For each name that moves, its periods.
    moving: Vec<Option<Vec<Period<'q>>>>,
    /// How many periods each has, or 0 if nothing moves.
    pub steps: usize,
    /// The steps at which some `last` or `prev` reaches outside the range.
    warm_up: usize,
    inputs: Vec<Ingredient<'q>>,
    pub outputs: usize,
    /// The columns' size, in the operands that they would be if written out for every step.
    operands: usize,
}

impl<'q> Compiled<'q> {
    pub fn new(query: &'q Query<'q>, merging: Merging) -> Result<(Self, Column)> {
        let moving = query.groups.iter().map(|_| None).collect();
        let (steps, warm_up, inputs, outputs, operands) = Default::default();
        let mut compiled =
            Self { query, merging, moving, steps, warm_up, inputs, outputs, operands };
        compiled.survey(&query.formula.root)?;
        let column = compiled.column(&query.formula.root)?;
        Ok((compiled, column))
    }

    /// The periods of the first moving group.
    pub fn periods(&self) -> Option<&[Period<'q>]> {
        self.moving.iter().flatten().next().map(Vec::as_slice)
    }

    /// Whether a step gives a row.
    pub fn shows(&self, step: usize) -> bool {
        step >= self.warm_up
            && self.moving.iter().flatten().all(|periods| self.merging.shows(&periods[step]))
    }

    pub fn lower(&self, lowering: &mut Lowering) -> Result<Vec<Plan>> {
        lowering.count_operands(self.operands)?;
        let (mut outputs, groups) = (Vec::with_capacity(self.outputs), &self.query.groups);
        for input in &self.inputs {
            match *input {
                Ingredient::Fixed(expr) => outputs.push(lowering.expr(self.query, expr)?),
                Ingredient::Spread(name) => outputs.append(&mut lowering.steps(groups[name])),
                Ingredient::Folded(op, name) => {
                    outputs.push(Plan::fold(op, lowering.steps(groups[name])))
                }
                Ingredient::Moving(name, expr) => {
                    for period in self.moving[name].iter().flatten() {
                        outputs.push(lowering.leaf(expr, period.keys)?);
                    }
                }
            }
        }
        Ok(outputs)
    }

    /// Refuses a formula that has a row for ids that nothing mentions.
    pub fn check_bounds(&self, column: &Column, planner: &Planner) -> Result<()> {
        let outputs = self.lower(&mut planner.lowering())?;
        let scratch = Scratch::default();
        let algebra = Algebra { kernels: Kernels::active(), scratch: &scratch, len: LINE };
        let background = |output: usize| Bits::uniform(outputs[output].background());
        let mut rows = stream(column, self.steps.max(1), algebra, &background).enumerate();
        if rows.any(|(step, row)| self.shows(step) && !algebra.is_empty(&row)) {
            return Err(unbounded());
        }
        Ok(())
    }

    /// The operands of `expr` that can move: a group given directly to an aggregate stays whole.
    fn movable(expr: &Expr) -> impl Iterator<Item = &Expr> {
        let stays_whole =
            move |operand: &Expr| matches!((expr, operand), (Expr::Aggregate(..), Expr::Name(_)));
        expr.operands().iter().filter(move |operand| !stays_whole(operand))
    }

    /// The name that `expr` itself moves.
    fn moved_by(&self, expr: &Expr) -> Option<Name> {
        match *expr {
            Expr::Last(_, name) | Expr::Before(name) | Expr::Prev(_, name) => Some(name),
            Expr::Name(name) | Expr::Field { name, .. } => {
                self.query.groups[name].plural.then_some(name)
            }
            _ => None,
        }
    }

    fn moves(&self, expr: &Expr) -> bool {
        self.moved_by(expr).is_some() || Self::movable(expr).any(|operand| self.moves(operand))
    }

    /// Finds the moving groups, and checks that they line up.
    fn survey(&mut self, expr: &Expr) -> Result<()> {
        let Some(name) = self.moved_by(expr) else {
            return Self::movable(expr).try_for_each(|operand| self.survey(operand));
        };
        let (group, spelling) = (self.query.groups[name], self.query.spelling(name));
        match *expr {
            _ if !group.plural => {
                refuse!(
                    Report,
                    "last(), before() and prev() need a group, and '{spelling}' is one key"
                )
            }
            Expr::Field { .. } if self.merging.by.is_some() => {
                refuse!(Report, "BY cannot merge the packed fields of '{spelling}'")
            }
            Expr::Last(width, _) => self.warm_up = self.warm_up.max(width as usize - 1),
            Expr::Prev(steps, _) => self.warm_up = self.warm_up.max(steps as usize),
            _ => {}
        }
        if self.moving[name].is_none() {
            let steps = self.moving[name].insert(self.merging.periods(group)?).len();
            if self.steps != 0 && self.steps != steps {
                refuse!(
                    Report,
                    "moving groups need equal lengths, but '{spelling}' has {steps} steps and an \
                     earlier one {}",
                    self.steps
                );
            }
            self.steps = steps;
        }
        Ok(())
    }

    /// Returns the numbers of the outputs that `input` makes.
    fn add(&mut self, input: Ingredient<'q>) -> Range<usize> {
        let (first, groups) = (self.outputs, &self.query.groups);
        let (outputs, operands) = match input {
            Ingredient::Fixed(_) => (1, 0),
            Ingredient::Spread(name) => (groups[name].step_count(), groups[name].keys.len()),
            Ingredient::Folded(_, name) => (1, groups[name].keys.len()),
            Ingredient::Moving(name, _) => (self.steps, groups[name].keys.len()),
        };
        self.inputs.push(input);
        (self.outputs, self.operands) = (first + outputs, self.operands + operands);
        first..self.outputs
    }

    /// The periods of `name` in turn, as `expr` reads each.
    fn stepping(&mut self, name: Name, expr: &'q Expr) -> Box<Column> {
        Box::new(Column::Moving(self.add(Ingredient::Moving(name, expr))))
    }

    /// A longer window than the range gives no row, and needs no more room than this one.
    fn width(&self, steps: u64) -> usize {
        steps.min(self.steps as u64 + 1) as usize
    }

    fn column(&mut self, expr: &'q Expr) -> Result<Column> {
        let mut columns = Vec::new();
        Ok(match self.plan(expr, &mut columns)? {
            Plan::Source(only) => columns.swap_remove(only),
            plan => Column::Formula(plan, columns),
        })
    }

    /// A plan for one step, whose sources are the columns that it adds to `columns`.
    fn plan(&mut self, expr: &'q Expr, columns: &mut Vec<Column>) -> Result<Plan> {
        self.operands += self.steps;
        let column = match expr {
            _ if !self.moves(expr) => Column::Fixed(self.add(Ingredient::Fixed(expr)).start),
            Expr::Not(inner) => return Ok(self.plan(inner, columns)?.negated()),
            Expr::Chain(op, operands) => {
                let plans = operands.iter().map(|operand| self.plan(operand, columns));
                return Ok(Plan::fold(*op, plans.collect::<Result<_>>()?));
            }
            Expr::Aggregate(Aggregate::Fold(op), operands) => {
                let first = columns.len();
                for operand in operands {
                    columns.push(self.folded(*op, operand)?);
                }
                return Ok(Plan::fold(*op, (first..columns.len()).map(Plan::Source).collect()));
            }
            Expr::Aggregate(Aggregate::Between(low, high), operands) => {
                self.between(*low, *high, operands)?
            }
            Expr::Aggregate(Aggregate::Streak(length), operands) => {
                self.streak(*length, operands)?
            }
            Expr::Prev(steps, name) => {
                delayed(self.width(*steps), false, self.stepping(*name, expr))
            }
            Expr::Name(name) | Expr::Field { name, .. } => *self.stepping(*name, expr),
            _ => refuse!(
                Report,
                "last() and before() are groups; write any(last(7, day)), all(...) or atleast(n, \
                 ...)"
            ),
        };
        columns.push(column);
        Ok(Plan::Source(columns.len() - 1))
    }

    /// `op` over the keys that one operand of an aggregate stands for.
    fn folded(&mut self, op: Op, operand: &'q Expr) -> Result<Column> {
        Ok(match *operand {
            Expr::Name(name) => Column::Fixed(self.add(Ingredient::Folded(op, name)).start),
            Expr::Last(width, name) => {
                Column::Window(op, self.width(width), self.stepping(name, operand))
            }
            Expr::Before(name) => Column::Running(
                op,
                Box::new(delayed(1, op == Op::And, self.stepping(name, operand))),
            ),
            _ => self.column(operand)?,
        })
    }

    fn between(&mut self, low: u64, high: u64, operands: &'q [Expr]) -> Result<Column> {
        let (fixed, moving): (Vec<_>, Vec<_>) = operands
            .iter()
            .partition(|operand| matches!(operand, Expr::Name(_)) || !self.moves(operand));
        let first = self.outputs;
        for operand in fixed {
            self.add(if let Expr::Name(name) = operand {
                Ingredient::Spread(*name)
            } else {
                Ingredient::Fixed(operand)
            });
        }
        let fixed = first..self.outputs;
        let window = |operand: &'q Expr| {
            Ok(match *operand {
                Expr::Last(width, name) => (self.width(width), *self.stepping(name, operand)),
                Expr::Before(name) => (self.steps, delayed(1, false, self.stepping(name, operand))),
                _ => (1, self.column(operand)?),
            })
        };
        Ok(Column::Between {
            low,
            high,
            fixed,
            windows: moving.into_iter().map(window).collect::<Result<_>>()?,
        })
    }

    /// A streak lies in a window if one ends at a step far enough into it.
    fn streak(&mut self, length: u64, operands: &'q [Expr]) -> Result<Column> {
        let [operand @ (Expr::Last(_, name) | Expr::Before(name))] = operands else {
            refuse!(Report, "a streak that moves takes one group, as in streak(3, last(7, day))");
        };
        let ending =
            Box::new(Column::Window(Op::And, self.width(length), self.stepping(*name, operand)));
        Ok(match *operand {
            Expr::Last(width, _) if width < length => delayed(self.steps, false, ending),
            Expr::Last(width, _) => Column::Window(Op::Or, self.width(width - length + 1), ending),
            _ => Column::Running(Op::Or, Box::new(delayed(1, false, ending))),
        })
    }
}

fn delayed(steps: usize, is_full_at_first: bool, of: Box<Column>) -> Column {
    Column::Delayed { steps, is_full_at_first, of }
}
