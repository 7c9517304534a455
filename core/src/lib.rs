//! Everything in bitmill that knows nothing of Redis.
//!
//! Each module uses only those that come before it here: `span`, `error`, `limits`, `cost` and
//! `decimal`; `kernels`; `format`; `bitmap`; `bloom`; `query`; `engine`; `reports`; `tasks`;
//! `schedule`.

pub mod bitmap;
pub mod bloom;
pub mod cost;
pub mod decimal;
pub mod engine;
mod error;
pub mod format;
pub mod kernels;
pub mod limits;
pub mod query;
pub mod reports;
pub mod schedule;
pub mod span;
pub mod tasks;

pub use bitmap::Bitmap;
pub use decimal::{Decimal, Decimals};
pub use error::{Damage, Denial, Error, Excess, Fault, Quoted, Result};
pub use format::{Buffer, Encoding};
pub use limits::Limits;
pub use span::Span;
