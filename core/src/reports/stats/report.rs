//! The table: a row of cells for each step.

use super::subject::Subject;
use crate::Decimals;
use crate::engine::Answer;
use crate::engine::ops::Band;
use crate::engine::plan::{Load, Plan};
use crate::engine::reuse::Fingerprint;
use crate::engine::scan::Tile;
use crate::kernels::{NumberTotals, Packed};
use crate::query::periods::Label;
use crate::reports::table::{CellGroup, Cells, Counting, Report, Share, Tally};

/// The cells of a row. Any buckets follow them.
const COUNT: usize = 0;
const SUM: usize = 1;
const LOWEST: usize = 2;
const HIGHEST: usize = 3;
const BUCKETS: usize = 4;

/// A cell starts as 0, and can keep the highest number that it is given. So the extremes are kept
/// as `FAR - min` and `FAR + max`, which are always positive.
const FAR: i128 = 1 << 126;

/// The numbers in a map that has neither percentiles nor buckets.
const MAP_CELLS: usize = 5;

/// What the reply shows of each row.
#[derive(Clone, Copy, Hash)]
pub enum Shown {
    /// A map, with so many percentiles.
    Map(usize),
    /// Its members and their sum.
    Sum,
    /// So many ids, each with its number.
    Leaders(usize),
}

#[derive(Hash)]
pub struct Stats {
    pub subject: Subject,
    pub steps: usize,
    /// The step of each row, and its label if there is a row for each step.
    pub rows: Vec<(usize, Option<Label>)>,
    pub decimals: Decimals,
    /// Where each bucket but the first starts. They ascend.
    pub edges: Vec<i128>,
    pub shown: Shown,
}

impl Stats {
    fn row_len(&self) -> usize {
        BUCKETS + self.edges.len() + usize::from(!self.edges.is_empty())
    }

    /// Adds some numbers, each of which stands for `weight` ids, to the `cells` of a row.
    #[inline]
    pub fn add<'a>(
        &self,
        tile: &Tile<'_, 'a>,
        share: Share<'_, 'a>,
        weight: u128,
        cells: &mut Cells,
    ) {
        let totals = match share {
            Share::One(_, number) => NumberTotals::of_same(number, 1),
            Share::Many(values) => values.totals(tile.algebra),
        };
        if totals.count == 0 {
            return;
        }
        // Only the stand-in has a weight above 1. Its number is 0, so the sum needs no weight.
        cells[COUNT] += i128::from(totals.count) * weight as i128;
        cells[SUM] += totals.sum;
        cells[LOWEST] = cells[LOWEST].max(FAR - totals.min);
        cells[HIGHEST] = cells[HIGHEST].max(FAR + totals.max);
        match share {
            Share::One(..) if self.edges.is_empty() => {}
            Share::One(_, number) => {
                cells[BUCKETS + self.edges.partition_point(|&edge| edge <= number)] += 1
            }
            Share::Many(values) => {
                match self.subject.packed_type() {
                    Some(kind) if Packed::has_lanes(kind.width) => {}
                    Some(_) => tile.charge_visits(totals.count),
                    None => tile.charge_picks(totals.count),
                }
                if !self.edges.is_empty() {
                    values.count_by_edges(tile.algebra, &self.edges, &mut cells[BUCKETS..]);
                    tile.charge_picks(totals.count * self.picks_for_buckets() as u64);
                }
            }
        }
    }

    /// Finding a number's bucket takes about as long as testing it against so many masks.
    fn picks_for_buckets(&self) -> usize {
        self.edges.len().checked_ilog2().map_or(0, |levels| 1 + levels as usize)
    }

    /// How many numbers a row has and where they lie, if it has any.
    pub fn extent(cells: &Cells) -> Option<(u128, Band)> {
        let band = Band { low: FAR - cells[LOWEST], high: cells[HIGHEST] - FAR };
        (cells[COUNT] > 0).then_some((cells[COUNT] as u128, band))
    }

    pub fn number(&self, units: i128) -> Answer {
        Answer::number(units, self.decimals)
    }

    pub fn map(&self, cells: &Cells, percentiles: Option<Answer>) -> Answer {
        let (count, sum, band) = (cells[COUNT], cells[SUM], Self::extent(cells).map(|all| all.1));
        let mean = sum as f64 / (count * i128::from(self.decimals.scale())) as f64;
        let mut fields = vec![
            ("count", count.into()),
            ("sum", self.number(sum)),
            ("min", band.map(|band| self.number(band.low)).into()),
            ("max", band.map(|band| self.number(band.high)).into()),
            ("mean", band.map(|_| Answer::Real(mean)).into()),
        ];
        fields.extend(percentiles.map(|list| ("percentiles", list)));
        if !self.edges.is_empty() {
            fields.push(("buckets", Answer::list(cells[BUCKETS..].iter().copied())));
        }
        Answer::Map(fields)
    }

    fn total_of(&self, cells: &Cells, cell: usize) -> i128 {
        cells.chunks(self.row_len()).map(|row| row[cell]).sum()
    }
}

impl Report for Stats {
    fn cells(&self) -> usize {
        self.rows.len() * self.row_len()
    }

    fn reply_cells(&self) -> usize {
        self.rows.len()
            * match self.shown {
                Shown::Map(percentiles) => MAP_CELLS + percentiles + self.row_len() - BUCKETS,
                Shown::Sum => 2,
                Shown::Leaders(count) => count.saturating_mul(2),
            }
    }

    fn cells_to_rank(&self) -> usize {
        let leaders = if let Shown::Leaders(count) = self.shown { count } else { 0 };
        (self.cells() / BUCKETS).max(leaders)
    }

    fn is_highest(&self, cell: usize) -> bool {
        matches!(cell % self.row_len(), LOWEST | HIGHEST)
    }

    fn bound(&self) -> Plan {
        self.subject.bound()
    }

    fn load(&self, wanted: &[bool], counting: Counting) -> Load {
        let rows = wanted.chunks(self.row_len()).filter(|cells| cells.contains(&true)).count();
        let buckets = Load::of_picks(self.picks_for_buckets());
        let adding = match self.subject.packed_type() {
            Some(kind) => counting.shares(Load::of_summary(kind) + buckets) * rows,
            None if self.subject.is_stored() => {
                Load::new(0, rows) + counting.shares(Load::of_picks(1) + buckets)
            }
            None => counting.shares(Load::new(0, 4) + Load::of_picks(1) + buckets) * rows,
        };
        self.subject.load(self.steps) + adding
    }

    fn count<'a>(&self, tile: &Tile<'_, 'a>, tally: &mut Tally<'_, 'a>) {
        let (len, steps) = (self.row_len(), self.rows.iter().map(|(step, _)| *step));
        let wanted: Vec<_> = steps.enumerate().filter(|(row, _)| tally.wants(row * len)).collect();
        self.subject.for_each_row(tile, self.steps, wanted.into_iter(), |row, values, weight| {
            tally.share_out(&values, |_, share, cells| {
                self.add(tile, share, weight, &mut cells[row * len..][..len])
            });
        });
    }

    fn answer(&self, cells: &Cells) -> Answer {
        if let [(_, None)] = self.rows[..] {
            return self.map(cells, None);
        }
        let row = |((_, label), cells): (&(usize, Option<Label>), &Cells)| match self.shown {
            Shown::Sum => Answer::List(vec![
                label.clone().into(),
                cells[COUNT].into(),
                self.number(cells[SUM]),
            ]),
            _ => Answer::pair(label.clone(), self.map(cells, None)),
        };
        Answer::list(self.rows.iter().zip(cells.chunks(self.row_len())).map(row))
    }

    fn size(&self, cells: &Cells) -> i128 {
        let is_measure = matches!(self.subject, Subject::Measure { .. });
        self.total_of(cells, if is_measure { SUM } else { COUNT })
    }

    fn has_ids(&self, cells: &Cells) -> bool {
        self.total_of(cells, COUNT) > 0
    }

    fn rows(&self, outputs: &[Fingerprint]) -> Option<Vec<CellGroup>> {
        let prints = self.subject.fingerprints(outputs, self.steps);
        let options = Fingerprint::of((std::mem::discriminant(&self.subject), &self.edges));
        let row = |&(step, _): &(usize, _)| {
            let name = options.then(prints[step]);
            CellGroup { name, cells: vec![name; self.row_len()] }
        };
        Some(self.rows.iter().map(row).collect())
    }

    fn narrow(&self, wanted: &[bool], outputs: &mut [Plan]) {
        let mut steps = vec![false; self.steps];
        for (&(step, _), cells) in self.rows.iter().zip(wanted.chunks(self.row_len())) {
            steps[step] = cells[0];
        }
        self.subject.narrow(&steps, outputs);
    }
}
