//! Keeps a transaction in a cluster to one slot, when the server did not see all its keys.
//!
//! The server gives a transaction the slot of the keys that it sees in it, and then looks for every
//! key there. Keys of another slot would all seem to be missing, and a new one would be filed where
//! no later command finds it.

use bitmill_core::Result;

use super::cluster::{CROSS_SLOT, slot_of};
use crate::server::{Context, Keyspace, StringKey, Text};

/// Checks that the slot of `name` is the one in use, by looking up keys that it is known to hold.
pub fn check_slot(
    context: &Context,
    keyspace: &mut Keyspace,
    name: &Text,
    writes: bool,
) -> Result<()> {
    let slot = slot_of(name);
    let mut known = context.keys_in_slot(slot, 1);
    while !known.is_empty() {
        if known.iter().any(|name| keyspace.contains(name)) {
            return Ok(());
        }
        // They may only have expired. Looking has then deleted them, except on a replica.
        let again = context.keys_in_slot(slot, 256);
        if again.iter().map(|name| name.bytes()).eq(known.iter().map(|name| name.bytes())) {
            return Err(CROSS_SLOT);
        }
        known = again;
    }
    if !writes || keyspace.contains(name) {
        return Ok(());
    }
    // The slot is empty, so the only test is to create a key for a moment, and see where it lands.
    let mut trial = StringKey::open_any(keyspace, name);
    trial.create(0);
    let has_landed = !context.keys_in_slot(slot, 1).is_empty();
    trial.delete();
    if has_landed { Ok(()) } else { Err(CROSS_SLOT) }
}
