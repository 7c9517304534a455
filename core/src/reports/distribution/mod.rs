//! How numbers are spread: the count of each, or those at certain ranks.

mod chosen;
mod counts;
mod percentile;
mod ranks;
mod search;
mod searches;

pub use counts::field_counts;
pub use percentile::Percentile;
pub use ranks::percentiles;
pub use search::Search;
pub use searches::{Bins, MOST_COMPARED, Searches};
