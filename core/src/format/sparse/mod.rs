//! The sparse encoding: Roaring containers under a two-level directory, edited in place.
//!
//! ```text
//! header --> root: [page, page, ...] --> page: [entry, entry, ...] --> payload
//! 64 bytes   16 bytes each               16 bytes each, up to 128      array, runs or bitset
//! ```
//!
//! The root, the pages and the payloads are blocks anywhere after the header, each with some room
//! to grow. A block that outgrows its room moves to the end, and the blocks slide together once
//! the waste passes a fixed share of the value. `docs/formats.md` gives every byte.

mod batch;
mod blocks;
mod build;
mod claims;
mod compact;
mod cursor;
mod edit;
mod encode;
mod layout;
mod merge;
mod read;
mod repair;
mod rewrite;
mod verify;

pub(crate) use batch::{apply, estimate, growth_for};
pub use build::Builder;
pub(crate) use cursor::Cursor;
pub(crate) use edit::Editor;
pub use layout::{ARRAY_MAX, Kind};
pub(crate) use merge::{MergeMethod, rewritten};
pub use read::Sparse;
pub use repair::Repair;
pub use verify::Verifier;
