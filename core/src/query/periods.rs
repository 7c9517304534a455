//! The steps of a report: the keys of a group one by one, or merged into calendar periods.

use crate::query::inputs::{Group, Key};
use crate::query::ranges::{Step, Unit};
use crate::{Result, refuse};

/// A step's date, its number, or its key's name.
pub type Label = Vec<u8>;

pub struct Period<'a> {
    pub keys: &'a [Key<'a>],
    /// `None` in a list of keys.
    pub step: Option<Step>,
}

impl Period<'_> {
    pub fn label(&self) -> Label {
        self.step.map_or_else(|| self.keys[0].name.to_vec(), |step| step.to_string().into())
    }
}

/// A first or last period holds only the keys inside the range.
pub fn periods<'a>(group: Group<'a>, by: Option<Unit>) -> Result<Vec<Period<'a>>> {
    let step = |index: usize| group.steps.map(|steps| steps.first.plus(index as u64));
    let singly =
        group.keys.chunks(1).enumerate().map(|(index, keys)| Period { keys, step: step(index) });
    let Some(by) = by else { return Ok(singly.collect()) };
    let Some(steps) = group.steps.filter(|steps| steps.first.unit != Unit::Number) else {
        refuse!(Report, "BY needs a range of dates, not of numbers or a list of keys");
    };
    let unit = steps.first.unit;
    if unit > by || (unit, by) == (Unit::Week, Unit::Month) {
        refuse!(
            Report,
            "BY cannot merge {} into {}; use keys of days or hours",
            unit.plural(),
            by.plural()
        );
    }
    let containing: Vec<_> = steps.iter().map(|step| Step::containing(step.start(), by)).collect();
    let mut keys = group.keys;
    let merged = containing.chunk_by(|a, b| a == b).map(|same| Period {
        keys: keys.split_off(..same.len()).expect("a key for each step"),
        step: Some(same[0]),
    });
    Ok(merged.collect())
}
