//! Draws ids at random, by their rank. One pass counts the ids of each tile, and a second visits
//! only the tiles that hold a chosen rank.

use std::collections::HashSet;
use std::ops::{ControlFlow, RangeInclusive};

use super::selection::program_of;
use crate::engine::scan::{Next, Pass, Piece, Sink, Tile, for_each_piece};
use crate::engine::{Answer, Planner, Read};
use crate::format::container::Container;
use crate::format::plain;
use crate::kernels::Kernels;
use crate::query::formula::Query;
use crate::{Limits, Result, Span};

/// `count` distinct ids, ascending, or all if there are fewer. They depend only on the set and the
/// seed, and every subset is equally likely.
pub fn sample(planner: &Planner, query: &Query, count: u64, seed: u64) -> Result<Read> {
    let draw = Draw { count, seed, max_cells: planner.limits.cells };
    let picker = Picker { draw, ranks: Vec::new(), starts: Vec::new() };
    Ok(planner.remembered(program_of(planner, query)?, picker))
}

#[derive(Hash)]
struct Draw {
    count: u64,
    seed: u64,
    max_cells: usize,
}

impl Draw {
    /// The chosen ranks among `total` ids, ascending.
    fn ranks(&self, total: u128) -> Result<Vec<u64>> {
        let count = total.min(self.count.into());
        Limits { cells: self.max_cells, ..Limits::NONE }.check_cells(count)?;
        // This is Floyd's method, which draws one number for each id that it picks.
        let (mut random, mut chosen) =
            (SplitMix(self.seed), HashSet::with_capacity(count as usize));
        for highest in (total - count..total).map(|highest| highest as u64) {
            if !chosen.insert(random.up_to(highest)) {
                chosen.insert(highest);
            }
        }
        let mut ranks = Vec::from_iter(chosen);
        ranks.sort_unstable();
        Ok(ranks)
    }
}

/// Steele, Lea and Flood's generator. It is written out because a seed must pick the same ids in
/// every release, which no library promises.
struct SplitMix(u64);

impl SplitMix {
    fn next(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ mixed >> 31
    }

    /// A number from 0 to `highest`. Drawing again, and never reducing, leaves no bias.
    fn up_to(&mut self, highest: u64) -> u64 {
        let mask = u64::MAX.checked_shr(highest.leading_zeros()).unwrap_or(0);
        std::iter::repeat_with(|| self.next() & mask)
            .find(|&drawn| drawn <= highest)
            .expect("endless")
    }
}

#[derive(Hash)]
struct Picker {
    draw: Draw,
    /// In the second pass: the chosen ranks, and the first id and rank of each part.
    ranks: Vec<u64>,
    starts: Vec<(u64, u128)>,
}

#[derive(Default)]
struct Drawing {
    /// In the first pass: what each tile covers, and how many ids it has.
    tiles: Vec<(Span, u128)>,
    /// In the second: the rank of the next id, and the ids picked.
    rank: u128,
    ids: Vec<u64>,
}

impl Picker {
    /// The chosen ranks among the next `count` ids, counted from the first of those.
    fn next_ranks(
        &self,
        progress: &mut Drawing,
        count: u128,
    ) -> impl Iterator<Item = u64> + use<'_> {
        let first = progress.rank;
        progress.rank += count;
        let below = |end: u128| self.ranks.partition_point(|&rank| u128::from(rank) < end);
        self.ranks[below(first)..below(progress.rank)].iter().map(move |&rank| rank - first as u64)
    }

    fn pick(&self, piece: &Piece, progress: &mut Drawing) {
        const BLOCK: usize = 512;
        if let &Piece::Window { first, positions: Container::Bitset(bytes), .. } = piece {
            for (block, first) in
                bytes.chunks(BLOCK).zip((0..).map(|at| first + at * 8 * BLOCK as u64))
            {
                let ranks = self.next_ranks(progress, Kernels::active().count(block).into());
                let (mut ones, mut passed) = (plain::ones(block), 0);
                for rank in ranks {
                    progress.ids.extend(ones.nth((rank - passed) as usize).map(|at| first + at));
                    passed = rank + 1;
                }
            }
            return;
        }
        let _ = piece.try_for_each_span(|span| {
            let ranks = self.next_ranks(progress, span.count());
            progress.ids.extend(ranks.map(|rank| span.first + rank));
            ControlFlow::Continue(())
        });
    }
}

impl Sink for Picker {
    type Partial = Drawing;
    type Output = Answer;

    fn passes(&self) -> RangeInclusive<u64> {
        1..=2
    }

    fn start(&self, part: Span) -> Drawing {
        let start = self.starts.binary_search_by_key(&part.first, |&(id, _)| id);
        Drawing { rank: start.map_or(0, |at| self.starts[at].1), ..Drawing::default() }
    }

    fn visit(&self, tile: &Tile, progress: &mut Drawing) -> Result<ControlFlow<()>> {
        let mut count = 0;
        let _ = for_each_piece(tile, |piece| {
            match self.ranks.is_empty() {
                true => count += piece.count(),
                false => self.pick(&piece, progress),
            }
            ControlFlow::Continue(())
        });
        progress.tiles.extend((count > 0).then_some((tile.covers, count)));
        Ok(ControlFlow::Continue(()))
    }

    fn merge(&self, total: &mut Drawing, mut later: Drawing) -> Result<()> {
        total.tiles.append(&mut later.tiles);
        total.ids.append(&mut later.ids);
        Ok(())
    }

    fn finish(&mut self, total: Option<Drawing>) -> Result<Next<Answer>> {
        // The second pass records no tiles, so it leaves no parts and ends the scan.
        let Drawing { tiles, ids, .. } = total.unwrap_or_default();
        if self.ranks.is_empty() {
            self.ranks = self.draw.ranks(tiles.iter().map(|(_, count)| count).sum())?;
        }
        let (mut parts, mut starts, mut passed) = (Vec::new(), Vec::new(), Drawing::default());
        for (span, count) in tiles {
            let first_rank = passed.rank;
            if self.next_ranks(&mut passed, count).next().is_some() {
                parts.push(span);
                starts.push((span.first, first_rank));
            }
        }
        self.starts = starts;
        Ok(if parts.is_empty() {
            Next::Done(Answer::list(ids))
        } else {
            Next::Again(Pass::Parts(parts))
        })
    }
}
