//! Writes a measure out as a number key.

use std::ops::ControlFlow;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::store::Rendered;
use crate::engine::plan::{Load, Plan, Program};
use crate::engine::scan::{Next, Scan, Sink, Tile};
use crate::engine::{Planner, Task};
use crate::format::sparse::Builder;
use crate::kernels::Op;
use crate::query::formula::Query;
use crate::query::inputs::Key;
use crate::{Decimals, Limits, Result, Span, cost, refuse};

/// Plans a number key that holds `measure`. With a `filter`, it holds only the members that the
/// filter selects.
pub fn store_numbers(
    planner: &Planner,
    measure: &Query,
    filter: Option<&Query>,
) -> Result<Box<dyn Task<Rendered>>> {
    let (root, limits) = (&measure.formula.root, planner.limits);
    let decimals = measure.decimals_of(root)?;
    let queries: Vec<_> = filter.into_iter().chain([measure]).collect();
    let stretches = planner.lowering().stretches(&queries, |lowering| {
        let allowed = filter.map_or(Ok(Plan::Constant(true)), |filter| lowering.query(filter))?;
        Ok(vec![lowering.measure(measure, root, decimals)?, allowed])
    })?;
    let load = Load::of_numbers(1, 0) + Load::of_visits(cost::VISITS_PER_BUILT_NUMBER);
    let program = Program::new(stretches, Plan::all([0, 1].map(Plan::Source)), load);
    // A sum may need wider numbers than its keys have, and a bit of a bitmap may become a byte.
    let grown =
        |key: &Key| key.bitmap().size() * if key.bitmap().numbers().is_some() { 2 } else { 8 };
    let likely_size = planner.keys.iter().map(grown).sum::<usize>().min(limits.value_len / 2);
    let sink = NumberSink { decimals, limits, likely_size, size: AtomicUsize::new(0) };
    Ok(Box::new(Scan::new(program, sink, planner.keys)))
}

struct NumberSink {
    decimals: Decimals,
    limits: Limits,
    likely_size: usize,
    /// The bytes of all the parts so far, so that a result that is too large is refused before it
    /// is built.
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
        // The builder needs ascending ids, and a damaged array in the filter may be out of order.
        // Unpacking it to a row puts them in order.
        let allowed = tile.algebra.pair(Op::And, tile.wanted(), tile.output(1));
        let values = tile.measure(0).within(tile.algebra, &tile.algebra.unpacked(allowed));
        let (before, mut refused) = (part.builder.size(), None);
        values.for_each(tile.algebra, |position, number| {
            let id = tile.id_at(position);
            match i64::try_from(number) {
                Ok(number) => part.builder.push_number(id, number),
                Err(_) => refused = refused.or(Some((id, number))),
            }
            part.last = Some(id);
        });
        if let Some((id, number)) = refused {
            let (number, range) = (self.decimals.format(number), self.decimals.range());
            refuse!(Argument, "the number {number} of id {id} would overflow: {range}");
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
