//! Random sets of ids, which overlap and which cross the edges that an engine cares about.

use fastrand::Rng;

use crate::keyspace::{Bitmap, Set};

/// Where ids cluster: around the edges of containers and tiles.
const LOW_SPOTS: [u64; 8] = [0, 65_536, 131_000, 524_288, 1 << 20, 2 << 20, 3_000_000, 30_000_000];
/// The limits of the two encodings, and of signed numbers.
const HIGH_SPOTS: [u64; 3] = [1 << 32, 1 << 63, u64::MAX];

#[derive(Clone, Copy, Debug)]
pub struct Shape {
    /// About the most ids in one stretch of a set.
    pub bulk: u64,
    /// About the highest id. Past 2^32, only sparse keys go so far.
    pub reach: u64,
}

impl Shape {
    pub fn id(self, rng: &mut Rng, may_be_high: bool) -> u64 {
        let is_high = may_be_high && self.reach >= HIGH_SPOTS[0] && rng.u8(..4) == 0;
        let spots = if is_high { &HIGH_SPOTS[..] } else { &LOW_SPOTS };
        let spot = spots[rng.usize(..spots.partition_point(|&spot| spot <= self.reach))];
        let spread = [3, 40, 700][rng.usize(..3)];
        spot.saturating_add_signed(rng.i64(-spread..=spread))
    }

    pub fn set(self, rng: &mut Rng, may_be_high: bool) -> Set {
        let mut ids = Set::new();
        let may_scatter = may_be_high && self.reach == u64::MAX;
        for _ in 0..rng.u8(..6) {
            let (first, count) = (self.id(rng, may_be_high), rng.u64(1..=self.bulk));
            let stretch = |times: u64| first..=first.saturating_add(count * times);
            match rng.u8(..if may_scatter { 5 } else { 4 }) {
                0 => ids.extend((0..rng.u8(..40)).map(|_| self.id(rng, may_be_high))),
                1 => ids.extend(stretch(1)),
                2 => ids.extend(stretch(2).filter(|_| rng.bool())),
                3 => ids.extend(stretch(4).step_by(7).filter(|_| rng.u8(..4) == 0)),
                // The same scattered ids in every key, so that they overlap.
                _ => ids.extend(
                    (0..count.min(900)).filter(|_| rng.bool()).map(|n| Rng::with_seed(n).u64(..)),
                ),
            }
        }
        ids
    }

    /// A plain bitmap, a sparse one, or a missing key.
    pub fn bitmap(self, rng: &mut Rng) -> Option<Bitmap> {
        let is_sparse = rng.bool();
        Bitmap::of(self.set(rng, is_sparse), is_sparse)
    }
}
