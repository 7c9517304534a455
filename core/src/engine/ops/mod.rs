//! Operations on the sets of one tile. They know nothing of keys or formulas.

mod algebra;
mod bits;
mod counters;
mod funnel;
mod window;

pub use algebra::{Algebra, MAX_TILE};
pub use bits::{Bits, Dense, Scratch};
pub use counters::Counters;
pub use funnel::Sequence;
pub use window::Window;
