//! The server's own limits on memory. Reading them takes a `CONFIG GET`, so they are cached until
//! any setting changes.

use std::ffi::{CStr, c_void};
use std::ptr::NonNull;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use redis_module::raw;

use super::{Context, OwnedText};

const UNKNOWN: u64 = u64::MAX;

static MAX_MEMORY: AtomicU64 = AtomicU64::new(UNKNOWN);
static MAX_BULK_LEN: AtomicU64 = AtomicU64::new(UNKNOWN);

fn forget() {
    MAX_MEMORY.store(UNKNOWN, Relaxed);
    MAX_BULK_LEN.store(UNKNOWN, Relaxed);
}

extern "C" fn on_config_change(
    _: *mut raw::RedisModuleCtx,
    _: raw::RedisModuleEvent,
    _: u64,
    _: *mut c_void,
) {
    forget();
}

impl Context {
    pub(super) fn watch_config(&self) {
        forget();
        let event = raw::RedisModuleEvent { id: raw::REDISMODULE_EVENT_CONFIG, dataver: 1 };
        // SAFETY: the context is live, and the server drops the callback when it unloads us.
        unsafe {
            api!(RedisModule_SubscribeToServerEvent)(self.raw, event, Some(on_config_change))
        };
    }

    /// `proto-max-bulk-len`, which the module API does not enforce.
    pub fn max_bulk_len(&self) -> usize {
        self.cached(&MAX_BULK_LEN, c"proto-max-bulk-len", 512 << 20) as usize
    }

    /// The bytes left under `maxmemory`, if it is set.
    pub fn room(&self) -> Option<usize> {
        let most = Some(self.cached(&MAX_MEMORY, c"maxmemory", 0)).filter(|&most| most > 0)?;
        // SAFETY: it takes no arguments.
        let used = unsafe { api!(RedisModule_GetUsedMemoryRatio)() };
        Some((most as f64 * (1.0 - f64::from(used))) as usize)
    }

    /// `default` is for a server whose `CONFIG` command was renamed away.
    fn cached(&self, cache: &AtomicU64, name: &CStr, default: u64) -> u64 {
        if cache.load(Relaxed) == UNKNOWN {
            cache.store(self.config_get(name).unwrap_or(default), Relaxed);
        }
        cache.load(Relaxed)
    }

    fn config_get(&self, name: &CStr) -> Option<u64> {
        // SAFETY: the format "cc" takes two C strings. The value is copied before its reply is
        // freed.
        unsafe {
            let reply = api!(RedisModule_Call)(
                self.raw,
                c"CONFIG".as_ptr(),
                c"cc".as_ptr(),
                c"GET".as_ptr(),
                name.as_ptr(),
            );
            let reply = NonNull::new(reply)?.as_ptr();
            let value =
                NonNull::new(api!(RedisModule_CallReplyArrayElement)(reply, 1)).and_then(|value| {
                    OwnedText::adopt(api!(RedisModule_CreateStringFromCallReply)(value.as_ptr()))
                });
            api!(RedisModule_FreeCallReply)(reply);
            str::from_utf8(value?.bytes()).ok()?.parse().ok()
        }
    }
}
