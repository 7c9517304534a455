//! The jobs, which take turns. A turn is one slice of one job, so however many there are, another
//! client waits no longer than it would for one.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::io;
use std::mem::ManuallyDrop;
use std::rc::Rc;

use bitmill_core::engine::Answer;
use bitmill_core::{Result, error};

use super::job::Job;
use super::statistics::{RUNNING, WAITING, set};
use crate::request::Reply;
use crate::server::{Blocked, ClientId, Context, Keyspace, OnLeaving, OnTurn, Turn, Turns};
use crate::workers;

/// A job holds memory only while it has one of these places.
const PLACES: usize = 64;

/// Makes a reply of an answer.
pub type Finish = dyn Fn(&Keyspace, Answer) -> Result<Reply>;

struct Entry {
    client: Blocked,
    job: Job,
    finish: Option<Rc<Finish>>,
}

#[derive(Default)]
struct Queue {
    /// In the order of their next turns.
    running: VecDeque<Entry>,
    /// In the order of their arrival.
    waiting: VecDeque<Entry>,
    turns: Option<Turns>,
}

thread_local! {
    // At exit the server is past answering, so nothing here may be dropped then.
    static QUEUE: ManuallyDrop<RefCell<Queue>> = ManuallyDrop::default();
}

/// Runs `change`, and then gives any free places to the jobs that wait.
fn with<T>(change: impl FnOnce(&mut Queue) -> T) -> T {
    QUEUE.with(|queue| {
        let queue = &mut *queue.borrow_mut();
        let result = change(queue);
        let promoted = PLACES.saturating_sub(queue.running.len()).min(queue.waiting.len());
        queue.running.extend(queue.waiting.drain(..promoted));
        if queue.running.is_empty() {
            queue.turns = None;
        }
        set(&RUNNING, queue.running.len());
        set(&WAITING, queue.waiting.len());
        result
    })
}

/// Blocks the client until `job` has its answer. It fails only if the server has no file
/// descriptor to spare.
pub fn submit(context: &Context, mut job: Job, finish: Option<Rc<Finish>>) -> io::Result<()> {
    with(|queue| {
        if queue.turns.is_none() {
            queue.turns = Some(Turns::start::<Scheduler>(context)?);
        }
        if queue.running.len() == PLACES {
            job.rewind();
        }
        queue.waiting.push_back(Entry { client: context.block::<Scheduler>(), job, finish });
        Ok(())
    })
}

pub fn for_each_running(visit: impl FnMut(&mut Job)) {
    // Another module can answer an expiry, in the middle of a turn, with a write of its own.
    QUEUE.with(|queue| {
        if let Ok(mut queue) = queue.try_borrow_mut() {
            queue.running.iter_mut().map(|entry| &mut entry.job).for_each(visit);
        }
    });
}

struct Scheduler;

impl OnTurn for Scheduler {
    fn take(turn: &mut Turn) {
        with(|queue| {
            let Some(Entry { client, mut job, finish }) = queue.running.pop_front() else { return };
            let outcome = client.timed(|| {
                turn.read(job.db(), |context, keyspace| {
                    let answer = workers::with(context, |workers| {
                        job.take_turn(context, keyspace, workers)
                    })?;
                    let reply = answer.map(|answer| match &finish {
                        Some(finish) => finish(keyspace, answer),
                        None => Ok(answer.into()),
                    });
                    reply.transpose()
                })
            });
            let outcome = outcome
                .unwrap_or_else(|why| Err(error!(Internal, "{why}; this is a bug in bitmill")));
            match outcome.transpose() {
                None => queue.running.push_back(Entry { client, job, finish }),
                Some(outcome) => {
                    let reply = outcome.unwrap_or_else(Reply::Error);
                    client.reply(move |context| reply.send(context));
                }
            }
        });
    }
}

impl OnLeaving for Scheduler {
    fn left(client: ClientId) {
        with(|queue| {
            queue.running.retain(|entry| entry.client.id() != client);
            queue.waiting.retain(|entry| entry.client.id() != client);
        });
    }
}
