//! What the Bloom commands share.

use bitmill_core::bloom::Item;
use bitmill_core::{Error, error};

use crate::server::Text;

/// Hashing first lets the filter fetch many items' blocks from memory at once.
pub fn hash_all(items: &[Text]) -> Vec<Item<'_>> {
    items.iter().map(|item| Item::new(item.bytes())).collect()
}

pub fn not_found() -> Error {
    error!(Argument, "not found")
}
