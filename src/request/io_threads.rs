//! Decides which commands the server may ask for their keys.
//!
//! A command with the flag `getkeys-api` is called an extra time, to say where its keys are. With
//! `io-threads` above 1, Redis 8 and Valkey in cluster mode make that call on an I/O thread. The
//! server's own bookkeeping around it then races with the main thread, and the server crashes or
//! stops logging writes. So the flag is used only where that cannot happen. Elsewhere the guard
//! checks the keys that the server does not see.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::layout::{Asking, Layout};
use crate::server::{Context, product};

/// Set where the server can never ask from another thread.
static ALWAYS_SAFE: AtomicBool = AtomicBool::new(false);
/// Set where it could not when the module was loaded.
static SAFE_AT_LOAD: AtomicBool = AtomicBool::new(false);
static HAS_BECOME_UNSAFE: AtomicBool = AtomicBool::new(false);

const WARNING: &str = "io-threads was raised after bitmill was loaded. In a cluster, BM.MEMBERS \
                       and BM.SERIES can now crash this server or make it lose writes. Set \
                       io-threads back to 1, or put the new value in the configuration file and \
                       restart";

fn has_one_thread(context: &Context) -> bool {
    context.server_setting("io-threads") == Some(1)
}

/// Looks at the server, before any command is registered.
pub fn survey(context: &Context) {
    let has_one_thread = has_one_thread(context);
    // Redis fixes io-threads at start, but Valkey lets CONFIG SET change it.
    let always_safe = if product::is_valkey() {
        !context.is_cluster()
    } else {
        has_one_thread || !product::is_at_least(8, 0)
    };
    ALWAYS_SAFE.store(always_safe, Relaxed);
    SAFE_AT_LOAD.store(always_safe || has_one_thread, Relaxed);
    HAS_BECOME_UNSAFE.store(false, Relaxed);
}

/// Whether the server asks this command where its keys are.
#[inline]
pub fn is_asked_for_keys(layout: &Layout) -> bool {
    match layout.asking {
        Asking::Never => false,
        Asking::WhereSafe => ALWAYS_SAFE.load(Relaxed),
        Asking::WhereSafeAtLoad => SAFE_AT_LOAD.load(Relaxed),
    }
}

/// Warns if a change of settings has made asking unsafe. A command's flags cannot be taken back.
pub fn check_again(context: &Context) {
    if SAFE_AT_LOAD.load(Relaxed) && !ALWAYS_SAFE.load(Relaxed) {
        let is_unsafe = !has_one_thread(context);
        if !HAS_BECOME_UNSAFE.swap(is_unsafe, Relaxed) && is_unsafe {
            context.log(c"warning", WARNING);
        }
    }
}

pub fn is_safe() -> bool {
    !HAS_BECOME_UNSAFE.load(Relaxed)
}
