//! Statistics with percentiles. The first pass fills the table, which tells each segment's count
//! and extremes. Further passes close in on the ranks.

use std::hash::{Hash, Hasher};
use std::ops::{ControlFlow, RangeInclusive};

use super::report::Stats;
use crate::engine::Answer;
use crate::engine::plan::Load;
use crate::engine::scan::{Next, Pass, Sink, Tile};
use crate::reports::distribution::{Bins, MOST_COMPARED, Percentile, Search, Searches};
use crate::reports::table::{Counts, Share, TableSink};
use crate::{Result, Span, refuse};

/// With one search, so many passes settle any number of up to 48 bits, and most others.
const USUAL_PASSES: u64 = 4;
/// More would need many passes, since all share the same room for buckets.
const MOST_SEARCHES: usize = 1 << 16;

pub struct RankedStats {
    table: TableSink<Stats>,
    wanted: Vec<Percentile>,
    /// Set after the first pass.
    counted: Option<Counted>,
}

struct Counted {
    counts: Counts,
    /// The segments of the reply, in its order.
    shown: Vec<usize>,
    /// One for each percentile of each of those that has members.
    searches: Searches,
}

impl Hash for RankedStats {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (&self.table, &self.wanted).hash(state);
    }
}

impl RankedStats {
    pub fn new(table: TableSink<Stats>, wanted: Vec<Percentile>) -> Self {
        Self { table, wanted, counted: None }
    }

    /// What a later pass does beyond the table's own load.
    pub fn load(percentiles: usize) -> Load {
        Load::of_numbers(1, percentiles.min(MOST_COMPARED)).optional() + Searches::load(percentiles)
    }

    fn start_searches(&self, counts: Counts) -> Result<Counted> {
        let shown = self.table.shown(&counts)?;
        if shown.len() * self.wanted.len() > MOST_SEARCHES {
            refuse!(
                Report,
                "a split may find at most {MOST_SEARCHES} percentiles in all, not {} for each of {} \
                 segments; keep the largest segments with TOP",
                self.wanted.len(),
                shown.len()
            );
        }
        let mut searches = Vec::new();
        for &segment in &shown {
            if let Some((population, band)) = counts.get(segment).and_then(Stats::extent) {
                let search = |wanted: &Percentile| Search::new(segment, band, population, *wanted);
                searches.extend(self.wanted.iter().map(search));
            }
        }
        Ok(Counted { counts, shown, searches: Searches::new(searches) })
    }

    fn answer(&self, Counted { counts, shown, searches }: Counted) -> Answer {
        let (stats, mut found) = (&self.table.report, searches.into_numbers());
        self.table.reply(&counts, &shown, |_, cells| {
            // A segment with no members had no searches, and its percentiles are nil.
            let next = |_| Stats::extent(cells).and_then(|_| Some(stats.number(found.next()?)));
            stats.map(cells, Some(Answer::list(self.wanted.iter().map(next))))
        })
    }
}

impl Sink for RankedStats {
    type Partial = (Counts, Bins);
    type Output = Answer;

    fn passes(&self) -> RangeInclusive<u64> {
        2..=USUAL_PASSES
    }

    fn memory(&self) -> usize {
        self.table.memory() + Searches::MEMORY
    }

    fn start(&self, part: Span) -> Self::Partial {
        let bins = self.counted.as_ref().map(|counted| counted.searches.empty_bins());
        (self.table.start(part), bins.unwrap_or_default())
    }

    fn visit(&self, tile: &Tile, (counts, bins): &mut Self::Partial) -> Result<ControlFlow<()>> {
        let Some(Counted { searches, .. }) = &self.counted else {
            return self.table.visit(tile, counts);
        };
        self.table.for_each_tally(tile, counts, |tile, tally| {
            tally.share_out(&tile.measure(0), |segment, share, _| match share {
                Share::Many(values) => {
                    let compared = searches.add(tile, segment, values, bins);
                    tile.charge_passes(Load::of_numbers(0, compared).passes);
                }
                Share::One(_, number) => searches.add_one(segment, number, bins),
            });
        })
    }

    fn merge(&self, total: &mut Self::Partial, later: Self::Partial) -> Result<()> {
        let Some(counted) = &self.counted else { return self.table.merge(&mut total.0, later.0) };
        counted.searches.merge(&mut total.1, later.1);
        Ok(())
    }

    fn finish(&mut self, total: Option<Self::Partial>) -> Result<Next<Answer>> {
        let (counts, bins) = total.unwrap_or_else(|| self.start(Span::ALL));
        let counted = match self.counted.take() {
            None => self.start_searches(counts)?,
            Some(counted) => Counted { searches: counted.searches.narrowed(bins, 0), ..counted },
        };
        if counted.searches.are_over() {
            return Ok(Next::Done(self.answer(counted)));
        }
        self.counted = Some(counted);
        Ok(Next::Again(Pass::Shared(Span::ALL)))
    }
}
