//! Reads the time of an event, which `AT` makes the clock of a command's ranges.

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::Offset;

use super::bound::is_bare_date;
use super::modifiers::{is_digits, parse_number};
use super::time::COMPACT_YEARS;
use crate::{Quoted, Result, refuse};

/// Takes Unix seconds, or ISO 8601 with an offset, and gives Unix seconds.
pub fn parse_event_time(text: &[u8]) -> Result<i64> {
    let (shown, text) = (Quoted(text), text.trim_ascii());
    let whole = match text.iter().position(|&byte| byte == b'.') {
        Some(point) if is_digits(&text[point + 1..]) => &text[..point],
        _ => text,
    };
    if !is_digits(whole) {
        return parse_iso(text);
    }
    // As seconds, such a date would fall in 1970.
    if text.len() <= 8 && is_bare_date(text) {
        refuse!(Argument, "AT {shown} looks like a date; {FORMS}");
    }
    let time = parse_number(whole).and_then(|n| Timestamp::from_second(n.try_into().ok()?).ok());
    let Some(time) = time.filter(is_plausible) else {
        refuse!(Argument, "AT {shown} is past the year 2199; give seconds, not milliseconds");
    };
    Ok(time.as_second())
}

const FORMS: &str = "give Unix seconds, or ISO 8601 with an offset, as in 2024-06-01T13:05:00Z";

fn parse_iso(text: &[u8]) -> Result<i64> {
    let (shown, text) = (Quoted(text), str::from_utf8(text).unwrap_or_default());
    match text.parse::<Timestamp>() {
        Ok(time) if is_plausible(&time) => Ok(time.as_second()),
        Ok(_) => refuse!(Argument, "AT {shown} is outside the years 1970 to 2199"),
        Err(_) if text.parse::<DateTime>().is_ok() => {
            refuse!(Argument, "AT {shown} has no offset, so its zone is unknown; {FORMS}")
        }
        Err(_) => refuse!(Argument, "AT {shown} is not a time; {FORMS}"),
    }
}

fn is_plausible(time: &Timestamp) -> bool {
    u64::try_from(Offset::UTC.to_datetime(*time).year())
        .is_ok_and(|year| COMPACT_YEARS.contains(&year))
}
