//! A forged filter of either format survives every use.
#![no_main]

use bitmill_fuzz::{Patches, checksum, patch, reseal, sound_filter, use_filter};

/// It has three adopted layers and two of bitmill's.
const ADOPTED: &[u8] = include_bytes!("../../../tests/fixtures/bloom-2.bin");

libfuzzer_sys::fuzz_target!(|input: (Option<u8>, Patches)| {
    let mut value = input.0.map_or_else(|| ADOPTED.to_vec(), sound_filter);
    patch(&mut value, &input.1);
    if input.0.is_none() {
        let entries_end = value.len().min(71 + 32 * usize::from(value[59]));
        let summary_checksum = checksum(&value[59..entries_end]);
        value[55..59].copy_from_slice(&summary_checksum);
    }
    let table = value.len().saturating_sub(16 * usize::from(value[41]));
    let table_checksum = checksum(&value[table..]);
    value[43..47].copy_from_slice(&table_checksum);
    reseal(&mut value[..55]);
    use_filter(value);
});
