//! Reports whose answers are made of counts.

mod counts;
mod plan;
mod recall;
mod report;
mod scope;
mod sink;
mod tally;

pub use counts::{Cells, Counts};
pub use plan::Table;
pub use report::{CellGroup, Report};
pub use scope::{Scope, Split};
pub use sink::TableSink;
pub use tally::{Counting, Share, Tally};
