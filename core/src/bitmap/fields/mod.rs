//! Small numbers packed side by side, as `BITFIELD ... #n` writes them: field `n` is id `n`'s.

pub mod bitfield;
mod compare;
mod kind;
mod parts;

pub use compare::{Comparison, FieldTest};
pub use kind::FieldType;
pub(crate) use parts::for_each_part;
