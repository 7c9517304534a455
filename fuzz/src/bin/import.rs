//! Any bytes, as every format and every kind of text.
#![no_main]

use bitmill_core::format::portable::{Format, Text, is_portable};
use bitmill_fuzz::use_import;

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    is_portable(data);
    for (_, format) in Format::NAMED {
        for text in [Text::None, Text::Base64, Text::Hex] {
            use_import(format, text, data);
        }
    }
});
