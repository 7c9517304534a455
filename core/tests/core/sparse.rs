//! The sparse encoding against CRoaring, with edits aimed at the containers' thresholds.

use bitmill_core::bitmap::edit::{SpanEdit, write_bits};
use bitmill_core::format::portable::{self, Format};
use bitmill_core::format::sparse::{ARRAY_MAX, Builder, Sparse};
use bitmill_core::{Bitmap, Limits, Span};
use croaring::{Bitmap64, Portable};
use fastrand::Rng;

use crate::for_seeds;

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

    fn check(&self, rng: &mut Rng) {
        let (sparse, oracle) = (self.sparse(), &self.oracle);
        let bitmap = Bitmap::Sparse(sparse);
        sparse.verify().unwrap();
        assert_eq!(
            (sparse.count(), sparse.last().unwrap()),
            (oracle.cardinality(), oracle.maximum())
        );
        let exported = portable::export(Format::Roaring64, bitmap, &Limits::NONE).unwrap();
        assert!(Bitmap64::try_deserialize::<Portable>(&exported).unwrap() == *oracle);
        // However it came about, one set has one packed form.
        let imported =
            portable::import(Format::Roaring64, &oracle.serialize::<Portable>(), &Limits::NONE)
                .unwrap();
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
fn malformed_portable_input_is_refused() {
    let import = |format, bytes: &[u8]| {
        portable::import(format, bytes, &Limits::NONE).map(drop).map_err(|e| e.to_string())
    };
    let sound = Bitmap64::of(&[1, 2, 1 << 40]).serialize::<Portable>();
    assert_eq!(import(Format::Roaring64, &sound), Ok(()));
    assert!((0..sound.len()).all(|len| import(Format::Roaring64, &sound[..len]).is_err()));
    assert!(
        import(Format::Roaring64, &[&sound[..], b"x"].concat())
            .unwrap_err()
            .contains("1 bytes follow")
    );
    assert!(import(Format::Roaring32, &sound).is_err());
    let bucket = &Bitmap64::of(&[7]).serialize::<Portable>()[8..];
    let twice = [&2u64.to_le_bytes(), bucket, bucket].concat();
    assert!(import(Format::Roaring64, &twice).unwrap_err().contains("out of order"));
}
