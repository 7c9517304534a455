//! One bitmap on either encoding, and the questions that it answers without the engine.

use crate::format::sparse::{NumberKey, Sparse};
use crate::format::{Encoding, plain};
use crate::kernels::prefetch;
use crate::span::Span;
use crate::{Damage, Decimals, Error, Result};

#[derive(Clone, Copy, Debug)]
pub enum Bitmap<'a> {
    Plain(&'a [u8]),
    /// A sparse bitmap, or the members of a number key.
    Sparse(Sparse<'a>),
}

impl<'a> Bitmap<'a> {
    /// What a missing key reads as.
    pub const EMPTY: Self = Self::Plain(&[]);

    #[inline]
    pub fn open(bytes: &'a [u8]) -> Result<Self> {
        match Encoding::of(bytes) {
            Encoding::Plain => Ok(Self::Plain(bytes)),
            Encoding::Sparse => Ok(Self::Sparse(Sparse::open(bytes)?)),
            Encoding::Bloom => Err(Error::WRONG_TYPE),
        }
    }

    pub fn encoding(&self) -> Encoding {
        match self {
            Self::Plain(_) => Encoding::Plain,
            Self::Sparse(_) => Encoding::Sparse,
        }
    }

    /// What users see as its encoding, where a number key has one of its own.
    pub fn encoding_name(&self) -> &'static str {
        if self.numbers().is_some() { "numbers" } else { self.encoding().name() }
    }

    /// Its numbers, if it is a number key.
    #[inline]
    pub fn numbers(&self) -> Option<NumberKey<'a>> {
        match *self {
            Self::Plain(_) => None,
            Self::Sparse(sparse) => NumberKey::of(sparse),
        }
    }

    /// `None` unless it is a number key.
    #[inline]
    pub fn decimals(&self) -> Option<Decimals> {
        self.numbers().map(|key| key.decimals())
    }

    /// Refuses a number key, for a write that has no numbers to give it.
    #[inline]
    pub fn check_has_no_numbers(&self) -> Result<()> {
        self.numbers().map_or(Ok(()), |_| Err(Error::not_a_bitmap()))
    }

    /// The stored value.
    #[inline]
    pub fn as_bytes(&self) -> &'a [u8] {
        match self {
            Self::Plain(bytes) => bytes,
            Self::Sparse(sparse) => sparse.as_bytes(),
        }
    }

    pub fn size(&self) -> usize {
        self.as_bytes().len()
    }

    /// The length in bytes of the plain string with the same bits.
    pub fn length(&self) -> u64 {
        match self {
            Self::Plain(bytes) => bytes.len() as u64,
            Self::Sparse(sparse) => sparse.length(),
        }
    }

    /// Starts to fetch the memory that [`Bitmap::get`] will read, if that takes no search.
    #[inline]
    pub fn expect_get(&self, id: u64) {
        if let Self::Plain(bytes) = self {
            prefetch(bytes, bytes.len().min((id / 8) as usize));
        }
    }

    pub fn get(&self, id: u64) -> Result<bool, Damage> {
        match self {
            Self::Plain(bytes) => Ok(plain::get(bytes, id)),
            Self::Sparse(sparse) => sparse.cursor().contains(id),
        }
    }

    /// The `width` bits (1 to 64) from `position` on, as a number.
    pub fn read_field(&self, position: u64, width: u32) -> Result<u64, Damage> {
        match self {
            Self::Plain(bytes) => Ok(plain::read_field(bytes, position, width)),
            Self::Sparse(sparse) => sparse.cursor().read_field(position, width),
        }
    }

    /// The first bytes of the plain string with the same bits, where a signature would be.
    pub fn head(&self) -> Result<[u8; 16], Damage> {
        Ok((u128::from(self.read_field(0, 64)?) << 64 | u128::from(self.read_field(64, 64)?))
            .to_be_bytes())
    }

    /// How many members lie in `span`.
    pub fn count(&self, span: Span) -> Result<u64, Damage> {
        match self {
            Self::Plain(bytes) => Ok(plain::count(bytes, span)),
            Self::Sparse(sparse) => {
                let before = span.first.checked_sub(1).map_or(Ok(0), |id| sparse.rank(id))?;
                let to_the_end = span.last >= sparse.length().saturating_mul(8);
                let upto = if to_the_end { sparse.count() } else { sparse.rank(span.last)? };
                Ok(upto.saturating_sub(before))
            }
        }
    }

    /// Member number `n`, counted from 0.
    pub fn select(&self, n: u64) -> Result<Option<u64>, Damage> {
        match self {
            Self::Plain(bytes) => Ok(plain::select(bytes, n)),
            Self::Sparse(sparse) => sparse.select(n),
        }
    }

    /// The first id in `span`, which lies within the bitmap's length, whose bit is `bit`.
    pub fn find(&self, bit: bool, span: Span) -> Result<Option<u64>, Damage> {
        let found = match self {
            Self::Plain(bytes) => plain::find(&bytes[..=span.last as usize / 8], bit, span.first),
            Self::Sparse(sparse) if bit => {
                sparse.cursor().next_member(span.first)?.map(|(id, _)| id)
            }
            Self::Sparse(sparse) => sparse.first_gap(span)?,
        };
        Ok(found.filter(|&id| id <= span.last))
    }

    pub fn last(&self) -> Result<Option<u64>, Damage> {
        match self {
            Self::Plain(bytes) => Ok(plain::last_set(bytes)),
            Self::Sparse(sparse) => sparse.last(),
        }
    }
}
