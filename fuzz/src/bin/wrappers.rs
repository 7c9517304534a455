//! A sound export with a few bytes changed, which reaches deeper than bytes made from nothing.
#![no_main]

use bitmill_core::format::portable::{Format, Text};
use bitmill_core::format::sparse::Builder;
use bitmill_core::{Bitmap, Limits, Span};
use bitmill_fuzz::{Patches, patch, use_import};
use libfuzzer_sys::arbitrary::{self, Arbitrary};

/// Runs of one length, at even distances.
#[derive(Arbitrary, Debug)]
struct Pattern {
    first: u16,
    magnitude: u8,
    runs: u16,
    length: u8,
    gap: u8,
}

libfuzzer_sys::fuzz_target!(|input: (u8, u8, [Option<Pattern>; 4], Patches)| {
    let (format, text, patterns, patches) = input;
    let format = Format::NAMED[usize::from(format) % Format::NAMED.len()].1;
    let text = [Text::None, Text::Base64, Text::Hex][usize::from(text) % 3];
    let mut spans = Vec::new();
    for Pattern { first, magnitude, runs, length, gap } in patterns.into_iter().flatten() {
        let (start, length) = (u64::from(first).rotate_left(magnitude.into()), u64::from(length));
        spans.extend((0..u64::from(runs % 5000)).map(|n| {
            let first = start.wrapping_add(n * (length + 2 + u64::from(gap)));
            Span { first, last: first.saturating_add(length) }
        }));
    }
    Span::normalize(&mut spans);
    let mut builder = Builder::default();
    spans.into_iter().for_each(|span| builder.push_span(span));
    builder.close();
    let value = builder.to_vec(1 << 61);
    let Ok(mut data) =
        bitmill_fuzz::export(Bitmap::open(&value).unwrap(), format, text, &Limits::NONE)
    else {
        return;
    };
    patch(&mut data, &patches);
    use_import(format, text, &data);
});
