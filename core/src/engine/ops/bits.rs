//! What an operand holds for one tile, and the scratch memory behind the computed ones.

use std::borrow::Cow;
use std::cell::RefCell;
use std::ops::{Deref, DerefMut};
use std::rc::Rc;

use zerocopy::little_endian::U16;

use crate::format::container::{Container, Run};
use crate::kernels::LINE;

/// A set of positions within a tile. Arrays and runs hold 16-bit positions, so they occur only in
/// tiles of at most one chunk.
#[derive(Clone)]
pub enum Bits<'a> {
    Empty,
    Full,
    Dense(Dense<'a>),
    Array(Cow<'a, [U16]>),
    Runs(Cow<'a, [Run]>),
}

impl<'a> Bits<'a> {
    pub fn uniform(set: bool) -> Self {
        if set { Self::Full } else { Self::Empty }
    }

    /// `bytes` may be shorter than the tile.
    pub fn borrowed(bytes: &'a [u8]) -> Self {
        if bytes.is_empty() { Self::Empty } else { Self::Dense(Dense::Borrowed(bytes)) }
    }

    pub fn array(members: impl Into<Cow<'a, [U16]>>) -> Self {
        let members = members.into();
        if members.is_empty() { Self::Empty } else { Self::Array(members) }
    }

    pub fn runs(runs: impl Into<Cow<'a, [Run]>>) -> Self {
        let runs = runs.into();
        if runs.is_empty() { Self::Empty } else { Self::Runs(runs) }
    }

    /// Wraps a row that a kernel has written. `any` is false if the kernel set no bit.
    pub fn computed(row: Row<'a>, any: bool) -> Self {
        if any { Self::Dense(Dense::Computed(Rc::new(row))) } else { Self::Empty }
    }
}

impl<'a> From<Container<'a>> for Bits<'a> {
    fn from(container: Container<'a>) -> Self {
        match container {
            Container::Array(members) => Self::array(members),
            Container::Runs(runs) => Self::runs(runs),
            Container::Bitset(bytes) => Self::borrowed(bytes),
        }
    }
}

#[derive(Clone)]
pub enum Dense<'a> {
    Borrowed(&'a [u8]),
    Computed(Rc<Row<'a>>),
}

impl Deref for Dense<'_> {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        match self {
            Self::Borrowed(bytes) => bytes,
            Self::Computed(row) => row,
        }
    }
}

/// Buffers that one thread reuses from tile to tile, so that they stay in its cache.
/// Shelf `n` holds those of `2^n` lines.
#[derive(Default)]
pub struct Scratch(RefCell<[Vec<Vec<u8>>; 32]>);

fn shelf_for(len: usize) -> usize {
    len.div_ceil(LINE).next_power_of_two().ilog2() as usize
}

impl Scratch {
    /// `len` bytes of any content, aligned to a cache line.
    pub fn row(&self, len: usize) -> Row<'_> {
        let shelf = shelf_for(len);
        let spare = self.0.borrow_mut()[shelf].pop();
        let buffer = spare.unwrap_or_else(|| vec![0; (LINE << shelf) + LINE]);
        Row { start: buffer.as_ptr().addr().wrapping_neg() % LINE, len, buffer, scratch: self }
    }

    /// About the bytes of its spare buffers.
    pub fn size(&self) -> usize {
        self.0
            .borrow()
            .iter()
            .zip(0..)
            .map(|(buffers, shelf)| buffers.len() * (LINE << shelf))
            .sum()
    }

    pub fn zeroed(&self, len: usize) -> Row<'_> {
        let mut row = self.row(len);
        row.fill(0);
        row
    }
}

/// One bit for each position of a tile. Its memory returns to the [`Scratch`] when it is dropped.
pub struct Row<'a> {
    buffer: Vec<u8>,
    start: usize,
    len: usize,
    scratch: &'a Scratch,
}

impl Deref for Row<'_> {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.buffer[self.start..][..self.len]
    }
}

impl DerefMut for Row<'_> {
    fn deref_mut(&mut self) -> &mut [u8] {
        &mut self.buffer[self.start..][..self.len]
    }
}

impl Drop for Row<'_> {
    fn drop(&mut self) {
        self.scratch.0.borrow_mut()[shelf_for(self.len)].push(std::mem::take(&mut self.buffer));
    }
}
