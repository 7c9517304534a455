//! A read that goes through one key as it is stored, and so needs no plan.

use crate::engine::{Answer, Budget, Estimate, Read, Task, Workers};
use crate::query::inputs::Key;
use crate::{Bitmap, Limits, Result};

/// Repeats a short `step` until it gives the answer.
pub struct Stepwise<F> {
    estimate: Estimate,
    step: F,
}

impl<F: FnMut(Bitmap) -> Result<Option<Answer>> + 'static> Stepwise<F> {
    pub fn read(estimate: Estimate, step: F) -> Read {
        Box::new(Self { estimate, step })
    }
}

impl<F: FnMut(Bitmap) -> Result<Option<Answer>>> Task<Answer> for Stepwise<F> {
    fn estimate(&self) -> Estimate {
        self.estimate
    }

    fn admit(&mut self, limit: u64) -> Result<()> {
        Limits { work: limit, ..Limits::NONE }.check_work(self.estimate.least)
    }

    fn keys(&self) -> Vec<usize> {
        vec![0]
    }

    /// Each step relies on the key's length and header being as they were.
    fn rereads(&self) -> bool {
        true
    }

    fn advance(&mut self, keys: &[Key], _: &Workers, budget: Budget) -> Result<Option<Answer>> {
        loop {
            let answer =
                (self.step)(keys[0].bitmap()).map_err(|error| error.in_key(keys[0].name))?;
            if answer.is_some() || budget.is_spent() {
                return Ok(answer);
            }
        }
    }
}
