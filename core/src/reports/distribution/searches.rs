//! Many searches that share each pass, in memory that does not grow with the data.
//!
//! A pass divides the band of each search into buckets and counts the numbers in each. If a band
//! holds few numbers, it lists them instead, which ends the search.

use std::ops::Range;

use super::search::Search;
use crate::engine::ops::{Band, Values};
use crate::engine::plan::Load;
use crate::engine::scan::Tile;

/// The buckets or listed numbers that one pass may hold, over all its intervals.
const ROOM: usize = 1 << 21;
pub const MOST_BUCKET_BITS: u32 = 16;
const LEAST_BUCKET_BITS: u32 = 3;
/// Up to this many intervals, each takes its numbers by a pass of vectors.
pub const MOST_COMPARED: usize = 12;
/// Looking a number up among more intervals takes as long as so many visits.
const VISITS_PER_LOOKUP: usize = 4;

/// For each interval, the count of each bucket, or each number as its distance from the lowest.
pub type Bins = Vec<Vec<u64>>;

/// A band of one segment's numbers, and how a pass takes them.
#[derive(Hash)]
pub struct Interval {
    segment: usize,
    band: Band,
    /// Each bucket takes `2^shift` numbers. With `None` they are listed.
    shift: Option<u32>,
}

impl Interval {
    /// With at most `2^bits` buckets.
    pub fn in_buckets(segment: usize, band: Band, bits: u32) -> Self {
        let width = u128::BITS - band.high.abs_diff(band.low).leading_zeros();
        Self { segment, band, shift: Some(width.saturating_sub(bits)) }
    }

    pub fn empty_bin(&self) -> Vec<u64> {
        let extent = self.band.high - self.band.low;
        vec![0; self.shift.map_or(0, |shift| (extent >> shift) as usize + 1)]
    }

    pub fn add<'a>(&self, tile: &Tile<'_, 'a>, values: &Values<'a>, bin: &mut Vec<u64>) {
        let (algebra, low) = (tile.algebra, self.band.low);
        let inside = values.in_band(algebra, self.band);
        let visited = match self.shift {
            _ if inside.is_empty() => 0,
            Some(shift) => inside.count_into(algebra, bin, low, shift),
            None => {
                inside.listed(algebra).for_each(|number| bin.push((number - low) as u64));
                algebra.count(&inside.members)
            }
        };
        tile.charge_visits(visited);
    }

    #[inline]
    fn add_one(&self, number: i128, bin: &mut Vec<u64>) {
        match self.shift {
            Some(shift) => bin[((number - self.band.low) >> shift) as usize] += 1,
            None => bin.push((number - self.band.low) as u64),
        }
    }

    /// The last number of each bucket, and how many numbers lie in it and before it. The scan has
    /// also skipped so many `zeros`.
    pub fn parts(&self, bin: &[u64], zeros: u128) -> Vec<(i128, u128)> {
        let (band, shift, mut so_far) = (self.band, self.shift.unwrap_or(0), 0);
        let part = |(bucket, &count): (i128, &u64)| {
            let last = band.high.min(band.low + (bucket << shift) - 1);
            so_far += u128::from(count);
            (last, so_far + if band.low <= 0 && 0 <= last { zeros } else { 0 })
        };
        (1..).zip(bin).map(part).collect()
    }

    /// Narrows the `searches` of this interval by what a pass found.
    fn narrow(&self, searches: &mut [(Search, usize)], mut bin: Vec<u64>, zeros: u128) {
        let searches = searches.iter_mut().map(|(search, _)| search);
        if self.shift.is_some() {
            let parts = self.parts(&bin, zeros);
            return searches.for_each(|search| search.narrow(&parts));
        }
        if self.band.contains(0) {
            let zero = self.band.low.unsigned_abs() as u64;
            bin.extend(std::iter::repeat_n(zero, zeros.min(ROOM as u128) as usize));
        }
        let is_sorted = searches.len() > 4;
        if is_sorted {
            bin.sort_unstable();
        }
        for search in searches {
            // Only a damaged key can give fewer numbers than the pass before counted.
            let rank = bin.len().checked_sub(1).map(|last| last.min(search.rank as usize));
            let at = |rank| if is_sorted { bin[rank] } else { *bin.select_nth_unstable(rank).1 };
            let number = self.band.low + i128::from(rank.map_or(0, at));
            search.band = Band { low: number, high: number };
        }
    }
}

#[derive(Hash)]
pub struct Searches {
    /// Each with its place among those that were given. They ascend by segment and band.
    all: Vec<(Search, usize)>,
    /// The bands that are still open, in the same order, and where their searches are in `all`.
    intervals: Vec<Interval>,
    owners: Vec<Range<usize>>,
    sieve: Option<Sieve>,
}

/// A coarse table of the buckets that any interval touches. One look at it rules most numbers out,
/// which spares them a binary search among the intervals.
#[derive(Hash)]
struct Sieve {
    buckets: Interval,
    is_touched: Vec<bool>,
}

impl Sieve {
    fn new(intervals: &[Interval]) -> Option<Self> {
        let low = intervals.iter().map(|interval| interval.band.low).min()?;
        let high = intervals.iter().map(|interval| interval.band.high).max()?;
        let buckets = Interval::in_buckets(0, Band { low, high }, MOST_BUCKET_BITS);
        let mut sieve = Self { buckets, is_touched: vec![false; 1 << MOST_BUCKET_BITS] };
        for Interval { band, .. } in intervals {
            let touched = sieve.bucket_of(band.low)..=sieve.bucket_of(band.high);
            sieve.is_touched[touched].fill(true);
        }
        Some(sieve)
    }

    #[inline]
    fn bucket_of(&self, number: i128) -> usize {
        ((number - self.buckets.band.low) >> self.buckets.shift.unwrap_or(0)) as usize
    }

    #[inline]
    fn may_hold(&self, number: i128) -> bool {
        self.buckets.band.contains(number) && self.is_touched[self.bucket_of(number)]
    }
}

impl Searches {
    /// About the most bytes that the bins of a few parts take.
    pub const MEMORY: usize = 2 * ROOM * size_of::<u64>();

    pub fn new(searches: Vec<Search>) -> Self {
        Self::open(searches.into_iter().zip(0..).collect())
    }

    /// How many bits of a number each pass settles, at least, with so many intervals.
    pub fn bucket_bits(intervals: usize) -> u32 {
        (ROOM / 4 / intervals).max(1).ilog2().clamp(LEAST_BUCKET_BITS, MOST_BUCKET_BITS)
    }

    /// What a pass does with each number, beyond comparing it with a few intervals.
    pub fn load(searches: usize) -> Load {
        Load::of_visits(1 + if searches > MOST_COMPARED { VISITS_PER_LOOKUP } else { 0 })
    }

    fn open(mut all: Vec<(Search, usize)>) -> Self {
        all.sort_unstable_by_key(|(search, _)| (search.segment, search.band));
        let (mut owners, mut end) = (Vec::new(), 0);
        for alike in all.chunk_by(|(a, _), (b, _)| (a.segment, a.band) == (b.segment, b.band)) {
            end += alike.len();
            owners.extend((!alike[0].0.is_over()).then_some(end - alike.len()..end));
        }
        let interval = |own: &Range<usize>| {
            let Search { segment, band, population, .. } = all[own.start].0;
            let interval = Interval::in_buckets(segment, band, Self::bucket_bits(owners.len()));
            let is_listed = interval.shift != Some(0)
                && population <= (ROOM / owners.len()) as u128
                && band.high.abs_diff(band.low) <= u64::MAX.into();
            Interval { shift: interval.shift.filter(|_| !is_listed), ..interval }
        };
        let intervals: Vec<_> = owners.iter().map(interval).collect();
        let is_one_segment =
            all.first().zip(all.last()).is_some_and(|(a, b)| a.0.segment == b.0.segment);
        let sieve =
            (is_one_segment && intervals.len() > 1).then(|| Sieve::new(&intervals)).flatten();
        Self { all, intervals, owners, sieve }
    }

    pub fn are_over(&self) -> bool {
        self.intervals.is_empty()
    }

    pub fn empty_bins(&self) -> Bins {
        self.intervals.iter().map(Interval::empty_bin).collect()
    }

    fn intervals_of(&self, segment: usize) -> Range<usize> {
        let start = self.intervals.partition_point(|interval| interval.segment < segment);
        start..self.intervals.partition_point(|interval| interval.segment <= segment)
    }

    /// Takes some of a segment's numbers. Gives how many passes of vectors that took.
    pub fn add<'a>(
        &self,
        tile: &Tile<'_, 'a>,
        segment: usize,
        values: &Values<'a>,
        bins: &mut Bins,
    ) -> usize {
        let own = self.intervals_of(segment);
        if own.len() <= if values.compares_quickly() { MOST_COMPARED } else { 1 } {
            own.clone().for_each(|at| self.intervals[at].add(tile, values, &mut bins[at]));
            return own.len();
        }
        let mut visits = 0;
        values.listed(tile.algebra).for_each(|number| {
            visits += 1;
            if self.sieve.as_ref().is_none_or(|sieve| sieve.may_hold(number)) {
                visits += VISITS_PER_LOOKUP as u64;
                self.add_one(segment, number, bins);
            }
        });
        tile.charge_visits(visits);
        0
    }

    #[inline]
    pub fn add_one(&self, segment: usize, number: i128, bins: &mut Bins) {
        let is_before =
            |interval: &Interval| (interval.segment, interval.band.high) < (segment, number);
        let at = self.intervals.partition_point(is_before);
        if let Some(interval) = self.intervals.get(at)
            && interval.segment == segment
            && interval.band.low <= number
        {
            interval.add_one(number, &mut bins[at]);
        }
    }

    pub fn merge(&self, total: &mut Bins, later: Bins) {
        for ((interval, total), later) in self.intervals.iter().zip(total).zip(later) {
            match interval.shift {
                Some(_) => total.iter_mut().zip(later).for_each(|(count, more)| *count += more),
                None => total.extend(later),
            }
        }
    }

    /// The searches after a pass that has found `bins`, and skipped so many `zeros`.
    pub fn narrowed(mut self, bins: Bins, zeros: u128) -> Self {
        for ((interval, own), bin) in self.intervals.iter().zip(self.owners).zip(bins) {
            interval.narrow(&mut self.all[own], bin, zeros);
        }
        Self::open(self.all)
    }

    /// What each search has found, in the order in which they were given.
    pub fn into_numbers(mut self) -> impl Iterator<Item = i128> {
        self.all.sort_unstable_by_key(|&(_, place)| place);
        self.all.into_iter().map(|(search, _)| search.band.low)
    }
}
