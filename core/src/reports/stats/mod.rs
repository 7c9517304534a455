//! The count, sum and extremes of numbers: of packed fields or of a measure, once or at each step.
//!
//! `report.rs` is the one table behind them all. `ranked.rs` adds percentiles to it, and `top.rs`
//! the ids with the largest numbers.

mod fields;
mod measures;
mod ranked;
mod report;
mod subject;
mod top;

pub use fields::field_stats;
pub use measures::{NumberStats, number_series};
pub use top::NumberTop;
