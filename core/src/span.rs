//! Spans of ids, and the chunks of 65,536 ids that Roaring and the engine share.

pub const CHUNK_BITS: u32 = 16;
pub const CHUNK_IDS: u64 = 1 << CHUNK_BITS;
pub const CHUNK_BYTES: usize = CHUNK_IDS as usize / 8;

#[inline]
pub fn chunk_of(id: u64) -> u64 {
    id >> CHUNK_BITS
}

/// The ids from `first` to `last`, both included, so that the whole id space is a span.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Span {
    pub first: u64,
    pub last: u64,
}

impl Span {
    pub const ALL: Self = Self { first: 0, last: u64::MAX };

    /// `None` if the bounds are reversed.
    pub fn new(first: u64, last: u64) -> Option<Self> {
        (first <= last).then_some(Self { first, last })
    }

    pub fn single(id: u64) -> Self {
        Self { first: id, last: id }
    }

    pub fn of_chunk(chunk: u64) -> Self {
        let first = chunk << CHUNK_BITS;
        Self { first, last: first + (CHUNK_IDS - 1) }
    }

    /// The ids that a plain string of `len` bytes has room for.
    pub fn of_bytes(len: u64) -> Option<Self> {
        Some(Self { first: 0, last: len.checked_sub(1)? * 8 + 7 })
    }

    pub fn count(self) -> u128 {
        u128::from(self.last - self.first) + 1
    }

    pub fn chunk_count(self) -> u64 {
        chunk_of(self.last) - chunk_of(self.first) + 1
    }

    pub fn contains(self, id: u64) -> bool {
        self.first <= id && id <= self.last
    }

    pub fn intersect(self, other: Self) -> Option<Self> {
        Self::new(self.first.max(other.first), self.last.min(other.last))
    }

    /// The part of the span that lies above `id`.
    pub fn after(self, id: u64) -> Option<Self> {
        Self::new(self.first.max(id.checked_add(1)?), self.last)
    }

    /// The part of the span that lies below `id`.
    pub fn before(self, id: u64) -> Option<Self> {
        Self::new(self.first, self.last.min(id.checked_sub(1)?))
    }

    /// Cuts the span before each of `cuts`, which ascend. Cuts outside it are ignored.
    pub fn split(self, cuts: impl IntoIterator<Item = u64>) -> Vec<Self> {
        let mut parts = Vec::new();
        let mut first = self.first;
        for cut in cuts {
            if first < cut && cut <= self.last {
                parts.push(Self { first, last: cut - 1 });
                first = cut;
            }
        }
        parts.push(Self { first, last: self.last });
        parts
    }

    /// Sorts spans and joins those that overlap or touch.
    pub fn normalize(spans: &mut Vec<Self>) {
        spans.sort_unstable();
        spans.dedup_by(|next, kept| {
            let joins = next.first <= kept.last.saturating_add(1);
            if joins {
                kept.last = kept.last.max(next.last);
            }
            joins
        });
    }
}
