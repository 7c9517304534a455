//! Reads a bound of a range of dates. Nothing is guessed: a doubtful spelling is an error.

use jiff::civil::{Date, DateTime, ISOWeekDate, Weekday};
use smallvec::SmallVec;

use super::layout::DateLayout;
use super::modifiers::{is_digits, parse_number};
use super::step::{Calendar, Step};
use super::steps::{Steps, skipped_between};
use super::time::{COMPACT_YEARS, Clock, Seconds, seconds};
use super::unit::Unit;
use crate::Quoted;

/// The most units between now and a relative bound.
const MAX_DISTANCE: u64 = 99_999;

#[derive(Clone, Copy)]
pub(super) struct Bound<'a> {
    pub text: &'a [u8],
    pub period: Step,
    /// How the date is spelled. `None` for a relative bound.
    pub layout: Option<DateLayout>,
    pub is_padded: bool,
}

/// Reads one year-first date, in any spelling that an absolute bound may have.
pub fn parse_date(text: &[u8]) -> Result<Step, String> {
    Ok(Bound::absolute(text.trim_ascii(), Calendar::ISO)?.period)
}

/// Whether digits with no separators spell a year, or a shorter period, that is likely to be meant.
pub(super) fn is_bare_date(digits: &[u8]) -> bool {
    let year = digits.get(..4).and_then(parse_number);
    year.is_some_and(|year| COMPACT_YEARS.contains(&year)) && parse_date(digits).is_ok()
}

/// Whether `text` is a relative bound, such as `today` or `month-1`, or an attempt at one.
pub fn is_relative(text: &[u8]) -> bool {
    relative_unit(text.trim_ascii()).is_some()
}

impl Steps {
    /// Reads a date or a relative bound, in the zone and with the weeks of this range.
    pub fn period(self, text: &[u8], clock: Clock) -> Result<Step, String> {
        let calendar = match self.first.unit {
            Unit::Number => Calendar { zone: clock.zone, ..Calendar::ISO },
            _ => self.first.calendar.local(),
        };
        Ok(Bound::parse(text.trim_ascii(), calendar, clock.now())?.period)
    }
}

/// If `text` starts as a relative bound does, its unit and what follows the word.
pub(super) fn relative_unit(text: &[u8]) -> Option<(Unit, &[u8])> {
    let (word, rest) = text.split_at(text.iter().take_while(|b| b.is_ascii_alphabetic()).count());
    let unit = match word {
        [] => None,
        _ if word.eq_ignore_ascii_case(b"today") => Some(Unit::Day),
        _ => Unit::named(word).filter(|&unit| unit != Unit::Day),
    };
    Some((unit?, rest.trim_ascii()))
}

/// Digits, and the separator before them.
#[derive(Clone, Copy)]
struct Field<'a> {
    separator: &'a [u8],
    digits: &'a [u8],
}

impl<'a> Bound<'a> {
    pub fn parse(text: &'a [u8], calendar: Calendar, now: Seconds) -> Result<Self, String> {
        let Some((unit, distance)) = relative_unit(text) else {
            return Self::absolute(text, calendar);
        };
        let period =
            parse_distance(distance).and_then(|distance| from_now(unit, distance, calendar, now));
        let period = period.ok_or_else(|| {
            format!(
                "{} is not a relative bound; follow the word by + or - and a number up to \
                 {MAX_DISTANCE}, as in today-29, and stay within the years 1000 to 9998",
                Quoted(text)
            )
        })?;
        Ok(Self { text, period, layout: None, is_padded: true })
    }

    fn absolute(text: &'a [u8], calendar: Calendar) -> Result<Self, String> {
        let unknown = || {
            format!(
                "{} is not a number or a date such as 2024-06-01, 20240601, 2024-06, 2024-W23, \
                 2024-Q2, 2024-06-01T13:05 or today-29; write \\[ for a literal bracket",
                Quoted(text)
            )
        };
        let mut fields = SmallVec::new();
        split_fields(text, &mut fields);
        let [year, rest @ ..] = &fields[..] else { return Err(unknown()) };
        if fields.iter().any(|field| field.digits.is_empty()) {
            return Err(unknown());
        }
        if year.digits.len() < 4 && !rest.is_empty() {
            return Err(format!(
                "{} does not start with a four-digit year; write the bounds year first, and add a \
                 format such as |%d-%m-%Y if the keys differ",
                Quoted(text)
            ));
        }
        if year.digits.len() != 4 || rest.iter().any(|field| field.digits.len() > 2) {
            return Err(unknown());
        }
        let layout = layout_of(rest).ok_or_else(unknown)?;

        let mut values = [0, 1, 1, 0, 0];
        for (value, field) in values.iter_mut().zip(&fields) {
            *value = field.digits.iter().fold(0, |n, digit| n * 10 + i16::from(digit - b'0'));
        }
        let compact = is_digits(text) && layout.unit != Unit::Year;
        let years = if compact { COMPACT_YEARS } else { 1000..=9998 };
        let Some(time) =
            start_of(layout.unit, values).filter(|_| years.contains(&(values[0] as u64)))
        else {
            let remedy = " in the years 1970 to 2199; add |int to read numbers, or give full \
                          dates and a format such as |%y%m%d";
            let remedy = if compact { remedy } else { "; check it against the calendar" };
            return Err(format!("{} is not a real date{remedy}", Quoted(text)));
        };
        // A numbered week is an ISO week, wherever the range's own weeks start.
        let calendar = Calendar { week_start: Weekday::Monday, ..calendar.local() };
        let width = if layout.unit == Unit::Quarter { 1 } else { 2 };
        Ok(Self {
            text,
            period: calendar.step_at(seconds(time), layout.unit),
            layout: Some(layout),
            is_padded: rest.iter().all(|field| field.digits.len() == width),
        })
    }

    pub fn is_absolute(&self) -> bool {
        self.layout.is_some()
    }
}

pub(super) fn parse_distance(text: &[u8]) -> Option<i64> {
    let size = |digits: &[u8]| parse_number(digits.trim_ascii()).filter(|&n| n <= MAX_DISTANCE);
    match text {
        [] => Some(0),
        [b'+', digits @ ..] => Some(size(digits)? as i64),
        [b'-', digits @ ..] => Some(-(size(digits)? as i64)),
        _ => None,
    }
}

/// The period `distance` units after the current one. Minutes and hours that the clocks skip are
/// not counted, so that `[hour-23..hour]` is 24 keys even when the clocks have just changed.
fn from_now(unit: Unit, distance: i64, calendar: Calendar, now: Seconds) -> Option<Step> {
    let local = calendar.zone.local(now);
    let mut current = calendar.local().step_at(local, unit);
    if unit <= Unit::Hour && calendar.in_utc {
        current = Step { position: now - (local - current.start()), calendar, ..current };
    }
    let mut skipped = 0;
    loop {
        let ticks = (distance + distance.signum() * skipped) * unit.ticks() as i64;
        let period = Step { position: current.position.checked_add_signed(ticks)?, ..current };
        if unit > Unit::Hour || !period.is_in_calendar() {
            return period.is_in_calendar().then_some(period);
        }
        let (first, last) = if distance < 0 { (period, current) } else { (current, period) };
        match skipped_between(first, last) as i64 {
            same if same == skipped => return Some(period),
            more => skipped = more,
        }
    }
}

/// Splits at separators, and splits a compact date or time of day into pairs of digits.
fn split_fields<'a>(mut text: &'a [u8], fields: &mut SmallVec<[Field<'a>; 5]>) {
    fn take<'a>(text: &mut &'a [u8], digits: bool) -> &'a [u8] {
        let len = text.iter().take_while(|byte| byte.is_ascii_digit() == digits).count();
        text.split_off(..len).unwrap_or_default()
    }
    while !text.is_empty() {
        let separator = if fields.is_empty() { &[] } else { take(&mut text, false) };
        let run = take(&mut text, true);
        let (digits, pairs) = run.split_at(match (fields.len(), run.len()) {
            (0, 6 | 8 | 10 | 12) => 4,
            (3, 4) => 2,
            (_, all) => all,
        });
        fields.push(Field { separator, digits });
        pairs.chunks(2).for_each(|digits| fields.push(Field { separator: b"", digits }));
    }
}

/// Recognises the fields after the year by their number and their separators.
fn layout_of(fields: &[Field]) -> Option<DateLayout> {
    let is_separator = |text: &[u8]| matches!(text, [] | [b'-' | b':' | b'/' | b'_' | b'.']);
    let unit = match fields {
        [] => Unit::Year,
        [Field { separator: [own @ .., letter @ (b'W' | b'w' | b'Q' | b'q')], .. }] => {
            let unit = if letter.eq_ignore_ascii_case(&b'W') { Unit::Week } else { Unit::Quarter };
            let separators = [own.first().copied(), None, None, None];
            return is_separator(own).then_some(DateLayout {
                unit,
                separators,
                letter: Some(*letter),
            });
        }
        [month, ..] if !is_separator(month.separator) => return None,
        [_] => Unit::Month,
        [month, day, ..] if month.separator != day.separator => return None,
        [_, _] => Unit::Day,
        [_, day, hour, ..] if ![day.separator, b"T", b"t", b" "].contains(&hour.separator) => {
            return None;
        }
        [_, _, _] => Unit::Hour,
        [_, _, _, minute] if is_separator(minute.separator) => Unit::Minute,
        _ => return None,
    };
    let separators = std::array::from_fn(|index| fields.get(index)?.separator.first().copied());
    Some(DateLayout { unit, separators, letter: None })
}

fn start_of(unit: Unit, [year, rest @ ..]: [i16; 5]) -> Option<DateTime> {
    let [second_field, day, hour, minute] = rest.map(|value| value as i8);
    let month = match unit {
        Unit::Week => {
            let monday = ISOWeekDate::new(year, second_field, Weekday::Monday).ok()?;
            return Some(Date::from(monday).into());
        }
        Unit::Quarter => second_field.checked_mul(3)? - 2,
        _ => second_field,
    };
    DateTime::new(year, month, day, hour, minute, 0, 0).ok()
}
