//! `BM.RETENTION`.

use std::fmt;

use super::outcome::Outcome;
use crate::answer::Answer;
use crate::calendar::{By, Period, Range};
use crate::keyspace::{Keyspace, Set};
use crate::scope::{Scope, Segment};
use crate::words::{flag, option};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Returning {
    Exact,
    Within,
    Onward,
}

#[derive(Clone, Debug)]
pub struct Retention {
    pub periods: Option<usize>,
    pub by: By,
    /// `None` leaves it to the default.
    pub returning: Option<Returning>,
    pub first_only: bool,
    pub scope: Scope,
    pub cohorts: Range,
    pub returns: Range,
}

impl Retention {
    pub(super) fn within(&self, keys: &Keyspace, segment: Segment) -> Outcome {
        let merge = |range: &Range| -> Vec<(Period, Set)> {
            let with_ids = |period: Period| {
                let names: Vec<_> = period.keys.iter().map(|&key| range.name(key)).collect();
                (period, keys.union(&names))
            };
            range.periods(self.by).into_iter().map(with_ids).collect()
        };
        let (cohorts, returns) = (merge(&self.cohorts), merge(&self.returns));
        let (mut rows, mut size) = (Vec::new(), 0);
        for (start, (period, ids)) in cohorts.iter().enumerate() {
            if period.is_left_out {
                continue;
            }
            let mut members = self.scope.narrow(ids.clone(), keys, segment);
            if self.first_only {
                members.retain(|id| !cohorts[..start].iter().any(|(_, ids)| ids.contains(id)));
            }
            let cell = |k: usize| {
                returns.get(start + k).filter(|(period, _)| !period.is_left_out)?;
                let counted = match self.returning {
                    Some(Returning::Within) if k > 0 => &returns[start + 1..=start + k],
                    Some(Returning::Onward) => &returns[start + k..],
                    _ => &returns[start + k..=start + k],
                };
                let has_returned = |id: &&u64| counted.iter().any(|(_, ids)| ids.contains(id));
                Some(members.iter().filter(has_returned).count())
            };
            let cells = Answer::list((0..=self.periods.unwrap_or(returns.len() - 1)).map(cell));
            rows.push(Answer::List(vec![period.label.clone().into(), members.len().into(), cells]));
            size += members.len() as u128;
        }
        Outcome { answer: Answer::List(rows), size }
    }
}

impl fmt::Display for Retention {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { by, scope, cohorts, returns, .. } = self;
        let returning = self.returning.map_or(String::new(), |mode| format!("{mode:?}"));
        let (first, periods) = (flag("FIRST", self.first_only), option("PERIODS", self.periods));
        write!(f, "{scope} {returning} {by} {first} {periods} KEYS {cohorts} {returns}")
    }
}
