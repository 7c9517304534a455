//! Long reads that pause nobody, and repeated ones that cost almost nothing.
//!
//! A handler gives [`read`] its keys and a way to plan. A short read runs at once. A long one
//! becomes a `job`: its client is blocked, and the `queue` gives it a slice of time in each turn.
//! `versions` says whether a key has changed, which tells a job when to start again and the `cache`
//! what it may reuse. `copies` hold the keys that would never stay unchanged for long enough.

mod cache;
mod copies;
mod job;
mod keys;
mod queue;
mod read;
mod state;
mod statistics;
mod versions;

pub use read::{read, read_inputs, read_then};
pub use state::{before_write, reset, settings_changed};
pub use statistics::info;
