//! Keeps what unchanged keys contributed, for later requests.
//!
//! Nothing is ever invalidated. Each result is filed with a fingerprint of the versions of the keys
//! that it came from, and a key that changes gets a version that no key has had before. So a result
//! that is out of date can never be found again, and only waits to be replaced or evicted.

mod cache;
mod folds;
mod request;
mod saving;

pub use super::fingerprint::Fingerprint;
pub use cache::Cache;
pub use folds::use_saved_folds;
pub use request::{Reuse, Version};
pub use saving::Saving;
