//! A seeded mix of every command, whose replies are all checked against the model.

mod dictionary;
mod filters;
mod marking;
mod measures;
mod mix;
mod number_keys;
mod reads;
mod state;
mod writes;

pub use mix::{every_step, random_write};
pub use state::Workload;
