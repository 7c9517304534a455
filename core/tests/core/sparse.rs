//! The sparse encoding against CRoaring, with edits aimed at the containers' thresholds.

use bitmill_core::bitmap::Merge;
use bitmill_core::bitmap::edit::{SpanEdit, write_bits};
use bitmill_core::format::portable::{Format, Import, Text};
use bitmill_core::format::sparse::{ARRAY_MAX, Builder, Sparse, Verifier};
use bitmill_core::kernels::Op;
use bitmill_core::{Bitmap, Buffer, Damage, Encoding, Limits, Span};
use croaring::{Bitmap64, Portable};
use fastrand::Rng;

use crate::for_seeds;
use crate::portable::{import, random_set};

struct Pair {
    value: Vec<u8>,
    oracle: Bitmap64,
}

impl Pair {
    fn new() -> Self {
        Self { value: Sparse::empty().into(), oracle: Bitmap64::new() }
    }

    fn sparse(&self) -> Sparse<'_> {
        Sparse::open(&self.value).unwrap()
    }

    fn set(&mut self, id: u64, on: bool) {
        let changed = if on { self.oracle.add_checked(id) } else { self.oracle.remove_checked(id) };
        assert_eq!(write_bits(&mut self.value, [(id, on)], id).unwrap().flipped, changed);
        assert!(self.value.len() <= 2 * self.sparse().packed_size());
    }

    fn set_spans(&mut self, mut spans: Vec<Span>, on: bool) {
        let (count_before, size_before) = (self.oracle.cardinality(), self.sparse().packed_size());
        for &Span { first, last } in &spans {
            if on {
                self.oracle.add_range(first..=last)
            } else {
                self.oracle.remove_range(first..=last)
            }
        }
        Span::normalize(&mut spans);
        let edit =
            SpanEdit::plan(Bitmap::Sparse(self.sparse()), &spans, on, &Limits::NONE).unwrap();
        let promised = size_before + edit.cost.new_bytes;
        assert_eq!(
            edit.apply(&mut self.value).unwrap(),
            self.oracle.cardinality().abs_diff(count_before)
        );
        assert!(self.sparse().packed_size() <= promised);
        assert!(self.value.len() <= 2 * self.sparse().packed_size());
    }

    fn merge(&mut self, more: &Bitmap64) {
        let (before, value_before) = (self.oracle.cardinality(), self.value.clone());
        self.oracle.or_inplace(more);
        let added = merge(&mut self.value, more, &Limits::NONE).unwrap();
        assert_eq!(added, self.oracle.cardinality() - before);
        assert!(added > 0 || self.value == value_before);
        assert!(self.value.len() <= 2 * self.sparse().packed_size());
    }

    fn check(&self, rng: &mut Rng) {
        let (sparse, oracle) = (self.sparse(), &self.oracle);
        let bitmap = Bitmap::Sparse(sparse);
        sparse.verify().unwrap();
        assert_eq!(
            (sparse.count(), sparse.last().unwrap()),
            (oracle.cardinality(), oracle.maximum())
        );
        let exported =
            crate::portable::export_within(bitmap, Format::Roaring64, Text::None, &Limits::NONE)
                .unwrap();
        assert!(Bitmap64::try_deserialize::<Portable>(&exported).unwrap() == *oracle);
        // However it came about, one set has one packed form.
        let imported =
            import(Format::Roaring64, &oracle.serialize::<Portable>(), Encoding::Sparse).unwrap();
        let length = Sparse::open(&imported).unwrap().length();
        assert!(Builder::repack(sparse).unwrap().to_vec(length) == imported);
        assert_eq!(imported.len(), sparse.packed_size());

        for _ in 0..20 {
            let n = rng.u64(..=oracle.cardinality());
            assert_eq!(sparse.select(n).unwrap(), oracle.select(n));
            let id = oracle.select(n).unwrap_or(0).saturating_add_signed(rng.i64(-2..3));
            assert_eq!(
                (bitmap.get(id).unwrap(), sparse.rank(id).unwrap()),
                (oracle.contains(id), oracle.rank(id))
            );
            let near = Span { first: id, last: id.saturating_add(300) };
            for bit in [false, true] {
                assert_eq!(
                    bitmap.find(bit, near).unwrap(),
                    (id..=near.last).find(|&id| oracle.contains(id) == bit)
                );
            }
        }
    }
}

fn merge(value: &mut Vec<u8>, more: &Bitmap64, limits: &Limits) -> bitmill_core::Result<u64> {
    let bytes = more.serialize::<Portable>();
    let import = Import::open(Format::Roaring64, Text::None, &bytes, limits)?;
    Merge::plan(import, Bitmap::open(value)?, limits)?.apply(value)
}

fn chunk_start(rng: &mut Rng) -> u64 {
    [0, 1, 2, 1 << 16, (1 << 48) - 1][rng.usize(..5)] << 16
}

#[test]
fn random_edits_near_every_threshold() {
    for_seeds(60, |rng| {
        let mut pair = Pair::new();
        for _ in 0..25 {
            let (base, on) = (chunk_start(rng), rng.u8(..3) > 0);
            // Counts and run lengths at which a container changes its kind.
            let count = [4, 5, 4096, ARRAY_MAX.into(), ARRAY_MAX as u64 / 2][rng.usize(..5)]
                + rng.u64(..3)
                - 1;
            let (stride, length) = (rng.u64(4..15), rng.u64(..3));
            let pattern = (0..count)
                .map(|n| Span { first: base + n * stride, last: base + n * stride + length });
            let first = base + [0, 65_535, rng.u64(..65_536)][rng.usize(..3)];
            match rng.u8(..4) {
                0 => pair.set_spans(pattern.collect(), on),
                1 => pair.set_spans(
                    vec![Span { first, last: first.saturating_add(rng.u64(..140_000)) }],
                    on,
                ),
                2 => pair.set_spans(vec![Span::of_chunk(base >> 16)], on),
                _ => pair.set_spans(
                    (0..rng.u8(1..12)).map(|_| Span::single(base + rng.u64(..40))).collect(),
                    on,
                ),
            }
            for _ in 0..40 {
                pair.set(base + [rng.u64(..30), 65_535 - rng.u64(..3)][rng.usize(..2)], rng.bool());
            }
            pair.check(rng);
        }
    });
}

#[test]
fn one_container_through_every_kind_and_back() {
    let (mut pair, mut rng) = (Pair::new(), Rng::with_seed(1));
    let mut ids: Vec<u64> = (0..65_536).collect();
    for on in [true, false] {
        rng.shuffle(&mut ids);
        for (index, &id) in ids.iter().enumerate() {
            pair.set(id, on);
            if index % 1024 < 2 {
                pair.check(&mut rng);
            }
        }
    }
    assert!(pair.value.len() < 2 * Sparse::empty().len());
}

#[test]
fn scattered_ids_split_pages_and_give_space_back() {
    for_seeds(6, |rng| {
        let (mut pair, mut ids) =
            (Pair::new(), (0..20_000).map(|_| rng.u64(..)).collect::<Vec<_>>());
        match rng.u8(..3) {
            0 => ids.sort(),
            1 => ids.sort_by(|a, b| b.cmp(a)),
            _ => {}
        }
        for on in [true, false] {
            for batch in ids.chunks(2000) {
                let (singly, together) = batch.split_at(rng.usize(..batch.len()));
                singly.iter().for_each(|&id| pair.set(id, on));
                pair.set_spans(together.iter().map(|&id| Span::single(id)).collect(), on);
                pair.check(rng);
            }
            rng.shuffle(&mut ids);
        }
        assert!(pair.value.len() < 2 * Sparse::empty().len());
    });
}

#[test]
fn merges_of_every_kind_of_container_into_every_other() {
    for_seeds(25, |rng| {
        let mut pair = Pair::new();
        // A large value takes small merges in place, and a small one is rewritten.
        if rng.bool() {
            pair.merge(&(0..20_000).map(|_| rng.u64(..)).collect());
        }
        for _ in 0..8 {
            let more = random_set(rng, &[0, 1, 2, 1 << 16, (1 << 48) - 1]);
            pair.merge(&more);
            pair.merge(&more);
            pair.check(rng);
        }
    });
}

#[test]
fn merging_one_id_follows_the_smaller_side() {
    let (mut pair, mut rng) = (Pair::new(), Rng::with_seed(2));
    pair.merge(&(0..100_000).map(|_| rng.u64(..)).collect());
    let little = Limits { work: 20_000, new_bytes: 64, ..Limits::NONE };
    assert_eq!(merge(&mut pair.value, &Bitmap64::of(&[77]), &little), Ok(1));
}

#[test]
fn a_full_value_takes_ids_that_it_has_and_blames_no_span_for_others() {
    let mut pair = Pair::new();
    pair.merge(&(0..400 << 16).step_by(100).collect());
    let full = Limits { value_len: 2 * pair.sparse().packed_size(), ..Limits::NONE };
    assert_eq!(merge(&mut pair.value, &(0..1 << 16).step_by(100).collect(), &full), Ok(0));
    let refusals = [
        merge(&mut pair.value, &Bitmap64::of(&[1 << 50]), &full).unwrap_err(),
        SpanEdit::plan(Bitmap::Sparse(pair.sparse()), &[Span::single(1 << 50)], true, &full)
            .unwrap_err(),
    ];
    for refusal in refusals.map(|error| error.to_string()) {
        assert!(refusal.contains("more keys") && !refusal.contains("span"), "{refusal}");
    }
}

/// Counts the times that the server would have to allocate.
struct Counted(Vec<u8>, usize);

impl Buffer for Counted {
    fn bytes(&self) -> &[u8] {
        &self.0
    }

    fn bytes_mut(&mut self) -> &mut [u8] {
        &mut self.0
    }

    fn resize(&mut self, len: usize) {
        self.1 += usize::from(len != self.0.len());
        self.0.resize(len, 0);
    }
}

#[test]
fn a_growing_value_stays_near_its_packed_size_and_is_seldom_resized() {
    let mut rng = Rng::with_seed(4);
    for highest in [1 << 20, 1 << 22, 1 << 26, 1 << 31, u64::MAX] {
        for ascends in [false, true] {
            let mut ids: Vec<_> = (0..100_000).map(|_| rng.u64(..highest)).collect();
            if ascends {
                ids.sort();
            }
            let mut value = Counted(Sparse::empty().into(), 0);
            for &id in &ids {
                write_bits(&mut value, [(id, true)], id).unwrap();
                assert!(
                    2 * value.0.len() <= 3 * Sparse::open(&value.0).unwrap().packed_size() + 32
                );
            }
            assert!(value.1 < 120, "{} times, up to {highest}", value.1);
            Pair { value: value.0, oracle: Bitmap64::of(&ids) }.check(&mut rng);
        }
    }
}

#[test]
fn a_check_in_steps_finds_what_a_whole_one_does() {
    let (mut pair, mut rng) = (Pair::new(), Rng::with_seed(3));
    (0..6000).for_each(|_| pair.set(rng.u64(..1 << 26), true));
    let mut damaged = 0;
    for _ in 0..300 {
        let mut value = pair.value.clone();
        value[rng.usize(64..pair.value.len())] ^= 1 << rng.u8(..8);
        let whole = Sparse::open(&value).unwrap().verify();
        let (mut verifier, mut steps) = (Verifier::default(), 0);
        let stepped = loop {
            // The bytes may move between steps.
            value = value.clone();
            steps += 1;
            match verifier.advance(Sparse::open(&value).unwrap(), 1) {
                Ok(false) => {}
                end => break end.map(drop),
            }
        };
        assert_eq!(stepped, whole);
        assert!(whole.is_err() || steps == pair.sparse().pages());
        damaged += usize::from(whole.is_err());
    }
    assert!((100..300).contains(&damaged), "{damaged}");
}

#[test]
fn a_stock_bitop_of_two_values_with_the_same_totals_is_caught() {
    let spread = |last| (0..50).map(|n| n * 3).chain([last, 999]).collect::<Vec<u64>>();
    for sets in [[vec![1, 2, 3], vec![1, 2, 4]], [spread(601), spread(602)]] {
        let ways: [fn(&mut Pair, &[u64]); 3] = [
            |pair, ids| pair.merge(&Bitmap64::of(ids)),
            |pair, ids| ids.iter().for_each(|&id| pair.set(id, true)),
            |pair, ids| pair.set_spans(ids.iter().copied().map(Span::single).collect(), true),
        ];
        for add in ways {
            let [a, b] = sets.each_ref().map(|ids| {
                let mut pair = Pair::new();
                add(&mut pair, ids);
                pair.value
            });
            for op in [Op::Or, Op::And] {
                let mixed: Vec<_> = a.iter().zip(&b).map(|(&a, &b)| op.apply(a, b)).collect();
                let damage = Damage("its header does not match its checksum");
                assert_eq!(Bitmap::open(&mixed).unwrap_err(), damage.into());
            }
        }
    }
}
