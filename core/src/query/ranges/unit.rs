//! The units that steps are measured in.

/// The calendar's units are ordered by length.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Unit {
    Number,
    Minute,
    Hour,
    Day,
    Week,
    Month,
    Quarter,
    Year,
}

impl Unit {
    const OF_TIME: [Self; 7] =
        [Self::Minute, Self::Hour, Self::Day, Self::Week, Self::Month, Self::Quarter, Self::Year];

    /// Reads a word that `BY` takes, in any letter case.
    pub fn parse(word: &[u8]) -> Option<Self> {
        Self::named(word).filter(|&unit| unit > Self::Minute)
    }

    pub(super) fn named(word: &[u8]) -> Option<Self> {
        Self::OF_TIME.into_iter().find(|unit| word.eq_ignore_ascii_case(unit.name().as_bytes()))
    }

    pub fn name(self) -> &'static str {
        self.plural().trim_end_matches('s')
    }

    pub fn plural(self) -> &'static str {
        match self {
            Self::Number => "numbers",
            Self::Minute => "minutes",
            Self::Hour => "hours",
            Self::Day => "days",
            Self::Week => "weeks",
            Self::Month => "months",
            Self::Quarter => "quarters",
            Self::Year => "years",
        }
    }

    /// Months differ in length, so the units that are made of them are not counted in seconds.
    pub(super) fn counts_months(self) -> bool {
        self >= Self::Month
    }

    /// The unit's length, in months if it [counts those](Self::counts_months) or else in seconds.
    pub(super) const fn ticks(self) -> u64 {
        match self {
            Self::Number | Self::Month => 1,
            Self::Minute => 60,
            Self::Hour => 60 * 60,
            Self::Day => 24 * 60 * 60,
            Self::Week => 7 * 24 * 60 * 60,
            Self::Quarter => 3,
            Self::Year => 12,
        }
    }

    /// The longer unit that steps of this one must fill exactly. Five-minute keys start afresh
    /// each day, whereas nothing but a range's first bound says where two-day keys start.
    pub(super) fn cycle(self) -> Option<Self> {
        match self {
            Self::Minute | Self::Hour => Some(Self::Day),
            Self::Month | Self::Quarter => Some(Self::Year),
            Self::Number | Self::Day | Self::Week | Self::Year => None,
        }
    }
}
