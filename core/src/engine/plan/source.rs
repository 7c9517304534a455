//! What a plan reads: a key's own bits, one bit for each of its packed fields that passes a test,
//! or its numbers.

use std::sync::{Arc, OnceLock};

use crate::bitmap::fields::{FieldTest, FieldType};
use crate::query::inputs::Key;
use crate::{Bitmap, Damage, Decimals, Quoted, Result, Span, refuse};

/// A source names its bytes and does not borrow them, so they may move between slices of a scan.
#[derive(Clone)]
pub struct Source {
    pub origin: Origin,
    pub reading: Reading,
}

/// How a source takes its key.
#[derive(Clone, Copy, Debug, Hash)]
pub enum Reading {
    Bits,
    /// One bit for each packed field that passes.
    Test(FieldTest),
    /// Packed fields as a measure. Its members are those that are not 0.
    Fields(FieldType),
    /// A number key as a measure.
    Numbers(Decimals),
}

impl Reading {
    /// What makes an id a member, if the key is packed fields.
    #[inline]
    pub fn test(self) -> Option<FieldTest> {
        match self {
            Self::Test(test) => Some(test),
            Self::Fields(kind) => Some(FieldTest::nonzero(kind)),
            Self::Bits | Self::Numbers(_) => None,
        }
    }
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
    /// Unset until its own scan has computed it, which happens before any other scan reads it.
    pub bytes: OnceLock<Vec<u8>>,
}

/// A source with its bytes, for as long as the keys are lent.
#[derive(Clone, Copy)]
pub struct Opened<'a> {
    pub name: &'a [u8],
    pub bitmap: Bitmap<'a>,
    /// In bytes, as a plain string.
    pub length: u64,
    pub reading: Reading,
    /// [`Reading::test`] of `reading`, worked out once.
    pub test: Option<FieldTest>,
}

impl Source {
    pub fn open<'a>(&'a self, keys: &[Key<'a>]) -> Opened<'a> {
        let (name, bitmap, length) = match &self.origin {
            Origin::Key(index) => {
                let key = keys[*index];
                (key.name, key.bitmap(), key.bitmap().length())
            }
            Origin::Saved(fold) => {
                let bytes = fold.bytes.get().map_or(&[][..], Vec::as_slice);
                (&[][..], Bitmap::Plain(bytes), fold.length)
            }
        };
        Opened { name, bitmap, length, reading: self.reading, test: self.reading.test() }
    }
}

impl Opened<'_> {
    /// In a live read, a key may be replaced between slices by one that its reading does not fit.
    #[inline]
    pub fn check_still_fits(&self) -> Result<()> {
        let decimals = match self.reading {
            Reading::Bits => return Ok(()),
            Reading::Numbers(decimals) => Some(decimals),
            Reading::Test(_) | Reading::Fields(_) => None,
        };
        if self.length > 0 && self.bitmap.decimals() != decimals {
            refuse!(
                Report,
                "key {} got another type or other decimals while it was being read; ask again",
                Quoted(self.name)
            );
        }
        Ok(())
    }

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

    /// The number of `id`, if it is a member. In a source that is only a set, that is 1.
    #[inline]
    pub fn number(&self, id: u64) -> Result<Option<i64>, Damage> {
        match self.reading {
            Reading::Fields(kind) => {
                Ok(Some(kind.value(kind.read(self.bitmap, id)?)).filter(|&number| number != 0))
            }
            Reading::Numbers(_) => self.bitmap.numbers().map_or(Ok(None), |key| key.get(id)),
            Reading::Bits | Reading::Test(_) => Ok(self.contains(id)?.then_some(1)),
        }
    }
}
