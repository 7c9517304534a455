//! Compares packed fields with a number.

use std::fmt;

use super::kind::FieldType;
use crate::kernels::Kernels;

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
    /// Longer symbols come first, so that a parser which tries them in order does not take `<=` for
    /// `<`.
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
#[derive(Clone, Copy, Debug, Hash)]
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

    pub fn nonzero(kind: FieldType) -> Self {
        Self { kind, low: 1, high: kind.mask() }
    }

    pub fn matches(self, raw: u64) -> bool {
        (self.low..=self.high).contains(&raw)
    }

    /// Writes one bit to `out` for each of the packed `fields`.
    pub fn apply(self, fields: &[u8], out: &mut [u8]) {
        Kernels::active().compare(out, fields, self.kind.width, self.low, self.high - self.low);
    }
}
