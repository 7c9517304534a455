//! Long work that is no report: making a value to store, and going through one key as it is.

mod export;
mod rank;
mod stepwise;
mod store;
mod verify;

pub use export::{export, export_cost, export_numbers};
pub use rank::{find, rank, select};
pub use store::{Rendered, Selection};
pub use verify::verify;
