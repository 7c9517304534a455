//! A formula by itself: its program, its cost, and whether it selects some ids.

use crate::engine::Planner;
use crate::engine::plan::{Plan, Program, Stretch};
use crate::engine::scan::estimate;
use crate::query::formula::Query;
use crate::query::inputs::Key;
use crate::query::lookup::Lookup;
use crate::{Error, Result, Span, cost};

/// A program whose only output is the ids that `query` selects.
pub(crate) fn program_of(planner: &Planner, query: &Query) -> Result<Program> {
    Ok(Program::of_selection(stretches_of(planner, query)?))
}

/// Together they cover every id.
fn stretches_of(planner: &Planner, query: &Query) -> Result<Vec<Stretch>> {
    planner.lowering().stretches(&[query], |lowering| Ok(vec![lowering.bounded(query)?]))
}

/// The work of finding all the ids that `query` selects.
pub fn work_of(planner: &Planner, query: &Query) -> Result<u64> {
    Ok(estimate(&program_of(planner, query)?, planner.keys).most)
}

/// Whether `query` selects `id`. It reads only that id's bits.
pub fn contains(planner: &Planner, query: &Query, id: u64) -> Result<bool> {
    if let Some(lookup) = Lookup::of(query) {
        return Ok(lookup.select(&[Some(id)])? == 1);
    }
    let stretch = planner
        .lowering()
        .stretch(Span::single(id), |lowering| Ok(vec![lowering.bounded(query)?]))?;
    selects(&stretch, planner.keys, id)
}

/// The same for each of `ids`. `None` stands for someone who is in no set.
pub fn contains_each(planner: &Planner, query: &Query, ids: &[Option<u64>]) -> Result<Vec<bool>> {
    planner.limits.check_cells(ids.len() as u128)?;
    if let Some(lookup) = Lookup::of(query) {
        planner.limits.check_work((ids.len() * lookup.keys) as u64 * cost::LOOKUP)?;
        let mut flags = Vec::with_capacity(ids.len());
        for batch in ids.chunks(Lookup::BATCH) {
            let picked = lookup.select(batch)?;
            flags.extend((0..batch.len()).map(|index| picked >> index & 1 == 1));
        }
        return Ok(flags);
    }
    let stretches = stretches_of(planner, query)?;
    let lookups = stretches.iter().map(|stretch| leaves(&stretch.outputs[0])).max().unwrap_or(0);
    planner.limits.check_work(ids.len() as u64 * lookups * cost::LOOKUP)?;
    let stretch_of = |id: u64| &stretches[stretches.partition_point(|each| each.span.last < id)];
    let check =
        |id: &Option<u64>| id.map_or(Ok(false), |id| selects(stretch_of(id), planner.keys, id));
    ids.iter().map(check).collect()
}

fn leaves(plan: &Plan) -> u64 {
    plan.operands().iter().map(leaves).sum::<u64>().max(1)
}

#[inline]
fn selects(stretch: &Stretch, keys: &[Key], id: u64) -> Result<bool> {
    let mut fault = None;
    let value = stretch.outputs[0].value(&mut |index| {
        let source = stretch.sources[index].open(keys);
        source.number(id).unwrap_or_else(|damage| {
            fault = Some(Error::from(damage).in_key(source.name));
            None
        })
    });
    fault.map_or(Ok(value), Err)
}
