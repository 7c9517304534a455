//! The task that computes folds for the cache. It runs once its request has been answered, since
//! touching the new memory takes longer than the request itself.

use std::sync::Arc;

use crate::Result;
use crate::engine::fingerprint::Fingerprint;
use crate::engine::kept::{Finding, Kept};
use crate::engine::plan::{Estimate, SavedFold};
use crate::engine::scan::{Budget, PlainSink, Scan, Task, Workers};
use crate::query::inputs::Key;

pub struct DueFold {
    pub scan: Scan<PlainSink>,
    pub fold: Arc<SavedFold>,
    pub print: Fingerprint,
    /// See [`Kept::Wanted`].
    pub _claim: Arc<()>,
}

#[derive(Default)]
pub struct Saving {
    /// A fold may read those before it.
    pub folds: Vec<DueFold>,
    computed: usize,
}

impl Task<()> for Saving {
    fn estimate(&self) -> Estimate {
        self.folds.iter().map(|due| due.scan.estimate()).sum()
    }

    fn memory(&self) -> usize {
        self.folds.iter().map(|due| due.scan.memory()).sum()
    }

    /// Its work was bounded when the folds were chosen.
    fn admit(&mut self, _: u64) -> Result<()> {
        Ok(())
    }

    fn keys(&self) -> Vec<usize> {
        self.folds.iter().flat_map(|due| due.scan.keys()).collect()
    }

    fn rereads(&self) -> bool {
        false
    }

    fn advance(&mut self, keys: &[Key], workers: &Workers, budget: Budget) -> Result<Option<()>> {
        while let Some(due) = self.folds.get_mut(self.computed) {
            if let Some((bytes, _)) = due.scan.advance(keys, workers, budget)? {
                due.fold.bytes.get_or_init(|| bytes);
                self.computed += 1;
            }
            if budget.is_spent() {
                return Ok(None);
            }
        }
        Ok(Some(()))
    }

    fn findings(&mut self) -> Vec<Finding> {
        self.folds.drain(..).map(|due| (due.print, Kept::Fold(due.fold))).collect()
    }
}
