//! What `INFO` says of long reads.

use std::ffi::CStr;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::cache::CACHE;
use super::copies;

pub static SLICED: AtomicU64 = AtomicU64::new(0);
pub static RESTARTED: AtomicU64 = AtomicU64::new(0);
/// Long reads that ran at once.
pub static HELD: AtomicU64 = AtomicU64::new(0);
pub static RUNNING: AtomicU64 = AtomicU64::new(0);
pub static WAITING: AtomicU64 = AtomicU64::new(0);

pub fn count(counter: &AtomicU64) {
    counter.fetch_add(1, Relaxed);
}

pub fn set(gauge: &AtomicU64, value: usize) {
    gauge.store(value as u64, Relaxed);
}

pub fn info() -> [(&'static CStr, String); 9] {
    let (hits, misses) = CACHE.hits_and_misses();
    [
        (c"sliced_reads", SLICED.load(Relaxed)),
        (c"running_reads", RUNNING.load(Relaxed)),
        (c"waiting_reads", WAITING.load(Relaxed)),
        (c"restarted_reads", RESTARTED.load(Relaxed)),
        (c"held_reads", HELD.load(Relaxed)),
        (c"copied_bytes", copies::bytes() as u64),
        (c"cache_bytes", CACHE.bytes() as u64),
        (c"cache_hits", hits),
        (c"cache_misses", misses),
    ]
    .map(|(name, value)| (name, value.to_string()))
}
