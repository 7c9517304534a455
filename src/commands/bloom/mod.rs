//! Bloom filters, with the replies and errors that clients of `BF.*` expect.

mod creation;
mod read;
mod transfer;
mod write;

use bitmill_core::bloom::Hash;
use bitmill_core::{Error, error};
use smallvec::SmallVec;

pub use read::{card, exists, info, mexists, seen};
pub use transfer::{loadchunk, merge, scandump};
pub use write::{add, dedupe, insert, madd, reserve};

use crate::server::Text;

/// Hashing first lets the filter fetch many items' blocks from memory at once.
#[inline]
fn hash_all(items: &[Text]) -> SmallVec<[Hash; 1]> {
    let mut hashes = SmallVec::with_capacity(items.len());
    for item in items {
        hashes.push(Hash::of(item.bytes()));
    }
    hashes
}

fn not_found() -> Error {
    error!(Argument, "not found")
}

/// Some of the errors that clients know have no `ERR` before them.
fn bare_error(text: &'static str) -> Error {
    Error::Verbatim(text)
}
