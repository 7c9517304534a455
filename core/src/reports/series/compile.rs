//! Finds the groups of a formula that move, and turns the formula into a column.

use std::ops::Range;

use super::column::Column;
use super::stream::stream;
use crate::bitmap::fields::FieldTest;
use crate::engine::Planner;
use crate::engine::ops::{Algebra, Bits, Scratch};
use crate::engine::plan::{
    Lowering, NumberTest, Operands, Plan, Reading, check_counted, unbounded, units_of,
};
use crate::kernels::{Kernels, LINE, Op};
use crate::query::formula::{Aggregate, Arithmetic, Expr, Name, Query};
use crate::query::periods::{Label, Merging, Period};
use crate::{Decimals, Error, Result, error, refuse};

/// What some of the outputs are made of.
pub(super) enum Ingredient<'q> {
    /// One output: a part of the formula that does not move.
    Fixed(&'q Expr),
    /// An output for each step of a group that stays whole.
    Spread(Name),
    /// One output: those steps, folded.
    Folded(Op, Name),
    /// One output: a measure that does not move, and the decimals of the one that it is a part of.
    Measured(&'q Expr, Decimals),
    /// One output: a measure over the steps of one operand, which is a group that stays whole.
    Accumulated(Arithmetic, &'q Expr, Reading),
    /// An output for each period of a moving group.
    Moving(Name, Reading),
}

pub struct Compiled<'q> {
    query: &'q Query<'q>,
    merging: Merging,
    /// For each name that moves, its periods.
    moving: Vec<Option<Vec<Period<'q>>>>,
    /// How many periods each moving name has, or 0 if nothing moves.
    pub steps: usize,
    /// How many steps at the start give no row, because some `last` or `prev` would reach back
    /// before the range.
    warm_up: usize,
    ingredients: Vec<Ingredient<'q>>,
    pub outputs: usize,
    /// The columns' size, in the operands that they would be if written out for every step.
    pub(super) operands: usize,
    /// For each set that `count()` takes, a plan over the outputs that holds all its ids.
    pub(super) counted: Vec<Plan>,
}

impl<'q> Compiled<'q> {
    pub fn new(query: &'q Query<'q>, merging: Merging) -> Result<(Self, Column)> {
        let mut compiled = Self::surveyed(query, merging)?;
        let column = compiled.column(&query.formula.root)?;
        Ok((compiled, column))
    }

    /// For a query that is a measure with these `decimals`.
    pub fn of_measure(
        query: &'q Query<'q>,
        merging: Merging,
        decimals: Decimals,
    ) -> Result<(Self, Column)> {
        let mut compiled = Self::surveyed(query, merging)?;
        let column = compiled.measure(&query.formula.root, decimals)?;
        Ok((compiled, column))
    }

    fn surveyed(query: &'q Query<'q>, merging: Merging) -> Result<Self> {
        let moving = query.groups.iter().map(|_| None).collect();
        let (steps, warm_up, ingredients, outputs, operands, counted) = Default::default();
        let mut compiled = Self {
            query,
            merging,
            moving,
            steps,
            warm_up,
            ingredients,
            outputs,
            operands,
            counted,
        };
        compiled.survey(&query.formula.root).map(|()| compiled)
    }

    /// The step of each row of a series, and its label from the first moving group.
    pub fn rows(&self) -> Result<Vec<(usize, Label)>> {
        let Some(periods) = self.moving.iter().flatten().next() else {
            refuse!(
                Report,
                "a series needs a moving group: a range or name... that is not a direct operand of \
                 any(), sum() or their kin, as in BM.SERIES day active:[2024-06-01..2024-06-30]"
            );
        };
        let shown = periods.iter().enumerate().filter(|(step, _)| self.shows(*step));
        Ok(shown.map(|(step, period)| (step, period.label())).collect())
    }

    /// Whether a step gives a row.
    pub fn shows(&self, step: usize) -> bool {
        step >= self.warm_up
            && self.moving.iter().flatten().all(|periods| self.merging.shows(&periods[step]))
    }

    pub fn lower(&self, lowering: &mut Lowering) -> Result<Vec<Plan>> {
        lowering.count_operands(self.operands)?;
        let (mut outputs, groups) = (Vec::with_capacity(self.outputs), &self.query.groups);
        for ingredient in &self.ingredients {
            match *ingredient {
                Ingredient::Fixed(expr) => outputs.push(lowering.expr(self.query, expr)?),
                Ingredient::Spread(name) => outputs.append(&mut lowering.steps(groups[name])),
                Ingredient::Folded(op, name) => {
                    outputs.push(Plan::fold(op, lowering.steps(groups[name])))
                }
                Ingredient::Measured(expr, decimals) => {
                    outputs.push(lowering.measure(self.query, expr, decimals)?)
                }
                Ingredient::Accumulated(arithmetic, group, reading) => {
                    let steps =
                        lowering.spread(self.query, std::slice::from_ref(group), reading)?;
                    outputs.push(Plan::measure(arithmetic, steps));
                }
                Ingredient::Moving(name, reading) => {
                    for period in self.moving[name].iter().flatten() {
                        outputs.push(lowering.step(period.keys, reading)?);
                    }
                }
            }
        }
        let background = &mut |output: usize| outputs[output].background().then_some(1);
        check_counted(self.counted.iter().any(|bound| bound.value(background)))?;
        Ok(outputs)
    }

    /// Refuses a formula that has a row for ids that nothing mentions.
    pub fn check_bounds(&self, column: &Column, planner: &Planner) -> Result<()> {
        let outputs = self.lower(&mut planner.lowering())?;
        let scratch = Scratch::default();
        let algebra = Algebra { kernels: Kernels::active(), scratch: &scratch, len: LINE };
        let background = Background { algebra, outputs: &outputs };
        let mut rows = stream(column, self.steps.max(1), &background).enumerate();
        if rows.any(|(step, row)| self.shows(step) && !algebra.is_empty(&row)) {
            return Err(unbounded());
        }
        Ok(())
    }

    /// The operands of `expr` that can move: a group given directly to a function stays whole.
    fn movable(expr: &Expr) -> impl Iterator<Item = &Expr> {
        let takes_groups = matches!(expr, Expr::Aggregate(..) | Expr::Measure(..));
        let stays_whole = move |operand: &Expr| takes_groups && is_whole_group(operand);
        expr.operands().iter().filter(move |operand| !stays_whole(operand))
    }

    /// The name that `expr` itself moves.
    fn moved_by(&self, expr: &Expr) -> Option<Name> {
        match *expr {
            Expr::Last(_, name) | Expr::Before(name) | Expr::Prev(_, name) => Some(name),
            Expr::Name(name) => self.query.groups[name].plural.then_some(name),
            _ => None,
        }
    }

    pub(super) fn moves(&self, expr: &Expr) -> bool {
        self.moved_by(expr).is_some() || Self::movable(expr).any(|operand| self.moves(operand))
    }

    /// Finds the moving groups, and checks that they line up.
    fn survey(&mut self, expr: &Expr) -> Result<()> {
        if let (Expr::Fields(_, keys), Some(_)) = (expr, self.merging.by)
            && let Some(name) = self.moved_by(keys)
        {
            refuse!(Report, "BY cannot merge the packed fields of '{}'", self.query.spelling(name));
        }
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

    /// Returns the numbers of the outputs that `ingredient` makes.
    fn add(&mut self, ingredient: Ingredient<'q>) -> Range<usize> {
        let (first, groups) = (self.outputs, &self.query.groups);
        let (outputs, operands) = match ingredient {
            Ingredient::Fixed(_) | Ingredient::Measured(..) | Ingredient::Accumulated(..) => (1, 0),
            Ingredient::Spread(name) => (groups[name].step_count(), groups[name].keys.len()),
            Ingredient::Folded(_, name) => (1, groups[name].keys.len()),
            Ingredient::Moving(name, _) => (self.steps, groups[name].keys.len()),
        };
        self.ingredients.push(ingredient);
        (self.outputs, self.operands) = (first + outputs, self.operands + operands);
        first..self.outputs
    }

    /// The periods of `name` in turn.
    pub(super) fn stepping(&mut self, name: Name, reading: Reading) -> Box<Column> {
        Box::new(Column::Moving(self.add(Ingredient::Moving(name, reading))))
    }

    pub(super) fn fixed(&mut self, ingredient: Ingredient<'q>) -> Column {
        Column::Fixed(self.add(ingredient).start)
    }

    /// Limits the width of a window to one more than the range has steps. Any window that wide
    /// gives no row, and this keeps a huge one from taking memory.
    pub(super) fn width(&self, steps: u64) -> usize {
        steps.min(self.steps as u64 + 1) as usize
    }

    pub(super) fn column(&mut self, expr: &'q Expr) -> Result<Column> {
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
            _ if !self.moves(expr) => self.fixed(Ingredient::Fixed(expr)),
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
                delayed(self.width(*steps), false, self.stepping(*name, Reading::Bits))
            }
            Expr::Name(name) => *self.stepping(*name, Reading::Bits),
            Expr::Compare(measure, comparison, constant) => {
                let decimals = self.query.decimals_of(measure)?;
                let units = units_of(*comparison, constant, decimals);
                let (column, is_negated) = match measure.without_type() {
                    (Expr::Name(name), Some(kind)) => {
                        let (test, is_negated) = FieldTest::new(kind, *comparison, units);
                        let Some(test) = test else { return Ok(Plan::Constant(is_negated)) };
                        (*self.stepping(*name, Reading::Test(test)), is_negated)
                    }
                    _ => {
                        let (test, is_negated) = NumberTest::new(*comparison, units);
                        (self.compared(measure, decimals, test)?, is_negated)
                    }
                };
                columns.push(column);
                return Ok(Plan::Source(columns.len() - 1).negated_if(is_negated));
            }
            _ if expr.is_measure() => self.measure(expr, self.query.decimals_of(expr)?)?,
            _ => return Err(lone_group()),
        };
        columns.push(column);
        Ok(Plan::Source(columns.len() - 1))
    }

    /// `op` over the keys that one operand of an aggregate stands for.
    fn folded(&mut self, op: Op, operand: &'q Expr) -> Result<Column> {
        Ok(match *operand {
            Expr::Name(name) => self.fixed(Ingredient::Folded(op, name)),
            Expr::Last(width, name) => {
                Column::Window(op, self.width(width), self.stepping(name, Reading::Bits))
            }
            Expr::Before(name) => Column::Running(
                op,
                Box::new(delayed(1, op == Op::And, self.stepping(name, Reading::Bits))),
            ),
            _ => self.column(operand)?,
        })
    }

    pub(super) fn between(&mut self, low: u64, high: u64, operands: &'q [Expr]) -> Result<Column> {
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
                Expr::Last(width, name) => (self.width(width), *self.stepping(name, Reading::Bits)),
                Expr::Before(name) => {
                    (self.steps, delayed(1, false, self.stepping(name, Reading::Bits)))
                }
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

    /// A streak within `last()` or `before()`. One column marks the steps at which a streak ends,
    /// and the result is its union over the steps at which the whole streak would lie inside the
    /// window.
    fn streak(&mut self, length: u64, operands: &'q [Expr]) -> Result<Column> {
        let [operand @ (Expr::Last(_, name) | Expr::Before(name))] = operands else {
            refuse!(Report, "a streak that moves takes one group, as in streak(3, last(7, day))");
        };
        let ending = Box::new(Column::Window(
            Op::And,
            self.width(length),
            self.stepping(*name, Reading::Bits),
        ));
        Ok(match *operand {
            // No streak fits in the window, and a delay of all the steps leaves every row empty.
            Expr::Last(width, _) if width < length => delayed(self.steps, false, ending),
            Expr::Last(width, _) => Column::Window(Op::Or, self.width(width - length + 1), ending),
            _ => Column::Running(Op::Or, Box::new(delayed(1, false, ending))),
        })
    }
}

/// What each output is for an id that is in no key.
struct Background<'o, 'a> {
    algebra: Algebra<'a>,
    outputs: &'o [Plan],
}

impl<'a> Operands<'a> for Background<'_, 'a> {
    fn algebra(&self) -> Algebra<'a> {
        self.algebra
    }

    fn get(&self, output: usize) -> Bits<'a> {
        Bits::uniform(self.outputs[output].background())
    }
}

/// Whether it is a name, with or without a packed type.
fn is_whole_group(operand: &Expr) -> bool {
    matches!(operand.without_type().0, Expr::Name(_))
}

pub(super) fn lone_group() -> Error {
    error!(
        Report,
        "last() and before() are groups; write any(last(7, day)), all(...), atleast(n, ...) or \
         sum(...)"
    )
}

pub(super) fn delayed(steps: usize, is_full_at_first: bool, of: Box<Column>) -> Column {
    Column::Delayed { steps, is_full_at_first, of }
}
