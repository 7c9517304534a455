//! Turns the measures of a formula into columns.

use super::column::Column;
use super::compile::{Compiled, Ingredient, delayed, lone_group};
use crate::engine::plan::{NumberTest, Reading};
use crate::query::formula::{Arithmetic, Expr};
use crate::{Decimals, Result};

impl<'q> Compiled<'q> {
    pub(super) fn compared(
        &mut self,
        measure: &'q Expr,
        decimals: Decimals,
        test: NumberTest,
    ) -> Result<Column> {
        match (measure, test.counts()) {
            // Counts of whole keys stay in bit slices, which is many times faster.
            (Expr::Measure(Arithmetic::Count, sets), Some((low, high)))
                if sets.iter().all(|set| set.name().is_some()) =>
            {
                self.between(low, high, sets)
            }
            _ => Ok(Column::Compared(test, Box::new(self.measure(measure, decimals)?))),
        }
    }

    /// `decimals` are those of the whole measure that `expr` is a part of.
    pub(super) fn measure(&mut self, expr: &'q Expr, decimals: Decimals) -> Result<Column> {
        self.operands += self.steps;
        let (keys, kind) = expr.without_type();
        let reading = kind.map_or(Reading::Numbers(decimals), Reading::Fields);
        Ok(match keys {
            _ if !self.moves(expr) => self.fixed(Ingredient::Measured(expr, decimals)),
            Expr::Name(name) => *self.stepping(*name, reading),
            Expr::Prev(steps, name) => {
                delayed(self.width(*steps), false, self.stepping(*name, reading))
            }
            Expr::Measure(arithmetic, operands) => {
                let columns = operands.iter().map(|each| self.operand(*arithmetic, each, decimals));
                combined(across_steps(*arithmetic), columns.collect::<Result<_>>()?)
            }
            Expr::Terms(terms) => {
                let (mut added, mut taken) = (Vec::new(), Vec::new());
                for term in terms {
                    match term {
                        Expr::Minus(term) => taken.push(self.measure(term, decimals)?),
                        _ => added.push(self.measure(term, decimals)?),
                    }
                }
                taken.insert(0, combined(Arithmetic::Sum, added));
                combined(Arithmetic::Difference, taken)
            }
            _ => return Err(lone_group()),
        })
    }

    /// `arithmetic` over the keys that one operand of a measure stands for.
    fn operand(
        &mut self,
        arithmetic: Arithmetic,
        expr: &'q Expr,
        decimals: Decimals,
    ) -> Result<Column> {
        let (is_count, (keys, kind)) = (arithmetic == Arithmetic::Count, expr.without_type());
        let reading = if is_count { Reading::Bits } else { Reading::Numbers(decimals) };
        let (width, name) = match *keys {
            Expr::Name(_) => {
                return Ok(self.fixed(Ingredient::Accumulated(arithmetic, expr, reading)));
            }
            Expr::Last(width, name) => (Some(self.width(width)), name),
            Expr::Before(name) => (None, name),
            _ if is_count => {
                let set = self.column(expr)?;
                self.counted.push(set.bound(false));
                return Ok(Column::Ones(Box::new(set)));
            }
            _ => return self.measure(expr, decimals),
        };
        let mut steps = self.stepping(name, kind.map_or(reading, Reading::Fields));
        if is_count {
            steps = Box::new(Column::Ones(steps));
        }
        if width.is_none() {
            steps = Box::new(delayed(1, false, steps));
        }
        Ok(Column::Rolled(across_steps(arithmetic), width, steps))
    }
}

/// How the results for parts of a function's operands combine. Counts add up.
fn across_steps(arithmetic: Arithmetic) -> Arithmetic {
    if arithmetic == Arithmetic::Count { Arithmetic::Sum } else { arithmetic }
}

fn combined(arithmetic: Arithmetic, mut columns: Vec<Column>) -> Column {
    if columns.len() == 1 { columns.remove(0) } else { Column::Combined(arithmetic, columns) }
}
