//! A forged dump, in any pieces and order, is refused or survives every use.
#![no_main]

use bitmill_core::bloom::Filter;
use bitmill_core::bloom::dump::{MANIFEST_CURSOR, Manifest, load, scan};
use bitmill_fuzz::{LIMITS, Patches, patch, reseal, sound_filter, use_filter};

/// A piece's length, and how far its cursor is off.
type Pieces = Vec<(u8, Option<i64>)>;

libfuzzer_sys::fuzz_target!(|input: (u8, [Patches; 3], Pieces)| {
    let (items, [to_manifest, to_body, to_value], pieces) = input;
    let sound = sound_filter(items);
    let filter = Filter::open(&sound).unwrap();
    let (mut manifest, mut body) = (scan(filter, 0).1, scan(filter, MANIFEST_CURSOR).1);
    patch(&mut manifest, &to_manifest);
    reseal(&mut manifest[18..]);
    patch(&mut body, &to_body);

    let Ok(manifest) = Manifest::parse(&manifest, None, &LIMITS) else { return };
    let mut value = vec![0; manifest.loading_size()];
    manifest.write(&mut value);
    patch(&mut value, &to_value);
    reseal(&mut value[..55]);
    let mut sent = 0;
    for (len, skew) in pieces {
        let end = body.len().min(sent + usize::from(len));
        let cursor = (end as i64 + 1).wrapping_add(skew.unwrap_or(0));
        if load(&mut value, cursor, &body[sent..end]).is_ok() {
            sent = end;
        }
    }
    assert!(!to_value.is_empty() || Filter::open(&value).is_err() || value == sound);
    use_filter(value);
});
