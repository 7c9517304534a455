//! The kept results, within a number of bytes. The least recently used go first.

use std::sync::{Mutex, MutexGuard, PoisonError};

use lru::LruCache;

use crate::engine::fingerprint::Fingerprint;
use crate::engine::kept::{Finding, Kept};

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

/// Planning only looks things up. Results enter through [`Cache::file`] alone.
pub struct Cache(Mutex<Store>);

impl Cache {
    pub fn new(capacity: usize) -> Self {
        let store =
            Store { entries: LruCache::unbounded(), bytes: 0, capacity, hits: 0, misses: 0 };
        Self(Mutex::new(store))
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

    pub fn clear(&self) {
        let store = &mut *self.store();
        (store.entries, store.bytes) = (LruCache::unbounded(), 0);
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

    /// Keeps what a task found. Its keys must have kept their versions from its start to its end.
    pub fn file(&self, findings: Vec<Finding>) {
        let store = &mut *self.store();
        for (Fingerprint { place, content }, kept) in findings {
            let (size, filed) = (kept.size(), store.entries.peek(&place));
            // Another request may have saved the fold since this one found it missing.
            let is_old_news = matches!(kept, Kept::Wanted(_))
                && filed.is_some_and(|filed| filed.content == content);
            if size <= store.capacity && !is_old_news {
                let replaced = store.entries.put(place, Filed { content, size, kept });
                store.bytes = store.bytes + size - replaced.map_or(0, |filed| filed.size);
                store.evict();
            }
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
