//! The exact values at certain ranks, in a few passes and little memory.
//!
//! Counting fields into buckets would do, but it takes them one at a time. So a large scan first
//! guesses from a sample where each value lies, and checks the guess by comparing whole vectors with
//! a few edges. Only the fields between the two nearest edges are then taken singly. A bad guess
//! costs time, and never changes the answer.

use std::ops::{ControlFlow, RangeInclusive};

use super::chosen::{self, Chosen};
use super::percentile::Percentile;
use super::search::{MOST_EDGES, Search, edges_around};
use super::searches::{Bins, Interval, MOST_BUCKET_BITS, MOST_COMPARED, Searches};
use crate::bitmap::fields::FieldType;
use crate::engine::ops::{Band, WIDEST_SLICED};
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

/// The `wanted` percentiles of the fields of the ids that `query` selects. Without a query, it
/// takes every field that lies wholly inside the key.
pub fn percentiles(
    planner: &Planner,
    kind: FieldType,
    key: &Key,
    wanted: &[Percentile],
    query: Option<&Query>,
) -> Result<Read> {
    planner.limits.check_cells(wanted.len() as u128)?;
    let may_guess = Packed::has_lanes(kind.width)
        && kind.width > WIDEST_SLICED
        && wanted.len() <= MOST_COMPARED;
    let searching = match wanted.len() {
        all if may_guess => Load::of_comparing(kind, all * MOST_EDGES).optional(),
        _ if kind.width <= MOST_BUCKET_BITS => Load::default(),
        all => Load::of_comparing(kind, all.min(MOST_COMPARED)).optional() + Searches::load(all),
    };
    let program = chosen::program(chosen::lower(planner, kind, key, query)?, kind, searching);
    let stored = extent(&program, planner.keys).zip(kind.ids_in(key.bitmap()));
    let sampled = stored.and_then(|(chosen, stored)| chosen.intersect(stored));
    let stage = match sampled
        .filter(|ids| may_guess && ids.count() > (SAMPLE_RUNS * CHUNK_IDS / 8).into())
    {
        Some(ids) => Stage::Sampling(ids),
        None => Stage::of_everything(kind),
    };
    Ok(planner.remembered(program, Ranks { kind, wanted: wanted.to_vec(), stage }))
}

/// What a pass finds out. In the first two, a value is its distance from the type's least.
#[derive(Hash)]
enum Stage {
    /// Some values from among these ids.
    Sampling(Span),
    /// How many fields are at most each of these values. The last is the type's highest.
    Comparing(Vec<u64>),
    /// How many fields lie in each bucket of the whole type.
    Dividing(Interval),
    Searching(Searches),
}

impl Stage {
    fn of_everything(kind: FieldType) -> Self {
        Self::Dividing(Interval::in_buckets(0, Band::of_type(kind), MOST_BUCKET_BITS))
    }
}

#[derive(Hash)]
struct Ranks {
    kind: FieldType,
    wanted: Vec<Percentile>,
    stage: Stage,
}

struct Found {
    /// What the pass has collected. Until the searches start there is just one bin, which holds the
    /// sample, or a count for each edge or bucket.
    bins: Bins,
    skipped: u128,
}

impl Ranks {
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

    /// A search for each percentile, if there are any fields. `parts` divide the whole type.
    fn start_searches(&self, parts: &[(i128, u128)]) -> Searches {
        let population = parts[parts.len() - 1].1;
        let search = |&wanted: &Percentile| {
            let mut search = Search::new(0, Band::of_type(self.kind), population, wanted);
            search.narrow(parts);
            search
        };
        Searches::new(self.wanted.iter().filter(|_| population > 0).map(search).collect())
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
        let bits = Searches::bucket_bits(self.wanted.len());
        let later = self.kind.width.saturating_sub(MOST_BUCKET_BITS).div_ceil(bits);
        1..=u64::from(1 + later + u32::from(matches!(self.stage, Stage::Sampling(_))))
    }

    fn memory(&self) -> usize {
        if self.kind.width > MOST_BUCKET_BITS { Searches::MEMORY } else { 0 }
    }

    fn start(&self, _: Span) -> Found {
        let bins = match &self.stage {
            Stage::Sampling(_) => vec![Vec::new()],
            Stage::Comparing(edges) => vec![vec![0; edges.len()]],
            Stage::Dividing(everything) => vec![everything.empty_bin()],
            Stage::Searching(searches) => searches.empty_bins(),
        };
        Found { bins, skipped: 0 }
    }

    fn visit(&self, tile: &Tile, found: &mut Found) -> Result<ControlFlow<()>> {
        found.skipped += chosen::skipped(tile);
        let Some(chosen) = Chosen::of(tile, self.kind) else {
            return Ok(ControlFlow::Continue(()));
        };
        let (algebra, first) = (tile.algebra, &mut found.bins[0]);
        let compared = match &self.stage {
            Stage::Sampling(_) => {
                let fields = chosen.fields();
                algebra.view(&chosen.ids).for_each(|position| first.push(fields.get(position)));
                0
            }
            Stage::Comparing(edges) => {
                let (all, counts) = first.split_last_mut().expect("the highest value is an edge");
                *all += algebra.count(&chosen.ids);
                let (mask, edges) = (algebra.dense(chosen.ids.clone()), &edges[..counts.len()]);
                algebra.kernels.count_at_most(chosen.fields(), &mask, edges, counts);
                edges.len()
            }
            Stage::Dividing(everything) => {
                everything.add(tile, &chosen.into_values(), first);
                0
            }
            Stage::Searching(all) => all.add(tile, 0, &chosen.into_values(), &mut found.bins),
        };
        tile.charge_passes(Load::of_comparing(self.kind, compared).passes);
        Ok(ControlFlow::Continue(()))
    }

    fn merge(&self, total: &mut Found, Found { bins, skipped }: Found) -> Result<()> {
        total.skipped += skipped;
        match &self.stage {
            Stage::Searching(searches) => searches.merge(&mut total.bins, bins),
            Stage::Sampling(_) => total.bins[0].extend(&bins[0]),
            _ => total.bins[0].iter_mut().zip(&bins[0]).for_each(|(count, more)| *count += more),
        }
        Ok(())
    }

    fn finish(&mut self, total: Option<Found>) -> Result<Next<Answer>> {
        let Found { mut bins, skipped } = total.unwrap_or_else(|| self.start(Span::ALL));
        let searches = match std::mem::replace(&mut self.stage, Stage::Sampling(Span::ALL)) {
            Stage::Sampling(_) => {
                self.stage = self.edges_from(bins.remove(0));
                return Ok(Next::Again(Pass::Shared(Span::ALL)));
            }
            Stage::Comparing(edges) => {
                let part = |(edge, &so_far): (u64, &u64)| {
                    let last = i128::from(self.kind.min()) + i128::from(edge);
                    (last, u128::from(so_far) + if last >= 0 { skipped } else { 0 })
                };
                self.start_searches(&edges.into_iter().zip(&bins[0]).map(part).collect::<Vec<_>>())
            }
            Stage::Dividing(everything) => {
                self.start_searches(&everything.parts(&bins[0], skipped))
            }
            Stage::Searching(searches) => searches.narrowed(bins, skipped),
        };
        if !searches.are_over() {
            self.stage = Stage::Searching(searches);
            return Ok(Next::Again(Pass::Shared(Span::ALL)));
        }
        let mut found = searches.into_numbers();
        Ok(Next::Done(Answer::list(self.wanted.iter().map(|_| found.next()))))
    }
}
