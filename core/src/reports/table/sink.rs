//! The one sink behind every report of counts.

use std::cmp::Reverse;
use std::hash::{Hash, Hasher};
use std::ops::ControlFlow;

use super::counts::{Cells, Counts};
use super::recall::Recall;
use super::report::Report;
use super::scope::Segments;
use super::tally::Tally;
use crate::engine::scan::{Next, Sink, Tile};
use crate::engine::{Answer, Finding};
use crate::{Result, Span, refuse};

/// A split may count this many cells even where `max-cells` is lower, for `TOP` to choose among.
const CELLS_TO_CHOOSE_AMONG: usize = 1 << 20;

pub struct TableSink<R> {
    pub report: R,
    /// The number of the scope's first output, which follows the report's own.
    pub scope: usize,
    pub segments: Segments,
    pub top: Option<usize>,
    pub max_cells: usize,
    pub recall: Recall,
}

impl<R: Hash> Hash for TableSink<R> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (&self.report, &self.segments, self.top, self.max_cells).hash(state);
    }
}

impl<R: Report> TableSink<R> {
    fn most_segments(&self) -> usize {
        let each = match self.top {
            Some(_) => self.report.cells_to_rank(),
            None => self.report.reply_cells(),
        };
        (self.max_cells.max(CELLS_TO_CHOOSE_AMONG) / each.max(1)).max(1)
    }

    /// Refuses a split into so many segments, if its counts or its reply would be too large.
    pub fn check_size(&self, segments: usize) -> Result<()> {
        let (each, most) = (self.report.reply_cells().max(1), self.max_cells);
        if segments > self.most_segments() {
            refuse!(
                Report,
                "the split would count at least {segments} segments of {each} cells, past \
                 bitmill.max-cells ({most}); ask for fewer segments or a smaller report, or raise \
                 the setting"
            );
        }
        let shown = segments.min(self.top.unwrap_or(usize::MAX));
        if shown * each > most {
            refuse!(
                Report,
                "the reply would hold {shown} segments of {each} cells, past bitmill.max-cells \
                 ({most}); keep the largest with TOP, ask for a smaller report, or raise the setting"
            );
        }
        Ok(())
    }

    fn check_room(&self, counts: &Counts) -> Result<()> {
        if counts.is_overfull { self.check_size(self.most_segments() + 1) } else { Ok(()) }
    }

    /// Lends `count` a tally for the tile, and then one for the ids that the scan has skipped.
    #[inline]
    pub fn for_each_tally<'a>(
        &self,
        tile: &Tile<'_, 'a>,
        counts: &mut Counts,
        mut count: impl FnMut(&Tile<'_, 'a>, &mut Tally<'_, 'a>),
    ) -> Result<ControlFlow<()>> {
        for tile in [Some(tile), tile.stand_in().as_ref()].into_iter().flatten() {
            if let Some(mut tally) =
                Tally::new(tile, self.scope, &self.segments, &self.recall.wanted, counts)
            {
                count(tile, &mut tally);
            }
        }
        self.check_room(counts).map(ControlFlow::Continue)
    }

    /// The segments of the reply, in its order.
    pub fn shown(&self, counts: &Counts) -> Result<Vec<usize>> {
        let mut shown: Vec<_> = match &self.segments {
            Segments::One => return Ok(vec![0]),
            Segments::Keys(labels) => (0..labels.len()).collect(),
            Segments::Values(_) => {
                let used = counts.iter().filter(|(_, cells)| self.report.has_ids(cells));
                used.map(|(segment, _)| segment).collect()
            }
        };
        self.check_size(shown.len())?;
        if let Some(top) = self.top {
            let size = |segment| counts.get(segment).map_or(0, |cells| self.report.size(cells));
            shown.sort_by_cached_key(|&segment| Reverse(size(segment)));
            shown.truncate(top);
        }
        Ok(shown)
    }

    /// `answer` is given each of the `shown` segments in turn, with its cells.
    pub fn reply(
        &self,
        counts: &Counts,
        shown: &[usize],
        mut answer: impl FnMut(usize, &Cells) -> Answer,
    ) -> Answer {
        let zeros = vec![0; self.report.cells()];
        let mut answer = |segment| answer(segment, counts.get(segment).unwrap_or(&zeros));
        let label = |segment: usize| match &self.segments {
            Segments::Keys(labels) => labels[segment].clone(),
            Segments::Values(kind) => (kind.min() + segment as i64).to_string().into_bytes(),
            Segments::One => unreachable!("the only segment has no label"),
        };
        match self.segments {
            Segments::One => answer(0),
            _ => Answer::list(shown.iter().map(|&each| Answer::pair(label(each), answer(each)))),
        }
    }
}

impl<R: Report> Sink for TableSink<R> {
    type Partial = Counts;
    type Output = Answer;

    /// A few parts' counts, and the answer. How many values a field has shows only in the scan.
    fn memory(&self) -> usize {
        let segments = if let Segments::Keys(labels) = &self.segments { labels.len() } else { 1 };
        segments * self.report.cells() * (4 * size_of::<i128>() + size_of::<Answer>())
    }

    fn start(&self, _: Span) -> Counts {
        Counts::new(self.report.cells(), self.most_segments())
    }

    fn visit(&self, tile: &Tile, counts: &mut Counts) -> Result<ControlFlow<()>> {
        self.for_each_tally(tile, counts, |tile, tally| self.report.count(tile, tally))
    }

    fn merge(&self, total: &mut Counts, later: Counts) -> Result<()> {
        total.merge(&later, |cell| self.report.is_highest(cell));
        self.check_room(total)
    }

    fn finish(&mut self, total: Option<Counts>) -> Result<Next<Answer>> {
        let mut counts = total.unwrap_or_else(|| self.start(Span::ALL));
        self.recall.complete(&mut counts);
        self.check_room(&counts)?;
        let shown = self.shown(&counts)?;
        Ok(Next::Done(self.reply(&counts, &shown, |_, cells| self.report.answer(cells))))
    }

    fn findings(&mut self) -> Vec<Finding> {
        std::mem::take(&mut self.recall.findings)
    }
}
