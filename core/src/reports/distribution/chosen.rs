//! The fields that a report takes: those of a formula's ids, or all whole ones.

use crate::bitmap::fields::FieldType;
use crate::engine::Planner;
use crate::engine::ops::{Bits, Dense, Values, WIDEST_SLICED};
use crate::engine::plan::{Load, Plan, Program, Stretch};
use crate::engine::scan::Tile;
use crate::kernels::{Op, Packed};
use crate::query::formula::Query;
use crate::query::inputs::Key;
use crate::{Result, Span};

/// The outputs are the chosen ids and the fields.
pub fn lower(
    planner: &Planner,
    kind: FieldType,
    key: &Key,
    query: Option<&Query>,
) -> Result<Vec<Stretch>> {
    let mut lowering = planner.lowering();
    Ok(match (query, kind.last_whole(key.bitmap())) {
        (Some(query), _) => lowering.stretches(&[query], |lowering| {
            Ok(vec![lowering.bounded(query)?, lowering.fields(key, kind)?])
        })?,
        (None, Some(last)) => vec![lowering.stretch(Span { first: 0, last }, |lowering| {
            Ok(vec![Plan::Constant(true), lowering.fields(key, kind)?])
        })?],
        (None, None) => Vec::new(),
    })
}

/// `more` is what the sink does besides counting each value.
pub fn program(stretches: Vec<Stretch>, kind: FieldType, more: Load) -> Program {
    let counting = match kind.width {
        ..=WIDEST_SLICED => Load::of_summary(kind) + Load::of_histogram(1 << kind.width),
        _ => Load::of_numbers(1, 0) + Load::of_visits(1),
    };
    Program::new(
        stretches,
        Plan::Source(0),
        Load::new(2 * kind.width as usize, 1) + counting + more,
    )
}

/// How many chosen ids the scan has skipped on its way to `tile`. Their fields are all 0.
pub fn skipped(tile: &Tile) -> u128 {
    tile.stand_in().map_or(0, |skipped| skipped.weight_up_to(u64::MAX))
}

/// The chosen fields of one tile.
pub struct Chosen<'a> {
    kind: FieldType,
    bytes: Dense<'a>,
    pub ids: Bits<'a>,
}

impl<'a> Chosen<'a> {
    pub fn of(tile: &Tile<'_, 'a>, kind: FieldType) -> Option<Self> {
        let ids = tile.algebra.pair(Op::And, tile.wanted(), tile.output(0));
        (!matches!(ids, Bits::Empty)).then(|| Self { kind, bytes: tile.fields(1), ids })
    }

    /// The fields, each as its distance from the least value of its type.
    pub fn fields(&self) -> Packed<'_> {
        self.kind.above_min(&self.bytes)
    }

    pub fn into_values(self) -> Values<'a> {
        Values::packed(self.ids, self.kind, self.bytes)
    }
}
