//! Work that can stop and go on, as its caller sees it.

use super::workers::Workers;
use crate::engine::kept::Finding;
use crate::engine::plan::Estimate;
use crate::query::inputs::Key;
use crate::{Limits, Result};

/// What a request may use.
#[derive(Clone, Copy)]
pub struct Engine<'w> {
    pub workers: &'w Workers,
    pub limits: Limits,
}

/// Says when a task should stop for now. Every thread asks it between tiles.
#[derive(Clone, Copy)]
pub struct Budget<'b>(Option<&'b (dyn Fn() -> bool + Sync)>);

impl<'b> Budget<'b> {
    pub const UNLIMITED: Self = Self(None);

    pub fn until(is_spent: &'b (dyn Fn() -> bool + Sync)) -> Self {
        Self(Some(is_spent))
    }

    pub fn is_limited(self) -> bool {
        self.0.is_some()
    }

    pub fn is_spent(self) -> bool {
        self.0.is_some_and(|is_spent| is_spent())
    }
}

/// A task holds no borrowed bytes between calls of [`Task::advance`].
pub trait Task<T> {
    fn estimate(&self) -> Estimate;

    /// About the most bytes that it will hold between slices, beyond its plan.
    fn memory(&self) -> usize {
        0
    }

    /// Refuses a task that is sure to take more work than `limit`. One whose work shows only while
    /// it runs is admitted, and fails if it reaches the limit.
    fn admit(&mut self, limit: u64) -> Result<()>;

    /// The indexes of the keys that it reads. Its other keys may be passed as missing.
    fn keys(&self) -> Vec<usize>;

    /// Whether it reads the same ids twice, and so goes wrong if they change in between.
    fn rereads(&self) -> bool;

    /// Works until it has the result or `budget` is spent, and always makes some progress. `keys`
    /// are those that it was planned over, wherever their bytes now are. It must not be called
    /// again after a result or an error.
    fn advance(&mut self, keys: &[Key], workers: &Workers, budget: Budget) -> Result<Option<T>>;

    /// What the cache could keep. It may be asked only after the task has given its result.
    fn findings(&mut self) -> Vec<Finding> {
        Vec::new()
    }

    /// A task over the same keys that only makes later requests quicker, and need not be run.
    fn saving(&mut self) -> Option<Box<dyn Task<()>>> {
        None
    }

    /// Admits the task, and runs it to its end.
    fn run(&mut self, keys: &[Key], engine: &Engine) -> Result<T> {
        self.admit(engine.limits.work)?;
        let result = self.advance(keys, engine.workers, Budget::UNLIMITED)?;
        Ok(result.expect("an unlimited budget is never spent"))
    }
}
