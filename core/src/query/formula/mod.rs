//! Formulas: their syntax tree, and how their names take keys.

mod bind;
mod display;
mod likeness;
mod parse;
mod tree;

pub use bind::Query;
pub use likeness::{Binding, lookalikes};
pub use tree::{Aggregate, Expr, Formula, MAX_DEPTH, MAX_LEN, Name, Word};
