//! Counts the work that scans really do.

use std::cell::Cell;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::engine::plan::Estimate;
use crate::{Excess, Result};

/// Bytes of plain strings and containers that scans have read.
pub static BYTES_SCANNED: AtomicU64 = AtomicU64::new(0);
/// Scans that were large enough to use more than one thread.
pub static THREADED_SCANS: AtomicU64 = AtomicU64::new(0);
/// The work of all scans, in the unit of their estimates.
pub static WORK_METERED: AtomicU64 = AtomicU64::new(0);

/// What one thread has done since it last settled with its scan's [`Account`].
#[derive(Default)]
pub struct Meter {
    bytes: Cell<u64>,
    work: Cell<f64>,
    /// Optional work that the same tiles might have needed, and did not.
    spared: Cell<f64>,
}

impl Meter {
    #[inline]
    pub fn read(&self, bytes: usize, work_per_byte: f64) {
        self.bytes.update(|sum| sum + bytes as u64);
        self.work.update(|sum| sum + bytes as f64 * work_per_byte);
    }

    /// Starts a tile, which takes `sure` work and may take `optional` work more.
    pub fn start_tile(&self, sure: f64, optional: f64) {
        self.work.update(|sum| sum + sure);
        self.spared.update(|sum| sum + optional);
    }

    #[inline]
    pub fn charge_optional(&self, work: f64) {
        self.work.update(|sum| sum + work);
        self.spared.update(|sum| sum - work);
    }
}

/// What a scan has done, and what it may do.
#[derive(Default)]
pub struct Account {
    pub estimate: Estimate,
    /// The limit of work, or `None` if even the highest estimate is within it.
    limit: Option<u64>,
    bytes: AtomicU64,
    work: AtomicU64,
    spared: AtomicU64,
}

impl Account {
    pub fn new(estimate: Estimate) -> Self {
        let [bytes, work, spared] = Default::default();
        Self { estimate, limit: None, bytes, work, spared }
    }

    /// Refuses a scan that is sure to pass `limit`. One that may or may not is stopped if it does.
    pub fn admit(&mut self, limit: u64) -> Result<()> {
        if self.estimate.least > limit {
            return Err(Excess::Work { needed: self.estimate.least, most: limit }.into());
        }
        self.limit = (self.estimate.most > limit).then_some(limit);
        Ok(())
    }

    pub fn settle(&self, meter: &Meter) -> Result<()> {
        let add =
            |total: &AtomicU64, more: u64| total.fetch_add(more, Relaxed).saturating_add(more);
        add(&self.bytes, meter.bytes.take());
        let work = add(&self.work, meter.work.take() as u64);
        let Some(limit) = self.limit else { return Ok(()) };
        let spared = add(&self.spared, meter.spared.take() as u64);
        // Assume that the tiles to come need optional work as often as those so far did. A scan
        // that is then far past its limit can be refused early, and not only when it gets there.
        let projected = (self.estimate.most as f64 * work as f64 / (work + spared) as f64) as u64;
        let is_hopeless = self.estimate.least > 0 && work > limit / 16 && projected / 2 > limit;
        if work > limit || is_hopeless {
            return Err(Excess::Work { needed: projected.max(work), most: limit }.into());
        }
        Ok(())
    }
}

impl Drop for Account {
    fn drop(&mut self) {
        BYTES_SCANNED.fetch_add(*self.bytes.get_mut(), Relaxed);
        WORK_METERED.fetch_add(*self.work.get_mut(), Relaxed);
    }
}
