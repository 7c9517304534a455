//! Tells whether the blocks of a value overlap, with one bit for each of its bytes.

use std::ops::Range;

pub struct Claims(Vec<u64>);

impl Claims {
    /// Nothing is claimed yet, of a value of `size` bytes.
    pub fn new(size: usize) -> Self {
        Self(vec![0; size.div_ceil(64)])
    }

    /// Claims `bytes`, which lie inside the value, and tells whether all of them were free.
    pub fn claim(&mut self, bytes: Range<usize>) -> bool {
        masks(bytes).fold(true, |were_free, (index, mask)| {
            let taken = self.0[index] & mask;
            self.0[index] |= mask;
            were_free && taken == 0
        })
    }

    pub fn are_free(&self, bytes: Range<usize>) -> bool {
        masks(bytes).all(|(index, mask)| self.0[index] & mask == 0)
    }
}

/// Each word that `bytes` touch, and their bits in it.
fn masks(bytes: Range<usize>) -> impl Iterator<Item = (usize, u64)> {
    let words = if bytes.is_empty() { 0..0 } else { bytes.start / 64..bytes.end.div_ceil(64) };
    words.map(move |index| {
        let before = bytes.start.saturating_sub(index * 64);
        let after = (index * 64 + 64).saturating_sub(bytes.end);
        (index, u64::MAX << before & u64::MAX >> after)
    })
}
