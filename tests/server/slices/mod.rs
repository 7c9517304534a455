//! Long reads and writes, which run in slices between other clients' commands.

mod cache;
mod changes;
mod clients;
mod clusters;
mod conversions;
mod instants;
mod memory;
mod modes;
mod operators;
pub mod stage;
mod stores;
