//! A formula by itself: its program, its cost, and whether it selects one id.

use crate::engine::Planner;
use crate::engine::plan::Program;
use crate::engine::scan::estimate;
use crate::query::formula::Query;
use crate::{Error, Result, Span};

/// A program whose only output is the ids that `query` selects.
pub(crate) fn program_of(planner: &Planner, query: &Query) -> Result<Program> {
    let stretches =
        planner.lowering().stretches(&[query], |lowering| Ok(vec![lowering.bounded(query)?]))?;
    Ok(Program::of_selection(stretches))
}

/// The work of finding all the ids that `query` selects.
pub fn work_of(planner: &Planner, query: &Query) -> Result<u64> {
    Ok(estimate(&program_of(planner, query)?, planner.keys).most)
}

/// Whether `query` selects `id`. It reads only that id's bits.
pub fn contains(planner: &Planner, query: &Query, id: u64) -> Result<bool> {
    let stretch = planner
        .lowering()
        .stretch(Span::single(id), |lowering| Ok(vec![lowering.bounded(query)?]))?;
    let mut fault = None;
    let value = stretch.outputs[0].value(&mut |index| {
        let source = stretch.sources[index].open(planner.keys);
        source.contains(id).unwrap_or_else(|damage| {
            fault = Some(Error::from(damage).in_key(source.name));
            false
        })
    });
    fault.map_or(Ok(value), Err)
}
