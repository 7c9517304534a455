//! A job may stop anywhere, and find its keys elsewhere in memory when it goes on.

use std::cell::Cell;
use std::sync::atomic::{AtomicI32, Ordering::Relaxed};

use bitmill_core::engine::{Answer, Budget, Planner, Read, Task, Workers};
use bitmill_core::format::portable::{Format, Text};
use bitmill_core::query::inputs::Inputs;
use bitmill_core::{Error, Excess, Result, Span, reports, tasks};
use bitmill_model::{Bitmap, Keyspace, Motion, Schema, Shape, Unit};
use fastrand::Rng;

use super::request::{Request, as_modelled, assert_right};
use super::translate::{bind, plan};
use crate::for_seeds;

/// Gives the outcome, and adds the times that the job stopped to `stops`.
pub fn in_slices(
    request: &Request,
    read: Result<Read>,
    rng: &mut Rng,
    stops: &Cell<u32>,
) -> Result<Answer> {
    advance_in_slices(request, &mut *read?, rng, stops)
}

pub fn advance_in_slices<T>(
    request: &Request,
    read: &mut dyn Task<T>,
    rng: &mut Rng,
    stops: &Cell<u32>,
) -> Result<T> {
    read.admit(u64::MAX)?;
    let places = [0, rng.usize(1..64)].map(|padding| request.moved(&read.keys(), padding));
    let teams = [1, 3].map(|threads| Workers::new(threads).unwrap());
    let longest = rng.choice([0, 2, 20]).unwrap();
    for place in places.iter().cycle() {
        let tiles_left = AtomicI32::new(rng.i32(0..=longest));
        let is_spent = || tiles_left.fetch_sub(1, Relaxed) <= 0;
        let workers = rng.choice(&teams).unwrap();
        if let Some(answer) = read.advance(&place.keys(), workers, Budget::until(&is_spent))? {
            return Ok(answer);
        }
        stops.update(|stops| stops + 1);
    }
    unreachable!("the cycle has no end")
}

/// Gives the answer, which is the same in slices as in one run.
fn same_either_way(
    request: &Request,
    plan: impl Fn(&Planner, Inputs) -> Result<Read>,
    rng: &mut Rng,
    stops: &Cell<u32>,
) -> Result<Answer> {
    let at_once = request.run(request.plan(&plan), &Workers::default());
    assert!(in_slices(request, request.plan(&plan), rng, stops) == at_once, "slices change it");
    at_once
}

fn stop_every_report(seeds: u64) {
    let stops = Cell::new(0);
    for_seeds(seeds, |rng| {
        let schema = Schema::random(rng);
        let keys = schema.keyspace(rng);
        for _ in 0..6 {
            let read = schema.window(rng).read(rng);
            println!("{read}");
            let request = Request::of(&read, &keys);
            let plan = |planner: &Planner, inputs: Inputs| plan(&read, planner, inputs);
            assert_right(&read, &keys, same_either_way(&request, plan, rng, &stops));
        }
    });
    assert!(u64::from(stops.get()) > 6 * seeds, "{stops:?}");
}

#[test]
fn every_report_may_stop_anywhere() {
    stop_every_report(60);
}

#[test]
fn long_every_report_may_stop_anywhere() {
    stop_every_report(1500);
}

#[test]
fn a_sample_may_stop_anywhere() {
    let stops = Cell::new(0);
    for_seeds(40, |rng| {
        let schema = Schema::random(rng);
        let (keys, query) = (schema.keyspace(rng), schema.query(rng, Motion::Still));
        let (ids, count, seed) = (query.ids(&keys).unwrap(), rng.u64(1..300), rng.u64(..));
        let sample = |planner: &Planner, inputs: Inputs| {
            reports::sample(planner, &bind(&query, inputs)?, count, seed)
        };
        let chosen = same_either_way(&Request::of(&query, &keys), sample, rng, &stops).unwrap();
        let Answer::List(chosen) = chosen else { panic!("not a list: {chosen:?}") };
        let members = ids.iter().map(|&id| Answer::from(id)).filter(|id| chosen.contains(id));
        assert_eq!(chosen.len(), ids.len().min(count as usize), "{query}");
        assert!(members.eq(chosen.clone()), "{query}");
    });
    assert!(stops.get() > 40, "{stops:?}");
}

#[test]
fn a_read_of_one_key_may_stop_anywhere() {
    let stops = Cell::new(0);
    for_seeds(30, |rng| {
        let (shape, is_sparse) = (Shape { bulk: 5000, reach: u64::MAX }, rng.bool());
        let mut ids = shape.set(rng, is_sparse);
        ids.extend((0..3000).map(|_| rng.u64(..if is_sparse { u64::MAX } else { 80_000_000 })));
        let bitmap = Bitmap::of(ids.clone(), is_sparse).unwrap();
        let (last, n) = (*rng.choice(&ids).unwrap(), rng.usize(..ids.len() + 9));
        let request = Request::new(["k"], &Keyspace([("k".into(), bitmap)].into()));
        let mut answer = |plan: &dyn Fn(&Planner) -> Result<Read>| {
            same_either_way(&request, |planner, _| plan(planner), rng, &stops)
        };
        let rank = answer(&|planner| Ok(tasks::rank(planner, last)));
        assert_eq!(as_modelled(rank), ids.range(..=last).count().into());
        let nth = answer(&|planner| Ok(tasks::select(planner, n as u64)));
        assert_eq!(as_modelled(nth), ids.iter().nth(n).copied().into());
        let span = Span { first: last / 2, last };
        let found = answer(&|planner| Ok(tasks::find(planner, true, span, -1)));
        assert_eq!(as_modelled(found), ids.range(last / 2..).next().copied().into());
        assert_eq!(answer(&|planner| Ok(tasks::verify(planner))), Ok(Answer::Ok));

        let exported = answer(&|planner| tasks::export(planner, Format::Roaring64, Text::None));
        let Ok(Answer::Text(bytes)) = exported else { panic!("not bytes: {exported:?}") };
        let read_back = croaring::Bitmap64::try_deserialize::<croaring::Portable>(&bytes).unwrap();
        assert!(read_back.iter().eq(ids));
    });
    assert!(stops.get() > 100, "{stops:?}");
}

/// Whether it is judged beforehand or while it runs, a job gives the whole answer or none.
#[test]
fn a_job_is_right_within_its_estimate_and_refused_far_below_it() {
    for_seeds(60, |rng| {
        let schema = Schema::new(rng, "", Unit::Day, 6, Shape { bulk: 40, reach: 3_000_000 });
        let (keys, read) = (schema.keyspace(rng), schema.read(rng));
        let request = Request::of(&read, &keys);
        let planned = || request.plan(|planner, inputs| plan(&read, planner, inputs)).unwrap();
        let estimate = planned().estimate();
        for limit in [estimate.most, estimate.most / 3, estimate.least, estimate.least / 2] {
            let mut job = planned();
            let outcome = job.admit(limit).and_then(|()| {
                job.advance(&request.keys(), &Workers::default(), Budget::UNLIMITED)
            });
            match outcome {
                Err(Error::Exceeds(Excess::Work { needed, most })) => {
                    assert!(most == limit && needed > limit && limit < estimate.most, "{read}")
                }
                outcome => {
                    assert!(limit >= estimate.least, "{read} passed the limit");
                    assert_right(&read, &keys, outcome.map(Option::unwrap));
                }
            }
        }
    });
}
