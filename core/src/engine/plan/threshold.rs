//! A comparison of numbers with a constant, in the form that plans use.

use crate::bitmap::fields::Comparison;
use crate::engine::ops::{Algebra, Band, Bits, Values};
use crate::kernels::Op;
use crate::{Decimal, Decimals};

/// A number far beyond any that a measure can have. It stands in for a constant that is out of
/// range, or that has too many decimals to equal any number.
const UNREACHED: i128 = 1 << 126;

/// A test of one number. It is never true of 0, so an id that is no member of the measure fails it.
/// A comparison that 0 passes becomes the opposite test, negated.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum NumberTest {
    Within(Band),
    Nonzero,
}

/// `constant` in whole units of `decimals`, rounded so that the comparison keeps its meaning. With
/// no decimals, `< 2.5` becomes `< 3`, and `<= 2.5` becomes `<= 2`.
pub fn units_of(comparison: Comparison, constant: &Decimal, decimals: Decimals) -> i128 {
    let (floor, ceil) = (constant.floor(decimals), constant.ceil(decimals));
    let units = match comparison {
        Comparison::Less | Comparison::AtLeast => ceil,
        Comparison::AtMost | Comparison::Greater => floor,
        Comparison::Equal | Comparison::NotEqual if floor == ceil => floor,
        Comparison::Equal | Comparison::NotEqual => UNREACHED,
    };
    units.clamp(-UNREACHED, UNREACHED)
}

impl NumberTest {
    /// The test for a comparison, and whether to negate its result.
    pub fn new(comparison: Comparison, units: i128) -> (Self, bool) {
        let (band, opposite) = match comparison {
            Comparison::Equal | Comparison::NotEqual if units == 0 => {
                return (Self::Nonzero, comparison == Comparison::Equal);
            }
            Comparison::Equal | Comparison::NotEqual => {
                let band = Band { low: units, high: units };
                return (Self::Within(band), comparison == Comparison::NotEqual);
            }
            Comparison::Less => (Band::at_most(units - 1), Band::at_least(units)),
            Comparison::AtMost => (Band::at_most(units), Band::at_least(units + 1)),
            Comparison::Greater => (Band::at_least(units + 1), Band::at_most(units)),
            Comparison::AtLeast => (Band::at_least(units), Band::at_most(units - 1)),
        };
        if band.contains(0) { (Self::Within(opposite), true) } else { (Self::Within(band), false) }
    }

    pub fn matches(self, number: i128) -> bool {
        match self {
            Self::Within(band) => band.contains(number),
            Self::Nonzero => number != 0,
        }
    }

    /// The least and the most count that match, if any does.
    pub fn counts(self) -> Option<(u64, u64)> {
        let Self::Within(Band { low, high }) = self else { return Some((1, u64::MAX)) };
        let low = u64::try_from(low).ok()?;
        Some((low, high.try_into().unwrap_or(u64::MAX)))
    }

    /// The members that match.
    pub fn apply<'a>(self, algebra: Algebra<'a>, values: &Values<'a>) -> Bits<'a> {
        match self {
            Self::Within(band) => values.members_in(algebra, band),
            Self::Nonzero => {
                let zeros = values.members_in(algebra, Band::ZERO);
                algebra.pair(Op::AndNot, values.members.clone(), zeros)
            }
        }
    }
}
