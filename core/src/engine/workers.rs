//! The threads that help the caller with a large scan.

use std::io;
use std::sync::Mutex;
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

    /// Each thread takes the next part until none is left. The caller starts at once, so a busy
    /// machine costs little more than one thread would.
    pub(super) fn map<P: Send, T: Send>(
        &self,
        parts: Vec<P>,
        job: impl Fn(P) -> T + Sync,
    ) -> Vec<T> {
        let Some(pool) = &self.pool else { return parts.into_iter().map(job).collect() };
        let mut results: Vec<_> = parts.iter().map(|_| None).collect();
        let wanted = parts.len().min(self.threads());
        let queue = Mutex::new(parts.into_iter().zip(&mut results));
        let next = || queue.lock().expect("no job runs under the lock").next();
        let drain = || {
            while let Some((part, result)) = next() {
                *result = Some(job(part));
            }
        };
        pool.in_place_scope(|scope| {
            (1..wanted).for_each(|_| scope.spawn(|_| drain()));
            drain();
        });
        drop(queue);
        results.into_iter().flatten().collect()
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
