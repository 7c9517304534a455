//! Portable Roaring, and the wrappers that other systems put around it; and in `records.rs`, the
//! format that carries numbers.
//!
//! ```text
//! text (optional) --> wrapper --> buckets of 2^32 ids --> containers
//! text.rs             wrappers.rs                         roaring.rs
//! ```
//!
//! Both directions work a container at a time: an [`Import`] visits them where they lie in the
//! input, and a [`Writer`] is fed them. `docs/formats.md` gives every byte.

mod import;
mod input;
mod names;
mod records;
mod roaring;
mod text;
mod wrappers;
mod writer;

pub use import::{Import, is_portable};
pub use names::Format;
pub use records::Records;
pub use text::Text;
pub use writer::Writer;
