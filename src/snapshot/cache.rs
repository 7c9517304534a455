//! The module's one cache.

use std::sync::LazyLock;

use bitmill_core::engine::Cache;
use bitmill_core::query::inputs::Key;

use crate::settings::CACHE_BYTES;

/// Smaller reads take about as long as looking them up would.
const LEAST_BYTES_READ: usize = 2 << 20;

pub static CACHE: LazyLock<Cache> = LazyLock::new(|| Cache::new(0));

#[inline]
pub fn is_worth_reusing(keys: &[Key]) -> bool {
    keys.iter().map(|key| key.bitmap().size()).sum::<usize>() >= LEAST_BYTES_READ
        && CACHE_BYTES.get() > 0
}
