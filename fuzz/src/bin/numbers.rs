//! A forged number key survives every read and edit, and one that verifies keeps verifying and
//! gives back the numbers that it is given.
#![no_main]

use std::sync::LazyLock;

use bitmill_core::bitmap::Fresh;
use bitmill_core::bitmap::edit::SpanEdit;
use bitmill_core::engine::Planner;
use bitmill_core::format::portable::{Records, Text};
use bitmill_core::format::sparse::{Builder, Effect, NumberEdit, NumberKey, Repair, Sparse};
use bitmill_core::query::inputs::Key;
use bitmill_core::{Bitmap, Decimal, Decimals, Error, Limits, Result, Span, tasks};
use bitmill_fuzz::{LIMITS, Patches, check_message, patch, reseal, with_engine};
use libfuzzer_sys::arbitrary::{self, Arbitrary};

/// Every kind of container and every width, over two pages. Some chunks are one member short of
/// changing their kind.
static SOUND: LazyLock<Vec<u8>> = LazyLock::new(|| {
    let mut builder = Builder::of_numbers(Decimals::default());
    let chunks = [(3, 1), (2, -7), (9, 1 << 40), (2048, 1), (2100, 300), (32_768, 1), (32_769, 5)];
    for (chunk, (count, number)) in (0..).zip(chunks) {
        (0..count).for_each(|position| builder.push_number(chunk << 16 | position, number));
    }
    (1..130).for_each(|high| builder.push_number(high << 20, 1 << (high % 63)));
    builder.close();
    builder.to_vec(1 << 30)
});

#[derive(Arbitrary, Clone, Copy, Debug)]
struct Id {
    chunk: u8,
    position: u16,
}

impl Id {
    fn get(self) -> u64 {
        u64::from(self.chunk) << 16 | u64::from(self.position)
    }
}

#[derive(Arbitrary, Debug)]
enum Action {
    Read(Id),
    /// Amounts, with the bits to shift each down by; and whether to add them.
    Write(Vec<(Id, i64, u8)>, bool),
    Remove(Id, u32),
    Pack,
    Repair(Vec<u8>),
    Import(Vec<u8>),
    Parse(Vec<u8>),
}

fn verifies(value: &[u8]) -> bool {
    Sparse::open(value).and_then(|sparse| sparse.verify()).is_ok()
}

libfuzzer_sys::fuzz_target!(|input: (Patches, [Action; 3])| {
    let mut value = SOUND.clone();
    patch(&mut value, &input.0);
    reseal(&mut value[..64]);
    let was_sound = verifies(&value);
    for action in input.1 {
        let _ = act(&mut value, action, was_sound).inspect_err(check_message);
    }
    assert!(!was_sound || verifies(&value));
});

fn open(value: &[u8]) -> Result<NumberKey<'_>> {
    Bitmap::open(value)?.numbers().ok_or_else(Error::not_numbers)
}

fn act(value: &mut Vec<u8>, action: Action, is_sound: bool) -> Result<()> {
    let key = open(value)?;
    let bitmap = Bitmap::Sparse(key.sparse());
    match action {
        Action::Read(id) => {
            let _ = (key.get(id.get()), bitmap.select(id.get()), bitmap.last());
            let keys = [Key { name: b"k", value: Some(bitmap) }];
            let mut export = tasks::export_numbers(&Planner::new(&keys, LIMITS), Text::None)?;
            with_engine(|engine| drop(export.run(&keys, engine)));
        }
        Action::Write(mut amounts, adds) => {
            amounts.sort_by_key(|(id, ..)| id.get());
            let by_id =
                amounts.iter().map(|&(id, amount, shift)| (id.get(), amount >> (shift % 64)));
            let (effect, mut last) = (if adds { Effect::Add } else { Effect::Replace }, None);
            NumberEdit::plan(key, by_id, effect, &LIMITS, |number| last = Some(number))?
                .apply(value)?;
            if let Some((id, ..)) = amounts.last().filter(|_| is_sound) {
                assert_eq!(open(value)?.get(id.get()), Ok(last));
            }
        }
        Action::Remove(id, more) => {
            let spans = [Span { first: id.get(), last: id.get() + u64::from(more) }];
            SpanEdit::plan(bitmap, &spans, false, &LIMITS)?.apply(value)?;
        }
        Action::Pack => *value = Builder::repack(key.sparse())?.to_vec(bitmap.length()),
        Action::Repair(stray) => {
            if let Some(repair) = Repair::of(&[&value[..], &stray].concat(), &Limits::NONE)? {
                *value = repair.builder.to_vec(repair.length);
            }
            assert!(verifies(value), "a repair is sound");
        }
        Action::Import(rest) => {
            let bytes = [b"BMNUM\x01", &rest[..]].concat();
            let fresh = Fresh::of_numbers(&Records::open(Text::None, &bytes, &LIMITS)?, &LIMITS)?;
            *value = vec![0; fresh.size()];
            fresh.write(value);
            assert!(verifies(value), "an import is sound");
        }
        Action::Parse(text) => {
            let (decimals, constant) = (key.decimals(), Decimal::parse(&text));
            let units = decimals.parse(&text)?;
            assert_eq!(constant.map(|constant| constant.ceil(decimals)), Some(units.into()));
            assert_eq!(decimals.parse(decimals.format(units.into()).as_bytes()), Ok(units));
        }
    }
    Ok(())
}
