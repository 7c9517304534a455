//! The kept results, within a number of bytes. The least recently used go first.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use lru::LruCache;

use super::fingerprint::Fingerprint;
use crate::engine::answer::Answer;
use crate::engine::plan::SavedFold;

/// About what the map and the allocator spend on an entry.
const ENTRY_BYTES: usize = 192;

#[derive(Clone)]
pub enum Kept {
    /// A fold that the request with this number could have used. The next to want it saves it.
    Wanted(u64),
    Fold(Arc<SavedFold>),
    Cells(Arc<KeptCells>),
    Answer(Arc<Answer>),
}

/// One row of a table. Each cell stands or falls by itself.
pub struct KeptCells {
    /// The [content](Fingerprint::content) of each cell.
    pub contents: Vec<u128>,
    /// Each segment that has any, and its cells.
    pub segments: Vec<(usize, Vec<i128>)>,
}

impl Kept {
    fn size(&self) -> usize {
        ENTRY_BYTES
            + match self {
                Self::Wanted(_) => 0,
                Self::Fold(fold) => fold.length as usize,
                Self::Cells(cells) => {
                    (size_of_val(&*cells.contents) + 48) * (1 + cells.segments.len())
                }
                Self::Answer(answer) => answer.size(),
            }
    }
}

struct Filed {
    content: u128,
    size: usize,
    kept: Kept,
}

struct Store {
    entries: LruCache<u64, Filed>,
    bytes: usize,
    capacity: usize,
    hits: u64,
    misses: u64,
}

/// A handle: its clones share one store.
#[derive(Clone)]
pub struct Cache(Arc<Mutex<Store>>);

impl Cache {
    pub fn new(capacity: usize) -> Self {
        let store =
            Store { entries: LruCache::unbounded(), bytes: 0, capacity, hits: 0, misses: 0 };
        Self(Arc::new(Mutex::new(store)))
    }

    pub fn capacity(&self) -> usize {
        self.store().capacity
    }

    /// Evicts what no longer fits.
    pub fn set_capacity(&self, capacity: usize) {
        let mut store = self.store();
        store.capacity = capacity;
        store.evict();
    }

    pub fn bytes(&self) -> usize {
        self.store().bytes
    }

    /// How many folds, rows and answers were found, and how many were sought in vain.
    pub fn hits_and_misses(&self) -> (u64, u64) {
        let store = self.store();
        (store.hits, store.misses)
    }

    pub fn reset_counts(&self) {
        let store = &mut *self.store();
        (store.hits, store.misses) = (0, 0);
    }

    pub(crate) fn record(&self, is_hit: bool) {
        let store = &mut *self.store();
        *if is_hit { &mut store.hits } else { &mut store.misses } += 1;
    }

    pub(crate) fn get(&self, print: Fingerprint) -> Option<Kept> {
        let mut store = self.store();
        store.entries.peek(&print.place).filter(|entry| entry.content == print.content)?;
        Some(store.entries.get(&print.place)?.kept.clone())
    }

    pub(crate) fn put(&self, print: Fingerprint, kept: Kept) {
        let (size, mut store) = (kept.size(), self.store());
        if size <= store.capacity {
            let replaced =
                store.entries.put(print.place, Filed { content: print.content, size, kept });
            store.bytes = store.bytes + size - replaced.map_or(0, |entry| entry.size);
            store.evict();
        }
    }

    fn store(&self) -> MutexGuard<'_, Store> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Store {
    fn evict(&mut self) {
        while self.bytes > self.capacity {
            let (_, entry) = self.entries.pop_lru().expect("the bytes are those of entries");
            self.bytes -= entry.size;
        }
    }
}
