//! Lends the bytes of a value for editing.

/// A value that can be edited in place.
pub trait Buffer {
    fn bytes(&self) -> &[u8];
    fn bytes_mut(&mut self) -> &mut [u8];
    /// New bytes are zero. `len` is at most [`crate::limits::MAX_VALUE_LEN`].
    fn resize(&mut self, len: usize);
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
