//! Long work that is no report: making a value to store, and going through one key as it is.

mod convert;
mod export;
mod rank;
mod stepwise;
mod store;
mod store_numbers;
mod verify;

pub use convert::{Target, convert};
pub use export::{export, export_numbers};
pub use rank::{find, rank, select};
pub use stepwise::Stepwise;
pub use store::{Rendered, store};
pub use store_numbers::store_numbers;
pub use verify::verify;
