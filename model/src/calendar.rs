//! Ranges of keys, and the periods that `BY` merges them into.

use std::fmt;

use jiff::ToSpan;
use jiff::civil::DateTime;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Unit {
    Hour,
    Day,
    Week,
    Month,
    Quarter,
    Year,
}

impl Unit {
    pub const ALL: [Self; 6] =
        [Self::Hour, Self::Day, Self::Week, Self::Month, Self::Quarter, Self::Year];

    /// Two times are in one period just when their labels are equal.
    pub fn label(self, time: DateTime) -> String {
        let format = match self {
            Self::Hour => "%Y-%m-%dT%H",
            Self::Day => "%Y-%m-%d",
            Self::Week => "%G-W%V",
            Self::Month => "%Y-%m",
            Self::Quarter => return format!("{}-Q{}", time.year(), (time.month() + 2) / 3),
            Self::Year => "%Y",
        };
        time.strftime(format).to_string()
    }

    fn after(self, time: DateTime, steps: i64) -> DateTime {
        time + match self {
            Self::Hour => steps.hours(),
            Self::Day => steps.days(),
            Self::Week => steps.weeks(),
            Self::Month => steps.months(),
            Self::Quarter => (3 * steps).months(),
            Self::Year => steps.years(),
        }
    }
}

/// The options `BY unit` and `WHOLE`.
#[derive(Clone, Copy, Debug, Default)]
pub struct By {
    pub unit: Option<Unit>,
    pub whole: bool,
}

impl fmt::Display for By {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let whole = if self.whole { "WHOLE" } else { "" };
        self.unit.map_or(Ok(()), |unit| write!(f, "BY {unit:?} {whole}"))
    }
}

/// `len` keys, each named by the prefix and the label of its step.
#[derive(Clone, Debug)]
pub struct Range {
    pub prefix: String,
    pub unit: Unit,
    pub first: DateTime,
    pub len: usize,
}

pub(crate) struct Period {
    pub label: String,
    /// Positions in the range.
    pub keys: Vec<usize>,
    /// Whether `WHOLE` was given and the range covers only a part of it.
    pub is_left_out: bool,
}

impl Range {
    fn time(&self, step: i64) -> DateTime {
        self.unit.after(self.first, step)
    }

    pub fn label(&self, step: usize) -> String {
        self.unit.label(self.time(step as i64))
    }

    pub fn name(&self, step: usize) -> String {
        format!("{}{}", self.prefix, self.label(step))
    }

    pub fn names(&self) -> Vec<String> {
        (0..self.len).map(|step| self.name(step)).collect()
    }

    #[must_use]
    pub fn part(&self, skipped: usize, len: usize) -> Self {
        Self { first: self.time(skipped as i64), len, ..self.clone() }
    }

    pub(crate) fn periods(&self, by: By) -> Vec<Period> {
        let label = |step: i64| by.unit.unwrap_or(self.unit).label(self.time(step));
        let just_outside = [label(-1), label(self.len as i64)];
        let steps: Vec<_> = (0..self.len).collect();
        let period = |keys: &[usize]| {
            let label = label(keys[0] as i64);
            let is_left_out = by.whole && just_outside.contains(&label);
            Period { label, keys: keys.into(), is_left_out }
        };
        steps.chunk_by(|&a, &b| label(a as i64) == label(b as i64)).map(period).collect()
    }
}

impl fmt::Display for Range {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}[{}..{}]", self.prefix, self.label(0), self.label(self.len - 1))
    }
}

/// One key argument.
#[derive(Clone, Debug)]
pub enum Keys {
    One(String),
    Range(Range),
}

impl Keys {
    pub fn names(&self) -> Vec<String> {
        match self {
            Self::One(name) => vec![name.clone()],
            Self::Range(range) => range.names(),
        }
    }

    pub(crate) fn all_names(arguments: &[Self]) -> Vec<String> {
        arguments.iter().flat_map(Self::names).collect()
    }
}

impl fmt::Display for Keys {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::One(name) => name.fmt(f),
            Self::Range(range) => range.fmt(f),
        }
    }
}
