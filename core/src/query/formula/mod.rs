//! Formulas: their syntax tree, and how their names take keys.

mod bind;
mod display;
mod likeness;
mod parse;
mod tokens;
mod tree;
mod units;

pub use bind::Query;
pub use likeness::{Binding, lookalikes};
pub use tree::{Aggregate, Arithmetic, Expr, Formula, MAX_DEPTH, MAX_LEN, Name, Word};
pub use units::shared_decimals;
