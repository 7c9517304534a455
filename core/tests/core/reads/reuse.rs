//! Whatever the cache holds, every answer is that of the keys as they are.

use std::cell::Cell;
use std::collections::BTreeMap;

use bitmill_core::Limits;
use bitmill_core::engine::{Budget, Cache, Planner, Reuse, Version, Workers};
use bitmill_model::{Bitmap, Read, Schema, Shape, Unit};
use fastrand::Rng;

use super::jobs::advance_in_slices;
use super::request::{Request, assert_right};
use super::translate::plan;
use crate::for_seeds;

/// Plain days of about one length, of which unions are worth keeping.
const SHAPE: Shape = Shape { bulk: 12, reach: 1 << 20 };

fn day(rng: &mut Rng) -> Option<Bitmap> {
    let (ids, is_sparse) = (SHAPE.set(rng, false), rng.u8(..8) == 0);
    let mut day = Bitmap { ids, is_sparse, ..Bitmap::default() };
    day.set(SHAPE.reach + 1000, rng.bool());
    (rng.u8(..12) > 0).then_some(day)
}

/// The same read again, and reads that differ from it in one way, which must not be confused.
fn variant(schema: &Schema, seed: u64, rng: &mut Rng) -> Read {
    let (mut schema, len) = (schema.clone(), schema.groups[0].len);
    // Among number keys, the first is a bitmap.
    let first_alike = usize::from(schema.decimals.is_some());
    match rng.u8(..6) {
        0 | 1 => {
            let skipped = rng.usize(..3);
            schema.groups = schema.groups.map(|range| range.part(skipped, len - 2));
        }
        2 => rng.shuffle(&mut schema.singles[first_alike..]),
        3 => rng.shuffle(&mut schema.groups[first_alike..]),
        _ => {}
    }
    schema.read(&mut Rng::with_seed(seed))
}

fn interleave(seeds: u64, has_numbers: bool) {
    let (hits, savings) = (Cell::new(0), Cell::new(0));
    for_seeds(seeds, |rng| {
        let schema = Schema::new(rng, "", Unit::Day, 18, SHAPE);
        let schema = if has_numbers { schema.with_numbers(rng) } else { schema };
        let value = |rng: &mut Rng, name: &str| {
            if has_numbers { schema.value(rng, name) } else { day(rng) }
        };
        let (names, mut keys) = (schema.names(), schema.keyspace(rng));
        names.iter().for_each(|name| keys.put(name, value(rng, name)));
        let cache = Cache::new(rng.choice([300_000, 1 << 30, 1 << 30]).unwrap());
        let (favourites, mut stamps) = ([(); 4].map(|()| rng.u64(..)), BTreeMap::new());
        for number in 1..50 {
            if rng.u8(..3) == 0 {
                let name = rng.choice(&names).unwrap();
                keys.put(name, value(rng, name));
                stamps.insert(name.clone(), number);
            }
            let read = variant(&schema, rng.choice(favourites).unwrap(), rng);
            let request = Request::of(&read, &keys);
            let version = |name: &String| {
                let written = stamps.get(name).copied().unwrap_or(0);
                let place = names.iter().position(|known| known == name).unwrap() as u64;
                let stamp = if keys.0.contains_key(name) { written * 1000 + place + 1 } else { 0 };
                Version { stamp, is_settled: written == 0 || written + 5 < number }
            };
            let versions: Vec<_> = request.names.iter().map(version).collect();
            let saving_bytes = rng.choice([200_000, u64::MAX]).unwrap();
            let reuse = Some(Reuse { cache: &cache, versions: &versions, db: 0, saving_bytes });
            let planned = request.with_inputs(|inputs| {
                plan(
                    &read,
                    &Planner { keys: inputs.keys, limits: Limits::NONE, reuse, is_live: false },
                    inputs,
                )
            });
            let kind = rng.u8(..6);
            let outcome = planned.and_then(|mut task| {
                let (keys, workers) = (request.keys(), Workers::default());
                // Its client leaves after one slice, or its saving is given up half done.
                let cut_short = Budget::until(&|| true);
                let saving = task.saving();
                let answer = match kind {
                    0 => task.advance(&keys, &workers, cut_short)?,
                    1 => Some(advance_in_slices(&request, &mut *task, rng, &Cell::new(0))?),
                    _ => task.advance(&keys, &workers, Budget::UNLIMITED)?,
                };
                answer.iter().for_each(|_| cache.file(task.findings()));
                if let Some(mut saving) = saving {
                    let budget = if kind == 2 { cut_short } else { Budget::UNLIMITED };
                    if saving.advance(&keys, &workers, budget)?.is_some() {
                        savings.update(|savings| savings + 1);
                        cache.file(saving.findings());
                    }
                }
                Ok(answer)
            });
            if let Some(outcome) = outcome.transpose() {
                assert_right(&read, &keys, outcome);
            }
            assert!(cache.bytes() <= cache.capacity());
        }
        hits.update(|hits| hits + cache.hits_and_misses().0);
    });
    assert!(hits.get() > 10 * seeds, "{hits:?}");
    assert!(has_numbers || savings.get() > 0, "no fold was saved");
}

#[test]
fn reads_between_writes_are_never_stale() {
    interleave(12, false);
}

#[test]
fn reads_of_numbers_between_writes_are_never_stale() {
    interleave(8, true);
}

#[test]
fn long_reads_between_writes_are_never_stale() {
    interleave(400, false);
    interleave(200, true);
}
