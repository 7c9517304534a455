//! Makes a task of a program and a sink, with whatever the cache can spare it.

use std::collections::VecDeque;
use std::hash::Hash;

use super::answer::Answer;
use super::plan::{Estimate, Lowering, Program};
use super::reuse::{Cache, Fingerprint, Kept, Reuse, Save, use_saved_folds};
use super::scan::{Budget, Job, Sink, Task, Workers, estimate};
use crate::query::inputs::Key;
use crate::{Limits, Result};

/// A read that is planned and has not started.
pub type Read = Box<dyn Task<Answer>>;

#[derive(Clone, Copy)]
pub struct Planner<'a> {
    /// All the keys of the request. The groups of its queries are parts of this slice.
    pub keys: &'a [Key<'a>],
    pub limits: Limits,
    pub reuse: Option<Reuse<'a>>,
    /// Whether the keys may change between slices. What is known of them now is then no substitute
    /// for reading them, though the results may still be kept.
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
            Some(reuse) => Box::new(self.stages(program, sink, reuse)),
            None => Box::new(Job::new(program, sink, self.keys)),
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
        let kept = reuse.cache.get(print).filter(|_| !self.is_live);
        reuse.cache.record(kept.is_some());
        let stages = Stages {
            keep: Some((reuse.cache.clone(), print)),
            ..self.stages(program, sink, reuse)
        };
        match kept {
            // A request that is repeated saves its folds even so, for when its keys move on.
            Some(Kept::Answer(answer)) if stages.saves.is_empty() => (*answer).clone().into(),
            _ => Box::new(stages),
        }
    }

    fn stages<S: Sink>(&self, mut program: Program, sink: S, reuse: Reuse) -> Stages<S> {
        let unaided = estimate(&program, self.keys).least.saturating_mul(*sink.passes().start());
        let saves = use_saved_folds(&mut program, unaided, self.keys, reuse, self.is_live).into();
        Stages { saves, unaided, job: Job::new(program, sink, self.keys), keep: None }
    }
}

/// The jobs that save folds, and then the one that reads them.
struct Stages<S: Sink> {
    saves: VecDeque<Job<Save>>,
    /// The least work of the request without any saved fold.
    unaided: u64,
    job: Job<S>,
    /// Where the answer goes.
    keep: Option<(Cache, Fingerprint)>,
}

impl<S: Sink<Output = Answer>> Task<Answer> for Stages<S> {
    fn estimate(&self) -> Estimate {
        self.saves.iter().map(Task::estimate).chain([self.job.estimate()]).sum()
    }

    /// Saving is no reason to refuse a request, and no way for one to pass the limit.
    fn admit(&mut self, limit: u64) -> Result<()> {
        if !self.saves.is_empty() {
            Limits { work: limit, ..Limits::NONE }.check_work(self.unaided)?;
        }
        self.job.admit(limit)
    }

    fn keys(&self) -> Vec<usize> {
        self.saves.iter().flat_map(Task::keys).chain(self.job.keys()).collect()
    }

    fn rereads(&self) -> bool {
        self.job.rereads()
    }

    fn advance(
        &mut self,
        keys: &[Key],
        workers: &Workers,
        budget: Budget,
    ) -> Result<Option<Answer>> {
        while let Some(save) = self.saves.front_mut() {
            if save.advance(keys, workers, budget)?.is_some() {
                self.saves.pop_front();
            }
            if budget.is_spent() {
                return Ok(None);
            }
        }
        let answer = self.job.advance(keys, workers, budget)?;
        if let Some((answer, (cache, print))) = answer.as_ref().zip(self.keep.as_ref()) {
            cache.put(*print, Kept::Answer(answer.clone().into()));
        }
        Ok(answer)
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
