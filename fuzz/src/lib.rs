//! What the fuzz targets share. Any panic, hang or runaway allocation is a finding.

use bitmill_core::bitmap::Fresh;
use bitmill_core::bloom::{Blueprint, Filter, Item, Parameters, add_all, merge};
use bitmill_core::engine::{Answer, Engine, Planner, Workers};
use bitmill_core::format::portable::{Format, Import, Text};
use bitmill_core::format::sparse::Sparse;
use bitmill_core::query::inputs::Key;
use bitmill_core::{Bitmap, Encoding, Error, Limits, Result, tasks};
use twox_hash::XxHash3_64;

/// Low enough that whatever they allow is quick.
pub const LIMITS: Limits = Limits {
    work: 50 << 20,
    value_len: 1 << 20,
    new_bytes: 1 << 20,
    room: usize::MAX,
    cells: 10_000,
};

pub fn with_engine(work: impl FnOnce(&Engine)) {
    work(&Engine { workers: &Workers::default(), limits: LIMITS });
}

/// A line break in an error would corrupt the protocol.
pub fn check_message(error: &Error) {
    assert!(!error.to_string().contains(['\r', '\n', '\0']));
}

/// Offsets, which wrap around, and the bytes to put there.
pub type Patches = Vec<(u16, u8)>;

pub fn patch(value: &mut [u8], patches: &Patches) {
    for &(at, byte) in patches {
        value[usize::from(at) % value.len()] = byte;
    }
}

pub fn checksum(bytes: &[u8]) -> [u8; 4] {
    (XxHash3_64::oneshot(bytes) as u32).to_le_bytes()
}

/// Gives a header the right checksum again, as a forger could.
pub fn reseal(header: &mut [u8]) {
    let (fields, sum) = header.split_last_chunk_mut().expect("a whole header");
    *sum = checksum(fields);
}

/// The items 1, 11, 111 and so on, which have every length.
fn ones(count: u8) -> Vec<Item<'static>> {
    (0..count.into()).map(|len| Item::new(&[b'1'; 256][..len])).collect()
}

/// A small filter that holds `items` items.
pub fn sound_filter(items: u8) -> Vec<u8> {
    let parameters = Parameters { error: 0.001, capacity: 20, expansion: 2 };
    let blueprint = Blueprint::new(parameters, &LIMITS).expect("it is small");
    let mut value = vec![0; blueprint.size()];
    blueprint.write(&mut value);
    add_all(&mut value, &ones(items), &LIMITS).expect("it is sound");
    value
}

/// The dump of a RedisBloom filter of three layers: each chunk with its cursor.
pub fn redisbloom_dump() -> Vec<(i64, Vec<u8>)> {
    let mut rest = &include_bytes!("../../tests/fixtures/redisbloom-8.bin")[..];
    let next = || {
        let [cursor, len] = [rest.split_off(..4)?, rest.split_off(..4)?]
            .map(|field| u32::from_le_bytes(field.try_into().unwrap()));
        Some((cursor.into(), rest.split_off(..len as usize)?.to_vec()))
    };
    std::iter::from_fn(next).collect()
}

/// Reads, merges and grows a value that may be anything.
pub fn use_filter(mut value: Vec<u8>) {
    let Ok(filter) = Filter::open(&value) else { return };
    let _ = (filter.fill(), filter.flag_present(&ones(40), &mut [false; 40]));
    let _ = (filter.contains(ones(1)[0]), filter.capacity(), filter.parameters());
    let _ = merge(&[(b"a", filter), (b"b", filter)], &LIMITS);
    let _ = add_all(&mut value, &ones(200), &LIMITS);
    Filter::open(&value).expect("adding keeps a filter readable");
}

fn import(
    format: Format,
    text: Text,
    data: &[u8],
    encoding: Encoding,
    limits: &Limits,
) -> Result<Vec<u8>> {
    let fresh = Fresh::plan(Import::open(format, text, data, limits)?, encoding, limits)?;
    let mut value = vec![0; fresh.size()];
    fresh.write(&mut value);
    Ok(value)
}

/// `data` is refused, or becomes a sound value that leaves and comes back the same, in either
/// encoding.
pub fn use_import(format: Format, text: Text, data: &[u8]) {
    let load = |encoding| import(format, text, data, encoding, &LIMITS).inspect_err(check_message);
    let Ok(value) = load(Encoding::Sparse) else { return };
    let sparse = Sparse::open(&value).unwrap();
    sparse.verify().unwrap();
    let exported = export(Bitmap::Sparse(sparse), format, text, &Limits::NONE).unwrap();
    assert!(import(format, text, &exported, Encoding::Sparse, &Limits::NONE).unwrap() == value);
    if let Ok(plain) = load(Encoding::Plain) {
        assert!(export(Bitmap::Plain(&plain), format, text, &Limits::NONE).unwrap() == exported);
    }
}

/// Exports a bitmap by the task that the server runs.
pub fn export(bitmap: Bitmap, format: Format, text: Text, limits: &Limits) -> Result<Vec<u8>> {
    let keys = [Key { name: b"key", value: Some(bitmap) }];
    let engine = Engine { workers: &Workers::default(), limits: *limits };
    match tasks::export(&Planner::new(&keys, *limits), format, text)?.run(&keys, &engine)? {
        Answer::Text(data) => Ok(data),
        other => panic!("an export gave {other:?}"),
    }
}
