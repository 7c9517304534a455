//! Each report, run at once.

use std::cell::Cell;

use bitmill_core::engine::{Planner, Workers};
use bitmill_core::tasks;
use bitmill_core::{Bitmap, Encoding, Error, Excess, Limits};
use bitmill_model::{Keyspace, Motion, Read, Report, Schema, Shape, Unit};
use fastrand::Rng;

use super::jobs::advance_in_slices;
use super::request::{Request, assert_right};
use super::translate::{bind, plan};
use crate::for_seeds;

pub fn check(read: &Read, keys: &Keyspace, workers: &Workers) {
    let request = Request::of(read, keys);
    let planned = request.plan(|planner, inputs| plan(read, planner, inputs));
    assert_right(read, keys, request.run(planned, workers));
}

fn check_random(seeds: u64, random_read: impl Fn(&Schema, &mut Rng) -> Read) {
    for_seeds(seeds, |rng| {
        let (schema, workers) = (Schema::random(rng), Workers::new(rng.usize(1..3)).unwrap());
        let keys = schema.keyspace(rng);
        (0..6).for_each(|_| check(&random_read(&schema.window(rng), rng), &keys, &workers));
    });
}

/// A count, a page or a check of a random formula.
pub fn formula_read(schema: &Schema, rng: &mut Rng) -> Read {
    let query = schema.any_query(rng, Motion::Still);
    match rng.u8(..3) {
        0 => Read::Report(Report::Count(query)),
        1 => Read::Members(schema.page(rng), query),
        _ => Read::Check(schema.shape.id(rng, true), query),
    }
}

#[test]
fn formulas_with_or_without_bounds() {
    check_random(40, formula_read);
}

#[test]
fn series() {
    check_random(30, |schema, rng| Read::Report(Report::Series(schema.series(rng))));
}

#[test]
fn retention() {
    check_random(40, |schema, rng| Read::Report(Report::Retention(schema.retention(rng))));
}

#[test]
fn funnels() {
    check_random(30, |schema, rng| Read::Report(Report::Funnel(schema.funnel(rng))));
}

#[test]
fn histograms_and_comparisons() {
    check_random(15, |schema, rng| match rng.bool() {
        true => Read::Report(Report::Histogram(schema.histogram(rng))),
        false => Read::Compare(schema.keys(rng), schema.keys(rng)),
    });
}

#[test]
fn packed_fields() {
    check_random(40, |schema, rng| match rng.u8(..3) {
        0 => Read::Report(Report::FieldStats(schema.field_stats(rng))),
        1 => Read::FieldCounts(schema.values(rng, &[1, 2, 4, 7, 8, 16])),
        _ => schema.percentiles(rng),
    });
}

#[test]
fn splits() {
    check_random(40, |schema, rng| Read::Split(schema.split(rng)));
}

/// With this many ids, sparse keys hold bitsets and the engine takes its paths for dense tiles.
#[test]
fn every_read_of_dense_keys() {
    for_seeds(6, |rng| {
        let schema = Schema::new(rng, "", Unit::Day, 3, Shape { bulk: 9000, reach: 65_536 });
        let (keys, workers) = (schema.keyspace(rng), Workers::default());
        (0..8).for_each(|_| check(&schema.read(rng), &keys, &workers));
    });
}

#[test]
fn long_every_read() {
    check_random(2000, Schema::read);
}

#[test]
fn a_selection_is_stored_in_either_encoding() {
    for_seeds(40, |rng| {
        let schema = Schema::random(rng);
        let (keys, query) = (schema.keyspace(rng), schema.query(rng, Motion::Still));
        let (ids, request) = (query.ids(&keys).unwrap(), Request::of(&query, &keys));
        let length = ids.last().map_or(0, |last| last / 8 + 1);
        let encodings = [Encoding::Sparse, Encoding::Plain];
        for &encoding in &encodings[..if length < 1 << 23 { 2 } else { 1 }] {
            let task = request.with_inputs(|inputs| {
                let planner = Planner::new(inputs.keys, Limits::NONE);
                tasks::store(&planner, &bind(&query, inputs)?, encoding, None)
            });
            let value =
                advance_in_slices(&request, &mut *task.unwrap(), rng, &Cell::new(0)).unwrap();
            assert_eq!((value.length, value.count), (length, ids.len() as u64), "{query}");
            let stored = Bitmap::open(&value.bytes).unwrap();
            assert_eq!((stored.encoding(), stored.length()), (encoding, length));
            assert_eq!(stored.select(ids.len() as u64), Ok(None), "{query}");
            assert!(ids.iter().all(|&id| stored.get(id) == Ok(true)), "{query}");
        }
    });
}

#[test]
fn max_cells_refuses_and_never_truncates() {
    let refused = std::cell::Cell::new(0);
    for_seeds(60, |rng| {
        let schema = Schema::new(rng, "", Unit::Day, 8, Shape { bulk: 10, reach: 65_536 });
        let (keys, read, most) = (schema.keyspace(rng), schema.read(rng), rng.usize(1..12));
        let request = Request::of(&read, &keys);
        let planned = request.with_inputs(|inputs| {
            plan(&read, &Planner::new(inputs.keys, Limits { cells: most, ..Limits::NONE }), inputs)
        });
        match request.run(planned, &Workers::default()) {
            Err(Error::Exceeds(Excess::Cells { needed, .. })) if needed > most as u64 => {
                refused.update(|count| count + 1)
            }
            outcome => assert_right(&read, &keys, outcome),
        }
    });
    assert!((10..50).contains(&refused.get()), "{refused:?}");
}
