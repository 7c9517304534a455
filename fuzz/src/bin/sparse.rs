//! A forged sparse value survives every read and edit, and one that verifies keeps verifying.
#![no_main]

use std::sync::LazyLock;

use bitmill_core::bitmap::Merge;
use bitmill_core::bitmap::edit::{SpanEdit, check_bits, write_bits};
use bitmill_core::bitmap::fields::FieldType;
use bitmill_core::engine::{Engine, Planner, Read};
use bitmill_core::format::portable::{Format, Import, Text};
use bitmill_core::format::sparse::{Builder, Repair, Sparse};
use bitmill_core::query::formula::{Formula, Query};
use bitmill_core::query::inputs::{Argument, Group, Inputs, Key};
use bitmill_core::reports::{self, MemberPage, Scope};
use bitmill_core::tasks;
use bitmill_core::{Bitmap, Encoding, Limits, Result, Span};
use bitmill_fuzz::{LIMITS, Patches, patch, reseal, with_engine};
use libfuzzer_sys::arbitrary::{self, Arbitrary};

/// Every kind of container, over two pages.
static SOUND: LazyLock<Vec<u8>> = LazyLock::new(|| {
    let mut builder = Builder::default();
    let singles = (1..4).chain((65_536..65_700).step_by(9)).chain((131_072..140_000).step_by(3));
    singles.for_each(|id| builder.push_span(Span::single(id)));
    builder.push_span(Span { first: 200_000, last: 330_000 });
    (1..130).for_each(|high| builder.push_span(Span::single(high << 20)));
    builder.close();
    builder.to_vec(1 << 30)
});

/// A number of any magnitude.
#[derive(Arbitrary, Clone, Copy, Debug)]
struct Id(u32, u8);

impl Id {
    fn get(self) -> u64 {
        u64::from(self.0).rotate_left(self.1.into())
    }
}

#[derive(Arbitrary, Debug)]
enum Action {
    Read(Id),
    Query(u8),
    Set(Id, bool),
    SetSpan(Id, u32, bool),
    /// So many ids, so far apart.
    Merge(Id, u16, u8),
    Repair(Vec<u8>),
}

const FORMULAS: [&str; 6] =
    ["a|b", "a&b", "a&~b", "exactly(1,a,b)", "u4(a)>2|i61(b)<0", "ids(0,400000)&~streak(2,a,b)"];

libfuzzer_sys::fuzz_target!(|input: (Patches, [Action; 3])| {
    let mut value = SOUND.clone();
    patch(&mut value, &input.0);
    reseal(&mut value[..64]);
    let verifies = |value: &[u8]| Sparse::open(value).and_then(|sparse| sparse.verify()).is_ok();
    let was_sound = verifies(&value);
    for action in input.1 {
        let _ = act(&mut value, action);
    }
    assert!(!was_sound || verifies(&value));
});

fn act(value: &mut Vec<u8>, action: Action) -> Result<()> {
    let bitmap = Bitmap::open(value)?;
    match action {
        Action::Read(id) => {
            let (id, all) = (id.get(), Span::of_bytes(bitmap.length()));
            let _ = (bitmap.get(id), bitmap.select(id), bitmap.last(), bitmap.read_field(id, 64));
            if let Some(span) = all.and_then(|all| Span::new(id, all.last)) {
                let _ = (bitmap.count(span), bitmap.find(true, span), bitmap.find(false, span));
            }
            bitmill_fuzz::export(bitmap, Format::Roaring64, Text::None, &LIMITS)?;
        }
        Action::Query(choice) => query(bitmap, choice.into())?,
        Action::Set(id, on) => {
            check_bits(bitmap, 1, id.get(), &LIMITS)?;
            write_bits(value, [(id.get(), on)], id.get())?;
        }
        Action::SetSpan(id, more, on) => {
            let spans = [Span { first: id.get(), last: id.get().saturating_add(more.into()) }];
            let edit = SpanEdit::plan(bitmap, &spans, on, &LIMITS)?;
            edit.cost.check(&LIMITS)?;
            edit.apply(value)?;
        }
        Action::Merge(first, count, stride) => {
            let id = |n| first.get().wrapping_add(u64::from(n) * u64::from(stride)).to_le_bytes();
            let list: Vec<_> = [10]
                .into_iter()
                .chain(u32::from(count).to_le_bytes())
                .chain((0..count).flat_map(id))
                .collect();
            let import = Import::open(Format::StarRocks, Text::None, &list, &LIMITS)?;
            Merge::plan(import, bitmap, &LIMITS)?.apply(value)?;
        }
        Action::Repair(stray) => {
            match Repair::of(&[&value[..], &stray].concat(), &Limits::NONE)? {
                Some(repair) => *value = repair.builder.to_vec(repair.length),
                // With too little of its signature left, it is a plain string like any other.
                None if bitmap.encoding() == Encoding::Plain => return Ok(()),
                None => {}
            }
            Sparse::open(value).and_then(|sparse| sparse.verify()).expect("a repair is sound");
        }
    }
    Ok(())
}

fn query(bitmap: Bitmap, choice: usize) -> Result<()> {
    let other =
        if choice & 128 == 0 { Bitmap::open(&SOUND)? } else { Bitmap::Plain(&[0x5a; 9000]) };
    let keys = [bitmap, other].map(|bitmap| Key { name: b"k", value: Some(bitmap) });
    let arguments = [0..1, 1..2].map(|keys| Argument { text: b"", keys, steps: None });
    let formula = Formula::parse(FORMULAS[choice % FORMULAS.len()].as_bytes())?;
    let query = Query::bind(formula, Inputs { keys: &keys, arguments: &arguments })?;
    let planner = Planner::new(&keys, LIMITS);
    let (all, kind) = (Scope::default(), FieldType { signed: true, width: 7 });
    let group = |keys| Group::new(keys, None, false);
    let page = MemberPage { after: None, limit: 300, is_descending: true, as_strings: false };
    let run = |engine: &Engine, reads: [Result<Read>; 2]| {
        reads.into_iter().flatten().for_each(|mut read| drop(read.run(&keys, engine)));
    };
    with_engine(|engine| match choice / 8 % 5 {
        0 => run(
            engine,
            [
                reports::count(&planner, all, &query),
                reports::histogram(&planner, all, group(&keys)),
            ],
        ),
        1 => run(engine, [page.plan(&planner, &query), reports::sample(&planner, &query, 9, 1)]),
        2 => run(
            engine,
            [
                reports::field_stats(&planner, all, kind, group(&keys[..1]), Some(&query)),
                reports::field_counts(&planner, kind, &keys[0], None),
            ],
        ),
        kind => {
            let encoding = if kind == 3 { Encoding::Sparse } else { Encoding::Plain };
            let _ = tasks::store(&planner, &query, encoding, None)
                .map(|mut task| task.run(&keys, engine));
        }
    });
    Ok(())
}
