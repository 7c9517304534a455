//! Keeps the versions and the cache in step with what happens on the server.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::cache::CACHE;
use super::versions;
use crate::memory;
use crate::server::{Context, OnChange};

static IS_SUBSCRIBED: AtomicBool = AtomicBool::new(false);

/// Listening slows every string write on the server a little, so it waits for the first request
/// that needs it.
pub(super) fn subscribe(context: &Context) {
    if !IS_SUBSCRIBED.swap(true, Relaxed) {
        context.subscribe::<Listener>();
    }
}

/// For unloading, when there is no job and the server is about to drop our subscriptions.
pub fn reset() {
    IS_SUBSCRIBED.store(false, Relaxed);
    Listener::database_changed(None);
    CACHE.reset_counts();
}

pub fn settings_changed(context: &Context) {
    CACHE.set_capacity(memory::for_cache(context));
}

struct Listener;

impl OnChange for Listener {
    #[inline]
    fn key_changed(db: i32, name: &[u8]) {
        versions::key_changed(db, name);
    }

    fn database_changed(db: Option<i32>) {
        versions::forget(db);
        // With every version gone, nothing in the cache can be found again.
        if versions::are_none() {
            CACHE.clear();
        }
    }
}
