//! Reads what follows the bounds of a range, each part after a `|`.

use jiff::civil::Weekday;

use super::format::DateFormat;
use super::time::Zone;
use super::unit::Unit;
use crate::Quoted;

/// The most units in one step of time.
const MAX_STEP_SIZE: u64 = 9999;

#[derive(Clone, Copy, Default)]
pub(super) struct Modifiers<'a> {
    pub format: Option<DateFormat<'a>>,
    /// A unit, and how many of it make a step.
    pub step: Option<(Unit, u64)>,
    pub zone: Option<Zone>,
    pub week_start: Option<Weekday>,
    pub int: bool,
    pub strict: bool,
    pub some: bool,
    pub utc: bool,
}

impl<'a> Modifiers<'a> {
    pub fn add(&mut self, text: &'a [u8]) -> Result<(), String> {
        if text.contains(&b'%') {
            return set_once(&mut self.format, DateFormat::new(text), "formats");
        }
        let mut parts = text.splitn(2, |&byte| byte == b'=').map(<[u8]>::trim_ascii);
        let (name, value) = (parts.next().unwrap_or_default(), parts.next());
        let is = |word: &str| name.eq_ignore_ascii_case(word.as_bytes());
        match value {
            None if is("int") => self.int = true,
            None if is("strict") => self.strict = true,
            None if is("some") => self.some = true,
            None if is("utc") => self.utc = true,
            Some(step) if is("step") => set_once(&mut self.step, parse_step(step)?, "steps")?,
            Some(zone) if is("tz") => set_once(&mut self.zone, Zone::named(zone)?, "time zones")?,
            Some(day) if is("week") => {
                set_once(&mut self.week_start, parse_weekday(day)?, "week starts")?
            }
            _ => {
                return Err(format!(
                    "unknown modifier {}; use step=, tz=, week=, utc, int, some, strict or a \
                     strftime format",
                    Quoted(text)
                ));
            }
        }
        Ok(())
    }

    /// Whether any modifier makes sense only for dates.
    pub fn need_dates(&self) -> bool {
        self.format.is_some()
            || self.zone.is_some()
            || self.week_start.is_some()
            || self.utc
            || self.step.is_some_and(|(unit, _)| unit != Unit::Number)
    }
}

fn set_once<T>(slot: &mut Option<T>, value: T, what: &str) -> Result<(), String> {
    slot.replace(value).map_or(Ok(()), |_| Err(format!("it has two {what}; keep one")))
}

pub(super) fn is_digits(text: &[u8]) -> bool {
    !text.is_empty() && text.iter().all(u8::is_ascii_digit)
}

pub(super) fn parse_number(digits: &[u8]) -> Option<u64> {
    let append = |number: u64, &digit| number.checked_mul(10)?.checked_add(u64::from(digit - b'0'));
    is_digits(digits).then(|| digits.iter().try_fold(0, append)).flatten()
}

fn parse_step(text: &[u8]) -> Result<(Unit, u64), String> {
    let (digits, word) = text.split_at(text.iter().take_while(|b| b.is_ascii_digit()).count());
    let size = if digits.is_empty() { Some(1) } else { parse_number(digits) };
    let unit = match word.trim_ascii() {
        [] if !digits.is_empty() => Some(Unit::Number),
        [singular @ .., b's' | b'S'] | singular => Unit::named(singular),
    };
    let (Some(unit), Some(size @ 1..)) = (unit, size) else {
        return Err(format!(
            "unknown step {}; use minute, hour, day, week, month, quarter or year, with a count \
             if needed (5minute), or a number above 0 in a range of numbers",
            Quoted(text)
        ));
    };
    if let Some(cycle) = unit.cycle() {
        let whole = cycle.ticks() / unit.ticks();
        if whole % size != 0 {
            return Err(format!(
                "steps of {size} {} do not divide a {}; use a count that divides {whole}",
                unit.plural(),
                cycle.name()
            ));
        }
    }
    if unit != Unit::Number && size > MAX_STEP_SIZE {
        return Err(format!("a step may be at most {MAX_STEP_SIZE} {}", unit.plural()));
    }
    Ok((unit, size))
}

/// Takes a day's English name, or at least three letters of it.
fn parse_weekday(text: &[u8]) -> Result<Weekday, String> {
    let names = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];
    let is_meant = |name: &str| {
        let start = name.as_bytes().get(..text.len().max(3));
        start.is_some_and(|start| start.eq_ignore_ascii_case(text))
    };
    let mut days = Weekday::Monday.cycle_forward().zip(names);
    days.find(|(_, name)| is_meant(name)).map(|(day, _)| day).ok_or_else(|| {
        format!("unknown weekday {}; use mon, tue, wed, thu, fri, sat or sun", Quoted(text))
    })
}
