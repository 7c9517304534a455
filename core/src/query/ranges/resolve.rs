//! From a range's bounds and modifiers to its steps and their spelling.

use std::ops::Range;

use jiff::civil::Weekday;

use super::bound::{Bound, is_bare_date, parse_date};
use super::format::DateFormat;
use super::modifiers::{Modifiers, is_digits, parse_number};
use super::range::Spelling;
use super::step::{Calendar, Step};
use super::steps::Steps;
use super::time::{Clock, Seconds, Zone};
use super::unit::Unit;
use crate::Quoted;

pub(super) fn resolve<'a>(
    from: &[u8],
    to: &[u8],
    modifiers: &Modifiers<'a>,
    clock: Clock,
) -> Result<(Spelling<'a>, Steps), String> {
    let (spelling, mut steps) = match are_numbers(from, to, modifiers)? {
        true => numbers(from, to, modifiers.step.map_or(1, |(_, size)| size))?,
        false => dates(from, to, modifiers, clock)?,
    };
    (steps.strict, steps.some) = (modifiers.strict, modifiers.some);
    Ok((spelling, steps))
}

fn are_numbers(from: &[u8], to: &[u8], modifiers: &Modifiers) -> Result<bool, String> {
    if modifiers.int && modifiers.need_dates() {
        return Err(
            "int reads the bounds as numbers, and another modifier as dates; keep one".into()
        );
    }
    let is_number = || is_digits(from) && !matches!(from.len(), 6 | 8 | 10) && !is_bare_date(from);
    if to.is_empty() && (modifiers.int || is_number()) {
        return Err("only a range of dates may have an open end; write the last number".into());
    }
    if modifiers.int || modifiers.need_dates() || !is_digits(from) || !is_digits(to) {
        return Ok(modifiers.int);
    }
    // Twelve digits are often a counter, so they are minutes only if both bounds are real ones.
    let is_minute = |text: &[u8]| text.len() == 12 && parse_date(text).is_ok();
    match [from, to].map(|text| matches!(text.len(), 6 | 8 | 10)) {
        [true, true] => Ok(false),
        [false, false] => Ok(!(is_minute(from) && is_minute(to))),
        _ => Err("6, 8 or 10 digits are read as a date; add |int to read numbers".into()),
    }
}

fn numbers(from: &[u8], to: &[u8], size: u64) -> Result<(Spelling<'static>, Steps), String> {
    let number = |text| {
        parse_number(text)
            .ok_or_else(|| format!("{} is not a whole number below 2^64", Quoted(text)))
    };
    let (first, last) = (number(from)?, number(to)?);
    let padded = [from, to].iter().any(|text| matches!(text, [b'0', _, ..]));
    if padded && from.len() != to.len() {
        return Err(differently_spelled(from, to));
    }
    let surplus = last.checked_sub(first).ok_or_else(|| reversed(from, to))? % size;
    if surplus != 0 {
        return Err(format!(
            "steps of {size} from {first} do not reach {last}; end the range at {}",
            last - surplus
        ));
    }
    let steps = Steps::new(Step::number(first, size), Step::number(last, size));
    let width = if padded { from.len() } else { 0 };
    Ok((Spelling::Number { width }, steps.expect("no number is skipped")))
}

fn dates<'a>(
    from: &[u8],
    to: &[u8],
    modifiers: &Modifiers<'a>,
    clock: Clock,
) -> Result<(Spelling<'a>, Steps), String> {
    let zone = modifiers.zone.unwrap_or(clock.zone);
    let numbered_weeks = modifiers.format.and_then(DateFormat::week_start);
    let week_start = match (modifiers.week_start, numbered_weeks) {
        (Some(asked), Some(numbered)) if asked != numbered => {
            return Err(format!("the format's weeks start on {numbered:?}; leave out week="));
        }
        (asked, numbered) => asked.or(numbered).unwrap_or(Weekday::Monday),
    };
    let mut calendar = Calendar { zone, week_start, in_utc: modifiers.utc && zone != Zone::UTC };
    let from = Bound::parse(from, calendar, clock.now())?;
    let is_open = to.is_empty();
    // An open end is the current minute, which stands for whatever step it falls in.
    let to = Bound::parse(if is_open { b"minute" } else { to }, calendar, clock.now())?;
    let to = Bound { text: if is_open { b"" } else { to.text }, ..to };
    let is_absolute = from.is_absolute() && to.is_absolute();
    let is_iso_week = |bound: &Bound| bound.is_absolute() && bound.period.unit == Unit::Week;
    if modifiers.week_start.is_none() && (is_iso_week(&from) || is_iso_week(&to)) {
        calendar.week_start = Weekday::Monday;
    }

    let (unit, size) = match modifiers.step {
        Some((Unit::Number, size)) => {
            return Err(format!(
                "a step between dates needs a unit, as in step={size}day; add |int to read numbers"
            ));
        }
        Some(step) => step,
        None if is_absolute && from.period.unit != to.period.unit => {
            return Err(differently_spelled(from.text, to.text) + ", or add a step=");
        }
        None if is_open => (from.period.unit, 1),
        None => (from.period.unit.min(to.period.unit), 1),
    };
    let mut steps = cut(&from, &to, unit, size, calendar)?;
    steps.is_relative = !is_absolute;

    let Some(format) = modifiers.format else {
        return Ok((spelling_of_bounds(&from, &to, steps.first)?, steps));
    };
    if let (Some(start), Unit::Day | Unit::Week, 1) = (numbered_weeks, unit, size) {
        let weeks = steps.into_numbered_weeks(start, format.precision());
        // A day or two that each have a name of their own are still days, with a day's label.
        if unit == Unit::Week || !is_absolute || weeks.count() < steps.count() {
            steps = weeks;
        }
    }
    Ok((Spelling::Format(format), steps))
}

/// Cuts the time from the start of `from` to the end of `to` into steps.
///
/// An absolute bound must fit the steps, or the keys would cover more than was asked for. A
/// relative one stands for the step in which it falls, since it moves through that step.
fn cut(
    from: &Bound,
    to: &Bound,
    unit: Unit,
    size: u64,
    calendar: Calendar,
) -> Result<Steps, String> {
    let times = |period: Step| match calendar.in_utc {
        true => period.instants(),
        false => period.start()..period.end(),
    };
    let (start, closing) = (times(from.period).start, times(to.period));
    let skipped = || {
        let (bound, zone) = (Quoted(from.text), calendar.zone.name());
        format!("the clocks of {zone} skip {bound}; choose a time that exists there")
    };
    if start >= closing.end {
        let is_skipped = from.period.instants().is_empty() && calendar.in_utc;
        return Err(if is_skipped { skipped() } else { reversed(from.text, to.text) });
    }

    let mut first = Step { size, ..calendar.step_at(start, unit) };
    if let Some(cycle) = unit.cycle().filter(|_| size > 1) {
        first = Step { unit, size, ..calendar.step_at(start, cycle) }.reaching(start);
    }
    let last = first.reaching(closing.end - 1);
    if !first.is_in_calendar() || !last.is_in_calendar() {
        return Err("its steps leave the years 1000 to 9998; use a shorter step".into());
    }
    if calendar.in_utc {
        check_offsets(first, start..closing.end)?;
    }
    let inside = |bound: &Bound, step: Step| {
        format!(
            "{} falls inside the step {step}, of {}{}; write that as the bound, or use a shorter \
             step",
            Quoted(bound.text),
            if size == 1 { "one " } else { "" },
            step.length()
        )
    };
    if from.is_absolute() && first.start() != start {
        return Err(inside(from, first));
    }
    if to.is_absolute() && last.end() != closing.end && last.start() != closing.start {
        return Err(inside(to, last));
    }
    Steps::new(first, last).ok_or_else(skipped)
}

/// Keys named in UTC make up local periods only if local steps start when UTC steps do.
fn check_offsets(step: Step, instants: Range<Seconds>) -> Result<(), String> {
    let zone = step.calendar.zone;
    let at_first = zone.local(instants.start).abs_diff(instants.start);
    let later = zone.jumps(instants).map(|jump| jump.to.abs_diff(jump.at));
    let cuts = |&offset: &u64| offset > 0 && (step.unit >= Unit::Day || offset % step.stride() > 0);
    let Some(offset) = [at_first].into_iter().chain(later).find(cuts) else { return Ok(()) };
    let fits = [(3600, "hour"), (1800, "30minute"), (900, "15minute")];
    Err(format!(
        "{} is {}:{:02} hours from UTC, so its days start inside a key; keep shorter keys and use \
         step={}, or name the keys in local time and leave out utc",
        zone.name(),
        offset / 3600,
        offset / 60 % 60,
        fits.iter().find(|(length, _)| offset % length == 0).map_or("minute", |fit| fit.1)
    ))
}

/// Keys are spelled like a bound of their own precision, or else like labels.
fn spelling_of_bounds(from: &Bound, to: &Bound, step: Step) -> Result<Spelling<'static>, String> {
    let labels = step.label_layout();
    let model = |bound: &Bound| bound.layout.filter(|layout| layout.unit == labels.unit);
    let layout = match (model(from), model(to)) {
        (Some(first), Some(last)) if first != last => {
            return Err(differently_spelled(from.text, to.text));
        }
        (first, last) => first.or(last).unwrap_or(labels),
    };
    if [from, to].into_iter().any(|bound| !bound.is_padded && model(bound).is_some()) {
        return Err(format!(
            "unpadded bounds do not show how the other keys are spelled; pad them, or add a \
             format such as |{}",
            layout.to_format(false)
        ));
    }
    Ok(Spelling::Layout(layout))
}

fn differently_spelled(from: &[u8], to: &[u8]) -> String {
    let (from, to) = (Quoted(from), Quoted(to));
    format!("{from} and {to} are spelled differently; spell both as the keys do")
}

fn reversed(from: &[u8], to: &[u8]) -> String {
    if to.is_empty() {
        return format!("{} is in the future, so the range needs an end", Quoted(from));
    }
    format!("{} comes after {}; swap the bounds", Quoted(from), Quoted(to))
}
