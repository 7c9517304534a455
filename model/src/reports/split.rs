//! `BM.SPLIT`, as one whole report for each segment.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::fmt;

use super::outcome::Outcome;
use super::report::Report;
use crate::answer::Answer;
use crate::calendar::Keys;
use crate::fields::FieldType;
use crate::keyspace::Keyspace;
use crate::scope::Segment;
use crate::words::{joined, option};

#[derive(Clone, Debug)]
pub enum Segments {
    Keys(Vec<Keys>),
    Field(String, FieldType),
}

#[derive(Clone, Debug)]
pub struct Split {
    pub segments: Segments,
    pub top: Option<usize>,
    pub report: Report,
}

impl Split {
    pub fn answer(&self, keys: &Keyspace) -> Answer {
        let within = |segment| {
            let outcome = self.report.within(keys, segment);
            match &self.report {
                Report::Measured(measured) => (measured.sum_within(keys, segment), outcome),
                _ => (outcome.size as i128, outcome),
            }
        };
        let mut rows: Vec<(String, (i128, Outcome))> = match &self.segments {
            Segments::Keys(arguments) => {
                let row = |(position, name): (usize, String)| {
                    let outcome = within(Segment::Key(keys.ids(&name)));
                    match &arguments[..] {
                        [Keys::Range(range)] => (range.label(position), outcome),
                        _ => (name, outcome),
                    }
                };
                Keys::all_names(arguments).into_iter().enumerate().map(row).collect()
            }
            Segments::Field(name, kind) => {
                let bits = keys.ids(name);
                let values = kind.in_use(bits).into_iter().map(|id| kind.value(bits, id));
                let values: BTreeSet<_> = values.chain([0]).collect();
                let row = |value: i128| {
                    (value.to_string(), within(Segment::Value(*kind, keys.bitmap(name), value)))
                };
                values.into_iter().map(row).filter(|(_, (_, outcome))| outcome.size > 0).collect()
            }
        };
        if let Some(top) = self.top {
            rows.sort_by_key(|(_, (rank, _))| Reverse(*rank));
            rows.truncate(top);
        }
        Outcome::of_rows(rows.into_iter().map(|(label, (_, outcome))| (label, outcome))).answer
    }
}

impl fmt::Display for Split {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.segments {
            Segments::Keys(arguments) => {
                write!(f, "{} {}", arguments.len(), joined(arguments, " "))
            }
            Segments::Field(name, kind) => write!(f, "1 {name} FIELD {kind}"),
        }?;
        write!(f, " {} {}", option("TOP", self.top), self.report)
    }
}
