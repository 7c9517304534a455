//! The price of every kind of work, for estimates and for the meter.
//!
//! The unit is the time that it takes to read one byte from memory. `scripts/bench cost` shows how
//! well the prices keep to that.

/// About the work that one thread does in a microsecond.
pub const PER_MICROSECOND: u64 = 11_000;
/// Waking a thread takes about as long as reading a megabyte, so each part must be worth more.
pub const LEAST_PER_PART: u64 = 2 << 20;

// Scanning.

/// Each byte of a pass, which combines two cached rows or counts one; and starting a pass.
const PASS_BYTE: f64 = 0.25;
const PASS_START: f64 = 150.0;
/// Asking one source for its part of a tile.
pub const FETCH: f64 = 100.0;
/// Finding a container and starting on it.
pub const CONTAINER: f64 = 300.0;
/// Each byte of a sparse key. Bitsets and long runs are read a line at a time, and arrays an id at
/// a time.
pub const BITSET_BYTE: f64 = 1.5;
pub const ARRAY_BYTE: f64 = 5.0;
/// Sorting one scattered id into a gathered tile.
pub const GATHERED_ID: f64 = 500.0;
/// Looking up one id's packed field by itself, in a sparse bitmap.
pub const LONE_FIELD: f64 = 3000.0;
/// Taking one id out of a row, to handle it by itself.
pub const VISIT: f64 = 30.0;
/// Finding a number key's container and its numbers, and adding one of them to a row.
pub const NUMBER_CHUNK: f64 = 1500.0;
pub const STORED_NUMBER: f64 = 16.0;
/// Unpacking one packed field and adding it to a row, a vector at a time.
pub const UNPACKED_FIELD: f64 = 4.0;
/// Testing one member of a measure against a mask, and keeping its number.
pub const PICKED_NUMBER: f64 = 12.0;

/// So many passes over a row of `len` bytes.
pub fn passes(passes: f64, len: usize) -> f64 {
    passes * (PASS_BYTE * len as f64 + PASS_START)
}

pub fn visits(ids: u64) -> f64 {
    ids as f64 * VISIT
}

pub fn gathering(ids: usize) -> f64 {
    ids as f64 * GATHERED_ID
}

/// Each byte of packed fields of this width, when they are compared with a number.
pub fn field_byte(width: u32) -> f64 {
    match width {
        8 | 16 | 32 => 1.0,
        ..8 => 1.5,
        _ => 1.0 + 40.0 / f64::from(width),
    }
}

/// Looking one id up in one key, which mostly waits for memory.
pub const LOOKUP: u64 = 1500;

// Storing and copying.

/// Turning a result into arrays and runs takes this many times the work of only finding it.
pub const ENCODING_FACTOR: u64 = 2;
/// Adding one member to a new number key takes as long as so many visits.
pub const VISITS_PER_BUILT_NUMBER: usize = 3;
/// Each byte that is copied to memory that has been used before.
pub const COPIED_BYTE: u64 = 2;
/// Each new byte of a string, which is mostly the first touch of its memory.
pub const NEW_BYTE: u64 = 12;

/// Setting or clearing a span of so many ids in a plain string.
pub fn plain_span(ids: u64) -> u64 {
    500 + ids / 4
}

// Editing a sparse value.

/// Adding or removing ids: each container that changes, each byte of it, and each span of ids.
pub const BATCH_CONTAINER: u64 = 2000;
pub const BATCH_BYTE: u64 = 16;
pub const BATCH_SPAN: u64 = 100;
/// Merging an import in place: each container, and each byte of it.
pub const MERGED_CONTAINER: u64 = 8000;
pub const MERGED_BYTE: u64 = 8;
/// Merging it into a new value, which is first built and then copied.
pub const REWRITTEN_CONTAINER: u64 = 250;
pub const REWRITTEN_BYTE: u64 = 18;
/// Setting numbers: each amount, each chunk, and each byte of a chunk that is written anew.
pub const SET_NUMBER: u64 = 400;
pub const RENUMBERED_CONTAINER: u64 = 5000;
pub const RENUMBERED_BYTE: u64 = 4;

// Checking a sparse value.

pub const VERIFIED_CONTAINER: u64 = 200;
pub const VERIFIED_BYTE: u64 = 5;
/// Each byte up to the recorded end of a damaged value, and each one past it.
pub const REPAIRED_BYTE: u64 = 28;
pub const STRAY_BYTE: u64 = 2;

// Importing and exporting.

/// Checking one byte and reading it again; and the same for a byte of text, with its decoding.
pub const IMPORTED_BYTE: u64 = 12;
pub const DECODED_BYTE: u64 = 24;
/// Each container, each byte that is read and copied out, and each byte of text made of those.
pub const EXPORTED_CONTAINER: u64 = 800;
pub const EXPORTED_BYTE: u64 = 24;
pub const ENCODED_BYTE: u64 = 16;

// Bloom filters.

/// Hashing an item and answering for it.
pub const BLOOM_ITEM: u64 = 600;
/// Testing an item against one of bitmill's layers, and against one bit of an adopted layer.
pub const BLOOM_LAYER: u64 = 400;
pub const BLOOM_ADOPTED_PROBE: u64 = 100;
/// Each byte of a filter that is merged, and so also checked.
pub const BLOOM_MERGED_BYTE: u64 = 4;
