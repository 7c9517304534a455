//! One engine for every query and report.
//!
//! Take `BM.COUNT "any(days) & ~staff" active:[2024-06-01..2024-06-30] staff`.
//!
//! 1. `plan` lowers the formula to the *plan* `AndNot(Or(#0 ... #29), #30)` over 31 numbered
//!    *sources*, and wraps it in a *program*. A program names keys and borrows none of their bytes.
//! 2. `reuse` finds that 29 of the days have not changed since an earlier request saved their
//!    union, and puts that one source in their place.
//! 3. A *scan* runs the program into a *sink* that counts. It visits the ids that the program's
//!    *guides* reach, here the days, one *tile* of up to a million ids at a time.
//! 4. On each tile, `ops` combines the sources into one *row* of bits, which the sink counts.
//!
//! No whole intermediate bitmap ever exists. `docs/architecture.md` defines each of these words.

mod answer;
mod fingerprint;
pub(crate) mod kept;
pub(crate) mod ops;
pub(crate) mod plan;
mod planner;
pub(crate) mod reuse;
pub(crate) mod scan;

pub use answer::Answer;
pub use kept::Finding;
pub use plan::Estimate;
pub use planner::{Planner, Read};
pub use reuse::{Cache, Reuse, Version};
pub use scan::{BYTES_SCANNED, Budget, Engine, THREADED_SCANS, Task, WORK_METERED, Workers};
