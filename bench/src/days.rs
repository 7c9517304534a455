//! Synthetic days, and slow but obvious answers about them.

use bitmill_harness::{Client, split};
use fastrand::Rng;

pub const USERS: usize = 100_000_000;

/// A plain bitmap in which each user is active with a chance of one in `2^halvings`.
pub fn dense(rng: &mut Rng, users: usize, halvings: u32) -> Vec<u8> {
    let mut word = |_| (0..halvings).fold(u64::MAX, |word, _| word & rng.u64(..)).to_le_bytes();
    let mut bytes = (0..users.div_ceil(64)).map(&mut word).collect::<Vec<_>>().into_flattened();
    bytes.truncate(users / 8);
    bytes
}

/// A plain bitmap in which about `percent` of the users are active.
pub fn thin(rng: &mut Rng, users: usize, percent: f64) -> Vec<u8> {
    let mut bytes = vec![0; users / 8];
    for _ in 0..(-(1.0 - percent / 100.0).ln() * users as f64) as usize {
        let user = rng.usize(..users);
        bytes[user / 8] |= 0x80 >> (user % 8);
    }
    bytes
}

/// A quarter of the users are active on each day.
pub fn month(users: usize, days: usize) -> impl Iterator<Item = Vec<u8>> {
    let mut rng = Rng::with_seed(1);
    (0..days).map(move |_| dense(&mut rng, users, 2))
}

/// Stores the days as `prefix` and a number from 1, and returns the names.
pub fn load(
    client: &mut Client,
    prefix: &str,
    days: impl IntoIterator<Item = impl AsRef<[u8]>>,
) -> Vec<String> {
    let store = |(number, day)| {
        let name = format!("{prefix}{number}");
        client.ok(split("SET").arg(&name).arg(day));
        name
    };
    (1..).zip(days).map(store).collect()
}

/// How many users are active on exactly 1, 2, ... of the days.
pub fn histogram(days: &[Vec<u8>]) -> Vec<i64> {
    let spread: [u64; 256] =
        std::array::from_fn(|byte| (0..8).map(|bit| (byte as u64 >> bit & 1) << (8 * bit)).sum());
    let mut totals = vec![0; days.len() + 1];
    for at in 0..days[0].len() {
        let counts: u64 = days.iter().map(|day| spread[usize::from(day[at])]).sum();
        counts.to_le_bytes().iter().for_each(|&count| totals[usize::from(count)] += 1);
    }
    totals.split_off(1)
}
