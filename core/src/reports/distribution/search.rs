//! The search for the number at one rank, as a band that each pass makes smaller.

use super::percentile::Percentile;
use crate::engine::ops::Band;

/// How many standard errors a sampled quantile may lie from the true one. It is within `SURE` in
/// all but one case in four hundred, and within `LIKELY` in half of them.
const SURE: f64 = 3.0;
const LIKELY: f64 = 0.7;
/// If the sample leaves fewer values than this in doubt, each of them is an edge.
pub const MOST_EDGES: usize = 7;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Search {
    /// The segment of a split whose numbers it ranks, or 0.
    pub segment: usize,
    /// It holds the number that is sought.
    pub band: Band,
    /// How many numbers lie in the band, and how many of those come before the one sought.
    pub population: u128,
    pub rank: u128,
}

impl Search {
    pub fn new(segment: usize, band: Band, population: u128, wanted: Percentile) -> Self {
        Self { segment, band, population, rank: wanted.rank(population) }
    }

    pub fn is_over(&self) -> bool {
        self.band.low == self.band.high
    }

    /// Takes the part of the band that holds the rank. `parts` has the last number of each part in
    /// turn, and how many numbers lie in it and before it.
    pub fn narrow(&mut self, parts: &[(i128, u128)]) {
        let index = parts.partition_point(|&(_, so_far)| so_far <= self.rank).min(parts.len() - 1);
        let (low, before) = match index.checked_sub(1) {
            Some(earlier) => (parts[earlier].0 + 1, parts[earlier].1),
            None => (self.band.low, 0),
        };
        let (high, so_far) = parts[index];
        (self.band, self.population) = (Band { low, high }, so_far - before);
        self.rank -= before;
    }
}

/// Edges to compare the fields with: a few values just below and above the sample's estimate of the
/// quantile `share`, which is from 0 to 1. `sample` is sorted.
pub fn edges_around(sample: &[u64], share: f64) -> Vec<u64> {
    let len = sample.len() as f64;
    let error = (share * (1.0 - share) * len).sqrt() + 1.0;
    let at = |errors: f64| sample[((share * len + errors * error) as usize).min(sample.len() - 1)];
    let below = |errors: f64| at(-errors).saturating_sub(1);
    if at(SURE) - below(SURE) < MOST_EDGES as u64 {
        return (below(SURE)..=at(SURE)).collect();
    }
    vec![below(SURE), below(LIKELY), at(LIKELY), at(SURE)]
}
