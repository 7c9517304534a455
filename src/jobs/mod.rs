//! Long reads that pause nobody.
//!
//! A handler gives [`read`] its keys and a way to plan. `start` runs a short request at once. A long
//! one becomes a `job`: its client is blocked, and the `scheduler` gives it a slice of time in each
//! turn, once the ledger has its memory.

mod job;
mod read;
mod scheduler;
mod start;
mod statistics;

pub use read::{read, read_inputs, read_then};
pub use scheduler::info;
pub use statistics::reset;
