//! How long requests have fared, for `INFO`.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

pub struct Counter(AtomicU64);

pub struct Counters {
    pub sliced: Counter,
    pub restarted: Counter,
    /// Long ones that ran at once.
    pub held: Counter,
}

pub static READS: Counters = Counters::new();
pub static WRITES: Counters = Counters::new();

impl Counter {
    pub fn count(&self) {
        self.0.fetch_add(1, Relaxed);
    }

    pub fn get(&self) -> u64 {
        self.0.load(Relaxed)
    }
}

impl Counters {
    const fn new() -> Self {
        const fn zero() -> Counter {
            Counter(AtomicU64::new(0))
        }
        Self { sliced: zero(), restarted: zero(), held: zero() }
    }
}

pub fn reset() {
    for Counters { sliced, restarted, held } in [&READS, &WRITES] {
        [sliced, restarted, held].into_iter().for_each(|counter| counter.0.store(0, Relaxed));
    }
}
