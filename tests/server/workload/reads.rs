//! Reads of bitmaps.

use bitmill_model::{Answer, FieldType, Motion, Read, Report, Schema, attendance};
use fastrand::Rng;

use super::state::{Step, Workload};
use crate::model::exported;

pub const STEPS: &[Step] = &[
    |work| scan(work, |on, rng| Read::Report(Report::Count(on.query(rng, Motion::Still)))),
    |work| scan(work, |on, rng| Read::Report(Report::Series(on.series(rng)))),
    |work| scan(work, |on, rng| Read::Report(Report::Retention(on.retention(rng)))),
    |work| scan(work, |on, rng| Read::Report(Report::Funnel(on.funnel(rng)))),
    |work| scan(work, |on, rng| Read::Report(Report::Histogram(on.histogram(rng)))),
    |work| scan(work, |on, rng| Read::Report(Report::FieldStats(on.field_stats(rng)))),
    |work| scan(work, |on, rng| Read::FieldCounts(on.values(rng, &[2, 3, 8]))),
    |work| scan(work, |on, rng| Read::Members(on.page(rng), on.query(rng, Motion::Still))),
    |work| scan(work, |on, rng| Read::Check(on.shape.id(rng, false), on.query(rng, Motion::Still))),
    |work| scan(work, |on, rng| Read::Compare(on.keys(rng), on.keys(rng))),
    |work| scan(work, |on, rng| Read::BitCount(on.keys(rng))),
    |work| scan(work, Schema::percentiles),
    |work| scan(work, |on, rng| Read::Split(on.split(rng))),
    sample,
    expand,
    single_ids,
    whole_key,
    explain,
    days_of_one_user,
];

fn scan(work: &mut Workload, random_read: fn(&Schema, &mut Rng) -> Read) {
    let read = random_read(&work.schema.window(&mut work.rng), &mut work.rng);
    work.expect(read.to_string(), read.answer(&work.keys));
}

fn sample(work: &mut Workload) {
    let query = work.schema.query(&mut work.rng, Motion::Still);
    let (ids, count) = (query.ids(&work.keys).unwrap(), work.rng.usize(1..50));
    let chosen: Vec<u64> = work.run(format!("BM.SAMPLE {count} 7 {query}")).numbers();
    assert_eq!(chosen.len(), count.min(ids.len()), "{query}");
    assert!(chosen.is_sorted_by(|a, b| a < b) && chosen.iter().all(|id| ids.contains(id)));
}

fn expand(work: &mut Workload) {
    let range = work.rng.choice(&work.schema.groups).unwrap().clone();
    let existing = range.names().into_iter().filter(|name| work.keys.0.contains_key(name));
    let answer = Answer::list(existing);
    work.expect(format!("BM.EXPAND {range}"), answer);
}

fn single_ids(work: &mut Workload) {
    let ((key, argument), id, n) = (work.key_and_argument(), work.id(), work.rng.usize(..60));
    let (ids, kind) = (work.keys.ids(&key).clone(), FieldType { is_signed: true, width: 5 });
    let (bit, next_bit) = (ids.contains(&id), ids.contains(&(id + 1)));
    work.expect(format!("BM.GETBIT {argument} {id}"), bit);
    work.expect(format!("BM.GETBITS {argument} {id} {}", id + 1), Answer::pair(bit, next_bit));
    work.expect(format!("BM.RANK {argument} {id}"), ids.range(..=id).count());
    work.expect(format!("BM.SELECT {argument} {n}"), ids.iter().nth(n).copied());
    work.expect(format!("BM.BITPOS {argument} 1"), ids.first().map_or(-1, |&id| id as i64));
    let field = Answer::list([kind.value(&ids, id / 5)]);
    work.expect(format!("BM.BITFIELD_RO {argument} GET {kind} #{}", id / 5), field);
}

fn whole_key(work: &mut Workload) {
    let (key, argument) = work.key_and_argument();
    work.expect(format!("BM.VERIFY {argument}"), "OK");
    let ids = exported(&work.run(format!("BM.EXPORT {argument} ROARING64")));
    assert!(ids.iter().eq(work.keys.ids(&key)), "the export of {key}");
    let Some(bitmap) = work.keys.0.get(&key) else {
        return work.expect(format!("BM.INFO {argument}"), Answer::Nil);
    };
    let fields = [
        ("encoding", if bitmap.is_sparse { "sparse" } else { "plain" }.into()),
        ("count", ids.len().into()),
        ("length", bitmap.len.into()),
        ("min", ids.first().copied().into()),
        ("max", ids.last().copied().into()),
    ];
    work.expect_fields(format!("BM.INFO {argument}"), fields);
}

fn explain(work: &mut Workload) {
    let range = work.rng.choice(&work.schema.groups).unwrap().clone();
    let reply = work.run(format!("BM.EXPLAIN any(days) {range}"));
    let missing = reply.field("names").items()[0].field("missing").items().iter();
    let expected = range.names().into_iter().filter(|name| !work.keys.0.contains_key(name));
    assert!(missing.map(|name| name.text()).eq(expected), "{reply}");
}

fn days_of_one_user(work: &mut Workload) {
    let (range, id) = (work.rng.choice(&work.schema.groups).unwrap().clone(), work.rng.u64(..9));
    let day = |step| (range.label(step), work.keys.ids(&range.name(step)).contains(&id));
    let days: Vec<_> = (0..range.len).map(day).collect();
    work.expect(format!("BM.HISTORY {id} KEYS {range}"), attendance(&days, false, true));

    let (key, argument) = work.key_and_argument();
    let day = |offset: u64| (offset.to_string(), work.keys.ids(&key).contains(&offset));
    let days: Vec<_> = (0..=30).map(day).collect();
    let line = format!("BM.CALENDAR FROM 0 TO 30 GRACE KEYS {argument}");
    work.expect(line, attendance(&days, true, true));
}
