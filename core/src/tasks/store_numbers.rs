//! Writes a measure out as a number key.

use std::ops::ControlFlow;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::store::Rendered;
use crate::engine::plan::{Load, Plan, Program};
use crate::engine::scan::{Job, Next, Sink, Tile};
use crate::engine::{Planner, Task};
use crate::format::sparse::Builder;
use crate::query::formula::Query;
use crate::query::inputs::Key;
use crate::{Damage, Decimals, Limits, Result, Span, cost, refuse};

pub fn store_numbers(planner: &Planner, measure: &Query) -> Result<Box<dyn Task<Rendered>>> {
    let (root, limits) = (&measure.formula.root, planner.limits);
    let decimals = measure.decimals_of(root)?;
    let stretches = (planner.lowering())
        .stretches(&[measure], |lowering| Ok(vec![lowering.measure(measure, root, decimals)?]))?;
    let load = Load::of_numbers(1, 0) + Load::of_visits(cost::VISITS_PER_BUILT_NUMBER);
    let program = Program::new(stretches, Plan::Source(0), load);
    // A sum may need wider numbers than its keys have, and a bit of a bitmap may become a byte.
    let grown =
        |key: &Key| key.bitmap().size() * if key.bitmap().numbers().is_some() { 2 } else { 8 };
    let likely_size = planner.keys.iter().map(grown).sum::<usize>().min(limits.value_len / 2);
    let sink = NumberSink { decimals, limits, likely_size, size: AtomicUsize::new(0) };
    Ok(Box::new(Job::new(program, sink, planner.keys)))
}

struct NumberSink {
    decimals: Decimals,
    limits: Limits,
    likely_size: usize,
    /// Of all the parts so far, so that a result that is too large is refused before it is built.
    size: AtomicUsize,
}

struct NumberPart {
    builder: Builder,
    last: Option<u64>,
}

impl Sink for NumberSink {
    type Partial = NumberPart;
    type Output = Rendered;

    /// The value is built, and then laid out in a second buffer.
    fn memory(&self) -> usize {
        2 * self.likely_size
    }

    fn start(&self, _: Span) -> NumberPart {
        NumberPart { builder: Builder::of_numbers(self.decimals), last: None }
    }

    fn visit(&self, tile: &Tile, part: &mut NumberPart) -> Result<ControlFlow<()>> {
        let values = tile.measure(0).within(tile.algebra, &tile.wanted());
        let (before, mut refused) = (part.builder.size(), None);
        values.for_each(tile.algebra, |position, number| {
            let id = tile.id_at(position);
            match i64::try_from(number) {
                Ok(number) if part.last < Some(id) => part.builder.push_number(id, number),
                _ => refused = refused.or(Some((id, number))),
            }
            part.last = part.last.max(Some(id));
        });
        match refused {
            Some((id, number)) if i64::try_from(number).is_err() => refuse!(
                Argument,
                "the number {} of id {id} would overflow: {}",
                self.decimals.format(number),
                self.decimals.range()
            ),
            Some(_) => return Err(Damage("an array is out of order").into()),
            None => {}
        }
        tile.charge_visits(
            tile.algebra.count(&values.members) * cost::VISITS_PER_BUILT_NUMBER as u64,
        );
        let grown = part.builder.size() - before;
        let size = self.size.fetch_add(grown, Relaxed) + grown;
        Builder::check_size(size as u128, &self.limits).map(ControlFlow::Continue)
    }

    fn merge(&self, total: &mut NumberPart, later: NumberPart) -> Result<()> {
        total.builder.append(later.builder);
        total.last = total.last.max(later.last);
        Ok(())
    }

    fn finish(&mut self, total: Option<NumberPart>) -> Result<Next<Rendered>> {
        let NumberPart { mut builder, last } = total.unwrap_or_else(|| self.start(Span::ALL));
        builder.close();
        Builder::check_size(builder.size() as u128, &self.limits)?;
        Ok(Next::Done(Rendered::sparse(&builder, last.map_or(0, |id| id / 8 + 1))))
    }
}
