//! Whole reports, each in one pass of the engine.

pub mod attendance;
mod compare;
pub mod fields;
mod funnel;
mod histogram;
mod retention;
mod series;
mod track;

pub use compare::{Overlap, compare};
pub use funnel::{Funnel, Order};
pub use histogram::histogram;
pub use retention::{Cohort, Retention, Returning};
pub use series::series;

use crate::engine::Engine;
use crate::engine::lower::Sources;
use crate::engine::plan::Plan;
use crate::engine::scan::{Load, Scan};
use crate::kernels::Op;
use crate::query::inputs::Key;
use crate::query::periods::Label;
use crate::{Result, Span};

/// The ids that `WHERE` allows.
fn segment_plan<'a>(sources: &mut Sources<'a>, segment: Option<&Key<'a>>) -> Plan {
    segment.map_or(Plan::Constant(true), |key| sources.key(key))
}

/// A scan for a report that counts only ids of `segment` that are in one of `entries`.
fn scan_within<'a>(
    mut sources: Sources<'a>,
    segment: &Plan,
    entries: &[Plan],
    load: Load,
    engine: &Engine,
) -> Result<Scan<'a>> {
    let bound = Plan::fold(Op::And, vec![segment.clone(), Plan::fold(Op::Or, entries.to_vec())]);
    let scan = Scan::of_plan(sources.take(), &bound, Span::ALL, load);
    engine.limits.check_work(scan.work)?;
    Ok(scan)
}
