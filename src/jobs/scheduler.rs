//! Gives the jobs their turns. A turn is one slice of one job, so however many there are, another
//! client waits no longer than it would for one.

use std::cell::RefCell;
use std::ffi::CStr;
use std::mem::ManuallyDrop;
use std::time::{Duration, Instant};

use bitmill_core::schedule::{Queue, Ticket};
use bitmill_core::{Error, Result, error};

use super::promise::Promise;
use super::slice::Slice;
use super::statistics::{self, READS, WRITES};
use crate::request::Reply;
use crate::server::{Blocked, ClientId, Context, Keyspace, OnLeaving, OnTurn, Turn, Turns};
use crate::settings::SLICE_US;
use crate::{memory, workers};

const DEMOTED: Error = Error::Verbatim("READONLY the server became a replica during the write");

/// A job, as the scheduler sees it.
pub trait Work: 'static {
    /// Works for one slice, and gives the reply once there is one.
    fn advance(&mut self, slice: &mut Slice, keyspace: &mut Keyspace) -> Result<Option<Reply>>;

    /// What to tell the client, if `error` stops the work.
    fn explain(&self, error: Error) -> Error {
        error
    }
}

impl<F: FnMut(&mut Slice, &mut Keyspace) -> Result<Option<Reply>> + 'static> Work for F {
    fn advance(&mut self, slice: &mut Slice, keyspace: &mut Keyspace) -> Result<Option<Reply>> {
        self(slice, keyspace)
    }
}

struct Entry {
    /// `None` if nobody waits for the reply.
    client: Option<Blocked>,
    db: i32,
    writes: bool,
    /// A replica that allows writes may go on with its own.
    came_to_replica: bool,
    work: Box<dyn Work>,
}

#[derive(Default)]
struct Scheduler {
    queue: Queue<Entry>,
    turns: Option<Turns>,
}

thread_local! {
    // At exit the server is past answering, so nothing here may be dropped then.
    static SCHEDULER: ManuallyDrop<RefCell<Scheduler>> = ManuallyDrop::default();
}

fn with<T>(change: impl FnOnce(&mut Scheduler) -> T) -> T {
    SCHEDULER.with(|scheduler| change(&mut scheduler.borrow_mut()))
}

/// A place in the order of arrival.
pub fn arrive(context: &Context) -> Ticket {
    memory::fit_jobs(context);
    memory::ledger().arrive()
}

/// Blocks the client until `work` has its reply.
pub fn submit(
    context: &Context,
    ticket: Ticket,
    promise: Promise,
    work: impl Work,
) -> Result<Reply> {
    with(|scheduler| {
        scheduler
            .start_turns(context)
            .map_err(|why| error!(Internal, "cannot start a long job: {why}"))?;
        let (db, writes, came_to_replica) = (context.db(), promise.writes(), context.is_replica());
        if writes {
            context.notice_disconnections();
        }
        let (client, work) = (Some(context.block::<Scheduler>()), Box::new(work));
        scheduler.queue.put(ticket, Entry { client, db, writes, came_to_replica, work });
        promise.counters().sliced.count();
        Ok(Reply::Later)
    })
}

/// For work that writes nothing, that nobody waits for, and that need not happen.
pub fn submit_unattended(context: &Context, ticket: Ticket, work: impl Work) {
    let (db, work) = (context.db(), Box::new(work));
    let entry = Entry { client: None, db, writes: false, came_to_replica: false, work };
    with(|scheduler| {
        if scheduler.start_turns(context).is_ok() {
            scheduler.queue.put(ticket, entry);
        }
    });
}

/// For unloading, which the server refuses while any job has a client.
pub fn reset() {
    with(|scheduler| *scheduler = Scheduler::default());
    statistics::reset();
}

impl Scheduler {
    /// It fails only if the server has no file descriptor to spare.
    fn start_turns(&mut self, context: &Context) -> std::io::Result<()> {
        if self.turns.is_none() {
            self.turns = Some(Turns::start::<Self>(context)?);
        }
        Ok(())
    }
}

impl Entry {
    fn is_for(&self, client: ClientId) -> bool {
        self.client.as_ref().is_some_and(|own| own.id() == client)
    }

    fn take_turn(&mut self, turn: &mut Turn, ticket: &mut Ticket) -> Result<Option<Reply>> {
        if self.writes && !self.came_to_replica && turn.context().is_replica() {
            return Err(DEMOTED);
        }
        let deadline = Instant::now() + Duration::from_micros(SLICE_US.get());
        let work = |context: &Context, keyspace: &mut Keyspace| {
            workers::with(context, |workers| {
                self.work.advance(&mut Slice { context, workers, ticket, deadline }, keyspace)
            })
        };
        let outcome = match &self.client {
            Some(client) => client.timed(|| turn.within(self.db, work)),
            None => turn.within(self.db, work),
        };
        outcome.unwrap_or_else(|why| Err(error!(Internal, "{why}; this is a bug in bitmill")))
    }
}

impl OnTurn for Scheduler {
    fn take(turn: &mut Turn) {
        memory::fit_jobs(turn.context());
        // The job is out of the queue while it works, since what it does can call back into it.
        if let Some((mut ticket, mut entry)) = with(|scheduler| scheduler.queue.take()) {
            let outcome = entry.take_turn(turn, &mut ticket);
            match outcome.unwrap_or_else(|error| Some(Reply::Error(entry.work.explain(error)))) {
                Some(reply) => {
                    if let Some(client) = entry.client {
                        client.reply(move |context| reply.send(context));
                    }
                }
                None => with(|scheduler| scheduler.queue.put(ticket, entry)),
            }
        }
        with(|scheduler| {
            let is_paused = turn.context().are_writes_paused();
            let has_work = scheduler.queue.iter().any(|(entry, _)| !(entry.writes && is_paused));
            if !has_work || scheduler.start_turns(turn.context()).is_err() {
                scheduler.turns = None;
                if scheduler.queue.iter().next().is_some() {
                    turn.rest::<Self>();
                }
            }
        });
    }
}

impl OnLeaving for Scheduler {
    fn left(client: ClientId, was_answered: bool) {
        // A write happens even if nobody waits for it, unless its client was told that it failed.
        let goes_on = |entry: &Entry| !entry.is_for(client) || (entry.writes && !was_answered);
        with(|scheduler| scheduler.queue.retain(goes_on));
    }

    fn cancellation(client: ClientId) -> String {
        with(|scheduler| {
            let entry = scheduler.queue.iter().map(|(entry, _)| entry).find(|it| it.is_for(client));
            match entry.filter(|entry| entry.writes) {
                Some(entry) => entry
                    .work
                    .explain(Error::Verbatim("UNBLOCKED the write was cancelled by CLIENT UNBLOCK"))
                    .to_string(),
                None => "UNBLOCKED the read was cancelled by CLIENT UNBLOCK".into(),
            }
        })
    }
}

/// What `INFO` says of jobs.
pub fn info() -> [(&'static CStr, u64); 13] {
    let count_if = |is_counted: &dyn Fn(&Entry, bool) -> bool| {
        with(|scheduler| scheduler.queue.iter().filter(|it| is_counted(it.0, it.1)).count() as u64)
    };
    let count = |writes: bool, is_running: bool| {
        count_if(&|entry, runs| {
            entry.client.is_some() && (entry.writes, runs) == (writes, is_running)
        })
    };
    let ledger = memory::ledger();
    [
        (c"sliced_reads", READS.sliced.get()),
        (c"running_reads", count(false, true)),
        (c"waiting_reads", count(false, false)),
        (c"restarted_reads", READS.restarted.get()),
        (c"held_reads", READS.held.get()),
        (c"sliced_writes", WRITES.sliced.get()),
        (c"running_writes", count(true, true)),
        (c"waiting_writes", count(true, false)),
        (c"restarted_writes", WRITES.restarted.get()),
        (c"held_writes", WRITES.held.get()),
        (c"running_saves", count_if(&|entry, _| entry.client.is_none())),
        (c"job_bytes", ledger.reserved() as u64),
        (c"job_bytes_limit", ledger.bound() as u64),
    ]
}
