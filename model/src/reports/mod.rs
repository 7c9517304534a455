//! Each report as its options, with the reply that they call for.

mod attendance;
mod funnel;
mod histogram;
mod measures;
mod outcome;
mod report;
mod retention;
mod series;
mod split;
mod values;

pub use attendance::attendance;
pub use funnel::Funnel;
pub use histogram::Histogram;
pub use measures::{Asked, Measured};
pub use report::Report;
pub use retention::{Retention, Returning};
pub use series::Series;
pub use split::{Segments, Split};
pub use values::Values;
