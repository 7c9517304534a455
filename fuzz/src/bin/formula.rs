//! A formula is refused, or reads back as it is shown, and selects the same ids every way.
#![no_main]

use bitmill_core::engine::{Answer, Planner, Read};
use bitmill_core::query::formula::{Formula, Query};
use bitmill_core::query::inputs::{Argument, Inputs, Key};
use bitmill_core::query::periods::Merging;
use bitmill_core::reports::{self, MemberPage, Scope};
use bitmill_core::{Bitmap, Result};
use bitmill_core::{Encoding, tasks};
use bitmill_fuzz::{check_message, with_engine};

const VALUES: [&[u8]; 4] = [b"\xf0\x0f\x55", b"", b"\xcc\xff\0\0\0\0\0\0\x81\x7e", b"\xaa"];

libfuzzer_sys::fuzz_target!(|text: &[u8]| {
    let formula = match Formula::parse(text) {
        Ok(formula) => formula,
        Err(error) => return check_message(&error),
    };
    // Showing adds spaces and parentheses, which may pass a limit. A lone name may become a word.
    if let Ok(again) = Formula::parse(formula.to_string().as_bytes()) {
        assert!(again == formula || formula.root.operands().is_empty());
    }

    let count = formula.names.len().max(1) + if formula.surplus.is_some() { 4 } else { 0 };
    let key = |index: usize| Key { name: b"k", value: Some(Bitmap::Plain(VALUES[index % 4])) };
    let argument = |index| Argument { text: b"", keys: index..index + 1, steps: None };
    let (keys, arguments): (Vec<_>, Vec<_>) = (0..count).map(|n| (key(n), argument(n))).unzip();
    let given = if formula.root.has_ids() && formula.names.is_empty() { 0 } else { count };
    let inputs = Inputs { keys: &keys, arguments: &arguments[..given] };
    let Ok(query) = Query::bind(formula, inputs) else { return };

    with_engine(|engine| {
        let planner = Planner::new(&keys, engine.limits);
        let run = |read: Result<Read>| {
            read.and_then(|mut read| read.run(&keys, engine)).inspect_err(check_message)
        };
        let _ = run(reports::series(&planner, Scope::default(), &query, Merging::default()));
        let Ok(mut store) =
            tasks::store(&planner, &query, Encoding::Sparse, None).inspect_err(check_message)
        else {
            return;
        };
        let holds = |id: &u64| reports::contains(&planner, &query, *id).unwrap();
        let expected: Vec<_> = (0..90).filter(holds).collect();
        if let Ok(value) = store.run(&keys, engine).inspect_err(check_message) {
            let stored = Bitmap::open(&value.bytes).unwrap();
            assert!((0..90).filter(|&id| stored.get(id).unwrap()).eq(expected.iter().copied()));
        }
        let page =
            MemberPage { after: Some(90), limit: 100, is_descending: true, as_strings: false };
        if let Ok(answer) = run(page.plan(&planner, &query)) {
            assert_eq!(
                answer,
                Answer::pair(Answer::Nil, Answer::list(expected.iter().rev().copied()))
            );
        }
        if let Ok(Answer::Integer(count)) = run(reports::count(&planner, Scope::default(), &query))
        {
            assert!(count >= expected.len() as i128);
        }
    });
});
