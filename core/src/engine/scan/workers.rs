//! The threads that help the caller with a large scan.

use std::io;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::engine::ops::Scratch;

/// About how long a thread may have to wait for another's last tile, and for the next slice.
const LONGEST_TILE: Duration = Duration::from_micros(500);
const BETWEEN_SLICES: Duration = Duration::from_micros(300);
/// A thread's rows are kept for the next run, unless they take more than this.
const MOST_KEPT_SCRATCH: usize = 12 << 20;

#[derive(Default)]
pub struct Workers {
    pool: Option<ThreadPool>,
    helpers: Vec<JoinHandle<()>>,
    /// How many runs have used the helpers.
    runs: Arc<AtomicUsize>,
    /// Spare rows, in a set for each thread. All scans share them, so that no run starts by
    /// allocating.
    scratch: Mutex<Vec<Scratch>>,
}

impl Workers {
    /// `threads` counts the caller, so 1 starts none.
    pub fn new(threads: usize) -> io::Result<Self> {
        let mut workers = Self::default();
        if threads > 1 {
            let builder =
                ThreadPoolBuilder::new().num_threads(threads - 1).spawn_handler(|helper| {
                    let named = thread::Builder::new().name("bitmill".into());
                    workers.helpers.push(named.spawn(|| helper.run())?);
                    Ok(())
                });
            workers.pool = Some(builder.build().map_err(io::Error::other)?);
        }
        Ok(workers)
    }

    pub fn threads(&self) -> usize {
        self.helpers.len() + 1
    }

    /// Runs `work` on up to `threads` threads, and waits for them all. The caller is one of them
    /// and starts at once, so a busy machine costs little more than one thread would.
    pub(crate) fn run(&self, threads: usize, work: impl Fn(&Scratch) + Sync) {
        let spare = || self.scratch.lock().unwrap_or_else(PoisonError::into_inner);
        let work = || {
            let scratch = spare().pop().unwrap_or_default();
            work(&scratch);
            if scratch.size() <= MOST_KEPT_SCRATCH {
                spare().push(scratch);
            }
        };
        let Some(pool) = self.pool.as_ref().filter(|_| threads > 1) else { return work() };
        let helping = AtomicUsize::new(threads.min(self.threads()) - 1);
        self.runs.fetch_add(1, Relaxed);
        pool.in_place_scope(|scope| {
            for _ in 0..helping.load(Relaxed) {
                scope.spawn(|_| {
                    work();
                    helping.fetch_sub(1, Relaxed);
                });
            }
            work();
            // The scope would wait by sleeping, and the kernel tends to wake a thread on the core
            // of the one that wakes it. The two would then take turns on that core.
            stay_awake(LONGEST_TILE, || helping.load(Relaxed) > 0);
        });
    }

    /// Keeps the helpers on their cores for a moment, for a run that is about to follow.
    pub fn expect_more(&self) {
        let Some(pool) = &self.pool else { return };
        let (runs, so_far) = (self.runs.clone(), self.runs.load(Relaxed));
        pool.spawn_broadcast(move |_| stay_awake(BETWEEN_SLICES, || runs.load(Relaxed) == so_far));
    }
}

/// Waits without sleeping, while `is_waiting` and for at most `patience`.
fn stay_awake(patience: Duration, is_waiting: impl Fn() -> bool) {
    let deadline = Instant::now() + patience;
    while is_waiting() && Instant::now() < deadline {
        thread::yield_now();
    }
}

/// Waits for the threads, so that none runs the library's code after it is unloaded.
impl Drop for Workers {
    fn drop(&mut self) {
        self.pool = None;
        for helper in self.helpers.drain(..) {
            let _ = helper.join();
        }
    }
}
