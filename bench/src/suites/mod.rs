//! Each suite starts its own servers and prints one section.

pub mod bloom;
pub mod dense;
pub mod density;
pub mod dictionary;
pub mod fields;
pub mod limits;
pub mod reports;
pub mod roaring;

const STOCK: &str = "Redis 8.8";
