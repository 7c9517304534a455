//! The steps of a range, numbered so that the next one is always one more.

use std::fmt;

use jiff::civil::{Date, DateTime, date};
use jiff::{SignedDuration, civil::Time};

/// A Monday, so that whole weeks from it are ISO weeks.
const EPOCH: Date = date(1, 1, 1);

/// The calendar units are ordered by length.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Unit {
    Number,
    Hour,
    Day,
    Week,
    Month,
    Year,
}

impl Unit {
    pub fn plural(self) -> &'static str {
        match self {
            Self::Number => "numbers",
            Self::Hour => "hours",
            Self::Day => "days",
            Self::Week => "weeks",
            Self::Month => "months",
            Self::Year => "years",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Step {
    pub unit: Unit,
    /// The number itself, or how many units have passed since the year 1.
    pub index: u64,
}

impl Step {
    /// The hour, day, week, month or year in which `time` falls.
    pub fn containing(time: DateTime, unit: Unit) -> Self {
        let days = time.date().duration_since(EPOCH).as_hours() / 24;
        let years = i64::from(time.year()) - 1;
        let index = match unit {
            Unit::Number => unreachable!("numbers are not periods of time"),
            Unit::Hour => days * 24 + i64::from(time.hour()),
            Unit::Day => days,
            Unit::Week => days / 7,
            Unit::Month => years * 12 + i64::from(time.month()) - 1,
            Unit::Year => years,
        };
        Self { unit, index: index as u64 }
    }

    /// When a period of time begins.
    pub fn start(self) -> DateTime {
        let index = self.index as i64;
        let hours = match self.unit {
            Unit::Number => unreachable!("numbers are not periods of time"),
            Unit::Hour => index,
            Unit::Day => index * 24,
            Unit::Week => index * 24 * 7,
            Unit::Month => return date((index / 12 + 1) as i16, (index % 12 + 1) as i8, 1).into(),
            Unit::Year => return date(index as i16 + 1, 1, 1).into(),
        };
        let day = EPOCH + SignedDuration::from_hours(hours / 24 * 24);
        day.to_datetime(Time::constant((hours % 24) as i8, 0, 0, 0))
    }

    pub fn plus(self, steps: u64) -> Self {
        Self { index: self.index + steps, ..self }
    }
}

/// The step's label in a report.
impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let format = match self.unit {
            Unit::Number => return self.index.fmt(f),
            Unit::Hour => "%Y-%m-%dT%H",
            Unit::Day => "%Y-%m-%d",
            Unit::Week => "%G-W%V",
            Unit::Month => "%Y-%m",
            Unit::Year => "%Y",
        };
        self.start().strftime(format).fmt(f)
    }
}

/// Consecutive steps of one unit, both ends included.
#[derive(Clone, Copy, Debug)]
pub struct Steps {
    pub first: Step,
    pub last: Step,
    /// Whether a missing key is an error.
    pub strict: bool,
}

impl Steps {
    pub fn count(self) -> u128 {
        u128::from(self.last.index - self.first.index) + 1
    }

    pub fn iter(self) -> impl Iterator<Item = Step> {
        (self.first.index..=self.last.index).map(move |index| Step { index, ..self.first })
    }
}
