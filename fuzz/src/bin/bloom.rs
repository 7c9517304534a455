//! A forged filter survives every use.
#![no_main]

use bitmill_fuzz::{Patches, checksum, patch, reseal, sound_filter, use_filter};

libfuzzer_sys::fuzz_target!(|input: (u8, Patches)| {
    let mut value = sound_filter(input.0);
    patch(&mut value, &input.1);
    let table = value.len().saturating_sub(16 * usize::from(value[41]));
    let table_checksum = checksum(&value[table..]);
    value[43..47].copy_from_slice(&table_checksum);
    reseal(&mut value[..55]);
    use_filter(value);
});
