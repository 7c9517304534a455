//! `BM.RETENTION`.

use std::collections::BTreeMap;
use std::fmt;

use super::outcome::Outcome;
use crate::answer::Answer;
use crate::calendar::{By, Period, Range};
use crate::keyspace::Keyspace;
use crate::numbers::Amount;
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
    pub sums: bool,
    pub at_least: Option<Amount>,
    pub scope: Scope,
    pub cohorts: Range,
    pub returns: Range,
}

impl Retention {
    /// Each period of the returns, and the ids that return in it with their numbers. In bitmaps,
    /// an id's number is how many of the period's keys hold it.
    fn returned(&self, keys: &Keyspace) -> Vec<(Period, BTreeMap<u64, i128>)> {
        let decimals = keys.decimals(&self.returns.names());
        let with_ids = |period: Period| {
            let mut numbers = BTreeMap::new();
            for key in period.keys.iter().map(|&key| keys.bitmap(&self.returns.name(key))) {
                for &id in &key.ids {
                    *numbers.entry(id).or_default() += key.number(id).unwrap_or(1);
                }
            }
            let is_enough =
                |least: Amount, units| Amount { units, decimals }.exact() >= least.exact();
            numbers.retain(|_, units| self.at_least.is_none_or(|least| is_enough(least, *units)));
            (period, numbers)
        };
        self.returns.periods(self.by).into_iter().map(with_ids).collect()
    }

    pub(super) fn within(&self, keys: &Keyspace, segment: Segment) -> Outcome {
        let with_ids = |period: Period| {
            let names: Vec<_> = period.keys.iter().map(|&key| self.cohorts.name(key)).collect();
            (period, keys.union(&names))
        };
        let cohorts: Vec<_> = self.cohorts.periods(self.by).into_iter().map(with_ids).collect();
        let (returns, decimals) = (self.returned(keys), keys.decimals(&self.returns.names()));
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
                let numbers_of =
                    |id| counted.iter().filter_map(move |(_, numbers)| numbers.get(id));
                Some(match self.sums {
                    true => {
                        Amount { units: members.iter().flat_map(numbers_of).sum(), decimals }.into()
                    }
                    false => Answer::from(
                        members.iter().filter(|id| numbers_of(id).next().is_some()).count(),
                    ),
                })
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
        let (sum, least) = (flag("SUM", self.sums), option("ATLEAST", self.at_least));
        write!(
            f,
            "{scope} {returning} {by} {first} {sum} {least} {periods} KEYS {cohorts} {returns}"
        )
    }
}
