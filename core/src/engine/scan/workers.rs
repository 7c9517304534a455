//! The threads that help the caller with a large scan.

use std::io;
use std::thread::{self, JoinHandle};

use rayon::{ThreadPool, ThreadPoolBuilder};

#[derive(Default)]
pub struct Workers {
    pool: Option<ThreadPool>,
    helpers: Vec<JoinHandle<()>>,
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
    pub fn run(&self, threads: usize, work: impl Fn() + Sync) {
        let Some(pool) = self.pool.as_ref().filter(|_| threads > 1) else { return work() };
        pool.in_place_scope(|scope| {
            (1..threads.min(self.threads())).for_each(|_| scope.spawn(|_| work()));
            work();
        });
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
