//! One bitmap on either encoding: reading it, editing it, its packed fields, and importing it.

pub mod edit;
pub mod fields;
mod import;
mod read;

pub use import::{Fresh, Merge};
pub use read::Bitmap;
