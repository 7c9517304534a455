//! A task that repeats one function until it gives the result.

use crate::engine::{Answer, Budget, Estimate, Read, Task, Workers};
use crate::query::inputs::Key;
use crate::{Bitmap, Limits, Result};

pub struct Stepwise<T> {
    estimate: Estimate,
    memory: usize,
    keys: Vec<usize>,
    step: Box<NextStep<T>>,
}

/// Works for a short while, or until the budget is spent.
type NextStep<T> = dyn FnMut(&[Key], &Workers, Budget) -> Result<Option<T>>;

impl<T: 'static> Stepwise<T> {
    /// The task is refused if the least of `estimate` is past the limit, and is never metered.
    pub fn task(
        estimate: Estimate,
        memory: usize,
        keys: Vec<usize>,
        step: impl FnMut(&[Key], &Workers, Budget) -> Result<Option<T>> + 'static,
    ) -> Box<dyn Task<T>> {
        Box::new(Self { estimate, memory, keys, step: Box::new(step) })
    }
}

impl Stepwise<Answer> {
    /// A read that goes through the first key as it is stored, and so needs no plan.
    pub fn read(
        estimate: Estimate,
        memory: usize,
        mut step: impl FnMut(Bitmap) -> Result<Option<Answer>> + 'static,
    ) -> Read {
        Self::task(estimate, memory, vec![0], move |keys, _, _| {
            step(keys[0].bitmap()).map_err(|error| error.in_key(keys[0].name))
        })
    }
}

impl<T> Task<T> for Stepwise<T> {
    fn estimate(&self) -> Estimate {
        self.estimate
    }

    fn memory(&self) -> usize {
        self.memory
    }

    fn admit(&mut self, limit: u64) -> Result<()> {
        Limits { work: limit, ..Limits::NONE }.check_work(self.estimate.least)
    }

    fn keys(&self) -> Vec<usize> {
        self.keys.clone()
    }

    /// Each step relies on the keys' lengths and headers being as they were.
    fn rereads(&self) -> bool {
        true
    }

    fn advance(&mut self, keys: &[Key], workers: &Workers, budget: Budget) -> Result<Option<T>> {
        loop {
            let result = (self.step)(keys, workers, budget)?;
            if result.is_some() || budget.is_spent() {
                return Ok(result);
            }
        }
    }
}
