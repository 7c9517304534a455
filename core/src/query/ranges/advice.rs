//! What may be wrong with a range that is valid.

use super::bound::parse_date;
use super::format::DateFormat;
use super::range::{KeyRange, Spelling};
use super::unit::Unit;

/// The ways in which applications commonly spell a period in a key's name.
fn common_formats(unit: Unit) -> &'static str {
    match unit {
        Unit::Number => "",
        Unit::Minute => {
            "%Y-%m-%dT%H:%M|%Y%m%d%H%M|%Y-%m-%d %H:%M|%Y-%m-%d-%H-%M|%Y:%m:%d:%H:%M|\
             %Y-%m-%d:%H:%M|%Y%m%dT%H%M|%s"
        }
        Unit::Hour => {
            "%Y-%m-%dT%H|%Y%m%d%H|%Y-%m-%d %H|%Y-%m-%d-%H|%Y:%m:%d:%H|%Y-%m-%d:%H|%Y%m%dT%H|\
             %Y-%-m-%-d-%-H|%s"
        }
        Unit::Day => {
            "%Y-%m-%d|%Y%m%d|%Y:%m:%d|%Y/%m/%d|%Y_%m_%d|%Y.%m.%d|%Y-%-m-%-d|%y%m%d|%d-%m-%Y|\
             %d.%m.%Y|%d/%m/%Y|%m/%d/%Y|%m-%d-%Y|%s"
        }
        Unit::Week => "%G-W%V|%GW%V|%G-w%V|%G-%V|%G%V|%G:%V|W%G-%-V|%Y-%m-%d|%Y%m%d",
        Unit::Month => "%Y-%m|%Y%m|%Y:%m|%Y/%m|%Y_%m|%Y.%m|%Y-%-m|%y%m|%m-%Y",
        Unit::Quarter => "%Y-Q%q|%YQ%q|%Y-q%q|%Yq%q|%Y:Q%q",
        Unit::Year => "%Y|%y",
    }
}

impl KeyRange<'_> {
    /// The same range under each common spelling of its dates, with that spelling's format.
    pub fn respellings(&self) -> impl Iterator<Item = (&'static str, Self)> {
        common_formats(self.steps.first.unit).split_terminator('|').map(|format| {
            let spelling = Spelling::Format(DateFormat::new(format.as_bytes()));
            (format, Self { spelling, ..self.clone() })
        })
    }

    /// Says what is probably a mistake, to follow the range's own text in a sentence.
    pub fn doubt(&self) -> Option<String> {
        match self.spelling {
            Spelling::Number { width } => self.doubt_numbers(width),
            Spelling::Format(format) => self.doubt_format(format),
            Spelling::Layout(_) => None,
        }
    }

    fn doubt_numbers(&self, width: usize) -> Option<String> {
        let [from, to] =
            [self.steps.first, self.steps.last].map(|step| format!("{:0width$}", step.position));
        let is_date = |digits: &str| parse_date(digits.as_bytes()).is_ok();
        let looks_dated = match from.len() {
            _ if from.len() != to.len() => false,
            6 if [&from, &to].iter().all(|digits| is_date(&format!("20{digits}"))) => true,
            // The first twelve of fourteen digits are the minute of a time with seconds.
            6 | 8 | 10 | 12 | 14 => {
                [&from, &to].iter().any(|all| is_date(&all[..all.len().min(12)]))
            }
            _ => false,
        };
        looks_dated.then(|| {
            "is read as numbers, though its bounds look like dates; if they are, write them as \
             real dates such as 2024-06-01, with a format that spells the keys"
                .into()
        })
    }

    fn doubt_format(&self, format: DateFormat) -> Option<String> {
        let (step, shown) = (self.steps.first, format.precision());
        let calendar = step.calendar;
        let instants = step.instants().start..self.steps.last.instants().end;
        if format.has_unix_time()
            && step.unit < Unit::Day
            && !calendar.in_utc
            && calendar.zone.jumps(instants).any(|jump| jump.to < jump.from)
        {
            return Some(
                "reads only the first Unix time of a local hour that comes twice; add utc to read \
                 both"
                    .into(),
            );
        }
        // It is usual to name a week by its first day.
        let is_finer = shown < step.unit && (shown, step.unit) != (Unit::Day, Unit::Week);
        is_finer.then(|| {
            format!(
                "has a format that shows {}, but reads only the first key of each {}; add \
                 step={} to read them all",
                shown.plural(),
                step.unit.name(),
                shown.name()
            )
        })
    }
}
