//! One user's days and streaks, from a key per day or from keys of the user's own.

use crate::query::inputs::{Group, Key};
use crate::query::periods::Label;
use crate::query::ranges::{Clock, Step, Steps, Unit, is_relative};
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
    let attended = |keys: &[Key]| {
        keys.iter().try_fold(false, |found, key| Ok(found | in_key(key, key.bitmap().get(id))?))
    };
    let days: Result<Vec<_>> = group.by_step().map(attended).collect();
    Ok(Attendance::new(&days?, grace, |day| group.label(day)))
}

/// Reads keys whose offsets are days.
#[derive(Clone, Copy, Debug, Default)]
pub struct CalendarRequest<'a> {
    /// Offsets for a single key, and dates or relative bounds for a range.
    pub from: Option<&'a [u8]>,
    pub to: Option<&'a [u8]>,
    /// The offset of a period's first day, if the request gives one. The default is 0.
    pub base: Option<u64>,
    pub grace: bool,
    pub clock: Clock,
}

impl CalendarRequest<'_> {
    pub fn run(self, group: Group, limits: &Limits) -> Result<Attendance> {
        let mut attendance = match group.steps {
            Some(steps) => self.of_periods(group, steps, limits)?,
            None => self.of_key(&group.keys[0], limits)?,
        };
        // Only `TO` says which day a streak must reach to be current.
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
        let first = self.from.map_or(Ok(self.base.unwrap_or(0)), offset)?;
        let span = match self.to {
            Some(to) => Some(ordered(first, offset(to)?)?),
            None => in_key(key, key.bitmap().last())?.and_then(|last| Span::new(first, last)),
        };
        let mut days = Vec::new();
        if let Some(span) = span {
            limits.check_cells(span.count())?;
            days.resize(span.count() as usize, false);
            mark_days(key, span.first, &mut days)?;
        }
        Ok(Attendance::new(&days, self.grace, |day| (first + day as u64).to_string().into()))
    }

    fn of_periods(self, group: Group, steps: Steps, limits: &Limits) -> Result<Attendance> {
        let covered = Span { first: days_of(steps.first)?.first, last: days_of(steps.last)?.last };
        // As in a range, `FROM month` is that month's first day, and `TO month` its last.
        let day = |text: &[u8], end: fn(Span) -> u64| {
            let period = steps.period(text, self.clock);
            let period = period.map_err(|why| error!(Report, "bad FROM or TO: {why}"))?;
            let day = end(period.days());
            if !(period.unit == Unit::Day || is_relative(text)) || !covered.contains(day) {
                refuse!(
                    Report,
                    "{} is not one of the days that the keys cover, {} to {}",
                    Quoted(text),
                    Step::day(covered.first),
                    Step::day(covered.last)
                );
            }
            Ok(day)
        };
        let span = ordered(
            self.from.map_or(Ok(covered.first), |text| day(text, |days| days.first))?,
            self.to.map_or(Ok(covered.last), |text| day(text, |days| days.last))?,
        )?;
        limits.check_cells(span.count())?;

        let mut days = vec![false; span.count() as usize];
        for (step, keys) in steps.iter().zip(group.by_step()) {
            let period = days_of(step)?;
            for key in keys {
                let base = self.base_of(key, period)?;
                if let Some(part) = span.intersect(period) {
                    let shown = &mut days[(part.first - span.first) as usize..];
                    let offset = part.first - period.first + base;
                    mark_days(key, offset, &mut shown[..part.count() as usize])?;
                }
            }
        }
        Ok(Attendance::new(&days, self.grace, |day| {
            Step::day(span.first + day as u64).to_string().into()
        }))
    }

    /// The offset of the period's first day in `key`. Without `BASE`, a key whose bit just past the
    /// period is set is refused: it most likely counts its days from 1, and would be read a day
    /// late.
    fn base_of(self, key: &Key, period: Span) -> Result<u64> {
        let length = period.count() as u64;
        if self.base.is_none() && in_key(key, key.bitmap().get(length))? {
            refuse!(
                Report,
                "key {} has bit {length} set, just past its {length} days; add BASE 1 if its \
                 first day is bit 1, or BASE 0 to ignore that bit",
                Quoted(key.name)
            );
        }
        Ok(self.base.unwrap_or(0))
    }
}

/// The days that the key of `step` holds.
fn days_of(step: Step) -> Result<Span> {
    let period = step.as_year().filter(|year| year.size == 1).unwrap_or(step);
    if period.unit < Unit::Day || (period.unit, period.size) == (Unit::Day, 1) {
        refuse!(
            Report,
            "a calendar needs a key for each week, month, quarter or year, not a range of {}; for \
             a key per day use BM.HISTORY",
            step.unit.plural()
        );
    }
    Ok(period.days())
}

fn ordered(from: u64, to: u64) -> Result<Span> {
    Span::new(from, to)
        .ok_or_else(|| error!(Report, "the calendar starts after TO; check FROM, TO and BASE"))
}

/// Marks each of `days` whose bit is set in `key`. The first is the bit at `offset`.
fn mark_days(key: &Key, offset: u64, days: &mut [bool]) -> Result<()> {
    for (index, days) in days.chunks_mut(64).enumerate() {
        let field = key.bitmap().read_field(offset + index as u64 * 64, days.len() as u32);
        let bits = in_key(key, field)?;
        days.iter_mut().rev().enumerate().for_each(|(bit, day)| *day |= bits >> bit & 1 == 1);
    }
    Ok(())
}
