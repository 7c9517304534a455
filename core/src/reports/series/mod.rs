//! Formulas whose groups move, one step at a time.
//!
//! `day & ~any(before(day))` compiles to a tree of *columns*, each of which has a set for every
//! step: `Formula(#0 & ~#1, [Moving, Running(Or, Delayed(Moving))])`. On a tile, each column is a
//! stream that gives its next row when asked, and holds only the rows that its window still needs.
//! A column that is a measure has numbers for every step as well.

mod column;
mod compile;
mod counts;
mod measures;
mod stream;

pub use column::Column;
pub use compile::Compiled;
pub use counts::series;
pub use stream::{numbers, row_at, stream};
