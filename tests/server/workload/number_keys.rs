//! Writes to number keys, and lookups in them. The keys have two decimal places.

use std::collections::BTreeMap;

use bitmill_harness::split;
use bitmill_model::Answer;

use super::dictionary::assigned;
use super::state::{Step, Workload};
use crate::number_keys::records;

pub const STEPS: &[Step] = &[increment, set_by_name, import, remove, pack, look_up];

fn key(work: &mut Workload) -> String {
    format!("{}amounts:{}", work.prefix, work.rng.u8(1..=3))
}

fn numbers_of<'w>(work: &'w mut Workload, key: &str) -> &'w mut BTreeMap<u64, i64> {
    work.numbers.entry(key.into()).or_default()
}

/// Of any width, but too small for the sums to overflow.
fn units(work: &mut Workload) -> i64 {
    work.rng.i64(..) >> work.rng.choice([24, 40, 50, 58, 62]).unwrap()
}

fn spelled(units: i64) -> String {
    format!("{}{}.{:02}", if units < 0 { "-" } else { "" }, units.abs() / 100, units.abs() % 100)
}

fn increment(work: &mut Workload) {
    let (key, mut text, mut sums) = (key(work), String::new(), Vec::new());
    for _ in 0..work.rng.u8(1..40) {
        let (id, amount) = (work.id(), units(work));
        let number = numbers_of(work, &key).entry(id).or_default();
        *number += amount;
        sums.push(spelled(*number));
        text += &format!(" {id} {}", spelled(amount));
    }
    let line = format!("BM.NUMINCRBY {key} {{EX}} DECIMALS 2{text}");
    work.expect_expiring(&key, line, Answer::list(sums));
}

fn set_by_name(work: &mut Workload) {
    let (key, (names, _), mut text, mut added) = (key(work), work.items(), String::new(), 0);
    for (name, id) in names.iter().zip(assigned(work, &names)) {
        let number = units(work);
        added += usize::from(numbers_of(work, &key).insert(id as u64, number).is_none());
        text += &format!(" {name} {}", spelled(number));
    }
    work.expect(format!("BM.NUMSET {key} DECIMALS 2 DICT {}dict NAMES{text}", work.prefix), added);
}

fn import(work: &mut Workload) {
    let (key, option) = (key(work), work.rng.choice(["", "MERGE", "ADD", "ADD"]).unwrap());
    let batch: BTreeMap<_, _> =
        (0..work.rng.u16(1..300)).map(|_| (work.id(), units(work))).collect();
    let numbers = numbers_of(work, &key);
    if option.is_empty() {
        numbers.clear();
    }
    for (&id, &amount) in &batch {
        let number = numbers.entry(id).or_default();
        *number = amount + if option == "ADD" { *number } else { 0 };
    }
    let count = numbers.len();
    work.expect(split(&format!("BM.IMPORT {key} {option} NUMBERS")).arg(records(2, batch)), count);
}

fn remove(work: &mut Workload) {
    let first = work.id();
    let span = first..=first + work.rng.u64(..5000);
    let keys = work.numbers.values_mut();
    let removed: usize =
        keys.map(|numbers| numbers.extract_if(span.clone(), |_, _| true).count()).sum();
    work.expect(format!("BM.REM {}amounts:[1..3] {first}..{}", work.prefix, span.end()), removed);
}

fn pack(work: &mut Workload) {
    let line = format!("BM.CONVERT {}amounts:[1..3] SMALLEST", work.prefix);
    work.expect_fields(line, [("keys", work.numbers.len().into())]);
}

fn look_up(work: &mut Workload) {
    let (key, stranger) = (key(work), work.id());
    let numbers = work.numbers.get(&key).cloned().unwrap_or_default();
    let ids: Vec<_> = numbers.keys().copied().chain([stranger]).collect();
    let found = Answer::list(ids.iter().map(|id| numbers.get(id).copied().map(spelled)));
    work.expect(split("BM.NUMGET").arg(&key).args(ids), found);
    work.expect(format!("BM.COUNT OR {key}"), numbers.len());
}
