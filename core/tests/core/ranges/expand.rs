//! Expands ranges as the server would.

use bitmill_core::query::inputs::{Group, Key};
use bitmill_core::query::periods::periods;
use bitmill_core::query::ranges::{Clock, KeyPattern, KeyRange, Steps, Unit, Zone};
use bitmill_core::{Bitmap, Error, Fault, Result};

pub fn clock(time: &str) -> Clock {
    Clock { unix_seconds: time.parse::<jiff::Timestamp>().unwrap().as_second(), zone: Zone::UTC }
}

/// Late on a Wednesday, when it is Thursday in Tokyo.
pub fn wednesday() -> Clock {
    clock("2024-06-12T22:07:30Z")
}

pub fn range(text: &str) -> KeyRange<'_> {
    match KeyPattern::parse(text.as_bytes(), wednesday()).unwrap() {
        KeyPattern::Range(range) => range,
        other => panic!("{text} is {other:?}"),
    }
}

pub struct Expanded {
    pub names: Vec<String>,
    pub steps: Option<Steps>,
}

pub fn expand_at(text: &str, clock: Clock) -> Result<Expanded> {
    let (mut names, mut steps) = (Vec::new(), None);
    let mut push = |name: &[u8]| names.push(String::from_utf8(name.into()).unwrap());
    match KeyPattern::parse(text.as_bytes(), clock)? {
        KeyPattern::Literal => push(text.as_bytes()),
        KeyPattern::Escaped(name) => push(&name),
        KeyPattern::Range(range) => {
            range.for_each_name(push)?;
            assert_eq!(range.steps.count(), names.len() as u128, "{text}");
            steps = Some(range.steps);
        }
    }
    Ok(Expanded { names, steps })
}

pub fn expand(text: &str) -> Expanded {
    expand_at(text, wednesday()).unwrap_or_else(|error| panic!("{text}: {error}"))
}

/// Checks the kind of a refusal, and gives its words.
pub fn refusal<T>(outcome: Result<T>, fault: Fault) -> String {
    match outcome.err() {
        Some(Error::Invalid(found, why)) if found == fault => why.into(),
        other => panic!("expected a fault of {fault:?}, not {other:?}"),
    }
}

/// A period's label, the names of its keys, and whether it is whole.
pub type Row = (String, Vec<String>, bool);

impl Expanded {
    /// Lends the keys as a group. Those in `values` exist.
    pub fn with_group<T>(&self, values: &[(&str, &[u8])], work: impl FnOnce(Group) -> T) -> T {
        let value = |name: &str| values.iter().find(|pair| pair.0 == name).map(|pair| pair.1);
        let keys = self.names.iter().map(|name| Key {
            name: name.as_bytes(),
            value: value(name).map(|bytes| Bitmap::open(bytes).unwrap()),
        });
        work(Group::new(&keys.collect::<Vec<_>>(), self.steps, true))
    }

    pub fn rows(&self, by: Option<Unit>) -> Result<Vec<Row>> {
        let text = |bytes: &[u8]| String::from_utf8(bytes.into()).unwrap();
        self.with_group(&[], |group| {
            assert_eq!(group.by_step().count(), group.step_count());
            let rows = periods(group, by)?.into_iter().map(|period| {
                let names = period.keys.iter().map(|key| text(key.name)).collect();
                (text(&period.label()), names, period.is_whole)
            });
            Ok(rows.collect())
        })
    }
}
