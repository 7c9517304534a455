//! One step of a range: a number, or a period of the calendar.

use std::fmt;
use std::ops::Range;

use jiff::civil::{Weekday, date};

use super::layout::DateLayout;
use super::time::{COMPACT_YEARS, Seconds, Zone, datetime, seconds};
use super::unit::Unit;
use crate::Span;

pub(super) const DAY: u64 = Unit::Day.ticks();

/// How a range tells the time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Calendar {
    pub zone: Zone,
    pub week_start: Weekday,
    /// Whether steps are periods of the UTC clock, though `zone` is another.
    pub in_utc: bool,
}

impl Calendar {
    pub const ISO: Self = Self { zone: Zone::UTC, week_start: Weekday::Monday, in_utc: false };

    pub fn local(self) -> Self {
        Self { in_utc: false, ..self }
    }

    /// The one minute, hour, day or longer unit in which `time` falls.
    #[inline]
    pub fn step_at(self, time: Seconds, unit: Unit) -> Step {
        let origin = match unit {
            Unit::Week => self.week_start.to_monday_zero_offset() as u64 * DAY,
            _ => 0,
        };
        let ticks = ticks(time, unit);
        Step { unit, size: 1, position: ticks - (ticks - origin) % unit.ticks(), calendar: self }
    }
}

/// `time` on the scale of [`Unit::ticks`].
fn ticks(time: Seconds, unit: Unit) -> u64 {
    if !unit.counts_months() {
        return time;
    }
    let date = datetime(time).date();
    (date.year() as u64 - 1) * 12 + date.month() as u64 - 1
}

/// A step carries its length and its calendar, which decide all the steps after it. So two ranges
/// line up if their first steps are equal.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Step {
    pub unit: Unit,
    /// How many units the step is long.
    pub size: u64,
    /// The number itself, or where the period starts, on the scale of [`Unit::ticks`].
    pub(super) position: u64,
    pub(super) calendar: Calendar,
}

impl Step {
    pub(super) fn number(number: u64, size: u64) -> Self {
        Self { unit: Unit::Number, size, position: number, calendar: Calendar::ISO }
    }

    /// The day with a number that [`Step::days`] gave.
    pub fn day(number: u64) -> Self {
        Calendar::ISO.step_at(number * DAY, Unit::Day)
    }

    /// The year that a number from 1970 to 2199 stands for.
    pub fn as_year(self) -> Option<Self> {
        let is_year = self.unit == Unit::Number && COMPACT_YEARS.contains(&self.position);
        is_year.then(|| Self { unit: Unit::Year, position: (self.position - 1) * 12, ..self })
    }

    /// The days that a period touches, numbered from the start of the year 1.
    pub fn days(self) -> Span {
        Span { first: self.start() / DAY, last: (self.end() - 1) / DAY }
    }

    /// The local hour, day or longer unit in which a period starts.
    pub fn enclosing(self, unit: Unit) -> Self {
        self.calendar.local().step_at(self.local_start(), unit)
    }

    /// The instants that a period lasts. There are none if the zone's clocks skip all of it.
    pub fn instants(self) -> Range<Seconds> {
        let Calendar { zone, in_utc, .. } = self.calendar;
        let instant = |time| if in_utc { time } else { zone.first_instant(time) };
        instant(self.start())..instant(self.end())
    }

    pub(super) fn stride(self) -> u64 {
        self.unit.ticks() * self.size
    }

    pub(super) fn plus(self, steps: u64) -> Self {
        Self { position: self.position + steps * self.stride(), ..self }
    }

    /// This step or the later one in which `time` falls.
    pub(super) fn reaching(self, time: Seconds) -> Self {
        self.plus((ticks(time, self.unit) - self.position) / self.stride())
    }

    /// Whether a period lies in the years 1000 to 9998, give or take a week. All dates are then
    /// four digits long, and within what the calendar library takes.
    pub(super) fn is_in_calendar(self) -> bool {
        let years = match self.unit.counts_months() {
            true => 999 * 12..=9998 * 12,
            false => (364_877 - 7) * DAY..=(3_651_694 + 7) * DAY,
        };
        years.contains(&self.position) && years.contains(&(self.position + self.stride()))
    }

    /// When a period begins, on the clock that names its key.
    #[inline]
    pub(super) fn start(self) -> Seconds {
        if !self.unit.counts_months() {
            return self.position;
        }
        seconds(date((self.position / 12 + 1) as i16, (self.position % 12 + 1) as i8, 1).into())
    }

    pub(super) fn end(self) -> Seconds {
        self.plus(1).start()
    }

    fn local_start(self) -> Seconds {
        if self.calendar.in_utc { self.calendar.zone.local(self.start()) } else { self.start() }
    }

    /// Only a week from Monday has an ISO number. Any other goes by its first date.
    pub(super) fn label_layout(self) -> DateLayout {
        let is_dated = self.unit == Unit::Week && self.calendar.week_start != Weekday::Monday;
        DateLayout::of_labels(if is_dated { Unit::Day } else { self.unit })
    }

    /// The step's length in words: `day`, or `5 minutes`.
    pub fn length(self) -> String {
        match self.size {
            1 => self.unit.name().into(),
            size => format!("{size} {}", self.unit.plural()),
        }
    }
}

/// The step's label in a report, in local time. `{:#}` adds whatever else tells it from a step
/// with the same label, for messages about ranges that do not line up.
impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.unit == Unit::Number {
            write!(f, "{}", self.position)?;
        } else {
            let mut label = Vec::with_capacity(16);
            self.label_layout().write(datetime(self.local_start()), &mut label);
            write!(f, "{}", label.escape_ascii())?;
        }
        if !f.alternate() {
            return Ok(());
        }
        let Calendar { zone, week_start, in_utc } = self.calendar;
        if self.size > 1 {
            write!(f, " in steps of {}", self.length())?;
        }
        if zone != Zone::UTC {
            write!(f, " in {}{}", zone.name(), if in_utc { " with UTC keys" } else { "" })?;
        }
        if week_start != Weekday::Monday {
            write!(f, " with weeks from {week_start:?}")?;
        }
        Ok(())
    }
}
