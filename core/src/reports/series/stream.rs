//! Works out a column on one tile, a step at a time.

use std::collections::VecDeque;

use super::column::Column;
use crate::engine::ops::{Accumulator, Algebra, Bits, Counters, Rolling, Values, Window};
use crate::engine::plan::Operands;
use crate::kernels::Op;

type Stream<'s, T> = Box<dyn Iterator<Item = T> + 's>;

/// The row of each step in turn. Each of the `outputs` is asked for at most once.
/// A row should be dropped before the next is taken, so that its memory can be updated in place.
pub fn stream<'s, 'a: 's>(
    column: &'s Column,
    steps: usize,
    outputs: &'s impl Operands<'a>,
) -> Stream<'s, Bits<'a>> {
    let (algebra, output) = (outputs.algebra(), move |index| outputs.get(index));
    let rows_of = |column: &'s Column| match column {
        // Rows that are only counted need no warming, but those that are combined do.
        Column::Moving(own) => Box::new(algebra.warmed(own.clone().map(output))),
        _ => stream(column, steps, outputs),
    };
    match column {
        Column::Fixed(index) => {
            Box::new(std::iter::repeat_n(algebra.unpacked(output(*index)), steps))
        }
        Column::Moving(own) => Box::new(own.clone().map(output)),
        Column::Delayed { steps: delay, is_full_at_first, of } => {
            let at_first = std::iter::repeat_n(Bits::uniform(*is_full_at_first), *delay);
            Box::new(at_first.chain(rows_of(of)).take(steps))
        }
        Column::Window(op, width, of) => {
            let mut window = Window::new(*op, *width);
            Box::new(rows_of(of).map(move |row| window.push(algebra, row)))
        }
        Column::Running(op, of) => {
            let mut total = Bits::uniform(*op == Op::And);
            Box::new(rows_of(of).map(move |row| {
                algebra.update(*op, &mut total, row);
                total.clone()
            }))
        }
        Column::Between { low, high, fixed, windows } => {
            let mut counters = Counters::new(algebra, Column::most_counted(fixed, windows));
            counters.add_all(fixed.clone().map(output));
            let mut windows: Vec<_> = windows
                .iter()
                .map(|(width, column)| (*width, rows_of(column), VecDeque::new()))
                .collect();
            Box::new((0..steps).map(move |step| {
                for (width, rows, inside) in &mut windows {
                    let entering = algebra.unpacked(rows.next().expect("a row for each step"));
                    let leaving = if step >= *width { inside.pop_front() } else { None };
                    inside.extend((step + *width < steps).then(|| entering.clone()));
                    counters.slide(entering, leaving.unwrap_or(Bits::Empty));
                }
                counters.between(*low, *high)
            }))
        }
        Column::Formula(plan, columns) => {
            let mut streams: Vec<_> = columns.iter().map(rows_of).collect();
            let mut step = ColumnRows { algebra, rows: Vec::new() };
            Box::new((0..steps).map(move |_| {
                step.rows.extend(
                    streams.iter_mut().map(|rows| rows.next().expect("a row for each step")),
                );
                let row = plan.evaluate(&step);
                step.rows.clear();
                row
            }))
        }
        Column::Compared(test, of) => {
            Box::new(numbers(of, steps, outputs).map(move |values| test.apply(algebra, &values)))
        }
        Column::Ones(_) | Column::Combined(..) | Column::Rolled(..) => {
            Box::new(numbers(column, steps, outputs).map(|values| values.members))
        }
    }
}

/// The same for a column that is a measure.
pub fn numbers<'s, 'a: 's>(
    column: &'s Column,
    steps: usize,
    outputs: &'s impl Operands<'a>,
) -> Stream<'s, Values<'a>> {
    let (algebra, numbers_of) = (outputs.algebra(), |column| numbers(column, steps, outputs));
    match column {
        Column::Fixed(output) => Box::new(std::iter::repeat_n(outputs.values(*output), steps)),
        Column::Moving(own) => Box::new(own.clone().map(|output| outputs.values(output))),
        Column::Delayed { steps: delay, of, .. } => {
            Box::new(std::iter::repeat_n(Values::NONE, *delay).chain(numbers_of(of)).take(steps))
        }
        Column::Ones(of) => Box::new(stream(of, steps, outputs).map(|ids| Values::same(ids, 1))),
        Column::Combined(arithmetic, columns) => {
            let mut streams: Vec<_> = columns.iter().map(numbers_of).collect();
            Box::new((0..steps).map(move |_| {
                let operands = streams.iter_mut().flat_map(|steps| steps.next());
                Accumulator::of(algebra, *arithmetic, operands).values()
            }))
        }
        Column::Rolled(arithmetic, Some(width), of) => {
            let mut window = Rolling::new(algebra, arithmetic.op(), *width);
            Box::new(numbers_of(of).map(move |step| window.push(step)))
        }
        Column::Rolled(arithmetic, None, of) => {
            let mut so_far = Accumulator::new(algebra, arithmetic.op());
            Box::new(numbers_of(of).map(move |step| {
                so_far.take(step);
                so_far.values()
            }))
        }
        _ => unreachable!("a formula puts no set where a measure belongs"),
    }
}

/// Moves a stream, whose rows are numbered, on to `step`, and gives that row.
pub fn row_at<T>(rows: &mut impl Iterator<Item = (usize, T)>, step: usize) -> T {
    rows.find(|(at, _)| *at == step).expect("a row for each step").1
}

/// The rows of several columns at one step.
struct ColumnRows<'a> {
    algebra: Algebra<'a>,
    rows: Vec<Bits<'a>>,
}

impl<'a> Operands<'a> for ColumnRows<'a> {
    fn algebra(&self) -> Algebra<'a> {
        self.algebra
    }

    fn get(&self, column: usize) -> Bits<'a> {
        self.rows[column].clone()
    }
}
