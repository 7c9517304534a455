//! Portable Roaring is refused, or becomes a sound value that exports to the same set.
#![no_main]

use bitmill_core::format::portable::{Format, export, import};
use bitmill_core::format::sparse::Sparse;
use bitmill_core::{Bitmap, Limits};
use bitmill_fuzz::{LIMITS, check_message};

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    for format in [Format::Roaring32, Format::Roaring64] {
        let Ok(value) = import(format, data, &LIMITS).inspect_err(check_message) else { continue };
        let sparse = Sparse::open(&value).unwrap();
        sparse.verify().unwrap();
        let exported = export(format, Bitmap::Sparse(sparse), &Limits::NONE).unwrap();
        assert!(import(format, &exported, &Limits::NONE).unwrap() == value);
    }
});
