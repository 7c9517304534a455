//! Filters adopted from RedisBloom, against a model that keeps one `bool` for each bit. The server
//! tests compare with the real module.

use bitmill_core::bloom::dump::{FIRST_CURSOR, FirstChunk, load, scan};
use bitmill_core::bloom::{Added, Filter, Item, add_all};
use bitmill_core::{Limits, Result};
use fastrand::Rng;
use murmur2::{murmur2, murmur64a};

use crate::bloom::{assert_damage_is_caught, count_present, hashed};
use crate::for_seeds;

struct ModelLayer {
    bits: Vec<bool>,
    error: f64,
    capacity: u64,
    items: u64,
}

impl ModelLayer {
    fn probes(&self) -> u64 {
        (-self.error.log2()).ceil() as u64
    }
}

struct Model {
    layers: Vec<ModelLayer>,
    expansion: u32,
    is_wide_hash: bool,
    /// Older releases round each layer up to a power of two.
    is_rounded: bool,
    /// The lengths of the fixed part of the first chunk, and of each layer's part.
    dialect: (usize, usize),
}

impl Model {
    fn new(error: f64, capacity: u64, expansion: u32) -> Self {
        let (is_wide_hash, is_rounded, dialect) = (true, false, (20, 53));
        let mut model = Self { layers: Vec::new(), expansion, is_wide_hash, is_rounded, dialect };
        model.push(if expansion == 0 { error } else { error / 2.0 }, capacity);
        model
    }

    fn random(rng: &mut Rng) -> Self {
        let dialect = rng.choice([(16, 49), (20, 49), (20, 53)]).unwrap();
        let expansion = if dialect.0 == 16 { 2 } else { rng.u32(0..4) };
        let (is_wide_hash, is_rounded) = (rng.bool(), rng.bool());
        let mut model = Self { layers: Vec::new(), expansion, is_wide_hash, is_rounded, dialect };
        model.push(rng.choice([0.1, 0.005, 1e-7]).unwrap(), rng.u64(20..200));
        model
    }

    fn push(&mut self, error: f64, capacity: u64) {
        let bits = (capacity as f64 * -error.log2() / 2f64.ln()) as usize;
        let bits =
            if self.is_rounded { bits.next_power_of_two() } else { bits.next_multiple_of(8) };
        self.layers.push(ModelLayer { bits: vec![false; bits], error, capacity, items: 0 });
    }

    fn positions(&self, layer: &ModelLayer, item: &str) -> Vec<usize> {
        let hash = |seed: u64| match self.is_wide_hash {
            true => murmur64a(item.as_bytes(), seed),
            false => murmur2(item.as_bytes(), seed as u32).into(),
        };
        let first = hash(if self.is_wide_hash { 0xc6a4_a793_5bd1_e995 } else { 0x9747_b28c });
        let position = |probe: u64| first.wrapping_add(probe.wrapping_mul(hash(first))) as usize;
        (0..layer.probes()).map(|probe| position(probe) % layer.bits.len()).collect()
    }

    fn contains(&self, item: &str) -> bool {
        let has = |layer| self.positions(layer, item).iter().all(|&bit| layer.bits[bit]);
        self.layers.iter().any(has)
    }

    /// Stops when a filter that does not scale is full.
    fn add(&mut self, items: &[String]) {
        for item in items {
            let last = self.layers.last().unwrap();
            if self.contains(item) || (last.items == last.capacity && self.expansion == 0) {
                continue;
            }
            if last.items == last.capacity {
                self.push(last.error / 2.0, last.capacity * u64::from(self.expansion));
            }
            let positions = self.positions(self.layers.last().unwrap(), item);
            let last = self.layers.last_mut().unwrap();
            positions.into_iter().for_each(|bit| last.bits[bit] = true);
            last.items += 1;
        }
    }

    fn total(&self, part: fn(&ModelLayer) -> u64) -> u64 {
        self.layers.iter().map(part).sum()
    }

    fn first_chunk(&self) -> Vec<u8> {
        let options = u32::from(!self.is_rounded)
            + 4 * u32::from(self.is_wide_hash)
            + 8 * u32::from(self.expansion == 0);
        let mut chunk = self.total(|layer| layer.items).to_le_bytes().to_vec();
        chunk.extend(
            [self.layers.len() as u32, options, self.expansion].map(u32::to_le_bytes).concat(),
        );
        chunk.truncate(self.dialect.0);
        for layer in &self.layers {
            let bits = layer.bits.len() as u64;
            chunk.extend([bits / 8, bits, layer.items].map(u64::to_le_bytes).concat());
            chunk.extend([layer.error, 0.0].map(f64::to_le_bytes).concat());
            chunk.extend((layer.probes() as u32).to_le_bytes());
            chunk.extend(&layer.capacity.to_le_bytes()[..self.dialect.1 - 45]);
            chunk.push(if self.is_rounded { bits.ilog2() as u8 } else { 0 });
        }
        chunk
    }

    /// The later chunks with their cursors, each of at most `len` bytes.
    fn chunks(&self, len: usize) -> Vec<(i64, Vec<u8>)> {
        let pack = |bits: &[bool]| bits.iter().rfold(0, |byte, &bit| byte << 1 | u8::from(bit));
        let mut cursor = FIRST_CURSOR;
        let number = |bits: &[bool]| {
            cursor += bits.len() as i64 / 8;
            (cursor, bits.chunks(8).map(pack).collect())
        };
        self.layers.iter().flat_map(|layer| layer.bits.chunks(len * 8)).map(number).collect()
    }

    fn adopt(&self, chunk_len: usize) -> Vec<u8> {
        let mut value = begin(&self.first_chunk()).unwrap();
        for (cursor, chunk) in self.chunks(chunk_len) {
            assert_refused(Filter::open(&value), "half loaded");
            load(&mut value, cursor, &chunk).unwrap();
        }
        value
    }
}

fn begin(first_chunk: &[u8]) -> Result<Vec<u8>> {
    let first = FirstChunk::parse(first_chunk, None, &Limits::NONE)?;
    let mut value = vec![0; first.size()];
    first.write(&mut value);
    Ok(value)
}

fn names(numbers: std::ops::Range<usize>) -> Vec<String> {
    numbers.map(|number| format!("{}{number}", "é".repeat(number % 11))).collect()
}

#[track_caller]
fn assert_refused<T>(result: Result<T>, cause: &str) {
    let message = result.err().expect("it is refused").to_string();
    assert!(message.contains(cause), "{message}");
}

#[test]
fn an_adopted_filter_answers_as_the_original_and_goes_on() {
    for_seeds(120, |rng| {
        let (mut model, names) = (Model::random(rng), names(0..1500));
        model.add(&names[..rng.usize(..500)]);
        let mut value = model.adopt(rng.usize(1..300));
        assert!(value == model.adopt(1 << 20));

        let (filter, items) = (Filter::open(&value).unwrap(), hashed(&names));
        let mut flags = vec![false; items.len()];
        filter.flag_present(&items, &mut flags).unwrap();
        for ((name, &item), &flag) in names.iter().zip(&items).zip(&flags) {
            assert_eq!((flag, filter.contains(item)), (model.contains(name), Ok(flag)), "{name}");
        }
        let (count, capacity) = (filter.items(), filter.capacity());
        assert_eq!(count, model.total(|layer| layer.items));
        assert_eq!(capacity, model.total(|layer| layer.capacity));
        assert_eq!(filter.layer_count(), model.layers.len());

        let outcomes = add_all(&mut value, &items, &Limits::NONE).unwrap().outcomes;
        let new = outcomes.iter().filter(|&&outcome| outcome == Added::New).count() as u64;
        let filter = Filter::open(&value).unwrap();
        assert_eq!(filter.items(), count + new);
        assert!(outcomes.iter().zip(flags).all(|(&now, was)| !was || now == Added::Present));
        let mut taken = &items[..];
        if model.expansion == 0 {
            assert_eq!((outcomes.last(), filter.items()), (Some(&Added::Full), capacity));
            taken = &items[..outcomes.len() - 1];
        }
        assert_eq!(count_present(&value, taken), taken.len());

        let (cursor, body) = scan(filter, FIRST_CURSOR);
        let mut copy = begin(&scan(filter, 0).1).unwrap();
        load(&mut copy, cursor, &body).unwrap();
        assert!(copy == value);
    });
}

#[test]
fn capacity_grows_as_it_would_have() {
    for held in [0, 100, 250, 300] {
        let mut model = Model::new(1e-6, 100, 2);
        model.add(&names(0..held));
        let mut value = model.adopt(1 << 20);
        for name in names(held..1600) {
            add_all(&mut value, &[Item::new(name.as_bytes())], &Limits::NONE).unwrap();
            let filter = Filter::open(&value).unwrap();
            let totals = [100, 300, 700, 1500, 3100];
            assert_eq!(Some(filter.capacity()), totals.into_iter().find(|&n| n >= filter.items()));
        }
    }
}

#[test]
fn old_and_new_layers_share_the_error_rate() {
    let absent = names(1_000_000..1_100_000);
    for (expansion, held, total) in
        [(0, 1000, 5000), (0, 4900, 5000), (0, 5000, 5000), (2, 4000, 75_000), (2, 15_000, 75_000)]
    {
        let mut model = Model::new(0.01, 5000, expansion);
        model.add(&names(0..held));
        let mut value = model.adopt(1 << 20);
        add_all(&mut value, &hashed(&names(held..total)), &Limits::NONE).unwrap();
        let filter = Filter::open(&value).unwrap();
        let ceiling = filter.parameters().error;
        assert!((0.01..0.011).contains(&ceiling), "{ceiling}");
        assert!(filter.fill().unwrap().error_rate <= ceiling);
        assert!(count_present(&value, &hashed(&absent)) as f64 <= ceiling * 100_000.0 + 120.0);
    }
}

#[test]
fn damage_to_adopted_layers_is_caught() {
    let (mut model, names) = (Model::new(0.001, 30, 2), names(0..120));
    model.add(&names[..80]);
    let mut value = model.adopt(1 << 20);
    add_all(&mut value, &hashed(&names), &Limits::NONE).unwrap();
    assert_damage_is_caught(&value, &hashed(&names), 55 + 80..55 + 128);
}

#[test]
fn impossible_descriptions_are_refused() {
    let mut model = Model::new(0.01, 100, 2);
    model.add(&names(0..50));
    let sound = model.first_chunk();
    let cases: [(usize, &[u8], &str); 13] = [
        (0, &[51], "counts of items disagree"),
        (8, &[2], "nor the first chunk of a RedisBloom one"),
        (8, &[255; 4], "nor the first chunk of a RedisBloom one"),
        (12, &[16], "unknown options"),
        (20, &[0; 8], "impossible sub-filter"),
        (20, &[255; 8], "size limit"),
        (20, &(500u64 << 20).to_le_bytes(), "size limit"),
        (28, &[0; 8], "impossible sub-filter"),
        (28, &[255; 8], "impossible sub-filter"),
        (44, &f64::NAN.to_le_bytes(), "impossible sub-filter"),
        (60, &[255; 4], "impossible sub-filter"),
        (64, &[255; 8], "impossible sub-filter"),
        (72, &[64], "impossible sub-filter"),
    ];
    for (offset, bytes, cause) in cases {
        let mut chunk = sound.clone();
        chunk[offset..][..bytes.len()].copy_from_slice(bytes);
        assert_refused(begin(&chunk), cause);
    }
    (0..1024).for_each(|_| model.push(0.1, 10));
    assert_refused(begin(&model.first_chunk()), "at most 1024");
    let short_of_memory = Limits { room: 100, ..Limits::NONE };
    assert_refused(FirstChunk::parse(&sound, None, &short_of_memory), "maxmemory");
}

#[test]
fn a_refused_chunk_changes_nothing() {
    let mut model = Model::new(0.01, 100, 2);
    model.add(&names(0..290));
    let (mut value, mut chunks) = (begin(&model.first_chunk()).unwrap(), model.chunks(100));
    let refused = |value: &mut Vec<u8>, cursor, chunk: &[u8], cause| {
        let before = value.clone();
        assert_refused(load(value, cursor, chunk), cause);
        assert!(*value == before);
    };
    refused(&mut value, chunks[1].0, &chunks[1].1, "invalid offset");
    refused(&mut value, i64::MAX, b"x", "invalid offset");
    refused(&mut value, i64::MIN, b"x", "bad data");
    refused(&mut value, 201, &[255; 200], "Too big for current filter");

    let (last_cursor, last) = chunks.pop().unwrap();
    for (cursor, chunk) in &chunks {
        load(&mut value, *cursor, &vec![0; chunk.len()]).unwrap();
    }
    refused(&mut value, last_cursor, &last, "too few bits set");

    let mut value = begin(&model.first_chunk()).unwrap();
    load(&mut value, chunks[0].0, &chunks[0].1).unwrap();
    value[55 + 128 + 64] ^= 1;
    refused(&mut value, chunks[1].0, &chunks[1].1, "was altered");
}
