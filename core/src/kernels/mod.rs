//! The bit kernels: each is written once over 64-byte lines, and compiled for every level.
//!
//! Inputs may have any length and alignment, and read as if padded with zeros. Outputs are whole
//! lines. Bits are in Redis's order: the first is the byte's highest.

mod adders;
mod compare;
mod fields;
mod funnel;
mod lanes;
mod level;
mod line;
mod lists;
mod logic;
mod marks;
mod mirror;
mod prefetch;
mod unpack;
mod word;

pub use compare::WIDEST_IN_A_WORD;
pub use fields::Summary;
pub use funnel::{FunnelPeriod, FunnelState};
pub use lanes::{Lane, LaneOp, NumberTotals};
pub use level::{Kernels, Level};
pub use line::{LINE, STREAMS};
pub use logic::{Op, SIDE};
pub use prefetch::prefetch;
pub use unpack::Packed;
pub use word::{read_field, word};
