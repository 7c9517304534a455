//! The exact values at certain ranks, in a few passes and little memory.
//!
//! Counting fields into buckets would do, but it takes them one at a time. So a large scan first
//! guesses from a sample where each value lies, and checks the guess by comparing whole vectors with
//! a few edges. Only the fields between the two nearest edges are then taken singly. A bad guess
//! costs time, and never changes the answer.

use std::ops::{ControlFlow, RangeInclusive};

use super::chosen::{self, Chosen, WIDEST_SLICED};
use super::percentile::Percentile;
use super::search::{MOST_EDGES, Search, edges_around};
use crate::bitmap::fields::FieldType;
use crate::engine::plan::Load;
use crate::engine::scan::{Next, Pass, Sink, Tile, extent};
use crate::engine::{Answer, Planner, Read};
use crate::kernels::Packed;
use crate::query::formula::Query;
use crate::query::inputs::Key;
use crate::span::CHUNK_IDS;
use crate::{Result, Span};

/// A sample is this many runs of ids, spread evenly.
const SAMPLE_RUNS: u64 = 64;
const SAMPLE_RUN_IDS: u64 = 1024;
/// With more percentiles, the edges would take longer than the buckets.
const MOST_GUESSED: usize = 12;
/// The buckets or listed values that one pass may hold, over all its intervals.
const ROOM: usize = 1 << 21;
const MOST_BUCKET_BITS: u32 = 16;

/// Without a query, of every whole field.
pub fn percentiles(
    planner: &Planner,
    kind: FieldType,
    key: &Key,
    wanted: &[Percentile],
    query: Option<&Query>,
) -> Result<Read> {
    planner.limits.check_cells(wanted.len() as u128)?;
    let may_guess =
        Packed::has_lanes(kind.width) && kind.width > WIDEST_SLICED && wanted.len() <= MOST_GUESSED;
    let numbers = wanted.len()
        * if may_guess { MOST_EDGES } else { usize::from(kind.width > MOST_BUCKET_BITS) };
    let stretches = chosen::lower(planner, kind, key, query)?;
    let program = chosen::program(stretches, kind, Load::of_comparing(kind, numbers).optional());
    let stored = extent(&program, planner.keys).zip(kind.ids_in(key.bitmap()));
    let sampled = stored.and_then(|(chosen, stored)| chosen.intersect(stored));
    let stage = match sampled
        .filter(|ids| may_guess && ids.count() > (SAMPLE_RUNS * CHUNK_IDS / 8).into())
    {
        Some(ids) => Stage::Sampling(ids),
        None => Stage::of_everything(kind),
    };
    Ok(planner
        .remembered(program, Ranks { kind, wanted: wanted.to_vec(), stage, searches: Vec::new() }))
}

/// What a pass finds out.
#[derive(Hash)]
enum Stage {
    /// Some values from among these ids.
    Sampling(Span),
    /// How many fields are at most each of these values. The last is the type's highest.
    Comparing(Vec<u64>),
    Dividing(Vec<Interval>),
}

impl Stage {
    fn of_everything(kind: FieldType) -> Self {
        let shift = kind.width.saturating_sub(MOST_BUCKET_BITS);
        Self::Dividing(vec![Interval {
            values: Span { first: 0, last: kind.mask() },
            shift: Some(shift),
        }])
    }
}

#[derive(Hash)]
struct Interval {
    values: Span,
    /// Each bucket takes `2^shift` values. With `None` there are few enough fields to list them.
    shift: Option<u32>,
}

#[derive(Hash)]
struct Ranks {
    kind: FieldType,
    wanted: Vec<Percentile>,
    stage: Stage,
    /// One for each percentile, once the fields have been counted.
    searches: Vec<Search>,
}

struct Found {
    /// The sample, the count for each edge, or the buckets or values of each interval.
    numbers: Vec<Vec<u64>>,
    skipped: u128,
}

impl Ranks {
    /// What the field 0 is, as a distance from the type's least.
    fn zero(&self) -> u64 {
        self.kind.min().unsigned_abs()
    }

    /// How many bits of a value each later pass settles, at least.
    fn bucket_bits(&self) -> u32 {
        (ROOM / 4 / self.wanted.len()).ilog2().min(MOST_BUCKET_BITS)
    }

    fn edges_from(&self, mut sample: Vec<u64>) -> Stage {
        if sample.is_empty() {
            return Stage::of_everything(self.kind);
        }
        sample.sort_unstable();
        let around = |percentile: &Percentile| {
            edges_around(&sample, percentile.rank(1 << 30) as f64 / f64::from(1 << 30))
        };
        let mut edges: Vec<_> =
            self.wanted.iter().flat_map(around).chain([self.kind.mask()]).collect();
        edges.sort_unstable();
        edges.dedup();
        Stage::Comparing(edges)
    }

    /// Narrows the searches within `values`. `parts` has the last value of each part of those, and
    /// how many fields of the tiles lie in it and before it.
    fn narrow(&mut self, values: Span, parts: impl Iterator<Item = (u64, u64)>, skipped: u128) {
        let zeros_up_to =
            |last| if values.first <= self.zero() && self.zero() <= last { skipped } else { 0 };
        let parts: Vec<_> =
            parts.map(|(last, so_far)| (last, u128::from(so_far) + zeros_up_to(last))).collect();
        let population = parts[parts.len() - 1].1;
        if self.searches.is_empty() && population > 0 {
            let search = |percentile: &Percentile| Search {
                values,
                population,
                rank: percentile.rank(population),
            };
            self.searches = self.wanted.iter().map(search).collect();
        }
        self.searches
            .iter_mut()
            .filter(|search| search.values == values)
            .for_each(|search| search.narrow(&parts));
    }

    fn divide(&mut self, interval: &Interval, mut numbers: Vec<u64>, skipped: u128) {
        let values = interval.values;
        if let Some(shift) = interval.shift {
            let last_of = |bucket: u64| {
                values.last.min(values.first.saturating_add(bucket << shift | ((1 << shift) - 1)))
            };
            let sums = numbers.iter().scan(0, |sum, count| {
                *sum += count;
                Some(*sum)
            });
            return self.narrow(
                values,
                sums.zip(0..).map(|(sum, bucket)| (last_of(bucket), sum)),
                skipped,
            );
        }
        if values.contains(self.zero()) {
            numbers.extend(std::iter::repeat_n(self.zero(), skipped.min(ROOM as u128) as usize));
        }
        for search in self.searches.iter_mut().filter(|search| search.values == values) {
            // Only a damaged key can give fewer values than the pass before counted.
            let rank = numbers.len().checked_sub(1).map(|last| last.min(search.rank as usize));
            search.values = Span::single(
                rank.map_or(values.first, |rank| *numbers.select_nth_unstable(rank).1),
            );
        }
    }

    fn open_intervals(&self) -> Vec<Interval> {
        let open = self.searches.iter().filter(|search| !search.is_over());
        let mut open: Vec<_> = open.map(|search| (search.values, search.population)).collect();
        open.sort_unstable();
        open.dedup();
        let interval = |&(values, population): &(Span, u128)| {
            let shift =
                ((values.last - values.first).ilog2() + 1).saturating_sub(self.bucket_bits());
            Interval {
                values,
                shift: (shift == 0 || population > (ROOM / open.len()) as u128).then_some(shift),
            }
        };
        open.iter().map(interval).collect()
    }
}

impl Sink for Ranks {
    type Partial = Found;
    type Output = Answer;

    fn first_pass(&self) -> Pass {
        let Stage::Sampling(ids) = self.stage else { return Pass::Shared(Span::ALL) };
        let first_of = |run: u64| ids.first + (ids.last - ids.first) / SAMPLE_RUNS * run;
        Pass::Parts(
            (0..SAMPLE_RUNS)
                .map(first_of)
                .map(|first| Span { first, last: first + SAMPLE_RUN_IDS - 1 })
                .collect(),
        )
    }

    fn passes(&self) -> RangeInclusive<u64> {
        let later = self.kind.width.saturating_sub(MOST_BUCKET_BITS).div_ceil(self.bucket_bits());
        1..=u64::from(1 + later + u32::from(matches!(self.stage, Stage::Sampling(_))))
    }

    fn start(&self, _: Span) -> Found {
        let numbers = match &self.stage {
            Stage::Sampling(_) => vec![Vec::new()],
            Stage::Comparing(edges) => vec![vec![0; edges.len()]],
            Stage::Dividing(intervals) => {
                let buckets = |Interval { values, shift }: &Interval| {
                    vec![
                        0;
                        shift
                            .map_or(0, |shift| ((values.last - values.first) >> shift) as usize + 1)
                    ]
                };
                intervals.iter().map(buckets).collect()
            }
        };
        Found { numbers, skipped: 0 }
    }

    fn visit(&self, tile: &Tile, found: &mut Found) -> Result<ControlFlow<()>> {
        found.skipped += chosen::skipped(tile);
        let Some(chosen) = Chosen::of(tile, self.kind) else {
            return Ok(ControlFlow::Continue(()));
        };
        let (algebra, first) = (tile.algebra, &mut found.numbers[0]);
        match &self.stage {
            Stage::Sampling(_) => chosen.for_each_in(Span::ALL, |value| first.push(value)),
            Stage::Comparing(edges) => {
                let (all, counts) = first.split_last_mut().expect("the highest value is an edge");
                *all += algebra.count(&chosen.ids);
                let mask = algebra.dense(chosen.ids.clone());
                algebra.kernels.count_at_most(
                    chosen.fields(),
                    &mask,
                    &edges[..counts.len()],
                    counts,
                );
                tile.charge_passes(Load::of_comparing(self.kind, counts.len()).passes);
            }
            Stage::Dividing(intervals) => {
                for (interval, numbers) in intervals.iter().zip(&mut found.numbers) {
                    match interval.shift {
                        Some(shift) => chosen.count_into(numbers, interval.values, shift),
                        None => chosen.for_each_in(interval.values, |value| numbers.push(value)),
                    }
                }
                tile.charge_passes(Load::of_comparing(self.kind, intervals.len()).passes);
            }
        }
        Ok(ControlFlow::Continue(()))
    }

    fn merge(&self, total: &mut Found, later: Found) -> Result<()> {
        total.skipped += later.skipped;
        for (index, (total, later)) in total.numbers.iter_mut().zip(later.numbers).enumerate() {
            let is_list = match &self.stage {
                Stage::Dividing(intervals) => intervals[index].shift.is_none(),
                stage => matches!(stage, Stage::Sampling(_)),
            };
            match is_list {
                true => total.extend(later),
                false => total.iter_mut().zip(later).for_each(|(count, more)| *count += more),
            }
        }
        Ok(())
    }

    fn finish(&mut self, total: Option<Found>) -> Result<Next<Answer>> {
        let Found { mut numbers, skipped } = total.unwrap_or_else(|| self.start(Span::ALL));
        match std::mem::replace(&mut self.stage, Stage::Dividing(Vec::new())) {
            Stage::Sampling(_) => {
                self.stage = self.edges_from(numbers.remove(0));
                return Ok(Next::Again(Pass::Shared(Span::ALL)));
            }
            Stage::Comparing(edges) => {
                let values = Span { first: 0, last: self.kind.mask() };
                self.narrow(values, edges.into_iter().zip(numbers.remove(0)), skipped);
            }
            Stage::Dividing(intervals) => {
                intervals
                    .iter()
                    .zip(numbers)
                    .for_each(|(interval, numbers)| self.divide(interval, numbers, skipped));
            }
        }
        let intervals = self.open_intervals();
        if !intervals.is_empty() {
            self.stage = Stage::Dividing(intervals);
            return Ok(Next::Again(Pass::Shared(Span::ALL)));
        }
        let value = |search: &Search| i128::from(self.kind.min()) + i128::from(search.values.first);
        Ok(Next::Done(Answer::list(
            (0..self.wanted.len()).map(|at| self.searches.get(at).map(value)),
        )))
    }
}
