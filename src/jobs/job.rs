//! One long read, a slice at a time.
//!
//! The server reports a write only after it has happened, so a job cannot save the old bytes then.
//! But nearly always only today's key is being written. So a job starts by copying the keys that
//! were written lately. If another key changes, it starts again with that one copied too.

use std::time::{Duration, Instant};

use bitmill_core::engine::{Answer, Budget, Engine, Planner, Read, Workers};
use bitmill_core::query::inputs::{Inputs, Key};
use bitmill_core::{Denial, Error, Excess, Limits, Result, cost, error};

use super::keys::JobKeys;
use super::statistics::{HELD, RESTARTED, count};
use super::versions::{self, Seen};
use super::{cache, copies};
use crate::server::{Context, Keyspace};
use crate::settings::{SLICE_US, SLICED_WORK_FACTOR};

/// After this many, a read that `max-work` allows runs at once.
const MOST_RESTARTS: u32 = 3;

const LEAST_TIME_PER_KEY: Duration = Duration::from_nanos(600);

/// Plans a read over its keys as they are now.
pub type Plan = dyn Fn(&Planner, Inputs) -> Result<Read>;

/// What stays the same each time a request is planned.
#[derive(Clone, Copy)]
pub struct Ask {
    pub number: u64,
    pub limits: Limits,
}

impl Ask {
    /// `seen` has the version of each key, or is empty if the cache is not to be used.
    pub fn plan(
        self,
        context: &Context,
        inputs: Inputs,
        seen: &[Seen],
        is_live: bool,
        plan: &Plan,
    ) -> Result<Read> {
        let uses_cache = !seen.is_empty() && cache::is_worth_using_for(inputs.keys);
        let versions: Vec<_> = seen.iter().map(|seen| seen.version).collect();
        let reuse = uses_cache.then(|| cache::for_request(context, &versions, self.number));
        plan(&Planner { keys: inputs.keys, limits: self.limits, reuse, is_live }, inputs)
    }

    pub fn sliced_work(self) -> u64 {
        self.limits.work.saturating_mul(SLICED_WORK_FACTOR.get())
    }
}

pub struct Job {
    ask: Ask,
    plan: Box<Plan>,
    keys: JobKeys,
    /// Whether it reads the keys as they are in each slice, and never starts again.
    is_live: bool,
    /// `None` when it is to be planned afresh.
    task: Option<Read>,
    /// Whether the task has its copies, and has had a slice with them.
    is_under_way: bool,
    restarts: u32,
    /// Set when a key has gone from a cluster node, which may mean that its slot is leaving.
    doubts_slot: bool,
}

impl Job {
    /// `task` must have been admitted, and `keys` pinned for it.
    pub fn new(
        ask: Ask,
        plan: Box<Plan>,
        keys: JobKeys,
        task: Option<Read>,
        is_live: bool,
    ) -> Self {
        Self {
            ask,
            plan,
            keys,
            is_live,
            task,
            is_under_way: false,
            restarts: 0,
            doubts_slot: false,
        }
    }

    pub fn db(&self) -> i32 {
        self.keys.db
    }

    /// Lets go of all the work done so far, and of its memory.
    pub fn rewind(&mut self) {
        (self.task, self.is_under_way) = (None, false);
        self.keys.unpin();
    }

    /// Keeps the `bytes` of a key that is about to be written, if the job is reading them.
    pub fn preserve(&mut self, context: &Context, stamp: u64, bytes: &[u8]) {
        if self.is_under_way && !self.is_live {
            for index in self.keys.reading(stamp) {
                if copies::have_room(context, bytes.len()) {
                    self.keys.copy(index, bytes);
                }
            }
        }
    }

    /// Works for one slice, and gives the answer once there is one.
    pub fn take_turn(
        &mut self,
        context: &Context,
        keyspace: &mut Keyspace,
        workers: &Workers,
    ) -> Result<Option<Answer>> {
        let deadline = Instant::now() + Duration::from_micros(SLICE_US.get());
        // A key that has left the node is not an empty one, so the server must judge the loss.
        let has_asked_server = std::mem::take(&mut self.doubts_slot);
        if has_asked_server {
            keyspace.visit(self.keys.names()).map_err(|_| Denial::Migrating)?;
        }
        if let Some(task) = self.task.as_mut().filter(|_| !self.is_live) {
            let keys = self.keys.open(keyspace)?;
            let changed = self.keys.changed(&keys);
            if changed.is_empty() && self.is_under_way {
                return advance(task, &keys, workers, deadline);
            }
            self.restart_for(&changed);
        }
        let rereads_keys = self.task.is_none() || self.is_live;
        if rereads_keys
            && self.keys.note_losses(keyspace)?
            && context.is_cluster()
            && !has_asked_server
        {
            self.doubts_slot = true;
            return Ok(None);
        }
        if self.task.is_none() {
            self.plan_afresh(context, keyspace)?;
        }
        if !self.is_under_way && !self.is_live {
            match self.copy_hot_keys(context, keyspace, deadline)? {
                Start::InSlices => {}
                Start::Later => return Ok(None),
                Start::AtOnce => return self.run_at_once(keyspace, workers).map(Some),
            }
        }
        self.is_under_way = true;

        let task = self.task.as_mut().expect("it is planned");
        advance(task, &self.keys.open(keyspace)?, workers, deadline)
    }

    fn restart_for(&mut self, changed: &[usize]) {
        if !changed.is_empty() {
            if self.is_under_way {
                self.restarts += 1;
                count(&RESTARTED);
            }
            self.keys.want_copies_of(changed);
            self.rewind();
        }
    }

    fn plan_afresh(&mut self, context: &Context, keyspace: &Keyspace) -> Result<()> {
        let (keys, arguments) = (self.keys.open(keyspace)?, self.keys.arguments());
        let seen = versions::look_at(self.keys.db, &keys);
        let inputs = Inputs { keys: &keys, arguments: &arguments };
        let mut task = self.ask.plan(context, inputs, &seen, self.is_live, &self.plan)?;
        task.admit(self.ask.sliced_work())?;
        self.keys.pin(&seen, task.keys());
        self.task = Some(task);
        Ok(())
    }

    fn copy_hot_keys(
        &mut self,
        context: &Context,
        keyspace: &Keyspace,
        deadline: Instant,
    ) -> Result<Start> {
        let read = |(index, name)| Ok((index, keyspace.read(name)?.unwrap_or_default()));
        let hot: Vec<(usize, &[u8])> = self.keys.to_copy().map(read).collect::<Result<_>>()?;
        let bytes: usize = hot.iter().map(|(_, bytes)| bytes.len()).sum();
        let work = self.task.as_ref().expect("it is planned").estimate().most;
        let is_futile = self.restarts > MOST_RESTARTS || bytes as u64 * cost::COPIED_BYTE >= work;
        if is_futile && work <= self.ask.limits.work {
            return Ok(Start::AtOnce);
        }
        if !copies::have_room(context, bytes) {
            return Ok(if copies::are_in_use() { Start::Later } else { Start::AtOnce });
        }
        // Under `maxmemory` the buffers might be freed again before the next turn.
        let may_prepare = context.room().is_none_or(|room| room > copies::bytes() + 2 * bytes);
        let lens = hot.iter().map(|(_, bytes)| bytes.len());
        if may_prepare && !copies::prepare(lens, deadline) {
            return Ok(Start::Later);
        }
        hot.into_iter().for_each(|(index, bytes)| self.keys.copy(index, bytes));
        Ok(Start::InSlices)
    }

    fn run_at_once(&mut self, keyspace: &Keyspace, workers: &Workers) -> Result<Answer> {
        count(&HELD);
        let keys = self.keys.open(keyspace)?;
        let engine = Engine { workers, limits: self.ask.limits };
        self.task.as_mut().expect("it is planned").run(&keys, &engine).map_err(|error| match error {
            Error::Exceeds(Excess::Work { .. }) => error!(
                Report,
                "the keys are being written, there is no memory to copy them, and the read is too \
                 long for bitmill.max-work to let it hold the server; leave those keys out, or set \
                 bitmill.long-reads to live"
            ),
            other => other,
        })
    }
}

fn advance(
    task: &mut Read,
    keys: &[Key],
    workers: &Workers,
    deadline: Instant,
) -> Result<Option<Answer>> {
    // With very many keys, opening them would leave no time to read them.
    let deadline = deadline.max(Instant::now() + LEAST_TIME_PER_KEY * keys.len() as u32);
    task.advance(keys, workers, Budget::until(&|| Instant::now() >= deadline))
}

enum Start {
    InSlices,
    /// When there is memory for the copies.
    Later,
    AtOnce,
}
