//! Gives the jobs their turns. A turn is one slice of one job, so however many there are, another
//! client waits no longer than it would for one.

use std::cell::RefCell;
use std::ffi::CStr;
use std::mem::ManuallyDrop;
use std::time::{Duration, Instant};

use bitmill_core::schedule::{Queue, Ticket};
use bitmill_core::{Result, error};

use super::job::Slice;
use super::statistics::READS;
use crate::request::Reply;
use crate::server::{Blocked, ClientId, Context, Keyspace, OnLeaving, OnTurn, Turn, Turns};
use crate::settings::SLICE_US;
use crate::{memory, workers};

/// Works for one slice, and gives the reply once there is one.
pub trait Work: FnMut(&mut Slice, &mut Keyspace) -> Result<Option<Reply>> + 'static {}
impl<F: FnMut(&mut Slice, &mut Keyspace) -> Result<Option<Reply>> + 'static> Work for F {}

struct Entry {
    client: Blocked,
    db: i32,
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
pub fn submit(context: &Context, ticket: Ticket, work: impl Work) -> Result<Reply> {
    with(|scheduler| {
        if scheduler.turns.is_none() {
            let turns = Turns::start::<Scheduler>(context);
            scheduler.turns =
                Some(turns.map_err(|why| error!(Internal, "cannot start a long job: {why}"))?);
        }
        let client = context.block::<Scheduler>();
        scheduler.queue.put(ticket, Entry { client, db: context.db(), work: Box::new(work) });
        READS.sliced.count();
        Ok(Reply::Later)
    })
}

impl OnTurn for Scheduler {
    fn take(turn: &mut Turn) {
        memory::fit_jobs(turn.context());
        // The job is out of the queue while it works, since what it does can call back into it.
        if let Some((mut ticket, Entry { client, db, mut work })) = with(|it| it.queue.take()) {
            let deadline = Instant::now() + Duration::from_micros(SLICE_US.get());
            let outcome = client.timed(|| {
                turn.within(db, |context, keyspace| {
                    workers::with(context, |workers| {
                        work(
                            &mut Slice { context, workers, ticket: &mut ticket, deadline },
                            keyspace,
                        )
                    })
                })
            });
            let bug = |why| Err(error!(Internal, "{why}; this is a bug in bitmill"));
            match outcome.unwrap_or_else(bug).unwrap_or_else(|error| Some(Reply::Error(error))) {
                Some(reply) => client.reply(move |context| reply.send(context)),
                None => with(|it| it.queue.put(ticket, Entry { client, db, work })),
            }
        }
        with(|scheduler| {
            if scheduler.queue.iter().next().is_none() {
                scheduler.turns = None;
            }
        });
    }
}

impl OnLeaving for Scheduler {
    fn left(client: ClientId) {
        with(|scheduler| scheduler.queue.retain(|entry| entry.client.id() != client));
    }
}

/// What `INFO` says of jobs.
pub fn info() -> [(&'static CStr, u64); 7] {
    let count = |is_running| {
        with(|it| it.queue.iter().filter(|&(_, runs)| runs == is_running).count() as u64)
    };
    let ledger = memory::ledger();
    [
        (c"sliced_reads", READS.sliced.get()),
        (c"running_reads", count(true)),
        (c"waiting_reads", count(false)),
        (c"restarted_reads", READS.restarted.get()),
        (c"held_reads", READS.held.get()),
        (c"job_bytes", ledger.reserved() as u64),
        (c"job_bytes_limit", ledger.bound() as u64),
    ]
}
