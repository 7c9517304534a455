//! The work that a scan will take, from what it does with each tile and the prices in `cost`.

use std::iter::Sum;
use std::ops::{Add, Mul};

use super::operator::Plan;
use super::source::{Opened, Reading};
use crate::bitmap::fields::FieldType;
use crate::engine::ops::{Counters, Sequence};
use crate::format::sparse::ARRAY_MAX;
use crate::kernels::{Packed, STREAMS};
use crate::query::formula::Arithmetic;
use crate::span::CHUNK_BYTES;
use crate::{Bitmap, Span, cost};

/// A row of 32-bit numbers is as large as so many rows of bits.
const NUMBER_ROWS: usize = 32;

/// The work of a task. The two differ where the work depends on what the scan finds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Estimate {
    pub least: u64,
    pub most: u64,
}

impl Estimate {
    pub fn exactly(work: u64) -> Self {
        Self { least: work, most: work }
    }
}

impl Sum for Estimate {
    fn sum<I: Iterator<Item = Self>>(estimates: I) -> Self {
        estimates.fold(Self::default(), |a, b| Self {
            least: a.least.saturating_add(b.least),
            most: a.most.saturating_add(b.most),
        })
    }
}

/// What is done with each tile, beyond reading its sources.
#[derive(Clone, Copy, Debug, Default)]
pub struct Load {
    /// How many rows are held at once. Tiles are made narrow enough for these to stay in cache.
    pub rows: usize,
    /// How many times a whole row is combined with another, or counted.
    pub passes: f64,
    /// Further passes that some tiles will not need. Whoever makes one charges the meter for it.
    pub optional_passes: f64,
    /// How many times, at most, each id is handled by itself. These too are charged as they happen.
    pub visits: f64,
}

impl Load {
    pub fn new(rows: usize, passes: usize) -> Self {
        Self { rows, passes: passes as f64, ..Self::default() }
    }

    pub fn of_visits(visits: usize) -> Self {
        Self { visits: visits as f64, ..Self::default() }
    }

    /// Testing each member of a measure against a mask, so many times.
    pub fn of_picks(picks: usize) -> Self {
        Self { visits: picks as f64 * cost::PICKED_NUMBER / cost::VISIT, ..Self::default() }
    }

    /// Holding `rows` rows of numbers, and making `passes` passes over such a row.
    pub fn of_numbers(rows: usize, passes: usize) -> Self {
        Self::new(rows * NUMBER_ROWS, passes * NUMBER_ROWS)
    }

    /// Combining measures. `computed` is how many of them are not sources: adding a source is
    /// already in the price of reading it.
    pub fn of_accumulating(computed: usize) -> Self {
        Self::of_numbers(1, 2 + 3 * computed)
    }

    /// This load with all its passes made optional, for work that only some tiles need.
    pub fn optional(self) -> Self {
        Self { passes: 0.0, optional_passes: self.passes + self.optional_passes, ..self }
    }

    /// The load of tasks that run one after another, so that they can use the same rows.
    pub fn in_turn(loads: impl Iterator<Item = Self>) -> Self {
        loads.fold(Self::default(), |a, b| Self { rows: a.rows.max(b.rows), ..a + b })
    }

    pub fn of_plan(plan: &Plan) -> Self {
        let operands = plan.operands();
        let (count, depth) = (operands.len(), Counters::depth_for(operands.len()));
        let computed = operands.iter().filter(|plan| !matches!(plan, Plan::Source(_))).count();
        let waiting = computed.min(STREAMS);
        let own = match plan {
            Plan::Constant(_) | Plan::Source(_) => return Self::default(),
            Plan::Not(_) | Plan::Fold(..) | Plan::Compare(..) => Self::new(1 + waiting, 1),
            Plan::Between(..) => Self::new(1 + depth + waiting, 2 * depth + count / 2),
            Plan::Streak(length, _) => Self::new(2 * (length + STREAMS), 4 * count),
            Plan::Funnel(sequence, _) => Self::of_sequence(*sequence),
            Plan::Measure(Arithmetic::Count, _) => {
                Self::new(2 * depth + waiting, 2 * depth + count / 2) + Self::of_accumulating(depth)
            }
            Plan::Measure(..) => Self::of_accumulating(computed),
        };
        Self::in_turn(operands.iter().map(Self::of_plan)) + own
    }

    pub fn of_sequence(sequence: Sequence) -> Self {
        let timing = if sequence.is_timed { 3 * sequence.periods * sequence.depth() } else { 0 };
        Self::new(sequence.rows(), sequence.operands() * (1 + sequence.depth() / 2) + timing)
    }

    /// Counting how many positions have each of `numbers` bit-sliced numbers.
    pub fn of_histogram(numbers: usize) -> Self {
        Self::new(1, numbers.next_multiple_of(8))
    }

    /// Summing the packed fields of a row's ids.
    pub fn of_summary(kind: FieldType) -> Self {
        match kind.width {
            ..=8 => Self::new(0, 16),
            width if Packed::has_lanes(width) => Self::new(0, 48),
            _ => Self::of_visits(1),
        }
    }

    /// Comparing the packed fields of a row's ids with so many numbers.
    pub fn of_comparing(kind: FieldType, numbers: usize) -> Self {
        Self::new(0, numbers * kind.width.next_power_of_two().max(8) as usize / 2)
    }

    /// The work that a tile of `len` bytes is sure to take.
    pub fn sure_work(self, len: usize, sources: usize) -> f64 {
        cost::passes(self.passes, len) + sources as f64 * cost::FETCH
    }

    /// The most work that a tile can take beyond that.
    pub fn optional_work(self, len: usize) -> f64 {
        cost::passes(self.optional_passes, len) + cost::visits(len as u64 * 8) * self.visits
    }

    /// Up to this many ids in a chunk, gathering them takes less work than handling it whole.
    pub fn ids_worth_gathering(self, sources: usize) -> u64 {
        let passes = self.passes + self.optional_passes;
        ((passes * CHUNK_BYTES as f64 / 2.0 + sources as f64 * cost::FETCH) / cost::GATHERED_ID)
            as u64
    }
}

impl Add for Load {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            rows: self.rows + other.rows,
            passes: self.passes + other.passes,
            optional_passes: self.optional_passes + other.optional_passes,
            visits: self.visits + other.visits,
        }
    }
}

/// The same task, so many times in turn.
impl Mul<usize> for Load {
    type Output = Self;

    fn mul(self, times: usize) -> Self {
        let times = times as f64;
        Self {
            rows: self.rows,
            passes: self.passes * times,
            optional_passes: self.optional_passes * times,
            visits: self.visits * times,
        }
    }
}

impl Sum for Load {
    fn sum<I: Iterator<Item = Self>>(loads: I) -> Self {
        loads.fold(Self::default(), Self::add)
    }
}

impl Opened<'_> {
    /// About how many rows of bits take as long to read as its part of a tile.
    pub fn weight(&self) -> u64 {
        match self.reading {
            Reading::Fields(_) => self.width() + NUMBER_ROWS as u64,
            Reading::Numbers(_) if let Bitmap::Sparse(sparse) = self.bitmap => {
                let per_chunk = sparse.count() as f64 / sparse.containers().max(1) as f64;
                1 + (per_chunk * cost::STORED_NUMBER / CHUNK_BYTES as f64) as u64
            }
            _ => self.width(),
        }
    }

    /// The work of reading one stored byte.
    pub fn work_per_byte(&self) -> f64 {
        match (self.reading, self.bitmap) {
            (Reading::Test(test), _) => cost::field_byte(test.kind.width),
            (Reading::Fields(kind), _) => {
                let each =
                    if Packed::has_lanes(kind.width) { cost::UNPACKED_FIELD } else { cost::VISIT };
                cost::field_byte(kind.width) + each * 8.0 / f64::from(kind.width)
            }
            (_, Bitmap::Plain(_)) => 1.0,
            (Reading::Numbers(_), Bitmap::Sparse(sparse)) => {
                1.0 + sparse.count() as f64 * cost::STORED_NUMBER / sparse.packed_size() as f64
            }
            (Reading::Bits, Bitmap::Sparse(sparse)) => {
                let is_dense = sparse.count() > sparse.containers() * u64::from(ARRAY_MAX);
                if is_dense { cost::BITSET_BYTE } else { cost::ARRAY_BYTE }
            }
        }
    }
}

fn work_of_reading(source: &Opened, span: Span) -> f64 {
    let Some(span) = span.intersect(source.ids()) else { return 0.0 };
    let per_byte = source.work_per_byte();
    let as_plain = ((span.last - span.first) / 8 + 1) as f64 * source.width() as f64 * per_byte;
    let Bitmap::Sparse(sparse) = source.bitmap else { return as_plain };
    let chunk = CHUNK_BYTES as f64;
    if source.test.is_some() {
        let unpacked = sparse.containers() as f64 * chunk * (per_byte + 1.0);
        return unpacked.min(sparse.count() as f64 * cost::LONE_FIELD).min(as_plain * 2.0 + chunk);
    }
    let containers = sparse.containers().min(span.chunk_count()) as f64;
    if let Reading::Numbers(_) = source.reading {
        let numbers = (sparse.count() as f64).min(containers * chunk * 8.0);
        return containers * cost::NUMBER_CHUNK + numbers * cost::STORED_NUMBER;
    }
    containers * cost::CONTAINER
        + (sparse.packed_members_size() as f64).min(containers * chunk) * per_byte
}

/// How much there is for a scan to visit, as far as the headers of its guides tell.
pub struct Coverage {
    /// The ids from the first to the last that may be visited.
    pub extent: Span,
    /// The bytes of a row over all the ids that plain guides reach, and over each tile there.
    pub plain_bytes: f64,
    pub plain_tile: usize,
    /// What the sparse guides hold beyond those, and the bytes of a row of each tile there.
    pub containers: f64,
    pub members: f64,
    pub sparse_tile: usize,
}

impl Coverage {
    pub fn estimate(&self, sources: &[Opened], load: Load) -> Estimate {
        let chunks = self.containers.min(self.extent.chunk_count() as f64);
        let sparse_bytes = chunks * CHUNK_BYTES as f64;
        let handling = |load: Load, visits: f64| {
            let per_byte = |tile: usize| load.sure_work(tile, sources.len()) / tile as f64;
            // Each chunk is either handled whole or gathered, whichever is cheaper.
            let whole = sparse_bytes * per_byte(self.sparse_tile);
            let gathered = self.members * (cost::GATHERED_ID + per_byte(self.sparse_tile) / 8.0);
            let ids = self.plain_bytes * 8.0 + self.members;
            self.plain_bytes * per_byte(self.plain_tile)
                + whole.min(gathered)
                + ids * cost::VISIT * visits
        };
        // A source is read only where the guides lead.
        let visited = (self.plain_bytes + sparse_bytes) * 32.0;
        let read =
            |source| work_of_reading(source, self.extent).min(visited * source.weight() as f64);
        let reading: f64 = sources.iter().map(read).sum();
        let all = Load { passes: load.passes + load.optional_passes, ..load };
        Estimate {
            least: (reading + handling(load, 0.0)) as u64,
            most: (reading + handling(all, load.visits)) as u64,
        }
    }
}
