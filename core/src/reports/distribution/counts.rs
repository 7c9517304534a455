//! How often each value occurs.

use std::ops::ControlFlow;

use super::chosen::{self, Chosen};
use crate::bitmap::fields::FieldType;
use crate::engine::plan::Load;
use crate::engine::scan::{Next, Sink, Tile};
use crate::engine::{Answer, Planner, Read};
use crate::query::formula::Query;
use crate::query::inputs::Key;
use crate::{Limits, Result, Span, refuse};

/// The widest type for which every value can have a counter of its own.
const MAX_COUNTED_WIDTH: u32 = 16;

/// Each value that occurs, ascending, and its count. Without a query, it takes every field that
/// lies wholly inside the key.
pub fn field_counts(
    planner: &Planner,
    kind: FieldType,
    key: &Key,
    query: Option<&Query>,
) -> Result<Read> {
    if kind.width > MAX_COUNTED_WIDTH {
        refuse!(
            Report,
            "values are counted for types of up to {MAX_COUNTED_WIDTH} bits; for {kind}, use \
             BM.FIELDSTATS, BM.PERCENTILES, or count a comparison such as \"{kind}(a) >= 100\""
        );
    }
    let program = chosen::program(chosen::lower(planner, kind, key, query)?, kind, Load::default());
    Ok(planner.remembered(program, ValueCounts { kind, max_cells: planner.limits.cells }))
}

#[derive(Hash)]
struct ValueCounts {
    kind: FieldType,
    max_cells: usize,
}

impl Sink for ValueCounts {
    /// The count of each value in the tiles, and the skipped ids.
    type Partial = (Vec<u64>, u128);
    type Output = Answer;

    fn start(&self, _: Span) -> Self::Partial {
        (vec![0; 1 << self.kind.width], 0)
    }

    fn visit(&self, tile: &Tile, (counts, skipped): &mut Self::Partial) -> Result<ControlFlow<()>> {
        *skipped += chosen::skipped(tile);
        if let Some(chosen) = Chosen::of(tile, self.kind) {
            let least = self.kind.min().into();
            tile.charge_visits(chosen.into_values().count_into(tile.algebra, counts, least, 0));
        }
        Ok(ControlFlow::Continue(()))
    }

    fn merge(&self, total: &mut Self::Partial, later: Self::Partial) -> Result<()> {
        total.0.iter_mut().zip(later.0).for_each(|(count, more)| *count += more);
        total.1 += later.1;
        Ok(())
    }

    fn finish(&mut self, total: Option<Self::Partial>) -> Result<Next<Answer>> {
        let (counts, skipped) = total.unwrap_or_default();
        let row = |(value, count): (i128, u64)| {
            let count = i128::from(count) + if value == 0 { skipped as i128 } else { 0 };
            (count > 0).then(|| Answer::pair(value, count))
        };
        let rows: Vec<_> = (i128::from(self.kind.min())..).zip(counts).filter_map(row).collect();
        Limits { cells: self.max_cells, ..Limits::NONE }.check_cells(rows.len() as u128)?;
        Ok(Next::Done(Answer::List(rows)))
    }
}
