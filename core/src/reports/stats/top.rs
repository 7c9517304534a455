//! `BM.NUMTOP`: the ids with the largest numbers of a measure, or the smallest.

use std::collections::BinaryHeap;
use std::ops::ControlFlow;

use super::measures::{output_of, table_of};
use super::report::{Shown, Stats};
use crate::engine::ops::{Band, Values};
use crate::engine::plan::Load;
use crate::engine::scan::{Next, Sink, Tile};
use crate::engine::{Answer, Planner, Read};
use crate::query::formula::Query;
use crate::reports::table::{Counts, Scope, Share, TableSink};
use crate::{Result, Span, refuse};

#[derive(Clone, Copy, Debug, Hash)]
pub struct NumberTop {
    pub count: usize,
    pub takes_smallest: bool,
}

impl NumberTop {
    pub fn plan(self, planner: &Planner, scope: Scope, measure: &Query) -> Result<Read> {
        if self.count == 0 {
            refuse!(Argument, "the number of ids to list must be at least 1");
        }
        let table = table_of(measure, Shown::Leaders(self.count))?;
        let load = Load::of_visits(self.visits_per_entry());
        let (program, table) = table.prepare(planner, scope, load, output_of(measure))?;
        let is_split = scope.split.is_some();
        Ok(planner.remembered(program, TopSink { table, top: self, is_split }))
    }

    /// What it takes for an id to enter the leaders.
    fn visits_per_entry(self) -> usize {
        2 + self.count.ilog2() as usize
    }

    /// Turns a number into a key by which the best come first, and back.
    fn flipped(self, number: i128) -> i128 {
        if self.takes_smallest { number } else { -number }
    }
}

/// The best entries so far, each a key and an id, with the worst on top.
#[derive(Default)]
struct Leaders(BinaryHeap<(i128, u64)>);

impl Leaders {
    /// Tells whether the entry is kept.
    #[inline]
    fn offer(&mut self, entry: (i128, u64), room: usize) -> bool {
        if self.0.len() < room {
            self.0.push(entry);
            return true;
        }
        self.0.peek_mut().filter(|worst| entry < **worst).map(|mut worst| *worst = entry).is_some()
    }

    /// The key that a later id must beat, once there is no more room.
    fn bar(&self, room: usize) -> Option<i128> {
        self.0.peek().filter(|_| self.0.len() == room).map(|&(key, _)| key)
    }
}

/// The table tells which segments have members, and their sums.
#[derive(Hash)]
struct TopSink {
    table: TableSink<Stats>,
    top: NumberTop,
    is_split: bool,
}

impl TopSink {
    /// Only the numbers that beat the bar are taken one by one.
    fn offer_all<'a>(&self, tile: &Tile<'_, 'a>, values: &Values<'a>, leaders: &mut Leaders) {
        let (top, mut visits) = (self.top, 0);
        let better = match leaders.bar(top.count) {
            Some(key) if top.takes_smallest => values.in_band(tile.algebra, Band::at_most(key - 1)),
            Some(key) => values.in_band(tile.algebra, Band::at_least(1 - key)),
            None => values.clone(),
        };
        better.for_each(tile.algebra, |position, number| {
            let is_kept = leaders.offer((top.flipped(number), tile.id_at(position)), top.count);
            visits += if is_kept { top.visits_per_entry() as u64 } else { 1 };
        });
        tile.charge_visits(visits);
    }
}

fn of_segment(all: &mut Vec<Leaders>, segment: usize) -> &mut Leaders {
    if all.len() <= segment {
        all.resize_with(segment + 1, Leaders::default);
    }
    &mut all[segment]
}

impl Sink for TopSink {
    type Partial = (Counts, Vec<Leaders>);
    type Output = Answer;

    /// A few parts' leaders, and the answer.
    fn memory(&self) -> usize {
        let entry = 4 * size_of::<(i128, u64)>() + 3 * size_of::<Answer>();
        self.table.memory() + self.table.segments.outputs().max(1) * self.top.count * entry
    }

    fn start(&self, part: Span) -> Self::Partial {
        (self.table.start(part), Vec::new())
    }

    fn visit(&self, tile: &Tile, (counts, all): &mut Self::Partial) -> Result<ControlFlow<()>> {
        self.table.for_each_tally(tile, counts, |tile, tally| {
            // Once 0 is too poor a number to be listed, it does not matter who is a member.
            let bar = all.first().and_then(|leaders| leaders.bar(self.top.count));
            let ignores_zeros = !self.is_split && bar.is_some_and(|key| key <= 0);
            let values = if ignores_zeros { tile.measure_or_zeros(0) } else { tile.measure(0) };
            tally.share_out(&values, |segment, share, cells| {
                if self.is_split {
                    self.table.report.add(tile, share, 1, cells);
                }
                let leaders = of_segment(all, segment);
                match share {
                    Share::Many(values) => self.offer_all(tile, values, leaders),
                    Share::One(position, number) => {
                        let entry = (self.top.flipped(number), tile.id_at(position));
                        leaders.offer(entry, self.top.count);
                    }
                }
            });
        })
    }

    fn merge(&self, total: &mut Self::Partial, later: Self::Partial) -> Result<()> {
        self.table.merge(&mut total.0, later.0)?;
        for (segment, more) in later.1.into_iter().enumerate() {
            let leaders = of_segment(&mut total.1, segment);
            for entry in more.0 {
                leaders.offer(entry, self.top.count);
            }
        }
        Ok(())
    }

    fn finish(&mut self, total: Option<Self::Partial>) -> Result<Next<Answer>> {
        let (counts, mut all) = total.unwrap_or_else(|| self.start(Span::ALL));
        let shown = self.table.shown(&counts)?;
        let row = |(key, id)| Answer::pair(id, self.table.report.number(self.top.flipped(key)));
        Ok(Next::Done(self.table.reply(&counts, &shown, |segment, _| {
            let mut entries = std::mem::take(of_segment(&mut all, segment)).0.into_vec();
            entries.sort_unstable();
            Answer::list(entries.into_iter().map(row))
        })))
    }
}
