//! Lends the bytes of a value for editing.

use crate::limits::MAX_VALUE_LEN;

/// The longest string that takes no more of the server's memory than one of `len` bytes. jemalloc
/// has four sizes for each doubling, and the server keeps a few bytes beside a string.
pub(crate) fn fitted_len(len: usize) -> usize {
    const OVERHEAD: usize = 16;
    let step = ((len + OVERHEAD).next_power_of_two() / 8).max(OVERHEAD);
    ((len + OVERHEAD).next_multiple_of(step) - OVERHEAD).min(MAX_VALUE_LEN)
}

/// A value that can be edited in place.
pub trait Buffer {
    fn bytes(&self) -> &[u8];
    fn bytes_mut(&mut self) -> &mut [u8];
    /// New bytes are zero. `len` is at most [`MAX_VALUE_LEN`].
    fn resize(&mut self, len: usize);

    /// As [`Buffer::resize`], for a value that will keep this length for long: it is given no spare
    /// memory to grow into. That may take as long as copying it.
    fn refit(&mut self, len: usize) {
        self.resize(len);
    }
}

impl Buffer for Vec<u8> {
    fn bytes(&self) -> &[u8] {
        self
    }

    fn bytes_mut(&mut self) -> &mut [u8] {
        self
    }

    fn resize(&mut self, len: usize) {
        Vec::resize(self, len, 0);
    }
}
