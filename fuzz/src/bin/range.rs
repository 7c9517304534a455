//! A range is refused, or stands for as many different keys as it says.
#![no_main]

use std::collections::HashSet;

use bitmill_core::query::ranges::KeyPattern;
use bitmill_fuzz::check_message;

libfuzzer_sys::fuzz_target!(|text: &[u8]| {
    match KeyPattern::parse(text) {
        Ok(KeyPattern::Range(range)) if range.steps.count() <= 400 => {
            let mut names = HashSet::new();
            match range.for_each_name(|name| _ = names.insert(name.to_vec())) {
                Ok(()) => assert_eq!(names.len() as u128, range.steps.count()),
                Err(error) => check_message(&error),
            }
            assert!(!range.steps.last.to_string().is_empty());
        }
        Ok(_) => {}
        Err(error) => check_message(&error),
    }
});
