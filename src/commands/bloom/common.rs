//! What the Bloom commands share.

use bitmill_core::bloom::Hash;
use bitmill_core::{Error, error};
use smallvec::SmallVec;

use crate::server::Text;

/// Hashing first lets the filter fetch many items' blocks from memory at once.
#[inline]
pub fn hash_all(items: &[Text]) -> SmallVec<[Hash; 1]> {
    let mut hashes = SmallVec::with_capacity(items.len());
    for item in items {
        hashes.push(Hash::of(item.bytes()));
    }
    hashes
}

pub fn not_found() -> Error {
    error!(Argument, "not found")
}

/// Some of the errors that clients know have no `ERR` before them.
pub fn bare_error(text: &'static str) -> Error {
    Error::Verbatim(text)
}
