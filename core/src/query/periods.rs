//! The rows of a report: the steps of a group one by one, or merged into longer periods.

use super::inputs::{Group, Key};
use super::ranges::{Step, Steps, Unit};
use crate::{Result, refuse};

/// A step's date, its number, or its key's name.
pub type Label = Vec<u8>;

pub struct Period<'a> {
    /// They count as their union.
    pub keys: &'a [Key<'a>],
    /// `None` in a list of keys.
    pub step: Option<Step>,
    /// False if the range covers only a part of a period of `BY`.
    pub is_whole: bool,
}

impl Period<'_> {
    pub fn label(&self) -> Label {
        self.step.map_or_else(|| self.keys[0].name.to_vec(), |step| step.to_string().into())
    }
}

/// `BY` and `WHOLE`.
#[derive(Clone, Copy, Debug, Default)]
pub struct Merging {
    pub by: Option<Unit>,
    /// Whether to leave out a period that the range covers only in part.
    pub only_whole: bool,
}

impl Merging {
    pub fn periods<'a>(self, group: Group<'a>) -> Result<Vec<Period<'a>>> {
        if self.only_whole && self.by.is_none() {
            refuse!(
                Report,
                "WHOLE leaves out partial periods, so it needs BY, as in BY week WHOLE"
            );
        }
        periods(group, self.by)
    }

    pub fn shows(self, period: &Period) -> bool {
        period.is_whole || !self.only_whole
    }
}

/// A first or last period holds only the keys inside the range.
pub fn periods<'a>(group: Group<'a>, by: Option<Unit>) -> Result<Vec<Period<'a>>> {
    match (by, group.steps) {
        (None, steps) => {
            let mut steps = steps.into_iter().flat_map(Steps::iter);
            let singly = |keys| Period { keys, step: steps.next(), is_whole: true };
            Ok(group.by_step().map(singly).collect())
        }
        (Some(by), Some(steps)) if steps.first.unit != Unit::Number => merge(group.keys, steps, by),
        _ => refuse!(Report, "BY needs a range of dates, not of numbers or a list of keys"),
    }
}

fn merge<'a>(mut keys: &'a [Key<'a>], steps: Steps, by: Unit) -> Result<Vec<Period<'a>>> {
    let unit = steps.first.unit;
    if unit > by || (unit == Unit::Week && by != Unit::Week) {
        refuse!(
            Report,
            "BY cannot merge {} into {}; use keys of {}",
            unit.plural(),
            by.plural(),
            if by == Unit::Hour { "hours or minutes" } else { "days or hours" }
        );
    }
    let (mut periods, mut rest) = (Vec::new(), steps.iter().peekable());
    while let Some(first) = rest.next() {
        let period = first.enclosing(by);
        let (whole, mut last, mut count) = (period.instants(), first, steps.keys_of(first));
        while let Some(next) = rest.next_if(|step| step.instants().start < whole.end) {
            (last, count) = (next, count + steps.keys_of(next));
        }
        let covered = first.instants().start..last.instants().end;
        if covered.end > whole.end {
            refuse!(
                Report,
                "BY cannot merge steps of {} into {}, since the one from {last} lies in two; use \
                 shorter keys, or a longer period",
                last.length(),
                by.plural()
            );
        }
        periods.push(Period {
            keys: keys.split_off(..count).expect("a group holds the keys of its steps"),
            step: Some(period),
            is_whole: covered == whole && !steps.halves(first),
        });
    }
    Ok(periods)
}
