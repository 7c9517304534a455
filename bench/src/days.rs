//! Synthetic days, and storing them.

use std::ops::RangeInclusive;

use bitmill_harness::{Client, split};
use croaring::{Bitmap, Portable};
use fastrand::Rng;

/// A plain bitmap in which each user is active with a chance of one in `2^halvings`.
pub fn dense(rng: &mut Rng, users: usize, halvings: u32) -> Vec<u8> {
    let mut word = |_| (0..halvings).fold(u64::MAX, |word, _| word & rng.u64(..)).to_le_bytes();
    let mut bytes = (0..users.div_ceil(64)).map(&mut word).collect::<Vec<_>>().into_flattened();
    bytes.truncate(users / 8);
    bytes
}

/// The ids of a day on which each user is active with a chance of `percent`, ascending.
pub fn active_ids(rng: &mut Rng, users: usize, percent: f64) -> Vec<u32> {
    // A logarithm for each id would take longer than the benchmark, so gaps come from a table.
    let gap_at = |quantile: f64| quantile.ln() / (1.0 - percent / 100.0).ln();
    let gaps: [u32; 4096] = std::array::from_fn(|n| gap_at((n as f64 + 0.5) / 4096.0) as u32 + 1);
    let mut next = |id: &u32| Some(id + gaps[rng.u32(..) as usize % gaps.len()]);
    let ids = std::iter::successors(next(&0), next);
    ids.take_while(|&id| (id as usize) < users).collect()
}

/// The same kind of day as a plain bitmap.
pub fn thin(rng: &mut Rng, users: usize, percent: f64) -> Vec<u8> {
    let mut bytes = vec![0; users / 8];
    for id in active_ids(rng, users, percent) {
        bytes[id as usize / 8] |= 0x80 >> (id % 8);
    }
    bytes
}

/// The same kind of day as a Roaring bitmap.
pub fn sparse(rng: &mut Rng, users: usize, percent: f64) -> Bitmap {
    Bitmap::of(&active_ids(rng, users, percent))
}

/// A quarter of the users are active on each day.
pub fn month(users: usize, days: usize) -> impl Iterator<Item = Vec<u8>> {
    let mut rng = Rng::with_seed(1);
    (0..days).map(move |_| dense(&mut rng, users, 2))
}

/// One user in 32 belongs to each cohort.
pub fn cohorts(users: usize, count: usize) -> impl Iterator<Item = Vec<u8>> {
    let mut rng = Rng::with_seed(2);
    (0..count).map(move |_| dense(&mut rng, users, 5))
}

/// Stores plain days as `prefix` and a number from 1, and returns the names.
pub fn load(
    client: &mut Client,
    prefix: &str,
    days: impl IntoIterator<Item = impl AsRef<[u8]>>,
) -> Vec<String> {
    let store = |(number, day)| {
        let name = format!("{prefix}{number}");
        assert!(!client.run(split("SET").arg(&name).arg(day)).is_error(), "cannot store {name}");
        name
    };
    (1..).zip(days).map(store).collect()
}

/// Stores sparse days as `prefix` and a number from 1.
pub fn import<'a>(client: &mut Client, prefix: &str, days: impl IntoIterator<Item = &'a Bitmap>) {
    for (number, day) in (1..).zip(days) {
        let line = split(&format!("BM.IMPORT {prefix}{number} ROARING32"));
        client.check(line.arg(day.serialize::<Portable>()), day.cardinality());
    }
}

/// Lengthens a range of `stored` keys to `total`, with copies. Each takes memory of its own.
pub fn repeat(client: &mut Client, prefix: &str, stored: usize, total: usize) {
    for number in stored + 1..=total {
        client.ok(format!("COPY {prefix}{} {prefix}{number}", number - stored));
    }
}

/// Copies some keys of a range to another, which is numbered from 1. A funnel's steps need that.
pub fn copy(client: &mut Client, from: &str, numbers: RangeInclusive<usize>, to: &str) {
    for (copy, number) in (1..).zip(numbers) {
        client.check(format!("COPY {from}{number} {to}{copy}"), 1);
    }
}
