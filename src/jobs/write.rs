//! A long write, which computes its value in slices and ends in a commit.
//!
//! The commit is the server's own `SET`. So the server checks the role, the slot and the disk once
//! more, and replicas get the value: they neither repeat the work nor depend on when it was done.

use bitmill_core::format::plain;
use bitmill_core::query::inputs::Inputs;
use bitmill_core::tasks::Rendered;
use bitmill_core::{Denial, Encoding, Error, Result};

use super::job::Plan;
use super::promise::Promise;
use super::scheduler;
use super::slice::Slice;
use super::start::{Start, start};
use crate::request::{KeyArgument, Reply, Request};
use crate::server::{Context, Keyspace, OwnedText, Refusal, Text};
use crate::{settings, snapshot};

/// Where a computed value goes.
pub struct Destination<'a> {
    pub name: &'a Text,
    /// Its time to live.
    pub seconds: Option<u64>,
    /// Whether the value may be that of an instant before the commit.
    pub is_snapshot: bool,
    /// Makes the command's reply.
    pub reply: fn(&Rendered) -> u64,
}

/// Computes a value from `inputs`, which are the keys behind `sources`. If that is done at once, the
/// caller gets the value to store. Otherwise the client waits, and the job stores it.
pub fn store(
    request: &Request,
    sources: &[KeyArgument],
    inputs: Inputs,
    destination: &Destination,
    plan: impl Plan<Rendered>,
) -> Result<Option<Rendered>> {
    let &Destination { name, seconds, is_snapshot, reply } = destination;
    let promise = if is_snapshot { Promise::SnapshotWrite } else { Promise::AtomicWrite };
    let (ticket, mut job) = match start(request, sources, inputs, promise, plan)? {
        Start::Done(value) => return check_head(request.context, &value).map(|()| Some(value)),
        Start::Long(ticket, job) => (ticket, job),
    };
    let name = OwnedText::new(name.bytes());
    let options = seconds.map_or(Vec::new(), |seconds| vec!["EX".into(), seconds.to_string()]);
    let work = move |slice: &mut Slice, keyspace: &mut Keyspace| {
        let Some(value) = job.advance(slice, keyspace)? else { return Ok(None) };
        settings::limits(slice.context, true).check_new_bytes(value.bytes.len())?;
        commit(slice.context, keyspace, &name, Some(&value).filter(|it| it.length > 0), &options)?;
        Ok(Some(Reply::from(reply(&value))))
    };
    scheduler::submit(request.context, ticket, promise, work).map(|_| None)
}

/// Gives the key `value`, with these options of `SET`, or else deletes it.
pub(super) fn commit(
    context: &Context,
    keyspace: &mut Keyspace,
    name: &Text,
    value: Option<&Rendered>,
    options: &[String],
) -> Result<()> {
    value.map_or(Ok(()), |value| check_head(context, value))?;
    if let Ok(Some(old)) = keyspace.read(name) {
        snapshot::before_write(context, name, old);
    }
    let outcome = match value {
        Some(value) => keyspace.set(name, &value.bytes, options),
        None => keyspace.delete(name),
    };
    outcome.map_err(|refusal| {
        Error::from(match refusal {
            Refusal::NotServedHere => Denial::Migrating,
            Refusal::ClusterDown => Denial::ClusterDown,
            Refusal::Acl => Denial::Acl,
            Refusal::Other(reply) => Denial::Reply(reply.into()),
        })
    })
}

/// An older primary made no such check, and a replica must not refuse its writes.
fn check_head(context: &Context, value: &Rendered) -> Result<()> {
    let is_checked = value.encoding == Encoding::Plain && !context.is_replaying();
    if is_checked { plain::check_head(&value.bytes) } else { Ok(()) }
}
