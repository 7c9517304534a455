//! The fields that a report takes: those of a formula's ids, or all whole ones.

use crate::bitmap::fields::FieldType;
use crate::engine::Planner;
use crate::engine::ops::{Bits, Counters, Dense};
use crate::engine::plan::{Load, Plan, Program, Stretch};
use crate::engine::scan::Tile;
use crate::kernels::{Op, Packed};
use crate::query::formula::Query;
use crate::query::inputs::Key;
use crate::{Result, Span};

/// Up to this width, all values are counted side by side.
pub const WIDEST_SLICED: u32 = 6;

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
            Ok(vec![lowering.bounded(query)?, lowering.fields(key, kind)])
        })?,
        (None, Some(last)) => vec![lowering.stretch(Span { first: 0, last }, |lowering| {
            Ok(vec![Plan::Constant(true), lowering.fields(key, kind)])
        })?],
        (None, None) => Vec::new(),
    })
}

/// `more` is what the sink does besides counting each value.
pub fn program(stretches: Vec<Stretch>, kind: FieldType, more: Load) -> Program {
    let counting = match kind.width {
        ..=WIDEST_SLICED => Load::of_summary(kind) + Load::of_histogram(1 << kind.width),
        _ => Load::of_visits(1),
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
pub struct Chosen<'t, 'a> {
    tile: &'t Tile<'t, 'a>,
    kind: FieldType,
    bytes: Dense<'a>,
    pub ids: Bits<'a>,
}

impl<'t, 'a> Chosen<'t, 'a> {
    pub fn of(tile: &'t Tile<'t, 'a>, kind: FieldType) -> Option<Self> {
        let ids = tile.algebra.pair(Op::And, tile.wanted(), tile.output(0));
        (!matches!(ids, Bits::Empty)).then(|| Self { tile, kind, bytes: tile.fields(1), ids })
    }

    pub fn fields(&self) -> Packed<'_> {
        self.kind.above_min(&self.bytes)
    }

    /// Visits each value that lies in `values`.
    #[inline]
    pub fn for_each_in(&self, values: Span, mut visit: impl FnMut(u64)) {
        let (algebra, fields, mut ids) = (self.tile.algebra, self.fields(), self.ids.clone());
        if values.count() <= self.kind.mask().into() {
            let (mut inside, low) = (algebra.scratch.row(algebra.len), values.first ^ fields.flip);
            algebra.kernels.compare(
                &mut inside,
                fields.bytes,
                fields.width,
                low,
                values.last - values.first,
            );
            algebra.update(Op::And, &mut ids, Bits::computed(inside, true));
        }
        self.tile.charge_visits(algebra.count(&ids));
        let is_whole =
            matches!(ids, Bits::Full) && fields.bytes.len() == algebra.len * fields.width as usize;
        let mut visit_raw = |raw: u64| visit(raw ^ fields.flip);
        match fields.width {
            8 if is_whole => fields.bytes.iter().for_each(|&raw| visit_raw(raw.into())),
            16 if is_whole => fields
                .bytes
                .as_chunks()
                .0
                .iter()
                .for_each(|raw| visit_raw(u16::from_be_bytes(*raw).into())),
            _ => algebra.view(&ids).for_each(|position| visit(fields.get(position))),
        }
    }

    /// Adds each value in `values` to its bucket. A bucket takes `2^shift` values in a row.
    pub fn count_into(&self, buckets: &mut [u64], values: Span, shift: u32) {
        if self.kind.width <= WIDEST_SLICED && buckets.len() == 1 << self.kind.width {
            return Counters::of_fields(self.tile.algebra, self.fields())
                .histogram(&self.ids, buckets);
        }
        self.for_each_in(values, |value| buckets[((value - values.first) >> shift) as usize] += 1);
    }
}
