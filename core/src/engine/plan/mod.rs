//! What to compute and what it will cost, before any bit is read.

mod estimate;
mod lower;
mod operator;
mod program;
mod source;
mod threshold;

pub use estimate::{Coverage, Estimate, Load};
pub use lower::{Lowering, check_counted, sequence_of, unbounded};
pub use operator::{Operands, Plan};
pub use program::{Program, Stretch};
pub use source::{Opened, Origin, Reading, SavedFold, Source};
pub use threshold::{NumberTest, units_of};
