//! How much memory the jobs and the cache may have.
//!
//! The server does not count it, so it can never cost an eviction or a refused write. Under
//! `maxmemory` it is kept to a small share of that instead.

use std::mem::ManuallyDrop;

use bitmill_core::schedule::Ledger;

use crate::server::Context;
use crate::settings::{CACHE_BYTES, JOB_BYTES};

/// `maxmemory` divided by this bounds the cache, and also the jobs of a server that is full.
const SHARE: usize = 10;

thread_local! {
    static LEDGER: ManuallyDrop<Ledger> = ManuallyDrop::default();
}

pub fn ledger() -> Ledger {
    LEDGER.with(|ledger| Ledger::clone(ledger))
}

pub fn fit_jobs(context: &Context) {
    ledger().set_bound(for_jobs(context));
}

/// Jobs end, so they may also borrow the room that keys do not take now.
pub fn for_jobs(context: &Context) -> usize {
    let share = context.room().zip(context.max_memory()).map(|(room, most)| room.max(most / SHARE));
    share.unwrap_or(usize::MAX).min(JOB_BYTES.get() as usize)
}

pub fn for_cache(context: &Context) -> usize {
    context.max_memory().map_or(usize::MAX, |most| most / SHARE).min(CACHE_BYTES.get() as usize)
}
