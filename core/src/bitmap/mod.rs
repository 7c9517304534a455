//! One bitmap on either encoding: reading it, editing it, and its packed fields.

pub mod edit;
pub mod fields;
mod read;

pub use read::Bitmap;
