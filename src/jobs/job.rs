//! One long computation, a slice at a time.
//!
//! The server reports a write only after it has happened, so a job cannot save the old bytes then.
//! But nearly always only today's key is being written. So a job starts by copying the keys that
//! were written lately. If another key changes, it starts again with that one copied too.

use std::collections::HashSet;
use std::ops::ControlFlow::{self, Break, Continue};
use std::time::Instant;

use bitmill_core::engine::{Budget, Planner, Task};
use bitmill_core::query::inputs::Inputs;
use bitmill_core::{Error, Excess, Limits, Result, cost, error, refuse};

use super::promise::Promise;
use super::saving::Saver;
use super::slice::Slice;
use crate::memory;
use crate::server::{Keyspace, allocated};
use crate::settings::SLICED_WORK_FACTOR;
use crate::snapshot::{Blanks, KeyList, Snapshot, Unchanged, is_worth_reusing};

/// After this many, an atomic write runs at once, and so does a read that `max-work` allows.
const MOST_RESTARTS: u32 = 3;

/// Plans a computation over its keys as they are now. It may be called more than once.
pub trait Plan<T>: Fn(&Planner, Inputs) -> Result<Box<dyn Task<T>>> + 'static {}
impl<T, F: Fn(&Planner, Inputs) -> Result<Box<dyn Task<T>>> + 'static> Plan<T> for F {}

pub struct Job<T> {
    keys: KeyList,
    terms: Terms<T>,
    phase: Phase<T>,
    /// Starts when the job ends, so that the client does not wait for it.
    pub saver: Option<Saver>,
}

/// What lasts from one attempt to the next.
struct Terms<T> {
    plan: Box<dyn Plan<T>>,
    promise: Promise,
    limits: Limits,
    restarts: u32,
    /// The indexes of the keys that have changed under an attempt.
    restless: HashSet<usize>,
    /// The memory to ask for, if an attempt has outgrown its estimate.
    least_memory: usize,
}

enum Phase<T> {
    /// It holds no memory.
    Unplanned,
    /// It gets buffers ready for its copies. The keys move on meanwhile, so it is planned after.
    Preparing(Blanks),
    /// It reads these keys as they are in each slice.
    Live(Attempt<T>, Vec<usize>),
    Reading(Attempt<T>, Snapshot),
    /// A write has its value. Copying that into the key deserves a turn of its own.
    Committing(T, Snapshot),
}

type Step<T> = ControlFlow<T, Phase<T>>;

/// A task, and the memory that it and its plan are measured to hold.
pub struct Attempt<T> {
    pub task: Box<dyn Task<T>>,
    bytes: usize,
}

impl<T> Attempt<T> {
    #[inline]
    pub fn new(plan: &(impl Plan<T> + ?Sized), planner: &Planner, inputs: Inputs) -> Result<Self> {
        let before = allocated();
        let task = plan(planner, inputs)?;
        Ok(Self { task, bytes: allocated().saturating_sub(before) })
    }

    /// Has `advance` work until `deadline`, and measures what it allocates.
    pub fn work_until(
        &mut self,
        deadline: Instant,
        advance: impl FnOnce(&mut dyn Task<T>, Budget) -> Result<Option<T>>,
    ) -> Result<Option<T>> {
        let before = allocated();
        let outcome = advance(&mut *self.task, Budget::until(&|| Instant::now() >= deadline));
        self.bytes = (self.bytes + allocated()).saturating_sub(before);
        outcome
    }
}

/// The limit of work for a job in slices.
pub fn sliced_work(limits: &Limits) -> u64 {
    limits.work.saturating_mul(SLICED_WORK_FACTOR.get())
}

impl<T: 'static> Job<T> {
    pub fn new(plan: impl Plan<T>, keys: KeyList, promise: Promise, limits: Limits) -> Self {
        let (plan, restless) = (Box::new(plan), HashSet::new());
        let terms = Terms { plan, promise, limits, restarts: 0, restless, least_memory: 0 };
        Self { keys, terms, phase: Phase::Unplanned, saver: None }
    }

    /// Takes over what was planned when the request arrived. Gives the result if it is better not to
    /// slice after all.
    pub fn adopt(
        &mut self,
        attempt: Attempt<T>,
        (snapshot, keys): (Snapshot, Unchanged),
        slice: &mut Slice,
    ) -> Result<Option<T>> {
        Ok(match self.terms.begin(attempt, (snapshot, keys), None, slice)? {
            Break(result) => Some(result),
            Continue(phase) => {
                self.phase = phase;
                None
            }
        })
    }

    /// Works for one slice, and gives the result once there is one. A write must commit that in the
    /// same turn.
    pub fn advance(&mut self, slice: &mut Slice, keyspace: &Keyspace) -> Result<Option<T>> {
        if self.terms.promise.writes() && slice.context.are_writes_paused() {
            if slice.ticket.give_way() {
                self.phase = Phase::Unplanned;
            }
            return Ok(None);
        }
        loop {
            let phase = std::mem::replace(&mut self.phase, Phase::Unplanned);
            match self.step(phase, slice, keyspace)? {
                Break(result) => {
                    if let Some(saver) = self.saver.take() {
                        saver.start(slice.context);
                    }
                    return Ok(Some(result));
                }
                Continue(phase) => self.phase = phase,
            }
            if !slice.ticket.is_running() || Instant::now() >= slice.deadline {
                return Ok(None);
            }
        }
    }

    fn step(&mut self, phase: Phase<T>, slice: &mut Slice, keyspace: &Keyspace) -> Result<Step<T>> {
        let (Self { keys: names, terms, .. }, workers) = (self, slice.workers);
        let deadline = || slice.deadline_with(names);
        match phase {
            Phase::Unplanned => terms.plan_afresh(names, None, slice, keyspace),
            Phase::Preparing(mut blanks) => match blanks.prepare(slice.deadline) {
                true => terms.plan_afresh(names, Some(blanks), slice, keyspace),
                false => Ok(Continue(Phase::Preparing(blanks))),
            },
            Phase::Live(mut attempt, used) => {
                let keys = names.open(keyspace, used.iter().copied())?;
                names.check_losses(slice.context, &keys, used.iter().copied())?;
                let result = attempt
                    .work_until(deadline(), |task, budget| task.advance(&keys, workers, budget))?;
                Ok(match result {
                    Some(result) => Break(result),
                    None if terms.affords(&attempt, slice) => Continue(Phase::Live(attempt, used)),
                    None => Continue(Phase::Unplanned),
                })
            }
            Phase::Reading(mut attempt, mut snapshot) => {
                let keys = snapshot.open(names, keyspace)?;
                let keys = match snapshot.check(&keys) {
                    Ok(keys) => keys,
                    Err(changed) => return Ok(terms.restart(changed)),
                };
                let result = attempt
                    .work_until(deadline(), |task, budget| keys.advance(task, workers, budget))?;
                Ok(match result {
                    Some(value) if terms.promise.writes() => {
                        if terms.promise == Promise::SnapshotWrite {
                            snapshot.hold(Vec::new());
                        }
                        Continue(Phase::Committing(value, snapshot))
                    }
                    Some(result) => Break(result),
                    None if terms.affords(&attempt, slice) => {
                        Continue(Phase::Reading(attempt, snapshot))
                    }
                    None => Continue(Phase::Unplanned),
                })
            }
            Phase::Committing(value, snapshot) => {
                Ok(match snapshot.check(&snapshot.open(names, keyspace)?) {
                    Ok(_) => Break(value),
                    Err(changed) => terms.restart(changed),
                })
            }
        }
    }
}

impl<T: 'static> Terms<T> {
    fn plan_afresh(
        &mut self,
        names: &KeyList,
        blanks: Option<Blanks>,
        slice: &mut Slice,
        keyspace: &Keyspace,
    ) -> Result<Step<T>> {
        let (keys, arguments) = (names.open(keyspace, names.indexes())?, names.arguments());
        names.check_losses(slice.context, &keys, names.indexes())?;
        let plan = |planner| {
            let inputs = Inputs { keys: &keys, arguments: &arguments };
            let mut attempt = Attempt::new(&*self.plan, &planner, inputs)?;
            attempt.task.admit(sliced_work(&self.limits)).map(|()| attempt)
        };
        let planner = Planner::new(&keys, self.limits);
        if self.promise == Promise::LiveRead {
            let attempt = plan(Planner { is_live: true, ..planner })?;
            let mut used = attempt.task.keys();
            used.sort_unstable();
            used.dedup();
            let may_start = slice.ticket.reserve(self.memory_for(&attempt));
            return Ok(Continue(if may_start {
                Phase::Live(attempt, used)
            } else {
                Phase::Unplanned
            }));
        }
        let (snapshot, unchanged) = Snapshot::take(slice.context, &keys);
        let reuses = !self.promise.writes() && is_worth_reusing(&keys);
        let reuse = reuses.then(|| snapshot.reuse(slice.context));
        let attempt = plan(Planner { reuse, ..planner })?;
        self.begin(attempt, (snapshot, unchanged), blanks, slice)
    }

    /// Reserves all that an attempt needs, and makes its copies. `blanks` are any that were prepared.
    fn begin(
        &mut self,
        mut attempt: Attempt<T>,
        (mut snapshot, keys): (Snapshot, Unchanged),
        blanks: Option<Blanks>,
        slice: &mut Slice,
    ) -> Result<Step<T>> {
        match self.promise {
            Promise::AtomicWrite => snapshot.hold_in_place(keys.indexes().collect()),
            _ => snapshot.hold(attempt.task.keys()),
        }
        let to_copy = snapshot.to_copy(|index| self.restless.contains(&index));
        let lens = || to_copy.iter().map(|&(_, len)| len);
        if self.is_better_at_once(attempt.task.estimate().most, lens().sum())? {
            let run = |task: &mut dyn Task<T>| {
                task.admit(self.limits.work)?;
                self.promise.counters().held.count();
                keys.advance(task, slice.workers, Budget::UNLIMITED)
            };
            let result = run(&mut *attempt.task).map_err(|error| self.explain(error))?;
            return Ok(Break(result.expect("an unlimited budget is never spent")));
        }
        let for_copies: usize = lens().map(Blanks::size_for).sum();
        if !slice.ticket.reserve(self.memory_for(&attempt) + for_copies) {
            return Ok(Continue(Phase::Unplanned));
        }
        // Buffers are prepared only once, so that keys that keep growing cannot hold the job up.
        let (were_prepared, mut blanks) =
            (blanks.is_some(), blanks.unwrap_or_else(|| Blanks::new(lens())));
        if !were_prepared && !blanks.prepare(slice.deadline) {
            return Ok(Continue(Phase::Preparing(blanks)));
        }
        to_copy
            .iter()
            .for_each(|&(index, _)| snapshot.copy(index, keys, &mut blanks, slice.ticket));
        Ok(Continue(Phase::Reading(attempt, snapshot)))
    }

    /// Whether to hold the server for `work`, rather than copy so many bytes and go on in slices.
    fn is_better_at_once(&self, work: u64, copied: usize) -> Result<bool> {
        let (is_allowed, has_given_up) = (work <= self.limits.work, self.restarts > MOST_RESTARTS);
        let is_quicker = is_allowed && copied > 0 && copied as u64 * cost::COPIED_BYTE >= work;
        let lacks_memory = copied > memory::ledger().bound();
        Ok(match self.promise {
            Promise::AtomicWrite => has_given_up,
            Promise::SnapshotWrite if lacks_memory && !is_quicker => refuse!(
                Report,
                "the sources are being written, and copying them for SNAPSHOT takes {copied} bytes, \
                 more than jobs may have; leave those keys or SNAPSHOT out, or raise \
                 bitmill.job-bytes, and maxmemory if the server is nearly full"
            ),
            Promise::SnapshotWrite => is_quicker,
            _ => is_quicker || lacks_memory || (is_allowed && has_given_up),
        })
    }

    /// Says why a job that could not be sliced had to keep to `max-work`.
    fn explain(&self, error: Error) -> Error {
        match error {
            Error::Exceeds(Excess::Work { .. }) if self.promise.writes() => error!(
                Report,
                "the sources keep changing, and the write is too long for bitmill.max-work to let \
                 it hold the server; leave those keys out, or store a SNAPSHOT"
            ),
            Error::Exceeds(Excess::Work { .. }) => error!(
                Report,
                "the keys are being written, there is no memory to copy them, and the read is too \
                 long for bitmill.max-work to let it hold the server; leave those keys out, raise \
                 bitmill.job-bytes (and maxmemory if the server is nearly full), or set \
                 bitmill.long-reads to live"
            ),
            other => other,
        }
    }

    fn restart(&mut self, changed: Vec<usize>) -> Step<T> {
        self.promise.counters().restarted.count();
        self.restarts += 1;
        self.restless.extend(changed);
        Continue(Phase::Unplanned)
    }

    fn memory_for(&self, attempt: &Attempt<T>) -> usize {
        (attempt.bytes + attempt.task.memory()).max(self.least_memory)
    }

    /// Reserves more for an attempt that has outgrown its estimate. If that fails it must be
    /// dropped, since a job never waits while it holds memory.
    fn affords(&mut self, attempt: &Attempt<T>, slice: &mut Slice) -> bool {
        let affords =
            attempt.bytes <= slice.ticket.reserved() || slice.ticket.reserve(attempt.bytes);
        if !affords {
            self.least_memory = 2 * attempt.bytes;
        }
        affords
    }
}
