//! Small numbers packed side by side, as `BITFIELD ... #n` writes them: field `n` is id `n`'s.

pub mod bitfield;

use std::fmt;

use crate::format::sparse::Cursor;
use crate::kernels::Kernels;
use crate::span::CHUNK_BYTES;
use crate::{Bitmap, Damage, Span};

/// A `BITFIELD` type: `u1` to `u63`, or `i1` to `i64`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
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

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Comparison {
    Equal,
    NotEqual,
    Less,
    AtMost,
    Greater,
    AtLeast,
}

impl Comparison {
    /// Each comes before any that is its prefix.
    pub const SYMBOLS: [(&'static str, Self); 7] = [
        ("!=", Self::NotEqual),
        ("<=", Self::AtMost),
        (">=", Self::AtLeast),
        ("==", Self::Equal),
        ("=", Self::Equal),
        ("<", Self::Less),
        (">", Self::Greater),
    ];
}

impl fmt::Display for Comparison {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let symbol = Self::SYMBOLS.iter().rfind(|(_, comparison)| comparison == self);
        f.write_str(symbol.expect("every comparison has a symbol").0)
    }
}

/// Matches the fields whose bits, as an unsigned number, are from `low` to `high`.
/// It never matches 0, so it is false wherever a bitmap has no data.
#[derive(Clone, Copy, Debug)]
pub struct FieldTest {
    pub kind: FieldType,
    low: u64,
    high: u64,
}

impl FieldTest {
    /// The test for a comparison (`None` matches nothing), and whether to negate its result.
    pub fn new(kind: FieldType, comparison: Comparison, value: i128) -> (Option<Self>, bool) {
        let (min, max) = (i128::from(kind.min()), i128::from(kind.max()));
        let (low, high) = match comparison {
            Comparison::Equal | Comparison::NotEqual => (value, value),
            Comparison::Less => (min, value - 1),
            Comparison::AtMost => (min, value),
            Comparison::Greater => (value + 1, max),
            Comparison::AtLeast => (value, max),
        };
        let (low, high) = (low.max(min), high.min(max));
        let negated = comparison == Comparison::NotEqual;
        let test = |low: i128, high: i128| Self {
            kind,
            low: low as u64 & kind.mask(),
            high: high as u64 & kind.mask(),
        };
        if low > high || (low, high) == (min, max) {
            (None, negated != (low <= high))
        } else if (low..=high).contains(&0) {
            // What lies outside the interval is one interval too, since the bits wrap around.
            (Some(test(high + 1, low - 1)), !negated)
        } else {
            (Some(test(low, high)), negated)
        }
    }

    pub fn matches(self, raw: u64) -> bool {
        (self.low..=self.high).contains(&raw)
    }

    /// Writes one bit to `out` for each of the packed `fields`.
    pub fn apply(self, fields: &[u8], out: &mut [u8]) {
        Kernels::active().compare(out, fields, self.kind.width, self.low, self.high - self.low);
    }
}

/// Visits the parts of a sparse bitmap that hold fields of `ids`, as plain bytes, with the id of
/// their first field. Each part is whole groups of eight fields. All other fields are 0.
pub(crate) fn for_each_part(
    mut cursor: Cursor,
    kind: FieldType,
    ids: Span,
    mut visit: impl FnMut(u64, &[u8]),
) -> Result<(), Damage> {
    /// Above this many members, unpacking a whole container beats finding each.
    const CROWDED: u64 = 64;
    // Eight fields take `width` bytes.
    let group_len = u64::from(kind.width);
    let (mut group, last_group) = (ids.first / 8, ids.last / 8);
    let mut bytes = Vec::new();
    while let Some(position) = (group * 8).checked_mul(group_len).filter(|_| group <= last_group) {
        let Some((member, slot)) = cursor.next_member(position)? else { break };
        group = member / 8 / group_len;
        if group > last_group {
            break;
        }
        let chunk_end = ((slot.chunk + 1) * CHUNK_BYTES as u64 - 1) / group_len;
        let until = if slot.count() > CROWDED { chunk_end.min(last_group) } else { group };
        bytes.clear();
        bytes.resize(((until - group + 1) * group_len) as usize, 0);
        cursor.paint(group * group_len, &mut bytes)?;
        visit(group * 8, &bytes);
        if until == last_group {
            break;
        }
        group = until + 1;
    }
    Ok(())
}
