//! The server's own limits on memory. Reading them takes a `CONFIG GET`, so they are cached until
//! any setting changes.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use redis_module::raw;

use super::context::Context;

const UNKNOWN: u64 = u64::MAX;

static MAX_MEMORY: AtomicU64 = AtomicU64::new(UNKNOWN);
static MAX_BULK_LEN: AtomicU64 = AtomicU64::new(UNKNOWN);

pub(super) fn forget_limits() {
    MAX_MEMORY.store(UNKNOWN, Relaxed);
    MAX_BULK_LEN.store(UNKNOWN, Relaxed);
}

impl Context {
    /// `proto-max-bulk-len`, which the module API does not enforce.
    #[inline]
    pub fn max_bulk_len(&self) -> usize {
        self.cached(&MAX_BULK_LEN, "proto-max-bulk-len", 512 << 20) as usize
    }

    /// `maxmemory`, if it is set and applies to this server.
    #[inline]
    pub fn max_memory(&self) -> Option<usize> {
        self.has_flag(raw::REDISMODULE_CTX_FLAGS_MAXMEMORY)
            .then(|| self.cached(&MAX_MEMORY, "maxmemory", 0) as usize)
            .filter(|&most| most > 0)
    }

    /// The bytes left under `maxmemory`, if it is set.
    #[inline]
    pub fn room(&self) -> Option<usize> {
        let most = self.max_memory()?;
        // SAFETY: it takes no arguments.
        let used = unsafe { api!(RedisModule_GetUsedMemoryRatio)() };
        Some((most as f64 * (1.0 - f64::from(used))) as usize)
    }

    /// Whether the server makes room by evicting keys.
    pub fn evicts(&self) -> bool {
        self.has_flag(raw::REDISMODULE_CTX_FLAGS_EVICT)
    }

    pub fn is_out_of_memory(&self) -> bool {
        self.has_flag(raw::REDISMODULE_CTX_FLAGS_OOM)
    }

    /// `default` is for a server whose `CONFIG` command was renamed away.
    #[inline]
    fn cached(&self, cache: &AtomicU64, name: &str, default: u64) -> u64 {
        if cache.load(Relaxed) == UNKNOWN {
            cache.store(self.server_setting(name).unwrap_or(default), Relaxed);
        }
        cache.load(Relaxed)
    }
}
