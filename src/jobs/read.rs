//! Decides whether a read runs at once or in slices.

use std::rc::Rc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use bitmill_core::engine::{Answer, Budget, Planner, Read};
use bitmill_core::query::inputs::Inputs;
use bitmill_core::{Result, cost, error};

use super::job::{Ask, Job};
use super::keys::JobKeys;
use super::queue::Finish;
use super::statistics::{HELD, SLICED, count};
use super::{cache, queue, state, versions};
use crate::request::{Reply, Request};
use crate::server::{Context, Keyspace};
use crate::settings::{LONG_READS, LongReads, SLICE_US};

/// A read of up to this many slices gains nothing by being cut.
const SHORT_SLICES: u64 = 2;

static REQUESTS: AtomicU64 = AtomicU64::new(0);

/// Answers a read of all the request's keys, now or later. `plan` may be called more than once.
pub fn read(
    request: &Request,
    keyspace: &Keyspace,
    plan: impl Fn(&Planner, Inputs) -> Result<Read> + 'static,
) -> Result<Reply> {
    request.with_inputs(keyspace, request.all_keys(), |inputs| read_inputs(request, inputs, plan))
}

/// The same, for a reply that `finish` makes from the answer and from other keys.
pub fn read_then(
    request: &Request,
    keyspace: &Keyspace,
    plan: impl Fn(&Planner, Inputs) -> Result<Read> + 'static,
    finish: impl Fn(&Keyspace, Answer) -> Result<Reply> + 'static,
) -> Result<Reply> {
    let finish: Rc<Finish> = Rc::new(finish);
    let answer = request.with_inputs(keyspace, request.all_keys(), |inputs| {
        start(request, inputs, plan, Some(finish.clone()))
    })?;
    answer.map_or(Ok(Reply::Later), |answer| finish(keyspace, answer))
}

/// The same as [`read`], for a handler that has already opened all the request's keys.
pub fn read_inputs(
    request: &Request,
    inputs: Inputs,
    plan: impl Fn(&Planner, Inputs) -> Result<Read> + 'static,
) -> Result<Reply> {
    Ok(start(request, inputs, plan, None)?.map_or(Reply::Later, Reply::from))
}

/// Gives the answer, or `None` if the client has been blocked to wait for it.
fn start(
    request: &Request,
    inputs: Inputs,
    plan: impl Fn(&Planner, Inputs) -> Result<Read> + 'static,
    finish: Option<Rc<Finish>>,
) -> Result<Option<Answer>> {
    let (context, engine) = (request.context, &request.engine);
    let look_at_keys = || {
        state::subscribe(context);
        versions::look_at(context.db(), inputs.keys)
    };
    let uses_cache = cache::is_worth_using_for(inputs.keys) && !context.is_replaying();
    let seen = if uses_cache { look_at_keys() } else { Vec::new() };
    let ask = Ask { number: REQUESTS.fetch_add(1, Relaxed), limits: engine.limits };
    let mut task = ask.plan(context, inputs, &seen, false, &plan)?;

    let short_time = Duration::from_micros(SHORT_SLICES * SLICE_US.get());
    let short_work =
        short_time.as_micros() as u64 * cost::PER_MICROSECOND * engine.workers.threads() as u64;
    let estimate = task.estimate();
    if estimate.most <= short_work || !may_slice(context) {
        let answer = task.run(inputs.keys, engine)?;
        if estimate.least > short_work {
            count(&HELD);
        }
        return Ok(Some(answer));
    }
    task.admit(ask.sliced_work())?;
    // A page that fills early should not have to wait for its turn.
    if estimate.least <= short_work {
        let deadline = Instant::now() + short_time / SHORT_SLICES as u32;
        if let Some(answer) = task.advance(
            inputs.keys,
            engine.workers,
            Budget::until(&|| Instant::now() >= deadline),
        )? {
            return Ok(Some(answer));
        }
    }

    let mut keys = JobKeys::new(context.db(), request.all_keys(), inputs.keys);
    let seen = if uses_cache { seen } else { look_at_keys() };
    let is_live = LONG_READS.get() == LongReads::Live && !task.rereads();
    // This task relies on the keys as they are now, so a live job makes one that does not.
    let task = (!is_live).then_some(task).inspect(|task| keys.pin(&seen, task.keys()));
    queue::submit(context, Job::new(ask, Box::new(plan), keys, task, is_live), finish)
        .map_err(|why| error!(Internal, "cannot start a long read: {why}"))?;
    count(&SLICED);
    Ok(None)
}

/// A tracking client's cache would miss the invalidations that came before its reply.
fn may_slice(context: &Context) -> bool {
    LONG_READS.get() != LongReads::Hold
        && context.may_block()
        && !context.is_replaying()
        && context.is_tracking() == Some(false)
}
