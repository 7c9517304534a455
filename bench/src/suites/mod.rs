//! Each suite starts its own servers and prints one section.

pub mod bloom;
pub mod clickhouse;
pub mod cliffs;
pub mod cost;
pub mod dense;
pub mod density;
pub mod dictionary;
pub mod fields;
pub mod growth;
pub mod limits;
pub mod live;
pub mod marking;
pub mod number_keys;
pub mod previous;
pub mod reports;
pub mod reuse;
pub mod roaring;
pub mod slices;
pub mod splits;
pub mod writes;
pub mod year;
