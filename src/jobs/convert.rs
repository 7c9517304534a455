//! Converts keys one after another, each in a write of its own.

use std::collections::VecDeque;
use std::time::Instant;

use bitmill_core::engine::{Planner, Task};
use bitmill_core::query::inputs::{Inputs, Key};
use bitmill_core::tasks::{self, Rendered, Stepwise, Target};
use bitmill_core::{Denial, Error, Limits, Result};

use super::job::{Job, sliced_work};
use super::promise::Promise;
use super::scheduler::{self, Work};
use super::slice::Slice;
use super::start::is_sliced;
use super::write::commit;
use crate::request::{Reply, Request};
use crate::server::{Keyspace, OwnedText};
use crate::settings;
use crate::snapshot::KeyList;

/// How far a conversion has got.
pub struct Converter {
    target: Target,
    limits: Limits,
    /// The keys that may change, and have yet to.
    pending: VecDeque<OwnedText>,
    converted: usize,
    /// Of the keys that exist and are not pending.
    keys: usize,
    bytes_before: usize,
    bytes_after: usize,
}

/// A key's size if it exists, and its new value if that differs.
type Outcome = (Option<usize>, Option<Rendered>);

impl Converter {
    /// Checks every key, and gives the work of converting them all.
    pub fn check(keys: &[Key], target: Target, limits: Limits) -> Result<(Self, u64)> {
        let pending = VecDeque::new();
        let mut converter = Self {
            target,
            limits,
            pending,
            converted: 0,
            keys: 0,
            bytes_before: 0,
            bytes_after: 0,
        };
        let mut work = 0u64;
        for key in keys.chunks(1) {
            let task = tasks::convert(&Planner::new(key, converter.limits_of_one()), target);
            match task.map_err(|error| error.in_key(key[0].name))? {
                Some(task) => {
                    work = work.saturating_add(task.estimate().least);
                    converter.pending.push_back(OwnedText::new(key[0].name));
                }
                None => converter.add(key[0].value.map(|bitmap| bitmap.size()), None),
            }
        }
        Ok((converter, work))
    }

    /// Converts the keys, which take `work`, now or in slices. If now, `replace` stores each value.
    pub fn run(
        mut self,
        request: &Request,
        keyspace: &mut Keyspace,
        work: u64,
        replace: impl Fn(&mut Keyspace, &OwnedText, Rendered) -> Result<()>,
    ) -> Result<Reply> {
        if is_sliced(request, work, work, Promise::AtomicWrite) {
            Limits { work: sliced_work(&self.limits), ..Limits::NONE }.check_work(work)?;
            let (ticket, turns) = (scheduler::arrive(request.context), InTurns(self, None));
            return scheduler::submit(request.context, ticket, Promise::AtomicWrite, turns);
        }
        self.limits.check_work(work)?;
        while let Some(name) = self.pending.front().cloned() {
            let mut convert = || {
                let keys = [Key { name: name.bytes(), value: keyspace.bitmap(&name)? }];
                let mut task = plan(&Planner::new(&keys, self.limits_of_one()), self.target)?;
                let outcome = task.run(&keys, &request.engine)?;
                self.take_next(outcome, |value| replace(keyspace, &name, value))
            };
            convert().map_err(|error| self.with_progress(error))?;
        }
        Ok(self.reply())
    }

    /// Converting is how memory is freed, so only net growth needs room under `maxmemory`.
    fn limits_of_one(&self) -> Limits {
        Limits { room: usize::MAX, ..self.limits }
    }

    /// Has `replace` store any new value of the first pending key.
    fn take_next(
        &mut self,
        (old, value): Outcome,
        replace: impl FnOnce(Rendered) -> Result<()>,
    ) -> Result<()> {
        let new = value.as_ref().map(|value| value.bytes.len());
        if let Some(((old, new), value)) = old.zip(new).zip(value) {
            self.limits.check_new_bytes(
                (self.bytes_after + new).saturating_sub(self.bytes_before + old),
            )?;
            replace(value)?;
            self.converted += 1;
        }
        self.pending.pop_front();
        self.add(old, new);
        Ok(())
    }

    fn add(&mut self, old: Option<usize>, new: Option<usize>) {
        self.keys += usize::from(old.is_some());
        self.bytes_before += old.unwrap_or(0);
        self.bytes_after += new.or(old).unwrap_or(0);
    }

    fn reply(&self) -> Reply {
        Reply::map([
            ("keys", self.keys.into()),
            ("bytes-before", self.bytes_before.into()),
            ("bytes-after", self.bytes_after.into()),
        ])
    }

    fn with_progress(&self, error: Error) -> Error {
        let Some(name) = self.pending.front().map(|name| name.bytes()) else { return error };
        let (error, done, left) = (error.in_key(name), self.converted, self.pending.len());
        if done == 0 {
            return error;
        }
        let next = bitmill_core::Quoted(name);
        Denial::Reply(
            format!("{error}; {done} key(s) were converted, and {left} from {next} on were not")
                .into(),
        )
        .into()
    }
}

/// The conversion of the planner's only key.
fn plan(planner: &Planner, target: Target) -> Result<Box<dyn Task<Outcome>>> {
    let (size, mut task) =
        (planner.keys[0].value.map(|it| it.size()), tasks::convert(planner, target)?);
    let (estimate, memory) =
        task.as_ref().map(|task| (task.estimate(), task.memory())).unwrap_or_default();
    Ok(Stepwise::task(estimate, memory, vec![0], move |keys, workers, budget| {
        let value =
            task.as_mut().map_or(Ok(Some(None)), |task| task.advance(keys, workers, budget))?;
        Ok(value.map(|value| (size, value)))
    }))
}

/// A converter, and the job for its first pending key.
struct InTurns(Converter, Option<Job<Outcome>>);

impl Work for InTurns {
    fn advance(&mut self, slice: &mut Slice, keyspace: &mut Keyspace) -> Result<Option<Reply>> {
        let Self(converter, job) = self;
        while let Some(name) = converter.pending.front().cloned() {
            let (target, limits) = (converter.target, converter.limits_of_one());
            let new_job = || {
                let plan = move |planner: &Planner, _: Inputs| plan(planner, target);
                Job::new(plan, KeyList::of_one(&name), Promise::AtomicWrite, limits)
            };
            let Some(outcome) = job.get_or_insert_with(new_job).advance(slice, keyspace)? else {
                return Ok(None);
            };
            let (context, old) = (slice.context, outcome.0.unwrap_or(0));
            *job = None;
            converter.take_next(outcome, |value| {
                settings::limits(context, true)
                    .check_new_bytes(value.bytes.len().saturating_sub(old))?;
                commit(context, keyspace, &name, Some(&value), &["KEEPTTL".into()])
            })?;
            if Instant::now() >= slice.deadline && !converter.pending.is_empty() {
                return Ok(None);
            }
        }
        Ok(Some(converter.reply()))
    }

    fn explain(&self, error: Error) -> Error {
        self.0.with_progress(error)
    }
}
