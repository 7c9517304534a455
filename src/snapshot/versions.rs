//! Knows whether a key has changed since a large request last saw it.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use bitmill_core::engine::Version;
use bitmill_core::query::inputs::Key;
use lru::LruCache;

/// A key that was written this lately will most likely be written again during a read.
const HOT_FOR: Duration = Duration::from_secs(2);
/// A key that was written this lately is left out of saved folds.
const UNSETTLED_FOR: Duration = Duration::from_secs(60);
/// For the keys that are watched. Forgetting one only makes it look changed.
const MOST_BYTES: usize = 32 << 20;
const BYTES_BESIDES_NAME: usize = 160;

/// The stamp of every missing key, since they all read alike.
const MISSING: u64 = 0;

/// What was known of a key when it was looked at.
#[derive(Clone, Copy)]
pub struct Seen {
    pub version: Version,
    pub is_hot: bool,
    /// `None` for a missing key.
    pub len: Option<usize>,
}

#[derive(Default)]
struct Watched {
    /// Its stamp and its length, until it changes. A string can grow with no event.
    current: Option<(u64, usize)>,
    written: Option<Instant>,
}

struct Versions {
    databases: BTreeMap<i32, LruCache<Box<[u8]>, Watched>>,
    bytes: usize,
    last_stamp: u64,
    /// How many times a stamp has been taken away.
    withdrawals: u64,
}

/// Another module may write a key from a thread of its own, while it holds the server's lock.
static VERSIONS: Mutex<Versions> = Mutex::new(Versions {
    databases: BTreeMap::new(),
    bytes: 0,
    last_stamp: MISSING,
    withdrawals: 0,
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

/// The stamp that a key of `len` bytes still has, if it is watched.
pub fn stamp_of(db: i32, name: &[u8], len: usize) -> Option<u64> {
    let (stamp, known_len) = versions().databases.get(&db)?.peek(name)?.current?;
    (known_len == len).then_some(stamp)
}

pub fn are_none() -> bool {
    versions().bytes == 0
}

#[inline]
pub fn key_changed(db: i32, name: &[u8]) {
    let Versions { databases, withdrawals, .. } = &mut *versions();
    if let Some(key) = databases.get_mut(&db).and_then(|keys| keys.peek_mut(name)) {
        *withdrawals += u64::from(key.current.take().is_some());
        key.written = Some(Instant::now());
    }
}

/// Stops watching the keys of one database, or of all.
pub fn forget(db: Option<i32>) {
    let Versions { databases, bytes, withdrawals, .. } = &mut *versions();
    for (_, keys) in databases.extract_if(.., |&number, _| db.is_none_or(|db| db == number)) {
        *bytes -= keys.iter().map(|(name, _)| bytes_for(name)).sum::<usize>();
        *withdrawals += 1;
    }
}

fn bytes_for(name: &[u8]) -> usize {
    BYTES_BESIDES_NAME + name.len()
}

impl Versions {
    fn look_at(&mut self, db: i32, key: &Key, now: Instant) -> Seen {
        let Some(bytes) = key.value.map(|bitmap| bitmap.as_bytes()) else {
            let watched = self.databases.get_mut(&db).and_then(|keys| keys.peek_mut(key.name));
            self.withdrawals += u64::from(watched.and_then(|key| key.current.take()).is_some());
            let version = Version { stamp: MISSING, is_settled: true };
            return Seen { version, is_hot: false, len: None };
        };
        self.make_room();
        let keys = self.databases.entry(db).or_insert_with(LruCache::unbounded);
        if !keys.contains(key.name) {
            keys.put(key.name.into(), Watched::default());
            self.bytes += bytes_for(key.name);
        }
        let watched = keys.get_mut(key.name).expect("it is watched");
        // `PFCOUNT` rewrites the header of a HyperLogLog with no event, so one is never trusted.
        if bytes.starts_with(b"HYLL") || watched.current.is_some_and(|(_, len)| len != bytes.len())
        {
            *watched = Watched { current: None, written: Some(now) };
            self.withdrawals += 1;
        }
        let &mut (stamp, len) = watched.current.get_or_insert_with(|| {
            self.last_stamp += 1;
            (self.last_stamp, bytes.len())
        });
        let is_within = |period| watched.written.is_some_and(|written| now - written < period);
        Seen {
            version: Version { stamp, is_settled: !is_within(UNSETTLED_FOR) },
            is_hot: is_within(HOT_FOR),
            len: Some(len),
        }
    }

    /// Forgets the keys that were seen longest ago, in the database that has the most.
    fn make_room(&mut self) {
        while self.bytes > MOST_BYTES
            && let Some(keys) = self.databases.values_mut().max_by_key(|keys| keys.len())
            && let Some((name, _)) = keys.pop_lru()
        {
            self.bytes -= bytes_for(&name);
            self.withdrawals += 1;
        }
    }
}
