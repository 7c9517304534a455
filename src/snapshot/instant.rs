//! The versions that a plan was made for, and the bytes that go with them.

use std::cell::Cell;
use std::rc::Rc;

use bitmill_core::engine::{Budget, Reuse, Task, Version, Workers};
use bitmill_core::query::inputs::Key;
use bitmill_core::schedule::Ticket;
use bitmill_core::{Bitmap, Result};

use super::cache::CACHE;
use super::copies::{Blanks, Value};
use super::keys::KeyList;
use super::listener;
use super::versions::{self, Seen};
use crate::memory;
use crate::server::{Context, Keyspace};

pub struct Snapshot {
    db: i32,
    /// One for each key of the request.
    seen: Vec<Seen>,
    versions: Vec<Version>,
    /// The keys that must stay as they were, ascending. Those with a value may be copied instead.
    held: Vec<(usize, Option<Rc<Value>>)>,
    /// [`versions::withdrawals`] when those were last known to be unchanged.
    checked_at: Cell<u64>,
}

/// Keys that are known to be at their snapshot's versions.
#[derive(Clone, Copy)]
pub struct Unchanged<'k>(&'k [Key<'k>]);

impl Snapshot {
    pub fn take<'k>(context: &Context, keys: &'k [Key<'k>]) -> (Self, Unchanged<'k>) {
        listener::subscribe(context);
        // Counted before looking, so that a key whose stamp is never trusted fails the first check.
        let checked_at = versions::withdrawals().into();
        let (db, seen) = (context.db(), versions::look_at(context.db(), keys));
        let versions = seen.iter().map(|seen| seen.version).collect();
        (Self { db, seen, versions, held: Vec::new(), checked_at }, Unchanged(keys))
    }

    /// Lets a plan use what earlier requests found out about these versions.
    pub fn reuse(&self, context: &Context) -> Reuse<'_> {
        CACHE.set_capacity(memory::for_cache(context));
        // The other half is left for jobs that clients wait for.
        let saving_bytes = memory::for_jobs(context) as u64 / 2;
        Reuse { cache: &CACHE, versions: &self.versions, db: self.db, saving_bytes }
    }

    /// Keeps these keys readable as they were, by copies if need be. The others may change freely.
    pub fn hold(&mut self, indexes: Vec<usize>) {
        self.hold_in_place(indexes);
        for (index, value) in &mut self.held {
            *value = Some(Value::of(self.versions[*index].stamp));
        }
    }

    /// Has [`Snapshot::check`] cover these keys, the missing ones too, with no copy to stand in.
    pub fn hold_in_place(&mut self, mut indexes: Vec<usize>) {
        indexes.sort_unstable();
        indexes.dedup();
        self.held = indexes.into_iter().map(|index| (index, None)).collect();
    }

    /// The held keys that have no copy.
    fn in_place(&self) -> impl Iterator<Item = usize> + Clone {
        let has_no_copy =
            |value: &Option<Rc<Value>>| value.as_deref().and_then(Value::copy).is_none();
        self.held.iter().filter(move |(_, value)| has_no_copy(value)).map(|&(index, _)| index)
    }

    /// Lends the held keys or their copies. The others appear to be missing.
    pub fn open<'k>(&'k self, names: &'k KeyList, keyspace: &'k Keyspace) -> Result<Vec<Key<'k>>> {
        // Opening a key can set off another module's write, and with it a copy.
        let in_place: Vec<_> = self.in_place().collect();
        let mut keys = names.open(keyspace, in_place.into_iter())?;
        for (index, value) in &self.held {
            if let Some(copy) = value.as_deref().and_then(Value::copy) {
                keys[*index].value = Some(Bitmap::open(copy)?);
            }
        }
        Ok(keys)
    }

    /// Vouches for the keys that [`Snapshot::open`] gave, or else says which have changed.
    pub fn check<'k>(&self, keys: &'k [Key<'k>]) -> Result<Unchanged<'k>, Vec<usize>> {
        // Looking up thousands of keys would take much of each slice.
        let keeps_len =
            |index: usize| keys[index].value.map(|bitmap| bitmap.size()) == self.seen[index].len;
        let withdrawals = versions::withdrawals();
        if self.checked_at.get() == withdrawals && self.in_place().all(keeps_len) {
            return Ok(Unchanged(keys));
        }
        let now = versions::look_at(self.db, self.in_place().map(|index| &keys[index]));
        let if_changed = |(index, now): (usize, Seen)| {
            (now.version.stamp != self.versions[index].stamp).then_some(index)
        };
        let changed: Vec<_> = self.in_place().zip(now).filter_map(if_changed).collect();
        if !changed.is_empty() {
            return Err(changed);
        }
        self.checked_at.set(withdrawals);
        Ok(Unchanged(keys))
    }

    /// The index and length of each key that should be copied before the work starts: those that
    /// were written lately, and those that `is_restless`. A key that is named twice is given once.
    pub fn to_copy(&self, is_restless: impl Fn(usize) -> bool) -> Vec<(usize, usize)> {
        let wanted = |&(index, ref value): &(usize, Option<Rc<Value>>)| {
            let Seen { is_hot, len, .. } = self.seen[index];
            let is_wanted = value.as_ref()?.copy().is_none() && (is_hot || is_restless(index));
            is_wanted.then_some((index, len?))
        };
        let mut keys: Vec<_> = self.held.iter().filter_map(wanted).collect();
        keys.sort_by_key(|&(index, _)| self.versions[index].stamp);
        keys.dedup_by_key(|&mut (index, _)| self.versions[index].stamp);
        keys
    }

    /// Copies a held key, with memory that `ticket` has reserved.
    pub fn copy(&self, index: usize, keys: Unchanged, blanks: &mut Blanks, ticket: &mut Ticket) {
        let bytes = keys.0[index].bitmap().as_bytes();
        let memory = ticket.split(Blanks::size_for(bytes.len()));
        Value::of(self.versions[index].stamp).keep(bytes, blanks.take(bytes.len()), memory);
    }
}

impl Unchanged<'_> {
    pub fn indexes(self) -> std::ops::Range<usize> {
        0..self.0.len()
    }

    /// Advances a task that was planned for the snapshot, and keeps what it has found when it ends.
    pub fn advance<T>(
        self,
        task: &mut dyn Task<T>,
        workers: &Workers,
        budget: Budget,
    ) -> Result<Option<T>> {
        Ok(task.advance(self.0, workers, budget)?.inspect(|_| CACHE.file(task.findings())))
    }
}
