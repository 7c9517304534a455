//! Reads the bounds of a range. Nothing is guessed: a doubtful spelling is an error.

use jiff::civil::{Date, DateTime, ISOWeekDate, Weekday};
use smallvec::SmallVec;

use super::{Spelling, Step, Unit};
use crate::Quoted;

/// Bare digits are dates only in these years, so that few numbers can be mistaken for one.
const COMPACT_YEARS: std::ops::RangeInclusive<u64> = 1970..=2199;

pub(super) fn parse_pair(
    from: &[u8],
    to: &[u8],
    format: Option<&[u8]>,
    int: bool,
) -> Result<(Spelling, Step, Step), String> {
    let numeric = |text: &[u8]| is_digits(text) && (int || ![6, 8, 10].contains(&text.len()));
    if int || (format.is_none() && numeric(from) && numeric(to)) {
        return parse_numbers(from, to);
    }
    if format.is_none() && is_digits(from) && is_digits(to) && (numeric(from) || numeric(to)) {
        return Err("6, 8 or 10 digits are read as a date; add |int to read numbers".into());
    }
    let (first, last) = (Bound::parse(from)?, Bound::parse(to)?);
    let alike =
        first.step.unit == last.step.unit && (format.is_some() || first.format == last.format);
    if !alike {
        return Err(differently_spelled(from, to));
    }
    let spelling = match format {
        Some(format) => Spelling::Format(format.to_vec()),
        None if first.padded && last.padded => Spelling::LikeBounds(first.format),
        None => {
            let unpadded = first.format.replace('%', "%-").replacen("%-", "%", 1);
            return Err(format!(
                "unpadded bounds do not show how the other keys are spelled; pad them, or add a \
                 format such as |{unpadded}"
            ));
        }
    };
    Ok((spelling, first.step, last.step))
}

/// Reads one year-first date, in any spelling that a bound may have.
pub fn parse_date(text: &[u8]) -> Result<Step, String> {
    Ok(Bound::parse(text.trim_ascii())?.step)
}

fn differently_spelled(from: &[u8], to: &[u8]) -> String {
    format!(
        "{} and {} are spelled differently; spell both as the keys do",
        Quoted(from),
        Quoted(to)
    )
}

fn is_digits(text: &[u8]) -> bool {
    !text.is_empty() && text.iter().all(u8::is_ascii_digit)
}

fn number(digits: &[u8]) -> Option<u64> {
    str::from_utf8(digits).ok().filter(|_| is_digits(digits))?.parse().ok()
}

fn parse_numbers(from: &[u8], to: &[u8]) -> Result<(Spelling, Step, Step), String> {
    let step = |text| match number(text) {
        Some(index) => Ok(Step { unit: Unit::Number, index }),
        None => Err(format!("{} is not a whole number below 2^64", Quoted(text))),
    };
    let (first, last) = (step(from)?, step(to)?);
    let padded = [from, to].iter().any(|text| matches!(text, [b'0', _, ..]));
    if padded && from.len() != to.len() {
        return Err(differently_spelled(from, to));
    }
    Ok((Spelling::Number { width: if padded { from.len() } else { 0 } }, first, last))
}

struct Bound {
    step: Step,
    /// The strftime format of this spelling, once padded.
    format: String,
    padded: bool,
}

/// Digits, and the separator before them.
#[derive(Clone, Copy)]
struct Field<'a> {
    separator: &'a [u8],
    digits: &'a [u8],
}

impl Bound {
    fn parse(text: &[u8]) -> Result<Self, String> {
        let unknown = || {
            format!(
                "{} is not a number or a date such as 2024-06-01, 20240601, 2024-06, 2024-W23 or \
                 2024-06-01T13; write \\[ for a literal bracket",
                Quoted(text)
            )
        };
        let fields = split_fields(text).ok_or_else(unknown)?;
        let (year, rest) = fields.split_first().ok_or_else(unknown)?;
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
        let is_separator = |text: &[u8]| matches!(text, [] | [b'-' | b':' | b'/' | b'_' | b'.']);
        let (unit, directives): (_, &[&str]) = match rest {
            [] => (Unit::Year, &["%Y"]),
            [Field { separator: [own @ .., b'W' | b'w'], .. }] if is_separator(own) => {
                (Unit::Week, &["%G", "%V"])
            }
            [month, ..] if !is_separator(month.separator) => return Err(unknown()),
            [_] => (Unit::Month, &["%Y", "%m"]),
            [month, day, ..] if month.separator != day.separator => return Err(unknown()),
            [_, _] => (Unit::Day, &["%Y", "%m", "%d"]),
            [_, day, hour] if [day.separator, b"T", b"t", b" "].contains(&hour.separator) => {
                (Unit::Hour, &["%Y", "%m", "%d", "%H"])
            }
            _ => return Err(unknown()),
        };

        let value = |index: usize, default| {
            fields.get(index).and_then(|f| number(f.digits)).unwrap_or(default)
        };
        let compact = is_digits(text) && unit != Unit::Year;
        let plausible = if compact { COMPACT_YEARS } else { 1000..=9998 }.contains(&value(0, 0));
        let time = start_of(
            unit,
            value(0, 0) as i16,
            [value(1, 1), value(2, 1), value(3, 0)].map(|n| n as i8),
        );
        let Some(time) = time.filter(|_| plausible) else {
            let remedy = " in the years 1970 to 2199; add |int to read numbers, or give full \
                          dates and a format such as |%y%m%d";
            let remedy = if compact { remedy } else { "; check it against the calendar" };
            return Err(format!("{} is not a real date{remedy}", Quoted(text)));
        };

        let mut format = String::with_capacity(16);
        for (field, directive) in fields.iter().zip(directives) {
            format.extend(field.separator.iter().copied().map(char::from));
            format.push_str(directive);
        }
        let padded = rest.iter().all(|field| field.digits.len() == 2);
        Ok(Self { step: Step::containing(time, unit), format, padded })
    }
}

/// Splits at separators, and splits a compact date into its year and pairs of digits.
fn split_fields(mut text: &[u8]) -> Option<SmallVec<[Field<'_>; 4]>> {
    fn take<'a>(text: &mut &'a [u8], digits: bool) -> &'a [u8] {
        let len = text.iter().take_while(|byte| byte.is_ascii_digit() == digits).count();
        text.split_off(..len).unwrap_or_default()
    }
    let mut fields = SmallVec::<[Field; 4]>::new();
    let leading = take(&mut text, true);
    let (year, pairs) =
        leading.split_at(if [6, 8, 10].contains(&leading.len()) { 4 } else { leading.len() });
    fields.push(Field { separator: b"", digits: year });
    fields.extend(pairs.chunks(2).map(|digits| Field { separator: b"", digits }));
    while !text.is_empty() {
        fields.push(Field { separator: take(&mut text, false), digits: take(&mut text, true) });
    }
    fields.iter().all(|field| !field.digits.is_empty()).then_some(fields)
}

fn start_of(unit: Unit, year: i16, [month_or_week, day, hour]: [i8; 3]) -> Option<DateTime> {
    if unit == Unit::Week {
        return Some(
            Date::from(ISOWeekDate::new(year, month_or_week, Weekday::Monday).ok()?).into(),
        );
    }
    DateTime::new(year, month_or_week, day, hour, 0, 0, 0).ok()
}
