//! A read, which ends in a reply.

use bitmill_core::Result;
use bitmill_core::engine::Answer;
use bitmill_core::query::inputs::Inputs;
use bitmill_core::schedule::Ticket;

use super::job::{Job, Plan};
use super::promise::Promise;
use super::scheduler;
use super::slice::Slice;
use super::start::{Start, start};
use crate::request::{Reply, Request};
use crate::server::Keyspace;

/// Answers a read of all the request's keys, now or later.
pub fn read(request: &Request, keyspace: &Keyspace, plan: impl Plan<Answer>) -> Result<Reply> {
    request.with_inputs(keyspace, request.all_keys(), |inputs| read_inputs(request, inputs, plan))
}

/// The same, for a handler that has already opened all the request's keys.
pub fn read_inputs(request: &Request, inputs: Inputs, plan: impl Plan<Answer>) -> Result<Reply> {
    match start(request, request.all_keys(), inputs, Promise::SnapshotRead, plan)? {
        Start::Done(answer) => Ok(answer.into()),
        Start::Long(ticket, job) => later(request, ticket, job, |_, answer| Ok(answer.into())),
    }
}

/// The same as [`read`], for a reply that `finish` makes from the answer and from other keys.
pub fn read_then(
    request: &Request,
    keyspace: &Keyspace,
    plan: impl Plan<Answer>,
    finish: impl Fn(&Keyspace, Answer) -> Result<Reply> + 'static,
) -> Result<Reply> {
    let arguments = request.all_keys();
    match request.with_inputs(keyspace, arguments, |inputs| {
        start(request, arguments, inputs, Promise::SnapshotRead, plan)
    })? {
        Start::Done(answer) => finish(keyspace, answer),
        Start::Long(ticket, job) => later(request, ticket, job, finish),
    }
}

fn later(
    request: &Request,
    ticket: Ticket,
    mut job: Box<Job<Answer>>,
    finish: impl Fn(&Keyspace, Answer) -> Result<Reply> + 'static,
) -> Result<Reply> {
    scheduler::submit(
        request.context,
        ticket,
        Promise::SnapshotRead,
        move |slice: &mut Slice, keyspace: &mut Keyspace| {
            job.advance(slice, keyspace)?.map(|answer| finish(keyspace, answer)).transpose()
        },
    )
}
