//! Every command that scans, each as a sink of the engine.
//!
//! Most are *tables* of counts. `histogram.rs` is the shortest: it lowers each key to an output, and
//! says how one tile adds to its cells. `table` gives every such report `WHERE`, `FILTER`,
//! `BM.SPLIT`, threads, slices and reuse.

pub mod attendance;
mod compare;
mod count;
mod distribution;
mod funnel;
mod histogram;
mod members;
mod retention;
mod sample;
mod selection;
mod series;
mod small;
mod stats;
mod table;

pub use compare::compare;
pub use count::count;
pub use distribution::{Percentile, field_counts, percentiles};
pub use funnel::{Funnel, Order};
pub use histogram::histogram;
pub(crate) use members::Listing;
pub use members::MemberPage;
pub use retention::{Retention, Returning};
pub use sample::sample;
pub(crate) use selection::program_of;
pub use selection::{contains, contains_each, work_of};
pub use series::series;
pub use small::small_count;
pub use stats::{NumberStats, NumberTop, field_stats, number_series};
pub use table::{Scope, Split};
