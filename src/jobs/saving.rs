//! Saves the folds that a read wanted, after its client has been answered.
//!
//! Nobody waits for this job, so it gives up if a key changes or memory is short. The next read to
//! want the folds then starts another.

use std::time::Instant;

use bitmill_core::Result;
use bitmill_core::engine::{Budget, Task};
use bitmill_core::query::inputs::Key;

use super::scheduler::{self, Work};
use super::slice::Slice;
use crate::request::Reply;
use crate::server::{Context, Keyspace};
use crate::snapshot::{KeyList, Snapshot};

pub struct Saver {
    task: Box<dyn Task<()>>,
    names: KeyList,
    snapshot: Snapshot,
}

impl Saver {
    /// `task` has just been planned over `keys`.
    pub fn new(task: Box<dyn Task<()>>, context: &Context, keys: &[Key]) -> Self {
        let (mut snapshot, _) = Snapshot::take(context, keys);
        snapshot.hold_in_place(task.keys());
        Self { task, names: KeyList::new(&[], keys), snapshot }
    }

    pub fn start(self, context: &Context) {
        if !context.can_start_turns() {
            return;
        }
        let mut ticket = scheduler::arrive(context);
        if ticket.reserve(self.task.memory()) {
            scheduler::submit_unattended(context, ticket, self);
        }
    }
}

impl Work for Saver {
    fn advance(&mut self, slice: &mut Slice, keyspace: &mut Keyspace) -> Result<Option<Reply>> {
        let keys = self.snapshot.open(&self.names, keyspace)?;
        let Ok(keys) = self.snapshot.check(&keys) else { return Ok(Some(Reply::OK)) };
        let deadline = slice.deadline_with(&self.names);
        let is_spent = || Instant::now() >= deadline;
        let outcome = keys.advance(&mut *self.task, slice.workers, Budget::until(&is_spent))?;
        Ok(outcome.map(|()| Reply::OK))
    }
}
