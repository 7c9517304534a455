//! Long reads, which run in slices between other clients' commands.

mod clients;
mod instants;
mod modes;
mod operators;
mod stage;
