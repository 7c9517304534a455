//! The user's own strftime format.

use jiff::civil::Weekday;
use jiff::fmt::strtime::BrokenDownTime;

use super::step::Step;
use super::time::{Seconds, datetime, timestamp};
use super::unit::Unit;
use crate::{Quoted, Result, error, refuse};

#[derive(Clone, Copy, Debug)]
pub(super) struct DateFormat<'a> {
    pub text: &'a [u8],
    /// A bit for each letter that ends a directive, from `A` up.
    directives: u64,
}

fn bits(letters: &[u8]) -> u64 {
    letters.iter().fold(0, |bits, letter| bits | 1 << (letter - b'A'))
}

impl<'a> DateFormat<'a> {
    pub fn new(text: &'a [u8]) -> Self {
        let (mut bytes, mut directives) = (text.iter(), 0);
        while bytes.any(|&byte| byte == b'%') {
            // Flags and a width may stand between the sign and its letter.
            let end = bytes.find(|byte| byte.is_ascii_alphabetic() || **byte == b'%');
            directives |= end.filter(|&&end| end != b'%').map_or(0, |&letter| bits(&[letter]));
        }
        Self { text, directives }
    }

    fn has_any(self, letters: &[u8]) -> bool {
        self.directives & bits(letters) != 0
    }

    pub fn has_unix_time(self) -> bool {
        self.has_any(b"s")
    }

    /// The shortest unit that the format shows, apart from a week.
    pub fn precision(self) -> Unit {
        let units: [(&[u8], _); 5] = [
            (b"MRSTXcr", Unit::Minute),
            (b"HIklpP", Unit::Hour),
            (b"deFDjxaAuw", Unit::Day),
            (b"mbBh", Unit::Month),
            (b"q", Unit::Quarter),
        ];
        units.iter().find(|(letters, _)| self.has_any(letters)).map_or(Unit::Year, |found| found.1)
    }

    /// If the format names whole weeks by `%U` or `%W`, the day on which they start.
    pub fn week_start(self) -> Option<Weekday> {
        let start = if self.has_any(b"U") { Weekday::Sunday } else { Weekday::Monday };
        let names_weeks =
            self.has_any(b"UW") && self.precision() > Unit::Week && !self.has_unix_time();
        names_weeks.then_some(start)
    }

    /// Spells `time`, which names one of the keys of `step`.
    pub fn write(self, step: Step, time: Seconds, name: &mut Vec<u8>) -> Result<()> {
        let time = datetime(time);
        // Writers that pair `%Y` with `%V` give this week two names, and we would read only one.
        let spans_new_year = step.unit == Unit::Week && time.month() == 12 && time.day() > 25;
        if spans_new_year && self.has_any(b"V") && self.has_any(b"Yy") {
            refuse!(Range, "week {step} lies in two calendar years; write its year as %G, not %Y");
        }
        let mut fields = BrokenDownTime::from(time);
        if self.has_unix_time() {
            fields.set_timestamp(Some(timestamp(step.instants().start)));
        }
        fields.format(self.text, name).map_err(|why| {
            let why = why.to_string();
            error!(Range, "bad date format {}: {}", Quoted(self.text), Quoted(why.as_bytes()))
        })
    }
}
