//! One engine for every query and report.
//!
//! A formula is lowered to a [`plan::Plan`] over sources. A [`scan::Scan`] walks the ids at which
//! those sources have data, one tile at a time, and a sink evaluates plans on each tile. Threads
//! take separate spans of ids. No whole intermediate bitmap ever exists.

pub(crate) mod algebra;
pub(crate) mod bits;
pub(crate) mod counters;
pub(crate) mod lower;
mod members;
mod piece;
pub(crate) mod plan;
pub(crate) mod scan;
mod selection;
mod small;
mod source;
mod store;
pub(crate) mod tile;
mod walk;
mod workers;

use std::sync::atomic::{AtomicU64, Ordering};

pub(crate) use piece::Piece;
pub use selection::{Selection, contains};
pub(crate) use source::field_work;
pub use store::Rendered;
pub use workers::Workers;

use crate::query::formula::Query;
use crate::{Limits, Result};

/// Bytes of plain strings and containers that scans have read.
pub static BYTES_SCANNED: AtomicU64 = AtomicU64::new(0);
/// Scans that were large enough to use more than one thread.
pub static THREADED_SCANS: AtomicU64 = AtomicU64::new(0);

/// Waking a thread takes about as long as reading a megabyte, so each part must be worth more.
const WORK_PER_PART: u64 = 2 << 20;

/// What a request may use.
#[derive(Clone, Copy)]
pub struct Engine<'w> {
    pub workers: &'w Workers,
    pub limits: Limits,
}

impl Engine<'_> {
    /// How many ids `query` selects.
    pub fn count(&self, query: &Query) -> Result<u128> {
        match small::count(query, &self.limits) {
            Some(count) => Ok(count.into()),
            None => Selection::new(query)?.count(self),
        }
    }

    /// How many parts to split `work` into: several for each thread, in case one is held up.
    pub(crate) fn parts_for(&self, work: u64) -> usize {
        match self.workers.threads() {
            1 => 1,
            threads => ((work / WORK_PER_PART) as usize).clamp(1, threads * 8),
        }
    }

    /// Runs `job` on each part, and returns the results in order.
    pub(crate) fn run<P: Send, T: Send>(
        &self,
        parts: Vec<P>,
        job: impl Fn(P) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        if parts.len() < 2 {
            return parts.into_iter().map(job).collect();
        }
        THREADED_SCANS.fetch_add(1, Ordering::Relaxed);
        self.workers.map(parts, job).into_iter().collect()
    }
}
