//! The sparse encoding: Roaring containers under a two-level directory, edited in place.
//!
//! ```text
//! header --> root: [page, page, ...] --> page: [entry, entry, ...] --> payload
//! 64 bytes   16 bytes each               16 bytes each, up to 128      array, runs or bitset
//! ```
//!
//! The root, the pages and the payloads are blocks anywhere after the header, each with some room
//! to grow; `space.rs` manages them. A number key is the same structure, with each chunk's numbers
//! after its members in the payload. `docs/formats.md` gives every byte.

mod batch;
mod block;
mod build;
mod claims;
mod compact;
mod cursor;
mod directory;
mod edit;
mod encode;
mod entry;
mod layout;
mod merge;
mod number_key;
mod read;
mod renumber;
mod repair;
mod rewrite;
mod shape;
mod space;
mod verify;

pub(crate) use batch::{apply, estimate, growth_for};
pub use build::Builder;
pub(crate) use cursor::Cursor;
pub use cursor::Slot;
pub(crate) use edit::Editor;
pub(crate) use merge::{MergeMethod, rewritten};
pub use number_key::{Effect, NumberEdit, NumberKey};
pub use read::Sparse;
pub use repair::Repair;
pub use shape::{ARRAY_MAX, Kind};
pub(crate) use space::check_compaction;
pub use verify::Verifier;
