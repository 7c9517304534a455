//! The module's one cache, and how much memory it may have.

use std::sync::LazyLock;

use bitmill_core::engine::{Cache, Reuse, Version};
use bitmill_core::query::inputs::Key;

use crate::server::Context;
use crate::settings::CACHE_BYTES;

/// Smaller reads take about as long as looking them up would.
const LEAST_BYTES_READ: usize = 2 << 20;
/// The cache leaves this share of `maxmemory` free, for the writes that come before it can shrink.
const SHARE_LEFT_FREE: usize = 10;

pub static CACHE: LazyLock<Cache> = LazyLock::new(|| Cache::new(0));

#[inline]
pub fn is_worth_using_for(keys: &[Key]) -> bool {
    keys.iter().map(|key| key.bitmap().size()).sum::<usize>() >= LEAST_BYTES_READ
        && CACHE_BYTES.get() > 0
}

pub fn for_request<'v>(context: &Context, versions: &'v [Version], request: u64) -> Reuse<'v> {
    fit(context);
    Reuse { cache: &CACHE, versions, request }
}

/// Gives up memory that the server needs, or takes back what it no longer does.
pub fn fit(context: &Context) {
    let spare = context.room().zip(context.max_memory()).map(|(room, most)| match room {
        0 => 0,
        _ => (CACHE.bytes() + room).saturating_sub(most / SHARE_LEFT_FREE),
    });
    CACHE.set_capacity(spare.unwrap_or(usize::MAX).min(CACHE_BYTES.get() as usize));
}
