//! Makes a task of a program and a sink, with whatever the cache can spare it.

use std::hash::Hash;

use super::answer::Answer;
use super::kept::{Finding, Kept};
use super::plan::{Estimate, Lowering, Program};
use super::reuse::{Fingerprint, Reuse, Saving, use_saved_folds};
use super::scan::{Budget, Scan, Sink, Task, Workers, estimate};
use crate::query::inputs::Key;
use crate::{Limits, Result};

/// A read that is planned and has not started.
pub type Read = Box<dyn Task<Answer>>;

#[derive(Clone, Copy)]
pub struct Planner<'a> {
    /// All the keys of the request. The groups of its queries are parts of this slice.
    pub keys: &'a [Key<'a>],
    pub limits: Limits,
    /// `None` for a read that is not to use the cache, as a live one never is.
    pub reuse: Option<Reuse<'a>>,
    /// Whether the keys may change between slices. What is known of them now is then no substitute
    /// for reading them.
    pub is_live: bool,
}

impl<'a> Planner<'a> {
    /// For keys that stay as they are, and with no cache.
    pub fn new(keys: &'a [Key<'a>], limits: Limits) -> Self {
        Self { keys, limits, reuse: None, is_live: false }
    }

    pub(crate) fn lowering(&self) -> Lowering<'a> {
        Lowering::new(self.keys, self.is_live)
    }

    pub(crate) fn read(
        &self,
        program: Program,
        sink: impl Sink<Output = Answer> + 'static,
    ) -> Read {
        match self.reuse {
            Some(reuse) => Box::new(self.reusing(program, sink, reuse)),
            None => Box::new(Scan::new(program, sink, self.keys)),
        }
    }

    /// The same, for a sink whose whole answer is worth keeping. Two sinks that hash alike must
    /// give the same answer for the same outputs.
    pub(crate) fn remembered<S>(&self, program: Program, sink: S) -> Read
    where
        S: Sink<Output = Answer> + Hash + 'static,
    {
        let Some(reuse) = self.reuse else { return self.read(program, sink) };
        let print = Fingerprint::of((std::any::type_name::<S>(), &sink))
            .then_all(reuse.of_outputs(&program.stretches, self.keys));
        let kept = reuse.cache.get(print);
        reuse.cache.record(kept.is_some());
        match kept {
            Some(Kept::Answer(answer)) => (*answer).clone().into(),
            _ => Box::new(Reusing { print: Some(print), ..self.reusing(program, sink, reuse) }),
        }
    }

    fn reusing<S: Sink>(&self, mut program: Program, sink: S, reuse: Reuse) -> Reusing<S> {
        // A request saves no keys that it hardly reads.
        let reading = estimate(&program, self.keys).least.saturating_mul(*sink.passes().start());
        let allowance = reading.saturating_mul(3).min(self.limits.work);
        let (saving, findings) = use_saved_folds(&mut program, allowance, self.keys, reuse);
        Reusing { scan: Scan::new(program, sink, self.keys), saving, findings, print: None }
    }
}

/// A scan, and what it leaves for later requests.
struct Reusing<S: Sink> {
    scan: Scan<S>,
    saving: Saving,
    findings: Vec<Finding>,
    /// Set if the whole answer is to be a finding too.
    print: Option<Fingerprint>,
}

impl<S: Sink<Output = Answer>> Task<Answer> for Reusing<S> {
    fn estimate(&self) -> Estimate {
        self.scan.estimate()
    }

    fn memory(&self) -> usize {
        self.scan.memory()
    }

    fn admit(&mut self, limit: u64) -> Result<()> {
        self.scan.admit(limit)
    }

    fn keys(&self) -> Vec<usize> {
        self.scan.keys()
    }

    fn rereads(&self) -> bool {
        self.scan.rereads()
    }

    fn advance(
        &mut self,
        keys: &[Key],
        workers: &Workers,
        budget: Budget,
    ) -> Result<Option<Answer>> {
        let answer = self.scan.advance(keys, workers, budget)?;
        if let Some((answer, print)) = answer.as_ref().zip(self.print) {
            self.findings.push((print, Kept::Answer(answer.clone().into())));
        }
        Ok(answer)
    }

    fn findings(&mut self) -> Vec<Finding> {
        self.findings.drain(..).chain(self.scan.findings()).collect()
    }

    fn saving(&mut self) -> Option<Box<dyn Task<()>>> {
        let saving = std::mem::take(&mut self.saving);
        if saving.folds.is_empty() { None } else { Some(Box::new(saving)) }
    }
}

/// A read with nothing left to do.
struct Known(Option<Answer>);

impl From<Answer> for Read {
    fn from(answer: Answer) -> Self {
        Box::new(Known(Some(answer)))
    }
}

impl Task<Answer> for Known {
    fn estimate(&self) -> Estimate {
        Estimate::default()
    }

    fn admit(&mut self, _: u64) -> Result<()> {
        Ok(())
    }

    fn keys(&self) -> Vec<usize> {
        Vec::new()
    }

    fn rereads(&self) -> bool {
        false
    }

    fn advance(&mut self, _: &[Key], _: &Workers, _: Budget) -> Result<Option<Answer>> {
        Ok(self.0.take())
    }
}
