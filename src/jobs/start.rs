//! Decides whether a request runs at once or in slices.

use std::time::{Duration, Instant};

use bitmill_core::engine::{Budget, Planner, Task};
use bitmill_core::query::inputs::Inputs;
use bitmill_core::schedule::Ticket;
use bitmill_core::{Result, cost};

use super::job::{Attempt, Job, Plan, Promise, Slice, sliced_work};
use super::scheduler;
use super::statistics::READS;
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

/// `inputs` are the keys behind `arguments`.
#[inline]
pub fn start<T: 'static>(
    request: &Request,
    arguments: &[KeyArgument],
    inputs: Inputs,
    plan: impl Plan<T>,
) -> Result<Start<T>> {
    let (context, workers, limits) = (request.context, request.engine.workers, *request.limits());
    let reuses = is_worth_reusing(inputs.keys) && !context.is_replaying();
    let snapshot = reuses.then(|| Snapshot::take(context, inputs.keys));
    let reuse = snapshot.as_ref().map(|(snapshot, _)| snapshot.reuse(context));
    let planner = Planner { reuse, ..Planner::new(inputs.keys, limits) };
    let mut attempt = Attempt::new(&plan, &planner, inputs)?;
    let advance = |task: &mut dyn Task<T>, budget: Budget| match snapshot {
        Some((_, unchanged)) => unchanged.advance(task, workers, budget),
        None => task.advance(inputs.keys, workers, budget),
    };

    let (estimate, short) = (attempt.task.estimate(), short_work(request));
    if estimate.most <= short || !may_slice(request, estimate.most) {
        attempt.task.admit(limits.work)?;
        let result = advance(&mut *attempt.task, Budget::UNLIMITED)?;
        if estimate.least > short {
            READS.held.count();
        }
        return Ok(Start::Done(result.expect("an unlimited budget is never spent")));
    }
    attempt.task.admit(sliced_work(&limits))?;
    let deadline = Instant::now() + Duration::from_micros(SLICE_US.get());
    // A page that fills early should not have to wait for its turn.
    if estimate.least <= short
        && let Some(result) = attempt.work_until(deadline, advance)?
    {
        return Ok(Start::Done(result));
    }

    let is_live = LONG_READS.get() == LongReads::Live && !attempt.task.rereads();
    let promise = if is_live { Promise::LiveRead } else { Promise::SnapshotRead };
    let mut job = Job::new(plan, KeyList::new(arguments, inputs.keys), promise, limits);
    let mut ticket = scheduler::arrive(context);
    // This attempt relies on the keys as they are now, so a live job plans one that does not.
    if !is_live {
        let snapshot = snapshot.unwrap_or_else(|| Snapshot::take(context, inputs.keys));
        let slice = &mut Slice { context, workers, ticket: &mut ticket, deadline };
        if let Some(result) = job.adopt(attempt, snapshot, slice)? {
            return Ok(Start::Done(result));
        }
    }
    Ok(Start::Long(ticket, job.into()))
}

#[inline]
fn short_work(request: &Request) -> u64 {
    SHORT_SLICES * SLICE_US.get() * cost::PER_MICROSECOND * request.engine.workers.threads() as u64
}

fn may_slice(request: &Request, work: u64) -> bool {
    let context = request.context;
    LONG_READS.get() != LongReads::Hold
        && context.may_block()
        && !context.is_replaying()
        // A tracking client's cache would miss the invalidations that came before its reply.
        && context.is_tracking() == Some(false)
        // A cluster that is down sends its blocked clients away, even if it allows reads.
        && !(work <= request.limits().work && cluster::reads_while_down(context))
}
