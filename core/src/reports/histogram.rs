//! How many ids are in exactly 1, 2, ... all of the keys.

use super::{scan_within, segment_plan};
use crate::Result;
use crate::engine::Engine;
use crate::engine::bits::Bits;
use crate::engine::counters::Counters;
use crate::engine::lower::Sources;
use crate::engine::scan::Load;
use crate::query::inputs::Key;

pub fn histogram(keys: &[Key], segment: Option<&Key>, engine: &Engine) -> Result<Vec<u64>> {
    engine.limits.check_cells(keys.len() as u128)?;
    let mut sources = Sources::default();
    let (segment, plans) = (segment_plan(&mut sources, segment), sources.keys(keys));
    let depth = Counters::depth_for(keys.len());
    let load = Load { rows: depth + 1, passes: (depth + keys.len() / 2) as f64 };
    let scan = scan_within(sources, &segment, &plans, load, engine)?;
    let mut totals = scan.tally(engine, keys.len() + 1, |tile, totals| {
        let allowed = segment.evaluate(tile);
        if !matches!(allowed, Bits::Empty) {
            let mut counters = Counters::new(tile.algebra, keys.len());
            counters.add_all(plans.iter().map(|plan| plan.evaluate(tile)));
            counters.keep(allowed);
            counters.histogram(totals);
        }
    })?;
    totals.remove(0);
    Ok(totals)
}
