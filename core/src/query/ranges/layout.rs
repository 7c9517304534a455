//! Year-first spellings of a date: those of bounds, of the keys spelled like them, and of labels.

use jiff::civil::DateTime;

use super::unit::Unit;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct DateLayout {
    pub unit: Unit,
    /// What stands before each field after the year, if anything.
    pub separators: [Option<u8>; 4],
    /// The `W` of a week or the `Q` of a quarter, in the user's letter case.
    pub letter: Option<u8>,
}

impl DateLayout {
    pub fn of_labels(unit: Unit) -> Self {
        let letter = match unit {
            Unit::Week => Some(b'W'),
            Unit::Quarter => Some(b'Q'),
            _ => None,
        };
        Self { unit, separators: b"--T:".map(Some), letter }
    }

    /// The strftime directives of the year and the fields after it.
    fn directives(self) -> &'static str {
        match self.unit {
            Unit::Number | Unit::Year => "Y",
            Unit::Quarter => "Yq",
            Unit::Month => "Ym",
            Unit::Week => "GV",
            Unit::Day => "Ymd",
            Unit::Hour => "YmdH",
            Unit::Minute => "YmdHM",
        }
    }

    /// This is a good part of a small query's time, so it does without strftime.
    #[inline]
    pub fn write(self, time: DateTime, out: &mut Vec<u8>) {
        let two_digits = |number: u8| [b'0' + number / 10, b'0' + number % 10];
        let (year, first_field) = match self.unit {
            Unit::Week => (time.iso_week_date().year(), time.iso_week_date().week()),
            Unit::Quarter => (time.year(), (time.month() + 2) / 3),
            _ => (time.year(), time.month()),
        };
        out.extend_from_slice(&two_digits((year / 100) as u8));
        out.extend_from_slice(&two_digits((year % 100) as u8));
        let fields = [first_field, time.day(), time.hour(), time.minute()];
        for (&field, separator) in fields[..self.directives().len() - 1].iter().zip(self.separators)
        {
            separator.into_iter().chain(self.letter).for_each(|byte| out.push(byte));
            match self.unit {
                Unit::Quarter => out.push(b'0' + field as u8),
                _ => out.extend_from_slice(&two_digits(field as u8)),
            }
        }
    }

    /// The same spelling as a strftime format, for messages.
    pub fn to_format(self, padded: bool) -> String {
        let (year, fields) = self.directives().split_at(1);
        let mut format = format!("%{year}");
        for (field, separator) in fields.chars().zip(self.separators) {
            format.extend(separator.into_iter().chain(self.letter).map(char::from));
            format.push_str(if padded { "%" } else { "%-" });
            format.push(field);
        }
        format
    }
}
