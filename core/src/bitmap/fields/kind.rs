//! The width and sign of a packed field.

use std::fmt;

use crate::Damage;
use crate::bitmap::read::Bitmap;
use crate::kernels::Packed;
use crate::span::Span;

/// A `BITFIELD` type: `u1` to `u63`, or `i1` to `i64`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct FieldType {
    pub signed: bool,
    pub width: u32,
}

impl FieldType {
    pub fn parse(text: &[u8]) -> Option<Self> {
        let (signed, widest) = match text.first()?.to_ascii_lowercase() {
            b'i' => (true, 64),
            b'u' => (false, 63),
            _ => return None,
        };
        let digits =
            str::from_utf8(&text[1..]).ok().filter(|digits| !digits.starts_with(['0', '+']))?;
        Some(Self { signed, width: digits.parse().ok().filter(|&width| width <= widest)? })
    }

    /// Ones in the bits of a field.
    pub fn mask(self) -> u64 {
        u64::MAX >> (64 - self.width)
    }

    pub fn min(self) -> i64 {
        if self.signed { !self.max() } else { 0 }
    }

    pub fn max(self) -> i64 {
        (self.mask() >> u32::from(self.signed)) as i64
    }

    /// The number that the low bits of `raw` stand for.
    #[inline]
    pub fn value(self, raw: u64) -> i64 {
        let spare = 64 - self.width;
        if self.signed { (raw << spare) as i64 >> spare } else { (raw & self.mask()) as i64 }
    }

    /// The fields in `bytes`, each read as its distance from [`FieldType::min`].
    pub fn above_min(self, bytes: &[u8]) -> Packed<'_> {
        Packed { bytes, width: self.width, flip: self.min() as u64 & self.mask() }
    }

    /// The last id whose field lies wholly inside `bitmap`.
    pub fn last_whole(self, bitmap: Bitmap) -> Option<u64> {
        (u128::from(bitmap.length()) * 8 / u128::from(self.width))
            .checked_sub(1)
            .map(|id| id as u64)
    }

    /// The ids whose fields have at least one bit inside `bitmap`.
    pub fn ids_in(self, bitmap: Bitmap) -> Option<Span> {
        Some(Span { first: 0, last: Span::of_bytes(bitmap.length())?.last / u64::from(self.width) })
    }

    /// Field number `id`: 0 past the end.
    pub fn read(self, bitmap: Bitmap, id: u64) -> Result<u64, Damage> {
        id.checked_mul(self.width.into()).map_or(Ok(0), |at| bitmap.read_field(at, self.width))
    }
}

impl fmt::Display for FieldType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", if self.signed { 'i' } else { 'u' }, self.width)
    }
}
