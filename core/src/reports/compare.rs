//! How far two sets overlap.

use super::scan_within;
use crate::Result;
use crate::engine::Engine;
use crate::engine::lower::Sources;
use crate::engine::plan::Plan;
use crate::engine::scan::Load;
use crate::query::inputs::Group;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Overlap {
    pub a: u64,
    pub b: u64,
    pub both: u64,
}

impl Overlap {
    pub fn either(self) -> u64 {
        (self.a + self.b).saturating_sub(self.both)
    }

    /// 0 for two empty sets.
    pub fn jaccard(self) -> f64 {
        self.both as f64 / self.either().max(1) as f64
    }
}

/// A group is its union.
pub fn compare(a: Group, b: Group, engine: &Engine) -> Result<Overlap> {
    let mut sources = Sources::default();
    let sets = [sources.union(a.keys), sources.union(b.keys)];
    let scan =
        scan_within(sources, &Plan::Constant(true), &sets, Load { rows: 3, passes: 3.0 }, engine)?;
    let totals = scan.tally(engine, 3, |tile, totals| {
        let (a, b) = (sets[0].evaluate(tile), sets[1].evaluate(tile));
        // Both at once first: two streams read memory faster than one.
        totals[2] += tile.algebra.count_both(&a, &b);
        totals[0] += tile.algebra.count(&a);
        totals[1] += tile.algebra.count(&b);
    })?;
    Ok(Overlap { a: totals[0], b: totals[1], both: totals[2] })
}
