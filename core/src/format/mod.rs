//! How sets of ids are laid out in bytes: in our own values, and in other systems'.

mod buffer;
pub mod container;
pub mod numbers;
mod paint;
pub mod plain;
pub mod portable;
pub mod signature;
pub mod sparse;

pub use buffer::Buffer;
pub use signature::Encoding;
