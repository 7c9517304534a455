//! Who runs next, and with how much memory.
//!
//! A job gets a [`Ticket`] when it arrives, and reserves on it all the memory that it needs. If that
//! does not fit, the job gives up what it had and waits. Waiting jobs are let in strictly in their
//! order of arrival, and hold nothing meanwhile. So no two can wait for each other, and a stream of
//! small jobs cannot keep a large one out.

mod ledger;
mod queue;

pub use ledger::{Allotment, Ledger, Ticket};
pub use queue::Queue;
