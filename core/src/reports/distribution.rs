//! How the values of packed fields are spread: the count of each, or those at certain ranks.
//!
//! A pass counts the fields into buckets. Up to 16 bits, each value has its own. For wider types,
//! further passes divide each bucket that holds a wanted rank, until it is a single value.

use std::ops::{ControlFlow, RangeInclusive};

use crate::bitmap::fields::FieldType;
use crate::engine::ops::{Algebra, Bits};
use crate::engine::plan::{Load, Plan, Program};
use crate::engine::scan::{Next, Pass, Sink, Tile};
use crate::engine::{Answer, Planner, Read};
use crate::kernels::{Op, Packed};
use crate::query::formula::Query;
use crate::query::inputs::Key;
use crate::{Limits, Quoted, Result, Span, refuse};

/// The widest type for which every value can have a counter of its own.
const MAX_COUNTED_WIDTH: u32 = 16;
const MAX_PERCENTILES: usize = 1001;

/// A share of the whole, in units of 10^-15 percent, so that `99.9` is exact.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Percentile(u64);

impl Percentile {
    const DECIMALS: usize = 15;
    const WHOLE: u64 = 100 * 10u64.pow(Self::DECIMALS as u32);

    /// Reads `50,99.9`. People also write `p50` and `50%`, and put spaces after the commas.
    pub fn parse_all(text: &[u8]) -> Result<Vec<Self>> {
        let mut all = Vec::new();
        for item in text.split(|&byte| byte == b',').map(<[u8]>::trim_ascii) {
            let Some(percentile) = str::from_utf8(item).ok().and_then(Self::parse) else {
                refuse!(
                    Argument,
                    "a percentile is a number from 0 to 100 with at most {} decimals, not {}; put \
                     commas between several, as in 50,90,99.9",
                    Self::DECIMALS,
                    Quoted(item)
                );
            };
            if all.len() == MAX_PERCENTILES {
                refuse!(Argument, "a request may ask for at most {MAX_PERCENTILES} percentiles");
            }
            all.push(percentile);
        }
        Ok(all)
    }

    fn parse(text: &str) -> Option<Self> {
        let number = text.strip_prefix(['p', 'P']).or(text.strip_suffix('%')).unwrap_or(text);
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        let digits = format!("{whole}{fraction:0<width$}", width = Self::DECIMALS);
        let is_sound = (whole, fraction) != ("", "")
            && fraction.len() <= Self::DECIMALS
            && digits.bytes().all(|byte| byte.is_ascii_digit());
        digits.parse().ok().filter(|&share| is_sound && share <= Self::WHOLE).map(Self)
    }

    /// How many of `count` values lie before the nearest-rank one.
    fn rank(self, count: u128) -> u128 {
        (count * u128::from(self.0)).div_ceil(Self::WHOLE.into()).saturating_sub(1)
    }
}

/// Each value that occurs, ascending, and how often. Without a query, of every whole field.
pub fn field_counts(
    planner: &Planner,
    kind: FieldType,
    key: &Key,
    query: Option<&Query>,
) -> Result<Read> {
    if kind.width > MAX_COUNTED_WIDTH {
        refuse!(
            Report,
            "values are counted for types of up to {MAX_COUNTED_WIDTH} bits; for {kind}, use \
             BM.FIELDSTATS, BM.PERCENTILES, or count a comparison such as \"{kind}(a) >= 100\""
        );
    }
    plan(planner, Buckets::new(kind, None, planner.limits.cells), key, query)
}

pub fn percentiles(
    planner: &Planner,
    kind: FieldType,
    key: &Key,
    wanted: &[Percentile],
    query: Option<&Query>,
) -> Result<Read> {
    planner.limits.check_cells(wanted.len() as u128)?;
    plan(planner, Buckets::new(kind, Some(wanted.to_vec()), planner.limits.cells), key, query)
}

/// The outputs are the chosen ids and the fields.
fn plan(planner: &Planner, sink: Buckets, key: &Key, query: Option<&Query>) -> Result<Read> {
    let (kind, mut lowering) = (sink.kind, planner.lowering());
    let stretches = match (query, kind.last_whole(key.bitmap())) {
        (Some(query), _) => lowering.stretches(&[query], |lowering| {
            Ok(vec![lowering.bounded(query)?, lowering.fields(key, kind)])
        })?,
        (None, Some(last)) => vec![lowering.stretch(Span { first: 0, last }, |lowering| {
            Ok(vec![Plan::Constant(true), lowering.fields(key, kind)])
        })?],
        (None, None) => Vec::new(),
    };
    let counting = match query {
        None if 8 % kind.width == 0 => Load::of_counting_bytes(kind),
        _ => Load::of_visits(1),
    };
    let sifting =
        Load::of_summary(kind) * if sink.later_passes() > 0 { sink.most_searches() / 4 } else { 0 };
    let load = Load::new(kind.width as usize + 2, 1) + counting + sifting;
    Ok(planner.remembered(Program::new(stretches, Plan::Source(0), load), sink))
}

/// The search for the value at one rank. Values are distances from the type's least.
#[derive(Clone, Copy, Hash)]
struct Search {
    /// The lowest value of the interval that holds it.
    low: u64,
    /// How many fields of that interval come before it.
    rank: u128,
}

#[derive(Hash)]
struct Buckets {
    kind: FieldType,
    /// `None` asks for the count of every value.
    percentiles: Option<Vec<Percentile>>,
    max_cells: usize,
    /// Empty during the first pass, since the ranks depend on the count.
    searches: Vec<Search>,
    /// The lowest value of each interval that this pass divides, ascending.
    intervals: Vec<u64>,
    /// An interval has `2^interval_bits` values, and a bucket `2^bucket_bits`.
    interval_bits: u32,
    bucket_bits: u32,
}

struct Counted {
    /// The buckets of each interval in turn.
    buckets: Vec<u64>,
    /// The chosen ids that no tile has visited. Their fields are 0, and they may be very many.
    zeros: u128,
}

impl Buckets {
    fn new(kind: FieldType, percentiles: Option<Vec<Percentile>>, max_cells: usize) -> Self {
        let (interval_bits, bucket_bits) =
            (kind.width, kind.width.saturating_sub(MAX_COUNTED_WIDTH));
        Self {
            kind,
            percentiles,
            max_cells,
            searches: Vec::new(),
            intervals: vec![0],
            interval_bits,
            bucket_bits,
        }
    }

    fn most_searches(&self) -> usize {
        self.percentiles.as_ref().map_or(1, Vec::len)
    }

    /// How many bits each later pass settles. It is fewer with many searches, to bound the memory.
    fn bits_per_pass(&self) -> u32 {
        (19 - self.most_searches().next_power_of_two().ilog2()).min(MAX_COUNTED_WIDTH)
    }

    fn later_passes(&self) -> u64 {
        self.kind.width.saturating_sub(MAX_COUNTED_WIDTH).div_ceil(self.bits_per_pass()).into()
    }

    fn buckets_per_interval(&self) -> usize {
        1 << (self.interval_bits - self.bucket_bits)
    }

    /// The counts of the buckets of interval number `index`.
    fn counts_of(&self, counted: &Counted, index: usize) -> impl Iterator<Item = u128> {
        let zero =
            self.kind.above_min(&[]).flip.wrapping_sub(self.intervals[index]) >> self.bucket_bits;
        let buckets =
            counted.buckets.chunks(self.buckets_per_interval()).nth(index).expect("an interval");
        (0..)
            .zip(buckets)
            .map(move |(at, &count)| u128::from(count) + if at == zero { counted.zeros } else { 0 })
    }

    fn value(&self, distance: u64) -> i128 {
        i128::from(self.kind.min()) + i128::from(distance)
    }

    fn all_counts(&self, counted: &Counted) -> Result<Answer> {
        let used = (0..).zip(self.counts_of(counted, 0)).filter(|&(_, count)| count > 0);
        let rows: Vec<_> =
            used.map(|(at, count)| Answer::pair(self.value(at), count as i128)).collect();
        Limits { cells: self.max_cells, ..Limits::NONE }.check_cells(rows.len() as u128)?;
        Ok(Answer::List(rows))
    }

    /// Narrows each search to the bucket that holds its rank.
    fn narrowed(&self, counted: &Counted) -> Vec<Search> {
        let ends_of = |index| -> Vec<u128> {
            self.counts_of(counted, index)
                .scan(0, |end, count| {
                    *end += count;
                    Some(*end)
                })
                .collect()
        };
        let ends: Vec<_> = (0..self.intervals.len()).map(ends_of).collect();
        let narrow = |search: &Search| {
            let ends = &ends[self.intervals.partition_point(|&low| low < search.low)];
            let bucket = ends.partition_point(|&end| end <= search.rank).min(ends.len() - 1);
            let before = bucket.checked_sub(1).map_or(0, |at| ends[at]);
            Search {
                low: search.low + ((bucket as u64) << self.bucket_bits),
                rank: search.rank - before,
            }
        };
        self.searches.iter().map(narrow).collect()
    }
}

impl Sink for Buckets {
    type Partial = Counted;
    type Output = Answer;

    fn passes(&self) -> RangeInclusive<u64> {
        1 + self.later_passes()..=1 + self.later_passes()
    }

    fn start(&self, _: Span) -> Counted {
        Counted { buckets: vec![0; self.intervals.len() * self.buckets_per_interval()], zeros: 0 }
    }

    fn visit(&self, tile: &Tile, counted: &mut Counted) -> Result<ControlFlow<()>> {
        let algebra = tile.algebra;
        counted.zeros += tile.stand_in().map_or(0, |skipped| skipped.weight_up_to(u64::MAX));
        let chosen = algebra.pair(Op::And, tile.wanted(), tile.output(0));
        if matches!(chosen, Bits::Empty) {
            return Ok(ControlFlow::Continue(()));
        }
        let bytes = tile.fields(1);
        let fields = self.kind.above_min(&bytes);
        let buckets = counted.buckets.chunks_mut(self.buckets_per_interval());
        for (&low, buckets) in self.intervals.iter().zip(buckets) {
            let mut ids = chosen.clone();
            if self.interval_bits < self.kind.width {
                let (mut inside, extent) =
                    (algebra.scratch.row(algebra.len), (1 << self.interval_bits) - 1);
                algebra.kernels.compare(
                    &mut inside,
                    &bytes,
                    fields.width,
                    low ^ fields.flip,
                    extent,
                );
                algebra.update(Op::And, &mut ids, Bits::computed(inside, true));
            }
            let visits = count_into(buckets, algebra, fields, &ids, |value| {
                (value - low) >> self.bucket_bits
            });
            tile.charge_visits(visits);
        }
        Ok(ControlFlow::Continue(()))
    }

    fn merge(&self, total: &mut Counted, later: Counted) -> Result<()> {
        total.zeros += later.zeros;
        total.buckets.iter_mut().zip(later.buckets).for_each(|(count, more)| *count += more);
        Ok(())
    }

    fn finish(&mut self, total: Option<Counted>) -> Result<Next<Answer>> {
        let counted = total.unwrap_or_else(|| self.start(Span::ALL));
        let Some(percentiles) = &self.percentiles else {
            return self.all_counts(&counted).map(Next::Done);
        };
        if self.searches.is_empty() {
            let count = self.counts_of(&counted, 0).sum();
            if count == 0 {
                return Ok(Next::Done(Answer::List(vec![Answer::Nil; percentiles.len()])));
            }
            self.searches = percentiles
                .iter()
                .map(|share| Search { low: 0, rank: share.rank(count) })
                .collect();
        }
        self.searches = self.narrowed(&counted);
        if self.bucket_bits == 0 {
            return Ok(Next::Done(Answer::list(
                self.searches.iter().map(|search| self.value(search.low)),
            )));
        }
        self.intervals = self.searches.iter().map(|search| search.low).collect();
        self.intervals.sort_unstable();
        self.intervals.dedup();
        (self.interval_bits, self.bucket_bits) =
            (self.bucket_bits, self.bucket_bits.saturating_sub(self.bits_per_pass()));
        Ok(Next::Again(Pass::Shared(Span::ALL)))
    }
}

/// Counts the field of each of `ids` in its bucket. Returns how many it took one by one.
fn count_into(
    buckets: &mut [u64],
    algebra: Algebra,
    fields: Packed,
    ids: &Bits,
    bucket_of: impl Fn(u64) -> u64,
) -> u64 {
    let mut add = |raw: u64, times: u64| buckets[bucket_of(raw ^ fields.flip) as usize] += times;
    let is_whole =
        matches!(ids, Bits::Full) && fields.bytes.len() == algebra.len * fields.width as usize;
    match fields.width {
        // Counting bytes, then splitting each of their 256 values, is many times quicker.
        width @ (1 | 2 | 4 | 8) if is_whole => {
            for (byte, times) in
                (0..).zip(count_bytes(fields.bytes)).filter(|&(_, times)| times > 0)
            {
                (0..8)
                    .step_by(width as usize)
                    .for_each(|at| add(byte >> at & ((1 << width) - 1), times));
            }
            return 0;
        }
        16 if is_whole => fields
            .bytes
            .as_chunks()
            .0
            .iter()
            .for_each(|raw| add(u16::from_be_bytes(*raw).into(), 1)),
        32 if is_whole => fields
            .bytes
            .as_chunks()
            .0
            .iter()
            .for_each(|raw| add(u32::from_be_bytes(*raw).into(), 1)),
        _ => algebra.view(ids).for_each(|position| add(fields.get(position) ^ fields.flip, 1)),
    }
    algebra.count(ids)
}

fn count_bytes(bytes: &[u8]) -> [u64; 256] {
    // Four tables, so that a repeated byte does not wait for its own last increment.
    let mut tables = [[0u32; 256]; 4];
    let (quads, rest) = bytes.as_chunks::<4>();
    for quad in quads {
        tables.iter_mut().zip(quad).for_each(|(table, &byte)| table[usize::from(byte)] += 1);
    }
    rest.iter().for_each(|&byte| tables[0][usize::from(byte)] += 1);
    std::array::from_fn(|byte| tables.iter().map(|table| u64::from(table[byte])).sum())
}
