//! A scalable, blocked Bloom filter in one string.
//!
//! ```text
//! header     layer 0            layer 1             ...   table
//! 55 bytes   blocks of 64 bytes  blocks of 64 bytes        16 bytes for each layer
//! ```
//!
//! An item sets its bits in one block of the newest layer, or in one block of each half of it where
//! that saves space. A block is 496 bits and a checksum, so damage is an error and not a false
//! "absent". `docs/formats.md` gives every byte.

mod add;
pub mod dump;
mod filter;
mod layout;
mod merge;
mod probe;
mod sizing;

pub use add::{Added, Outcomes, add_all};
pub use filter::{Fill, Filter};
pub use layout::Blueprint;
pub use merge::merge;
pub use probe::{ALTERED_BLOCK, Hash};

pub const MAX_CAPACITY: u64 = 1 << 30;
pub const MAX_EXPANSION: u64 = 32768;
pub const MIN_ERROR: f64 = 1e-15;
/// A higher rate saves next to nothing, so it is lowered to this.
pub const MAX_ERROR: f64 = 0.25;
pub const MAX_LAYERS: usize = 1024;

/// What a filter is created with.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Parameters {
    /// A ceiling for the whole filter, however much it grows.
    pub error: f64,
    pub capacity: u64,
    /// Each layer's capacity is this many times the last one's. With 0 the filter never grows.
    pub expansion: u16,
}

impl Parameters {
    /// The shares 1/2, 1/6, 1/12, ... add up to 1, and shrink slowly enough for `EXPANSION 1`.
    fn error_of_layer(self, index: usize) -> f64 {
        if self.expansion == 0 {
            self.error
        } else {
            self.error / ((index + 1) * (index + 2)) as f64
        }
    }
}
