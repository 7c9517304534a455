//! What a filter is created with, and the bounds on it.

pub const MAX_CAPACITY: u64 = 1 << 30;
pub const MAX_EXPANSION: u64 = 32768;
pub const MIN_ERROR: f64 = 1e-15;
/// A higher rate saves next to nothing, so it is lowered to this.
pub const MAX_ERROR: f64 = 0.25;
pub const MAX_LAYERS: usize = 1024;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Parameters {
    /// A ceiling on the false positives of the whole filter, however much it grows.
    pub error: f64,
    /// How many items the first layer takes.
    pub capacity: u64,
    /// Each layer's capacity is this many times the last one's. With 0 the filter never grows.
    pub expansion: u16,
}

/// The part of a filter's `error` that its layer number `index` may use. The shares 1/2, 1/6,
/// 1/12, ... add up to 1, and shrink slowly enough for the many layers of `EXPANSION 1`.
pub fn error_of_layer(error: f64, expansion: u16, index: usize) -> f64 {
    if expansion == 0 { error } else { error / ((index + 1) * (index + 2)) as f64 }
}
