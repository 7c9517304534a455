//! Decides whether a request runs at once or in slices.

use std::time::{Duration, Instant};

use bitmill_core::engine::{Budget, Planner, Task};
use bitmill_core::query::inputs::Inputs;
use bitmill_core::schedule::Ticket;
use bitmill_core::{Result, cost};

use super::job::{Attempt, Job, Plan, sliced_work};
use super::promise::Promise;
use super::saving::Saver;
use super::scheduler;
use super::slice::Slice;
use crate::request::{KeyArgument, Request, cluster};
use crate::settings::{LONG_READS, LongReads, SLICE_US};
use crate::snapshot::{KeyList, Snapshot, is_worth_reusing};

/// A request of up to this many slices gains nothing by being cut.
const SHORT_SLICES: u64 = 2;

pub enum Start<T> {
    Done(T),
    /// For the scheduler.
    Long(Ticket, Box<Job<T>>),
}

/// `inputs` are the keys behind `arguments`. A read may be live instead, if the setting says so.
#[inline]
pub fn start<T: 'static>(
    request: &Request,
    arguments: &[KeyArgument],
    inputs: Inputs,
    promise: Promise,
    plan: impl Plan<T>,
) -> Result<Start<T>> {
    let (context, workers, limits) = (request.context, request.engine.workers, *request.limits());
    // A replica may repeat a write, and must reach the same bytes with no cache.
    let reuses = !promise.writes() && is_worth_reusing(inputs.keys) && !context.is_replaying();
    let snapshot = reuses.then(|| Snapshot::take(context, inputs.keys));
    let reuse = snapshot.as_ref().map(|(snapshot, _)| snapshot.reuse(context));
    let planner = Planner { reuse, ..Planner::new(inputs.keys, limits) };
    let mut attempt = Attempt::new(&plan, &planner, inputs)?;
    let saver = attempt.task.saving().map(|task| Saver::new(task, context, inputs.keys));
    let done = |result, saver: Option<Saver>| {
        if let Some(saver) = saver {
            saver.start(context);
        }
        Ok(Start::Done(result))
    };
    let advance = |task: &mut dyn Task<T>, budget: Budget| match snapshot {
        Some((_, unchanged)) => unchanged.advance(task, workers, budget),
        None => task.advance(inputs.keys, workers, budget),
    };

    let estimate = attempt.task.estimate();
    if !is_sliced(request, estimate.least, estimate.most, promise) {
        attempt.task.admit(limits.work)?;
        let result = advance(&mut *attempt.task, Budget::UNLIMITED)?;
        return done(result.expect("an unlimited budget is never spent"), saver);
    }
    attempt.task.admit(sliced_work(&limits))?;
    let deadline = Instant::now() + Duration::from_micros(SLICE_US.get());
    // A page that fills early should not have to wait for its turn.
    if estimate.least <= short_work(request)
        && let Some(result) = attempt.work_until(deadline, advance)?
    {
        return done(result, saver);
    }

    let is_live =
        LONG_READS.get() == LongReads::Live && !promise.writes() && !attempt.task.rereads();
    let promise = if is_live { Promise::LiveRead } else { promise };
    let mut job = Job::new(plan, KeyList::new(arguments, inputs.keys), promise, limits);
    let mut ticket = scheduler::arrive(context);
    // This attempt relies on the keys as they are now, so a live job plans one that does not.
    if !is_live {
        let snapshot = snapshot.unwrap_or_else(|| Snapshot::take(context, inputs.keys));
        let slice = &mut Slice { context, workers, ticket: &mut ticket, deadline };
        if let Some(result) = job.adopt(attempt, snapshot, slice)? {
            return done(result, saver);
        }
    }
    job.saver = saver;
    Ok(Start::Long(ticket, job.into()))
}

#[inline]
fn short_work(request: &Request) -> u64 {
    SHORT_SLICES * SLICE_US.get() * cost::PER_MICROSECOND * request.engine.workers.threads() as u64
}

/// Whether a request whose work lies between `least` and `most` is to run in slices.
#[inline]
pub fn is_sliced(request: &Request, least: u64, most: u64, promise: Promise) -> bool {
    let short = short_work(request);
    let is_sliced = most > short && may_slice(request, most, promise);
    if !is_sliced && least > short {
        promise.counters().held.count();
    }
    is_sliced
}

fn may_slice(request: &Request, work: u64, promise: Promise) -> bool {
    let context = request.context;
    if LONG_READS.get() == LongReads::Hold || !context.may_block() || context.is_replaying() {
        return false;
    }
    if promise.writes() {
        // Only the command itself is let into a slot that is on its way in or out.
        let key = request.all_keys()[0].last_name();
        return context.is_tracking().is_some()
            && (!context.is_cluster() || cluster::has_whole_slot(context, key));
    }
    // A tracking client's cache would miss the invalidations that came before its reply. And a
    // cluster that is down sends its blocked clients away, even if it allows reads.
    context.is_tracking() == Some(false)
        && !(work <= request.limits().work && cluster::reads_while_down(context))
}
