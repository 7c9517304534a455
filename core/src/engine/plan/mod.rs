//! What to compute and what it will cost, before any bit is read.

mod estimate;
mod lower;
mod operator;
mod program;
mod source;

pub use estimate::{Coverage, Estimate, Load};
pub use lower::{Lowering, sequence_of, unbounded};
pub use operator::{Operands, Plan};
pub use program::{Program, Stretch};
pub use source::{Opened, Origin, SavedFold, Source};
