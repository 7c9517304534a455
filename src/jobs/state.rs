//! Keeps the jobs, the versions and the cache in step with what happens on the server.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::cache::{self, CACHE};
use super::statistics::{HELD, RESTARTED, RUNNING, SLICED, set};
use super::{copies, queue, versions};
use crate::server::{Context, OnChange, Text};

static IS_SUBSCRIBED: AtomicBool = AtomicBool::new(false);

/// Listening slows every string write on the server a little, so it waits for the first read that
/// needs it.
pub(super) fn subscribe(context: &Context) {
    if !IS_SUBSCRIBED.swap(true, Relaxed) {
        context.subscribe::<Listener>();
    }
}

/// For unloading, when there is no job and the server is about to drop our subscriptions.
pub fn reset() {
    IS_SUBSCRIBED.store(false, Relaxed);
    Listener::all_changed();
    CACHE.reset_counts();
    copies::free_spares(true);
    [&SLICED, &RESTARTED, &HELD].into_iter().for_each(|counter| set(counter, 0));
}

pub fn settings_changed(context: &Context) {
    Listener::tick(context);
}

/// Unlike a stock write, one of bitmill's own is known beforehand. So the jobs that read the key
/// can copy it, and need not start again.
#[inline]
pub fn before_write(context: &Context, name: &Text, old_value: Option<&[u8]>) {
    if RUNNING.load(Relaxed) > 0
        && let Some(bytes) = old_value
        && let Some(stamp) = versions::stamp_of(context.db(), name.bytes(), bytes.len())
    {
        queue::for_each_running(|job| job.preserve(context, stamp, bytes));
    }
}

struct Listener;

impl OnChange for Listener {
    #[inline]
    fn key_changed(name: &[u8]) {
        versions::key_changed(name);
    }

    /// With every version gone, nothing in the cache can be found again.
    fn all_changed() {
        versions::forget_all();
        CACHE.set_capacity(0);
    }

    fn tick(context: &Context) {
        cache::fit(context);
        copies::free_spares(context.room().is_some_and(|room| room < copies::bytes()));
    }
}
