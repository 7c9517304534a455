//! A range is refused, or stands for as many different keys as it says, which its periods share.
#![no_main]

use std::collections::HashSet;

use bitmill_core::Result;
use bitmill_core::query::inputs::{Group, Key};
use bitmill_core::query::periods::periods;
use bitmill_core::query::ranges::{Clock, KeyPattern, KeyRange, Unit, Zone};
use bitmill_fuzz::check_message;

/// 06:30 UTC on 3 November 2024, in the hour that comes twice in New York.
const CLOCK: Clock = Clock { unix_seconds: 1_730_615_400, zone: Zone::UTC };

fn check(range: &KeyRange) -> Result<()> {
    let mut names = HashSet::new();
    range.for_each_name(|name| _ = names.insert(name.to_vec()))?;
    assert_eq!(names.len() as u128, range.steps.count());
    assert!(range.doubt().is_none_or(|doubt| !doubt.is_empty()));

    let keys: Vec<_> = names.iter().map(|name| Key { name, value: None }).collect();
    let group = Group::new(&keys, Some(range.steps), true);
    assert_eq!(group.by_step().count(), group.step_count());
    for by in [None, Some(Unit::Hour), Some(Unit::Day), Some(Unit::Week), Some(Unit::Year)] {
        let Ok(periods) = periods(group, by).inspect_err(check_message) else { continue };
        assert_eq!(periods.iter().map(|period| period.keys.len()).sum::<usize>(), keys.len());
        assert!(periods.iter().all(|period| !period.label().is_empty()));
    }
    Ok(())
}

libfuzzer_sys::fuzz_target!(|text: &[u8]| {
    let outcome = KeyPattern::parse(text, CLOCK).and_then(|pattern| match pattern {
        KeyPattern::Range(range) if range.steps.count() <= 400 => check(&range),
        _ => Ok(()),
    });
    outcome.unwrap_or_else(|error| check_message(&error));
});
