//! A stretch of a sparse value that holds its root, a page or a payload.

use std::ops::Range;

use zerocopy::{FromBytes, Immutable};

use crate::Damage;

/// No block lies in the header.
pub const HEADER_LEN: usize = 64;

pub const OUT_OF_BOUNDS: Damage = Damage("its directory points outside the value");

/// In bytes: `len` are in use, out of `room`.
#[derive(Clone, Copy, Debug, Default)]
pub struct Block {
    pub offset: usize,
    pub len: usize,
    pub room: usize,
}

impl Block {
    pub fn used(self) -> Range<usize> {
        self.offset..self.offset + self.len
    }

    /// The offset just past its room.
    pub fn end(self) -> usize {
        self.offset + self.room
    }

    /// The items in use, if the whole block lies inside `value`.
    #[inline]
    pub fn items<T: FromBytes + Immutable>(self, value: &[u8]) -> Result<&[T], Damage> {
        let room = value.get(self.offset..self.end());
        let used = room.and_then(|room| room.get(..self.len)).filter(|_| self.offset >= HEADER_LEN);
        used.and_then(|used| <[T]>::ref_from_bytes(used).ok()).ok_or(OUT_OF_BOUNDS)
    }
}
