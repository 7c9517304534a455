//! The cohort table: of the ids in each cohort, how many return in each later period, or what
//! their numbers there add up to.

mod cohorts;
mod plan;
mod sums;

pub use cohorts::Returning;
pub use plan::Retention;
