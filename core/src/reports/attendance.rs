//! One user's days and streaks, from a key per day or from keys of the user's own.

use super::Label;
use crate::format::plain;
use crate::query::inputs::{Group, Key};
use crate::query::ranges::{Step, Steps, Unit, parse_date};
use crate::{Damage, Error, Limits, Quoted, Result, Span, error, refuse};

#[derive(Debug, PartialEq, Eq)]
pub struct Attendance {
    /// A `0` or a `1` for each day.
    pub days: Vec<u8>,
    pub total: usize,
    /// The streak that ends on the last day; `None` if that day is not known.
    pub current: Option<usize>,
    pub longest: usize,
    pub first: Option<Label>,
    pub last: Option<Label>,
}

impl Attendance {
    /// With `grace`, a last day that is unset does not end the current streak.
    fn new(days: &[bool], grace: bool, label: impl Fn(usize) -> Label) -> Self {
        let counted = days.strip_suffix(&[false]).filter(|_| grace).unwrap_or(days);
        Self {
            days: days.iter().map(|&set| b'0' + u8::from(set)).collect(),
            total: days.iter().filter(|&&set| set).count(),
            current: Some(counted.iter().rev().take_while(|&&set| set).count()),
            longest: days.split(|&set| !set).map(<[bool]>::len).max().unwrap_or(0),
            first: days.iter().position(|&set| set).map(&label),
            last: days.iter().rposition(|&set| set).map(&label),
        }
    }
}

fn in_key<T>(key: &Key, read: Result<T, Damage>) -> Result<T> {
    read.map_err(|damage| Error::from(damage).in_key(key.name))
}

/// One id across a key per day.
pub fn history(id: u64, group: Group, grace: bool) -> Result<Attendance> {
    let days: Result<Vec<_>> =
        group.keys.iter().map(|key| in_key(key, key.bitmap().get(id))).collect();
    Ok(Attendance::new(&days?, grace, |day| group.label(day)))
}

/// Reads keys whose offsets are days.
#[derive(Clone, Copy, Debug, Default)]
pub struct Calendar<'a> {
    /// Offsets for a single key, and dates for a range.
    pub from: Option<&'a [u8]>,
    pub to: Option<&'a [u8]>,
    /// The offset of a period's first day.
    pub base: u64,
    pub grace: bool,
}

impl Calendar<'_> {
    pub fn run(self, group: Group, limits: &Limits) -> Result<Attendance> {
        let mut attendance = match group.steps {
            Some(steps) => self.of_periods(group.keys, steps, limits)?,
            None => self.of_key(&group.keys[0], limits)?,
        };
        // The server is not told which day it is.
        attendance.current = attendance.current.filter(|_| self.to.is_some());
        Ok(attendance)
    }

    fn of_key(self, key: &Key, limits: &Limits) -> Result<Attendance> {
        let offset = |text: &[u8]| {
            let number = str::from_utf8(text).ok().and_then(|text| text.trim().parse().ok());
            number.ok_or_else(|| {
                error!(
                    Report,
                    "with a single key FROM and TO are offsets, not {}; dates need a range of \
                     months or years, such as [202406..202406]",
                    Quoted(text)
                )
            })
        };
        let first = self.from.map_or(Ok(self.base), offset)?;
        let span = match self.to {
            Some(to) => Some(ordered(first, offset(to)?)?),
            None => in_key(key, key.bitmap().last())?.and_then(|last| Span::new(first, last)),
        };
        let mut days = Vec::new();
        if let Some(span) = span {
            limits.check_cells(span.count())?;
            read_days(key, span, &mut days)?;
        }
        Ok(Attendance::new(&days, self.grace, |day| (first + day as u64).to_string().into()))
    }

    fn of_periods(self, keys: &[Key], steps: Steps, limits: &Limits) -> Result<Attendance> {
        let years = 1970..=2199;
        let first_period = match steps.first.unit {
            Unit::Week | Unit::Month | Unit::Year => steps.first,
            Unit::Number
                if years.contains(&steps.first.index) && years.contains(&steps.last.index) =>
            {
                Step { unit: Unit::Year, index: steps.first.index - 1 }
            }
            other => refuse!(
                Report,
                "a calendar needs a key for each week, month or year, not a range of {}; for a key \
                 per day use BM.HISTORY",
                other.plural()
            ),
        };
        let first_day = |period: usize| {
            Step::containing(first_period.plus(period as u64).start(), Unit::Day).index
        };
        let label = |index| Step { unit: Unit::Day, index };
        let covered = Span { first: first_day(0), last: first_day(keys.len()) - 1 };
        let day = |text: &[u8]| match parse_date(text)
            .map_err(|why| error!(Report, "bad FROM or TO: {why}"))?
        {
            Step { unit: Unit::Day, index } if covered.contains(index) => Ok(index),
            _ => refuse!(
                Report,
                "{} is not one of the days that the keys cover, {} to {}",
                Quoted(text),
                label(covered.first),
                label(covered.last)
            ),
        };
        let span = ordered(
            self.from.map_or(Ok(covered.first), day)?,
            self.to.map_or(Ok(covered.last), day)?,
        )?;
        limits.check_cells(span.count())?;

        let mut days = Vec::new();
        for (period, key) in keys.iter().enumerate() {
            let start = first_day(period);
            if let Some(part) =
                span.intersect(Span { first: start, last: first_day(period + 1) - 1 })
            {
                let offset = |day| day - start + self.base;
                read_days(
                    key,
                    Span { first: offset(part.first), last: offset(part.last) },
                    &mut days,
                )?;
            }
        }
        Ok(Attendance::new(&days, self.grace, |day| {
            label(span.first + day as u64).to_string().into()
        }))
    }
}

fn ordered(from: u64, to: u64) -> Result<Span> {
    Span::new(from, to)
        .ok_or_else(|| error!(Report, "the calendar starts after TO; check FROM, TO and BASE"))
}

fn read_days(key: &Key, offsets: Span, days: &mut Vec<bool>) -> Result<()> {
    for first in (offsets.first..=offsets.last).step_by(64) {
        let width = (offsets.last - first).min(63) + 1;
        let bits = in_key(key, key.bitmap().read_field(first, width as u32))? << (64 - width);
        days.extend((0..width).map(|day| plain::get(&bits.to_be_bytes(), day)));
    }
    Ok(())
}
