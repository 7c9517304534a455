//! Writes to bitmaps. Each step changes the model first, and then the server.

use bitmill_harness::split;
use bitmill_model::{Answer, Bitmap, FieldType, Motion, Set};

use super::state::{Step, Workload};
use crate::model::portable;

pub const STEPS: &[Step] = &[
    setbit,
    stock_setbit,
    stock_set,
    stock_copy,
    stock_del,
    bitfield,
    add,
    add_in_a_script,
    add_a_high_id,
    remove,
    |work| store(work, false),
    |work| store(work, true),
    bitop,
    bitop_not,
    convert,
    import,
    repair,
];

fn setbit(work: &mut Workload) {
    let ((key, argument), id, bit) = (work.key_and_argument(), work.id(), work.rng.bool());
    let old = work.bitmap_mut(&key).set(id, bit);
    work.expect(format!("BM.SETBIT {argument} {id} {}", u8::from(bit)), old);
}

fn stock_setbit(work: &mut Workload) {
    let key = work.key();
    if work.keys.bitmap(&key).is_sparse {
        return stock_set(work);
    }
    let (id, bit) = (work.id(), work.rng.u8(..4) > 0);
    let old = work.keys.0.entry(key.clone()).or_default().set(id, bit);
    work.expect(format!("SETBIT {key} {id} {}", u8::from(bit)), old);
}

fn stock_set(work: &mut Workload) {
    let (key, ids) = (work.key(), work.schema.shape.set(&mut work.rng, false));
    let bitmap = Bitmap::of(ids, false).unwrap_or_default();
    let line = split("SET").arg(&key).arg(bitmap.to_plain());
    work.keys.put(&key, Some(bitmap));
    work.expect(line, "OK");
}

fn stock_copy(work: &mut Workload) {
    let (from, to) = (work.key(), work.key());
    let Some(bitmap) = work.keys.0.get(&from).cloned().filter(|_| from != to) else { return };
    work.keys.put(&to, Some(bitmap));
    if work.rng.u8(..3) > 0 {
        return work.expect(format!("COPY {from} {to} REPLACE"), 1);
    }
    work.keys.put(&from, None);
    work.expect(format!("RENAME {from} {to}"), "OK");
}

fn stock_del(work: &mut Workload) {
    let key = work.key();
    let existed = work.keys.0.remove(&key).is_some();
    work.expect(format!("UNLINK {key}"), existed);
}

fn bitfield(work: &mut Workload) {
    let kind = FieldType { is_signed: work.rng.bool(), width: work.rng.u64(1..20) };
    let ((key, argument), field) = (work.key_and_argument(), work.id() / kind.width);
    let increment = work.rng.i128(-999..999);
    let bitmap = work.bitmap_mut(&key);
    let old = kind.value(&bitmap.ids, field);
    let new = kind.wrap(old + increment);
    for bit in 0..kind.width {
        bitmap.set((field + 1) * kind.width - 1 - bit, new >> bit & 1 == 1);
    }
    work.expect(
        format!("BM.BITFIELD {argument} GET {kind} #{field} INCRBY {kind} #{field} {increment}"),
        Answer::pair(old, new),
    );
}

/// Some ids and a span, and how they are written.
fn ids_and_span(work: &mut Workload, longest: u64) -> (Set, String) {
    let ids: Vec<_> = (0..work.rng.u8(1..30)).map(|_| work.id()).collect();
    let span = ids[0]..=ids[0] + work.rng.u64(..longest);
    let listed: String = ids.iter().map(|id| format!("{id} ")).collect();
    let text = format!("{listed}{}..{}", span.start(), span.end());
    (ids.into_iter().chain(span).collect(), text)
}

fn add(work: &mut Workload) {
    let ((key, argument), (ids, text)) = (work.key_and_argument(), ids_and_span(work, 60));
    let bitmap = work.bitmap_mut(&key);
    let added = ids.into_iter().filter(|&id| !bitmap.set(id, true)).count();
    work.expect_expiring(&key, format!("BM.ADD {argument} {{EX}} {text}"), added);
}

fn add_in_a_script(work: &mut Workload) {
    let ((key, argument), id) = (work.key_and_argument(), work.id());
    let old = work.bitmap_mut(&key).set(id, true);
    let script = "\"return redis.call('BM.ADD', KEYS[1], ARGV[1])\"";
    work.expect(format!("EVAL {script} 1 {argument} {id}"), !old);
}

fn add_a_high_id(work: &mut Workload) {
    let (key, id) = (format!("{}high", work.prefix), work.rng.u64(..300) << 55);
    let old = work.bitmap_mut(&key).set(id, true);
    work.expect(format!("BM.ADD {key} {id}"), !old);
}

fn remove(work: &mut Workload) {
    let group = work.rng.choice(&work.schema.groups).unwrap();
    let range = group.part(group.len - 3, 3);
    let ((ids, text), mut removed) = (ids_and_span(work, 500), 0);
    for name in range.names() {
        if let Some(bitmap) = work.keys.0.get_mut(&name) {
            removed += ids.iter().filter(|id| bitmap.ids.remove(id)).count();
        }
    }
    work.expect(format!("BM.REM {range} {text}"), removed);
}

fn store(work: &mut Workload, is_replayed: bool) {
    let ((key, argument), is_sparse) = (work.key_and_argument(), work.rng.bool());
    let query = work.schema.query(&mut work.rng, Motion::Still);
    let ids = query.ids(&work.keys).unwrap();
    let (count, encoding) = (ids.len(), if is_sparse { "SPARSE" } else { "PLAIN" });
    work.keys.put(&key, Bitmap::of(ids, is_sparse));
    let wrapper = if is_replayed { format!("BM.REPLAY {argument}") } else { String::new() };
    let line = format!("{wrapper} BM.STORE {argument} {{EX}} {encoding} {query}");
    work.expect_expiring(&key, line, count);
}

fn bitop(work: &mut Workload) {
    let [dest, left, right] = [(); 3].map(|()| work.key_and_argument());
    let (a, b) = (work.keys.bitmap(&left.0), work.keys.bitmap(&right.0));
    let (word, ids) = match work.rng.u8(..4) {
        0 => ("AND", &a.ids & &b.ids),
        1 => ("OR", &a.ids | &b.ids),
        2 => ("XOR", &a.ids ^ &b.ids),
        _ => ("DIFF", &a.ids - &b.ids),
    };
    let (len, is_sparse) = (a.len.max(b.len), a.is_sparse || b.is_sparse);
    work.keys.put(&dest.0, (len > 0).then_some(Bitmap { ids, len, is_sparse, numbers: None }));
    work.expect(format!("BM.BITOP {word} {} {} {}", dest.1, left.1, right.1), len);
}

/// The result has too many ids for the model to hold.
fn bitop_not(work: &mut Workload) {
    let (dest, (key, argument)) = (work.scratch("not"), work.key_and_argument());
    let (len, count) = (work.keys.bitmap(&key).len, work.keys.ids(&key).len() as u64);
    work.expect(format!("BM.BITOP NOT {dest} {argument}"), len);
    work.expect(format!("BM.BITCOUNT {dest}"), len * 8 - count);
}

fn convert(work: &mut Workload) {
    let group = work.rng.choice(&work.schema.groups).unwrap();
    let range = group.part(group.len - 2, 2);
    let mut names = range.names();
    names.retain(|name| work.keys.0.contains_key(name));
    let encoding = work.rng.choice(["PLAIN", "SPARSE", "SMALLEST"]).unwrap();
    work.expect_fields(format!("BM.CONVERT {range} {encoding}"), [("keys", names.len().into())]);
    for name in names {
        let found = work.run(format!("BM.INFO {name}")).field("encoding").text().to_uppercase();
        assert!([&*found, "SMALLEST"].contains(&encoding), "{name} is {found}, not {encoding}");
        work.bitmap_mut(&name).is_sparse = found == "SPARSE";
    }
}

fn import(work: &mut Workload) {
    let ((key, argument), merges) = (work.key_and_argument(), work.rng.bool());
    let mut ids = work.schema.shape.set(&mut work.rng, false);
    ids.insert(work.id());
    let bitmap = work.bitmap_mut(&key);
    if !merges {
        (bitmap.ids, bitmap.len) = (Set::new(), 0);
    }
    ids.iter().for_each(|&id| _ = bitmap.set(id, true));
    let (count, option) = (bitmap.ids.len(), if merges { "MERGE" } else { "" });
    let line = split(&format!("BM.IMPORT {argument} {option} ROARING64"));
    work.expect(line.arg(portable(&ids)), count);
}

/// A stock `SETBIT` past the end of a sparse key damages it, and the repair keeps that id.
fn repair(work: &mut Workload) {
    let (key, id) = (work.scratch("repaired"), work.rng.u64(10_000..20_000));
    work.expect(format!("BM.ADD {key} SPARSE 1 2"), 2);
    work.expect(format!("SETBIT {key} {id} 1"), 0);
    let fields = [("count", 3.into()), ("added", 1.into()), ("dropped", 0.into())];
    work.expect_fields(format!("BM.REPAIR {key}"), fields);
    work.expect(format!("BM.GETBITS {key} 1 3 {id}"), Answer::list([1, 0, 1]));
}
