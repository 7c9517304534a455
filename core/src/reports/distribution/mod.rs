//! How the values of packed fields are spread: the count of each, or those at certain ranks.
//!
//! Here a value is always its distance from the type's least, so signed types need no care.

mod chosen;
mod counts;
mod percentile;
mod ranks;
mod search;

pub use counts::field_counts;
pub use percentile::Percentile;
pub use ranks::percentiles;
