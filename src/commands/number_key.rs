//! What the commands that write numbers have in common.

use bitmill_core::format::sparse::{NumberEdit, NumberKey};
use bitmill_core::{Bitmap, Buffer, Decimals, Error, Quoted, Result, refuse};

use crate::request::Record;
use crate::server::{StringKey, Text};

#[inline]
pub fn open(value: &[u8]) -> Result<NumberKey<'_>> {
    Bitmap::open(value)?.numbers().ok_or_else(Error::not_numbers)
}

/// Refuses a write whose decimals are not those of its key.
pub fn check_decimals(name: &Text, key: NumberKey, given: Decimals) -> Result<()> {
    if given != key.decimals() {
        let (name, own) = (Quoted(name.bytes()), key.decimals());
        refuse!(
            Argument,
            "key {name} was created with DECIMALS {own}, and cannot take DECIMALS {given}"
        );
    }
    Ok(())
}

/// Only a damaged directory can stop an edit that was planned. Some numbers may be set by then, so
/// replicas are sent the value as it has been left.
pub fn apply(edit: &NumberEdit, key: &mut StringKey, record: &mut Record) -> Result<()> {
    edit.apply(key).map_err(|damage| {
        record.as_value_with_ttl(key.bytes());
        damage.into()
    })
}
