//! Long reads and writes that pause nobody.
//!
//! A handler gives [`read`] or [`store`] its keys and a way to plan. `start` runs a short request at
//! once. A long one becomes a `job`: its client is blocked, and the `scheduler` gives it a slice of
//! time in each turn, once the ledger has its memory. It ends in a reply, or in a commit.
//! A read may leave a `saving` job behind, which has no client.

mod convert;
mod job;
mod promise;
mod read;
mod saving;
mod scheduler;
mod slice;
mod start;
mod statistics;
mod write;

pub use convert::Converter;
pub use job::Plan;
pub use read::{read, read_inputs, read_then};
pub use scheduler::{info, reset};
pub use write::{Destination, store};
