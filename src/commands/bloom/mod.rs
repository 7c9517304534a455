//! Bloom filters, with the replies and errors that clients of `BF.*` expect.

mod common;
mod creation;
pub mod read;
pub mod transfer;
pub mod write;
