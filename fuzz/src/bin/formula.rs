//! A formula is refused, or reads back as it is shown, and selects the same ids every way. A
//! measure gives the same numbers every way.
#![no_main]

use std::sync::LazyLock;

use bitmill_core::engine::{Answer, Engine, Planner, Read};
use bitmill_core::format::sparse::Builder;
use bitmill_core::query::formula::{Formula, Query};
use bitmill_core::query::inputs::{Argument, Inputs, Key};
use bitmill_core::query::periods::Merging;
use bitmill_core::reports::{self, MemberPage, NumberTop, Scope};
use bitmill_core::{Bitmap, Decimals, Encoding, Result, tasks};
use bitmill_fuzz::{check_message, with_engine};

const VALUES: [&[u8]; 4] = [b"\xf0\x0f\x55", b"", b"\xcc\xff\0\0\0\0\0\0\x81\x7e", b"\xaa"];

/// Number keys with the same members, and numbers of every width.
static NUMBERS: LazyLock<[Vec<u8>; 4]> = LazyLock::new(|| {
    std::array::from_fn(|index| {
        let (members, mut builder) =
            (Bitmap::Plain(VALUES[index]), Builder::of_numbers(Decimals::default()));
        for id in (0..80).filter(|&id| members.get(id).unwrap()) {
            let numbers = [[0, 1, -3], [1; 3], [i64::MAX, i64::MIN, 7], [40_000, -1, 2]];
            builder.push_number(id, numbers[index][id as usize % 3]);
        }
        builder.close();
        builder.to_vec(10)
    })
});

libfuzzer_sys::fuzz_target!(|text: &[u8]| {
    check(text, Formula::parse, check_set);
    check(text, Formula::parse_measure, check_measure);
});

/// Runs `test` over bitmaps, and then over number keys.
fn check(text: &[u8], parse: fn(&[u8]) -> Result<Formula>, test: fn(&Planner, &Query, &Engine)) {
    let Ok(formula) = parse(text).inspect_err(check_message) else { return };
    // Showing adds spaces and parentheses, which may pass a limit. A lone name may become a word.
    if let Ok(again) = parse(formula.to_string().as_bytes()) {
        assert!(again == formula || formula.root.operands().is_empty());
    }

    let count = formula.names.len().max(1) + if formula.surplus.is_some() { 4 } else { 0 };
    let given = if formula.root.has_ids() && formula.names.is_empty() { 0 } else { count };
    let argument = |index| Argument { text: b"", keys: index..index + 1, steps: None };
    let arguments: Vec<_> = (0..given).map(argument).collect();
    for values in [VALUES, NUMBERS.each_ref().map(Vec::as_slice)] {
        let key = |index: usize| Key { name: b"k", value: Bitmap::open(values[index % 4]).ok() };
        let keys: Vec<_> = (0..count).map(key).collect();
        if let Ok(query) =
            Query::bind(formula.clone(), Inputs { keys: &keys, arguments: &arguments })
        {
            with_engine(|engine| test(&Planner::new(&keys, engine.limits), &query, engine));
        }
    }
}

fn run(read: Result<Read>, planner: &Planner, engine: &Engine) -> Result<Answer> {
    read.and_then(|mut read| read.run(planner.keys, engine)).inspect_err(check_message)
}

fn check_set(planner: &Planner, query: &Query, engine: &Engine) {
    let run = |read| run(read, planner, engine);
    let _ = run(reports::series(planner, Scope::default(), query, Merging::default()));
    let Ok(mut store) =
        tasks::store(planner, query, Encoding::Sparse, None).inspect_err(check_message)
    else {
        return;
    };
    let holds = |id: &u64| reports::contains(planner, query, *id).unwrap();
    let expected: Vec<_> = (0..90).filter(holds).collect();
    if let Ok(value) = store.run(planner.keys, engine).inspect_err(check_message) {
        let stored = Bitmap::open(&value.bytes).unwrap();
        assert!((0..90).filter(|&id| stored.get(id).unwrap()).eq(expected.iter().copied()));
    }
    let page = MemberPage { after: Some(90), limit: 100, is_descending: true, as_strings: false };
    if let Ok(answer) = run(page.plan(planner, query)) {
        assert_eq!(answer, Answer::pair(Answer::Nil, Answer::list(expected.iter().rev().copied())));
    }
    if let Ok(Answer::Integer(count)) = run(reports::count(planner, Scope::default(), query)) {
        assert!(count >= expected.len() as i128);
    }
}

fn check_measure(planner: &Planner, measure: &Query, engine: &Engine) {
    let run = |read| run(read, planner, engine);
    let _ = run(reports::number_series(planner, Scope::default(), measure, Merging::default()));
    let everyone = NumberTop { count: 100, takes_smallest: true };
    let listed = run(everyone.plan(planner, Scope::default(), measure));
    let stored = tasks::store_numbers(planner, measure, None)
        .and_then(|mut store| store.run(planner.keys, engine));
    if let (Ok(listed), Ok(value)) = (listed, stored.inspect_err(check_message)) {
        let key = Bitmap::open(&value.bytes).unwrap().numbers().unwrap();
        let entry = |id: u64| Some((i128::from(key.get(id).unwrap()?), id));
        let mut entries: Vec<_> = (0..90).filter_map(entry).collect();
        entries.sort_unstable();
        assert_eq!(listed, Answer::list(entries.into_iter().map(|(n, id)| Answer::pair(id, n))));
    }
}
