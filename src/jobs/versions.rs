//! Knows whether a key has changed since a long read last saw it.

use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use bitmill_core::engine::Version;
use bitmill_core::query::inputs::Key;
use lru::LruCache;
use smallvec::SmallVec;

/// A key that was written this lately will most likely be written again during a read.
const HOT_FOR: Duration = Duration::from_secs(2);
/// A key that was written this lately is left out of saved unions.
const UNSETTLED_FOR: Duration = Duration::from_secs(60);
/// The names that are watched, with their records. Forgetting one only makes it look changed.
const MOST_BYTES: usize = 32 << 20;
const RECORD_BYTES: usize = 160;

/// The stamp of every missing key, since they all read alike.
const MISSING: u64 = 0;

#[derive(Clone, Copy)]
pub struct Seen {
    pub version: Version,
    pub is_hot: bool,
    /// `None` for a missing key.
    pub len: Option<usize>,
}

#[derive(Default)]
struct Watched {
    /// For each database in which the key has been seen since it last changed.
    sightings: SmallVec<[Sighting; 1]>,
    written: Option<Instant>,
}

struct Sighting {
    db: i32,
    /// A string can grow with no event.
    len: usize,
    stamp: u64,
}

struct Versions {
    records: LruCache<Box<[u8]>, Watched>,
    bytes: usize,
    last_stamp: u64,
    /// How many times a stamp has been taken away.
    withdrawals: u64,
}

/// Another module may write a key from a thread of its own, while it holds the server's lock.
static VERSIONS: LazyLock<Mutex<Versions>> = LazyLock::new(|| {
    Mutex::new(Versions {
        records: LruCache::unbounded(),
        bytes: 0,
        last_stamp: MISSING,
        withdrawals: 0,
    })
});

fn versions() -> MutexGuard<'static, Versions> {
    VERSIONS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The version of each key, which is watched from now on. The module must have subscribed.
pub fn look_at<'k>(db: i32, keys: impl IntoIterator<Item = &'k Key<'k>>) -> Vec<Seen> {
    let (mut versions, now) = (versions(), Instant::now());
    keys.into_iter().map(|key| versions.look_at(db, key, now)).collect()
}

/// While this stays the same, every watched key that keeps its length is unchanged.
pub fn withdrawals() -> u64 {
    versions().withdrawals
}

/// The stamp that a key still has, if it is watched.
pub fn stamp_of(db: i32, name: &[u8], len: usize) -> Option<u64> {
    let versions = versions();
    let mut sightings = versions.records.peek(name)?.sightings.iter();
    Some(sightings.find(|seen| (seen.db, seen.len) == (db, len))?.stamp)
}

#[inline]
pub fn key_changed(name: &[u8]) {
    let versions = &mut *versions();
    if let Some(record) = versions.records.peek_mut(name) {
        versions.withdrawals += record.sightings.drain(..).len() as u64;
        record.written = Some(Instant::now());
    }
}

pub fn forget_all() {
    let mut versions = versions();
    (versions.records, versions.bytes) = (LruCache::unbounded(), 0);
    versions.withdrawals += 1;
}

impl Versions {
    fn look_at(&mut self, db: i32, key: &Key, now: Instant) -> Seen {
        let Some(bytes) = key.value.map(|bitmap| bitmap.as_bytes()) else {
            if let Some(record) = self.records.peek_mut(key.name) {
                self.withdrawals += record.sightings.len() as u64;
                record.sightings.retain(|seen| seen.db != db);
            }
            return Seen {
                version: Version { stamp: MISSING, is_settled: true },
                is_hot: false,
                len: None,
            };
        };
        self.watch(key.name);
        let record = self.records.get_mut(key.name).expect("it is watched");
        // `PFCOUNT` rewrites the header of a HyperLogLog with no event, so one is never trusted.
        let is_untrusted = bytes.starts_with(b"HYLL");
        let known = record.sightings.len();
        record.sightings.retain(|seen| seen.db != db || (seen.len == bytes.len() && !is_untrusted));
        if is_untrusted || record.sightings.len() < known {
            record.written = Some(now);
            self.withdrawals += 1;
        }
        let stamp = match record.sightings.iter().find(|seen| seen.db == db) {
            Some(seen) => seen.stamp,
            None => {
                self.last_stamp += 1;
                record.sightings.push(Sighting { db, len: bytes.len(), stamp: self.last_stamp });
                self.last_stamp
            }
        };
        let is_within = |period| record.written.is_some_and(|written| now - written < period);
        Seen {
            version: Version { stamp, is_settled: !is_within(UNSETTLED_FOR) },
            is_hot: is_within(HOT_FOR),
            len: Some(bytes.len()),
        }
    }

    fn watch(&mut self, name: &[u8]) {
        if self.records.contains(name) {
            return;
        }
        self.bytes += RECORD_BYTES + name.len();
        while self.bytes > MOST_BYTES
            && let Some((name, _)) = self.records.pop_lru()
        {
            self.bytes -= RECORD_BYTES + name.len();
            self.withdrawals += 1;
        }
        self.records.put(name.into(), Watched::default());
    }
}
