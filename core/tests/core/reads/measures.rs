//! Measures in every read, over number keys and packed fields.

use std::cell::Cell;

use bitmill_core::engine::Workers;
use bitmill_model::{Bitmap, Keyspace, Numbers, Read, Report, Schema, Shape, Unit};
use fastrand::Rng;

use super::jobs::in_slices;
use super::reports::{check, formula_read};
use super::request::{Request, assert_right};
use super::translate::plan;
use crate::for_seeds;

/// Each read runs at once, or in slices that end anywhere.
fn check_either_way(read: &Read, keys: &Keyspace, rng: &mut Rng) {
    if rng.bool() {
        return check(read, keys, &Workers::new(rng.usize(1..3)).unwrap());
    }
    let request = Request::of(read, keys);
    let planned = request.plan(|planner, inputs| plan(read, planner, inputs));
    assert_right(read, keys, in_slices(&request, planned, rng, &Cell::new(0)));
}

fn check_random(seeds: u64, random_read: impl Fn(&Schema, &mut Rng) -> Read) {
    for_seeds(seeds, |rng| {
        let schema = Schema::random(rng).with_numbers(rng);
        let keys = schema.keyspace(rng);
        (0..6).for_each(|_| check_either_way(&random_read(&schema.window(rng), rng), &keys, rng));
    });
}

#[test]
fn comparisons_in_formulas() {
    check_random(25, formula_read);
}

#[test]
fn comparisons_in_series() {
    check_random(15, |schema, rng| Read::Report(Report::Series(schema.series(rng))));
}

#[test]
fn statistics_and_leaders() {
    check_random(25, |schema, rng| {
        let report = if rng.bool() { schema.number_stats(rng) } else { schema.number_top(rng) };
        Read::Report(Report::Measured(report))
    });
}

#[test]
fn series_of_sums() {
    check_random(20, |schema, rng| Read::Report(Report::Measured(schema.number_series(rng))));
}

#[test]
fn retention_of_numbers() {
    check_random(25, |schema, rng| Read::Report(Report::Retention(schema.retention(rng))));
}

#[test]
fn splits_of_numbers() {
    check_random(25, |schema, rng| Read::Split(schema.split(rng)));
}

/// A chunk's numbers lie beside an array, beside a bitset, or by position, as it fills up.
fn read_dense_chunks(seeds: u64, reads: usize) {
    for_seeds(seeds, |rng| {
        let schema = Schema::new(rng, "", Unit::Day, 3, Shape { bulk: 3000, reach: 65_536 });
        let schema = schema.with_numbers(rng);
        let mut keys = schema.keyspace(rng);
        let names = [&schema.groups[1].names()[..2], &schema.singles[1..2]].concat();
        for (name, percent) in names.iter().zip([10, 52, 52]) {
            let ids = (0..66_000).filter(|_| rng.u8(..100) < percent).collect();
            let numbers = Numbers::random(rng, &ids, schema.decimals.unwrap());
            keys.put(name, Bitmap::of_numbers(numbers));
        }
        (0..reads).for_each(|_| check_either_way(&Read::Report(schema.report(rng)), &keys, rng));
    });
}

#[test]
fn dense_chunks() {
    read_dense_chunks(3, 5);
}

/// Thousands of lone ids span many pages of a directory, with a few fuller chunks among them.
#[test]
fn scattered_ids() {
    for_seeds(6, |rng| {
        let schema = Schema::new(rng, "", Unit::Day, 4, Shape { bulk: 30, reach: u64::MAX });
        let schema = schema.with_numbers(rng);
        let mut keys = schema.keyspace(rng);
        let mut users = Vec::new();
        for _ in 0..2000 {
            let first = rng.u64(..1 << 63);
            let neighbours = if rng.u8(..40) > 0 { 1 } else { rng.choice([3, 9, 200]).unwrap() };
            users.extend(first..first + neighbours);
        }
        for name in schema.groups[1].names() {
            let percent = rng.u8(2..90);
            let ids = users.iter().copied().filter(|_| rng.u8(..100) < percent).collect();
            let numbers = Numbers::random(rng, &ids, schema.decimals.unwrap());
            keys.put(&name, Bitmap::of_numbers(numbers));
        }
        (0..8).for_each(|_| check_either_way(&Read::Report(schema.report(rng)), &keys, rng));
    });
}

#[test]
fn long_every_read_of_numbers() {
    check_random(600, Schema::read);
    read_dense_chunks(30, 8);
}
