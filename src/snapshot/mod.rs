//! Keys as they were at one instant.
//!
//! The `listener` hears of every write, so `versions` can say whether a key has changed. A
//! [`Snapshot`] is the versions of one request's keys. It lends each key's bytes in place for as long
//! as the key is unchanged, or else from one of the `copies`. It is also the only way into the
//! `cache`, so nothing is kept that is not true of one instant.

mod cache;
mod copies;
mod instant;
mod keys;
mod listener;
mod versions;

pub use cache::is_worth_reusing;
pub use copies::{Blanks, before_write};
pub use instant::{Snapshot, Unchanged};
pub use keys::KeyList;
pub use listener::{reset, settings_changed};

/// What `INFO` says of copies and the cache.
pub fn info() -> [(&'static std::ffi::CStr, u64); 5] {
    let (hits, misses) = cache::CACHE.hits_and_misses();
    [
        (c"copied_bytes", copies::bytes() as u64),
        (c"cache_bytes", cache::CACHE.bytes() as u64),
        (c"cache_bytes_limit", cache::CACHE.capacity() as u64),
        (c"cache_hits", hits),
        (c"cache_misses", misses),
    ]
}
