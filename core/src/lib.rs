//! Everything in bitmill that knows nothing of Redis. It works on borrowed bytes.

mod bitmap;
pub mod bloom;
pub mod container;
pub mod edit;
pub mod engine;
mod error;
pub mod fields;
pub mod formula;
pub mod inputs;
pub mod kernels;
pub mod limits;
pub mod plain;
pub mod portable;
pub mod ranges;
pub mod reports;
pub mod span;
pub mod sparse;
mod value;

pub use bitmap::{Bitmap, WRONG_TYPE};
pub use error::{Damage, Error, Quoted, Result};
pub use limits::Limits;
pub use span::Span;
pub use value::{Buffer, Encoding};
