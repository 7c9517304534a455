//! What a plan reads: a key's own bits, or one bit for each of its packed fields that passes a test.

use std::sync::{Arc, OnceLock};

use crate::bitmap::fields::FieldTest;
use crate::query::inputs::Key;
use crate::{Bitmap, Damage, Span};

/// A source names its bytes and does not borrow them, so they may move between slices of a job.
#[derive(Clone)]
pub struct Source {
    pub origin: Origin,
    pub test: Option<FieldTest>,
}

#[derive(Clone)]
pub enum Origin {
    /// The key at this index among those of the request.
    Key(usize),
    Saved(Arc<SavedFold>),
}

/// The union, intersection or parity of several keys, kept as a plain string for later requests.
pub struct SavedFold {
    /// The length of the longest of the keys.
    pub length: u64,
    /// Unset until a job has computed it, which happens before any scan reads it.
    pub bytes: OnceLock<Vec<u8>>,
}

/// A source with its bytes, for as long as the keys are lent.
#[derive(Clone, Copy)]
pub struct Opened<'a> {
    pub name: &'a [u8],
    pub bitmap: Bitmap<'a>,
    /// In bytes, as a plain string.
    pub length: u64,
    pub test: Option<FieldTest>,
}

impl Source {
    pub fn open<'a>(&'a self, keys: &[Key<'a>]) -> Opened<'a> {
        let (name, bitmap, length) = match &self.origin {
            Origin::Key(index) => {
                let key = keys[*index];
                (key.name, key.bitmap(), key.bitmap().length())
            }
            Origin::Saved(union) => {
                let bytes = union.bytes.get().map_or(&[][..], Vec::as_slice);
                (&[][..], Bitmap::Plain(bytes), union.length)
            }
        };
        Opened { name, bitmap, length, test: self.test }
    }
}

impl Opened<'_> {
    /// Bits of the bitmap for each id.
    pub fn width(&self) -> u64 {
        self.test.map_or(1, |test| test.kind.width.into())
    }

    /// No id outside these is a member.
    pub fn ids(&self) -> Span {
        let last = self.length.saturating_sub(1) * 8 + 7;
        Span { first: 0, last: if self.test.is_some() { last / self.width() } else { last } }
    }

    pub fn is_sparse(&self) -> bool {
        matches!(self.bitmap, Bitmap::Sparse(_))
    }

    /// The bytes that it takes in memory.
    pub fn size(&self) -> u64 {
        if self.is_sparse() { self.bitmap.size() as u64 } else { self.length }
    }

    pub fn contains(&self, id: u64) -> Result<bool, Damage> {
        match self.test {
            Some(test) => Ok(test.matches(test.kind.read(self.bitmap, id)?)),
            None => self.bitmap.get(id),
        }
    }
}
