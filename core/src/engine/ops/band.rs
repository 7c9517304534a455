//! An interval of numbers.

use crate::bitmap::fields::FieldType;

/// The numbers from `low` to `high`. There are none if those are reversed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Band {
    pub low: i128,
    pub high: i128,
}

impl Band {
    pub const ZERO: Self = Self { low: 0, high: 0 };

    pub fn at_least(low: i128) -> Self {
        Self { low, high: i128::MAX }
    }

    pub fn at_most(high: i128) -> Self {
        Self { low: i128::MIN, high }
    }

    pub fn of_type(kind: FieldType) -> Self {
        Self { low: kind.min().into(), high: kind.max().into() }
    }

    #[inline]
    pub fn contains(self, number: i128) -> bool {
        self.low <= number && number <= self.high
    }

    pub fn intersect(self, other: Self) -> Option<Self> {
        let (low, high) = (self.low.max(other.low), self.high.min(other.high));
        (low <= high).then_some(Self { low, high })
    }
}
