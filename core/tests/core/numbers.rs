//! Number keys against a map, with edits aimed at every change of width and of container.

use std::collections::BTreeMap;

use bitmill_core::bitmap::Fresh;
use bitmill_core::bitmap::edit::SpanEdit;
use bitmill_core::engine::{Answer, Engine, Planner, Workers};
use bitmill_core::format::portable::{Records, Text};
use bitmill_core::format::sparse::{Builder, Effect, NumberEdit, NumberKey, Repair, Sparse};
use bitmill_core::query::inputs::Key;
use bitmill_core::{Bitmap, Decimal, Decimals, Error, Limits, Result, Span, tasks};
use fastrand::Rng;

use crate::for_seeds;

type Model = BTreeMap<u64, i64>;

fn open(value: &[u8]) -> Result<NumberKey<'_>> {
    Bitmap::open(value)?.numbers().ok_or_else(Error::not_numbers)
}

/// Returns the number after each amount. The ids ascend.
fn write(value: &mut Vec<u8>, amounts: &[(u64, i64)], effect: Effect) -> Result<Vec<i64>> {
    let (key, mut told) = (open(value)?, Vec::new());
    let edit =
        NumberEdit::plan(key, amounts.iter().copied(), effect, &Limits::NONE, |n| told.push(n))?;
    edit.apply(value)?;
    Ok(told)
}

fn remove(value: &mut Vec<u8>, spans: &[Span]) -> Result<u64> {
    SpanEdit::plan(Bitmap::open(value)?, spans, false, &Limits::NONE)?.apply(value)
}

fn contents(value: &[u8]) -> Result<Model> {
    let keys = [Key { name: b"k", value: Some(Bitmap::open(value)?) }];
    let mut export = tasks::export_numbers(&Planner::new(&keys, Limits::NONE), Text::None)?;
    let engine = Engine { workers: &Workers::default(), limits: Limits::NONE };
    let Answer::Text(bytes) = export.run(&keys, &engine)? else { panic!("an export is text") };
    Ok(Records::open(Text::None, &bytes, &Limits::NONE)?.iter().collect())
}

fn packed(model: &Model, decimals: Decimals) -> Vec<u8> {
    let mut records = Records::with_capacity(decimals, model.len());
    model.iter().for_each(|(&id, &number)| records.push(id, number));
    let fresh = Fresh::of_numbers(&records, &Limits::NONE).unwrap();
    let mut value = vec![0; fresh.size()];
    assert_eq!(fresh.write(&mut value), model.len() as u64);
    value
}

struct Pair {
    value: Vec<u8>,
    model: Model,
}

impl Pair {
    fn new() -> Self {
        Self { value: Sparse::empty_with(Decimals::new(2).ok()).into(), model: Model::new() }
    }

    fn write(&mut self, mut amounts: Vec<(u64, i64)>, effect: Effect) {
        amounts.sort_by_key(|&(id, _)| id);
        let mut changed = Model::new();
        let after = |&(id, amount): &(u64, i64)| {
            let old = changed.get(&id).or(self.model.get(&id)).copied().unwrap_or(0);
            let new = if effect == Effect::Add { old.checked_add(amount)? } else { amount };
            changed.insert(id, new);
            Some(new)
        };
        let Some(expected) = amounts.iter().map(after).collect::<Option<Vec<_>>>() else {
            let before = self.value.clone();
            let error = write(&mut self.value, &amounts, effect).unwrap_err();
            return assert!(error.to_string().contains("overflow") && self.value == before);
        };
        assert_eq!(write(&mut self.value, &amounts, effect).unwrap(), expected);
        self.model.extend(changed);
    }

    fn remove(&mut self, mut spans: Vec<Span>) {
        Span::normalize(&mut spans);
        let members = |span: &Span| self.model.range(span.first..=span.last).map(|(&id, _)| id);
        let gone: Vec<_> = spans.iter().flat_map(members).collect();
        assert_eq!(remove(&mut self.value, &spans).unwrap(), gone.len() as u64);
        gone.iter().for_each(|id| assert!(self.model.remove(id).is_some()));
    }

    fn check(&self, rng: &mut Rng) {
        let key = open(&self.value).unwrap();
        let (sparse, last) = (key.sparse(), self.model.keys().next_back().copied());
        sparse.verify().unwrap();
        assert!(contents(&self.value).unwrap() == self.model);
        assert_eq!((sparse.count(), sparse.last().unwrap()), (self.model.len() as u64, last));
        assert!(2 * self.value.len() <= 3 * sparse.packed_size() + 32);
        // However they came about, the same numbers have one packed form.
        let repacked = Builder::repack(sparse).unwrap().to_vec(last.map_or(0, |id| id / 8 + 1));
        assert!(repacked == packed(&self.model, key.decimals()));
        let ids: Vec<_> = self.model.keys().copied().chain([0]).collect();
        for _ in 0..30 {
            let id = rng.choice(&ids).unwrap().saturating_add_signed(rng.i64(-1..2));
            assert_eq!(key.get(id).unwrap(), self.model.get(&id).copied());
            assert_eq!(Bitmap::Sparse(sparse).get(id).unwrap(), self.model.contains_key(&id));
        }
    }
}

/// A number that fits in `width` bytes, and is often at an end of them.
fn number_of(rng: &mut Rng, width: u32) -> i64 {
    let Some(bits) = (width * 8).checked_sub(1) else { return 1 };
    let most = i64::MAX >> (63 - bits);
    [0, 1, -1, most, !most, rng.i64(!most..=most)][rng.usize(..6)]
}

const WIDTHS: [u32; 5] = [0, 1, 2, 4, 8];

#[test]
fn every_width_becomes_every_wider_one_at_each_threshold() {
    let mut rng = Rng::with_seed(1);
    let mut positions: Vec<u64> = (0..65_536).collect();
    for count in [1, 2, 3, 2047, 2048, 32_767, 32_768, 65_535] {
        for (index, narrow) in WIDTHS.into_iter().enumerate() {
            rng.shuffle(&mut positions);
            let (mut start, next) = (Pair::new(), positions[count]);
            let amounts = positions[..count].iter().map(|&id| (id, number_of(&mut rng, narrow)));
            start.write(amounts.collect(), Effect::Replace);
            for wide in WIDTHS.into_iter().skip(index) {
                let mut pair = Pair { value: start.value.clone(), model: start.model.clone() };
                let number = if wide == 0 { 1 } else { i64::MIN >> (64 - wide * 8) };
                pair.write(vec![(next, number)], Effect::Add);
                assert!(contents(&pair.value).unwrap() == pair.model);
                pair.remove(vec![Span::single(positions[0])]);
                pair.check(&mut rng);
            }
        }
    }
}

#[test]
fn random_amounts_refunds_and_removals() {
    for_seeds(40, |rng| {
        let (mut pair, widths) = (Pair::new(), &WIDTHS[..rng.usize(1..=5)]);
        for _ in 0..14 {
            let base = [0, 1, 1 << 16, (1 << 48) - 1][rng.usize(..4)] << 16;
            let (reach, width) = ([9, 3000, 65_536][rng.usize(..3)], *rng.choice(widths).unwrap());
            let count = [1, 3, 200, 2100, 50_000][rng.usize(..5)].min(2 * reach);
            let effect = if width > 0 && rng.bool() { Effect::Add } else { Effect::Replace };
            let amount = |rng: &mut Rng| (base + rng.u64(..reach), number_of(rng, width));
            if rng.u8(..4) > 0 {
                pair.write((0..count).map(|_| amount(rng)).collect(), effect);
            } else {
                let span = |first: u64| Span { first, last: first.saturating_add(reach / count) };
                pair.remove((0..count / 3 + 1).map(|_| span(amount(rng).0)).collect());
            }
            for _ in 0..30 {
                pair.write(vec![amount(rng)], effect);
            }
            pair.remove(vec![Span::single(amount(rng).0)]);
            pair.check(rng);
        }
    });
}

#[test]
fn scattered_ids_split_pages_and_give_space_back() {
    for_seeds(5, |rng| {
        let mut pair = Pair::new();
        let mut ids: Vec<_> =
            (0..6000).map(|_| rng.u64(..) >> rng.choice([0, 38]).unwrap()).collect();
        for batch in ids.chunks(1000) {
            let (singly, together) = batch.split_at(rng.usize(..batch.len()));
            let mut amount = |&id: &u64| (id, number_of(rng, WIDTHS[id as usize % 5]));
            singly.iter().for_each(|id| pair.write(vec![amount(id)], Effect::Replace));
            pair.write(together.iter().map(amount).collect(), Effect::Replace);
            pair.check(rng);
        }
        rng.shuffle(&mut ids);
        for batch in ids.chunks(1000) {
            let (singly, together) = batch.split_at(rng.usize(..batch.len()));
            singly.iter().for_each(|&id| pair.remove(vec![Span::single(id)]));
            pair.remove(together.iter().copied().map(Span::single).collect());
            pair.check(rng);
        }
        assert!(pair.value.len() < 2 * Sparse::empty().len());
    });
}

/// Inline entries, arrays and a bitset, of several widths, edited so that they have spare room.
fn mixed(rng: &mut Rng) -> Pair {
    let mut pair = Pair::new();
    pair.write((0..2100).map(|id| (id * 3, 1)).collect(), Effect::Add);
    for _ in 0..700 {
        let id = rng.u64(1 << 16..200 << 16);
        pair.write(vec![(id, number_of(rng, WIDTHS[(id >> 16) as usize % 5]))], Effect::Replace);
    }
    pair
}

#[test]
fn a_forged_value_gives_errors_and_never_a_panic() {
    for_seeds(3, |rng| {
        let sound = mixed(rng).value;
        let mut refused = 0;
        for _ in 0..500 {
            let mut value = sound.clone();
            for _ in 0..rng.u8(1..40) {
                value[rng.usize(64..sound.len())] ^= 3 << rng.u8(..7);
            }
            let mut amounts: Vec<_> =
                (0..rng.u8(1..60)).map(|_| (rng.u64(..200 << 16), rng.i64(-200..200))).collect();
            amounts.sort();
            drop((contents(&value), open(&value).unwrap().get(amounts[0].0)));
            refused += usize::from(write(&mut value, &amounts, Effect::Replace).is_err());
            drop(remove(&mut value, &[Span { first: amounts[0].0, last: amounts[0].0 + 99_999 }]));
            drop(Repair::of(&value, &Limits::NONE));
        }
        assert!(refused > 10, "{refused}");
    });
}

#[test]
fn a_repair_keeps_true_numbers_and_reports_every_loss() {
    for_seeds(2, |rng| {
        let (Pair { value, model }, mut shown) = (mixed(rng), 0);
        let chunks = |model: &Model| {
            model.keys().map(|id| id >> 16).collect::<std::collections::BTreeSet<_>>()
        };
        for _ in 0..1500 {
            let mut damaged = value.clone();
            damaged[rng.usize(..value.len())] ^= 1 << rng.u8(..8);
            // A stock SETBIT past the end sets a bit that has no number.
            damaged.extend(&[0, 0xff][..rng.usize(..3)]);
            let Some(repair) = Repair::of(&damaged, &Limits::NONE).unwrap() else { continue };
            let mended = repair.builder.to_vec(repair.length);
            assert_eq!(open(&mended).unwrap().sparse().verify(), Ok(()));
            let kept = contents(&mended).unwrap();
            let lost = (chunks(&model).len() - chunks(&kept).len()) as u64;
            assert_eq!((repair.added, repair.dropped), (0, lost));
            // A flip inside a number or a position may spell another sound one, which cannot show.
            let untrue = kept.iter().filter(|&(id, number)| model.get(id) != Some(number)).count();
            assert!(untrue <= usize::from(damaged.len() > value.len()));
            shown += usize::from(lost > 0);
        }
        assert!(shown > 300, "{shown}");
    });
}

#[test]
fn amounts_are_exact_or_refused() {
    let two = Decimals::new(2).unwrap();
    for (text, units) in [
        ("12.5", 1250),
        (" +0012.500 ", 1250),
        ("-.05", -5),
        ("7.", 700),
        ("-0.0", 0),
        ("92233720368547758.07", i64::MAX),
        ("-92233720368547758.08", i64::MIN),
    ] {
        assert_eq!(two.parse(text.as_bytes()), Ok(units), "{text}");
        assert_eq!(two.parse(two.format(units.into()).as_bytes()), Ok(units));
    }
    let refusal = |text: &str| two.parse(text.as_bytes()).unwrap_err().to_string();
    for text in ["", ".", "-", "1,5", "1e3", "1.2.3", "nan", "--1", "1 000", "$5"] {
        assert!(refusal(text).contains("must be a decimal number"), "{text}");
    }
    assert!(refusal("0.125").contains("never rounded"));
    assert!(refusal("92233720368547758.08").contains("overflow"));
    assert!(refusal(&"9".repeat(99)).contains("overflow"));
    assert_eq!([0, -5, i128::MIN].map(|units| two.format(units))[..2], ["0.00", "-0.05"]);
    assert!(Decimals::new(10).is_err());
}

#[test]
fn a_constant_lies_between_its_floor_and_its_ceiling() {
    let two = Decimals::new(2).unwrap();
    for (text, shown, floor, ceil) in [
        ("01.50", "1.5", 150, 150),
        ("1.505", "1.505", 150, 151),
        ("-.001", "-0.001", -1, 0),
        ("-0", "0", 0, 0),
    ] {
        let constant = Decimal::parse(text.as_bytes()).unwrap();
        assert_eq!(
            (&*constant.to_string(), constant.floor(two), constant.ceil(two)),
            (shown, floor, ceil)
        );
    }
    assert_eq!(Decimal::parse(&[b'9'; 99]).unwrap().floor(two), i128::MAX);
}
