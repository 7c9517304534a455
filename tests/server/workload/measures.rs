//! Measures, over keys of their own: a ledger of number keys, and a few bitmaps beside them.

use bitmill_model::{Amount, Bitmap, Motion, Numbers, Read, Report, Schema, Shape, Unit};
use fastrand::Rng;

use super::state::{Ledger, Step, Workload};
use crate::model::upload;

pub const WRITES: &[Step] = &[set_todays_numbers, store];
pub const READS: &[Step] = &[
    |work| scan(work, |on, rng| Read::Report(Report::Measured(on.number_stats(rng)))),
    |work| scan(work, |on, rng| Read::Report(Report::Measured(on.number_series(rng)))),
    |work| scan(work, |on, rng| Read::Report(Report::Measured(on.number_top(rng)))),
    |work| scan(work, Schema::read),
];

/// Lends `step` the ledger, whose keys are created when it is first needed.
fn with_ledger(work: &mut Workload, step: impl FnOnce(&mut Workload, &mut Ledger)) {
    let mut ledger = work.ledger.take().unwrap_or_else(|| {
        let (prefix, rng) = (format!("{}ledger:", work.prefix), &mut work.rng);
        let shape = Shape { bulk: 30, reach: 131_000 };
        let schema = Schema::new(rng, &prefix, Unit::Day, 8, shape).with_numbers(rng);
        let keys = schema.keyspace(rng);
        upload(&mut work.client, &keys);
        Ledger { schema, keys }
    });
    step(work, &mut ledger);
    work.ledger = Some(ledger);
}

fn scan(work: &mut Workload, random_read: fn(&Schema, &mut Rng) -> Read) {
    with_ledger(work, |work, Ledger { schema, keys }| {
        let read = random_read(&schema.window(&mut work.rng), &mut work.rng);
        work.expect(read.to_string(), read.answer(keys));
    });
}

fn set_todays_numbers(work: &mut Workload) {
    with_ledger(work, |work, Ledger { schema, keys }| {
        let (days, decimals) = (&schema.groups[work.rng.usize(1..3)], schema.decimals.unwrap());
        let (key, id) = (days.name(days.len - 1), schema.shape.id(&mut work.rng, false));
        let units = work.rng.i64(..) >> work.rng.u32(..64);
        let numbers = keys.bitmap(&key).numbers.clone();
        let mut numbers = numbers.unwrap_or(Numbers { decimals, ..Numbers::default() });
        let is_new = numbers.units.insert(id, units).is_none();
        keys.put(&key, Bitmap::of_numbers(numbers));
        let amount = Amount { units: units.into(), decimals };
        work.expect(format!("BM.NUMSET {key} DECIMALS {decimals} {id} {amount}"), is_new);
    });
}

/// Into a key that later measures read, if it has their decimals. It may be a source too.
fn store(work: &mut Workload) {
    with_ledger(work, |work, Ledger { schema, keys }| {
        let measure = schema.any_measure(&mut work.rng, Motion::Still);
        let is_kept = Some(measure.decimals(keys)) == schema.decimals;
        let dest = if is_kept { schema.singles[2].clone() } else { work.scratch("stored") };
        let line = format!("BM.NUMSTORE {dest} {{EX}} {measure}");
        let Some(numbers) = measure.stored(keys, None) else {
            return work.client.refuses(line.replace("{EX}", ""), "would overflow");
        };
        work.expect_expiring(&dest, line, numbers.units.len());
        if is_kept {
            keys.put(&dest, Bitmap::of_numbers(numbers));
        }
    });
}
