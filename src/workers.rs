//! The module's one pool of threads.

use std::sync::{LazyLock, PoisonError, RwLock};

use bitmill_core::engine::Workers;

use crate::server::Context;

static POOL: RwLock<Option<Workers>> = RwLock::new(None);

/// Replaces the pool. `threads` counts the server's own.
pub fn start(threads: u64) -> Result<(), String> {
    let pool =
        Workers::new(threads as usize).map_err(|why| format!("cannot start threads: {why}"))?;
    *POOL.write().unwrap_or_else(PoisonError::into_inner) = Some(pool);
    Ok(())
}

/// Waits for the threads to end.
pub fn stop() {
    *POOL.write().unwrap_or_else(PoisonError::into_inner) = None;
}

pub fn threads() -> usize {
    POOL.read().unwrap_or_else(PoisonError::into_inner).as_ref().map_or(1, Workers::threads)
}

/// Lends the pool to `work`.
#[inline]
pub fn with<T>(context: &Context, work: impl FnOnce(&Workers) -> T) -> T {
    static ALONE: LazyLock<Workers> = LazyLock::new(Workers::default);
    let pool = POOL.read().unwrap_or_else(PoisonError::into_inner);
    // A forked process has a copy of the pool but none of its threads, and would wait for ever.
    work(pool.as_ref().filter(|_| !context.is_forked()).unwrap_or_else(|| &ALONE))
}
