//! Reads up to 64 bits at a time from anywhere in a string, with zeros past its end.

/// The 64 bits from byte `at` on, the first of them highest.
#[inline]
pub fn word(bytes: &[u8], at: usize) -> u64 {
    let rest = bytes.get(at..).unwrap_or_default();
    match rest.first_chunk() {
        Some(word) => u64::from_be_bytes(*word),
        None => rest.iter().enumerate().map(|(i, &byte)| u64::from(byte) << (56 - 8 * i)).sum(),
    }
}

/// The `width` bits (1 to 64) from `position` on, as a number.
#[inline]
pub fn read_field(bytes: &[u8], position: u64, width: u32) -> u64 {
    let (at, skipped) = ((position / 8) as usize, position as u32 % 8);
    let mut bits = word(bytes, at) << skipped;
    if skipped + width > 64 {
        bits |= word(bytes, at + 8) >> (64 - skipped);
    }
    bits >> (64 - width)
}
