//! Operations on the sets and numbers of one tile. They know nothing of keys or formulas.

mod accumulator;
mod algebra;
mod band;
mod bits;
mod counters;
mod funnel;
mod lanes;
mod values;
mod window;

pub use accumulator::{Accumulator, Rolling};
pub use algebra::{Algebra, MAX_TILE};
pub use band::Band;
pub use bits::{Bits, Dense, Scratch};
pub use counters::Counters;
pub use funnel::Sequence;
pub use values::{Values, WIDEST_SLICED};
pub use window::Window;
