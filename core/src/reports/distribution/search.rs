//! The search for the value at one rank, as an interval that each pass makes smaller.

use crate::Span;

/// Sampled quantiles lie within this many standard errors of the true ones, but for one time in
/// four hundred. Half of them lie within the smaller number.
const SURE: f64 = 3.0;
const LIKELY: f64 = 0.7;
/// If the sample leaves fewer values than this in doubt, each of them is an edge.
pub const MOST_EDGES: usize = 7;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Search {
    /// They hold the value.
    pub values: Span,
    /// How many fields have those values, and how many of those come before the one sought.
    pub population: u128,
    pub rank: u128,
}

impl Search {
    pub fn is_over(&self) -> bool {
        self.values.first == self.values.last
    }

    /// Takes the part of the interval that holds the rank. `parts` has the last value of each part
    /// in turn, and how many fields lie in it and before it.
    pub fn narrow(&mut self, parts: &[(u64, u128)]) {
        let index = parts.partition_point(|&(_, so_far)| so_far <= self.rank).min(parts.len() - 1);
        let (first, before) = match index.checked_sub(1) {
            Some(earlier) => (parts[earlier].0 + 1, parts[earlier].1),
            None => (self.values.first, 0),
        };
        let (last, so_far) = parts[index];
        *self = Self {
            values: Span { first, last },
            population: so_far - before,
            rank: self.rank - before,
        };
    }
}

/// A few values that most likely hem in closely the one that has `share` of the fields before it.
/// `sample` is sorted.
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
