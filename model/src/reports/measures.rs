//! `BM.NUMSTATS`, `BM.NUMSERIES` and `BM.NUMTOP`.

use std::fmt;

use super::outcome::Outcome;
use crate::answer::Answer;
use crate::calendar::By;
use crate::formula::Query;
use crate::keyspace::Keyspace;
use crate::numbers::Amount;
use crate::scope::{Scope, Segment};
use crate::words::{flag, joined, option};

#[derive(Clone, Debug)]
pub struct Measured {
    pub asked: Asked,
    pub scope: Scope,
    pub measure: Query,
}

#[derive(Clone, Debug)]
pub enum Asked {
    /// The percentiles are in thousandths.
    Stats {
        shares: Vec<u32>,
        edges: Vec<Amount>,
    },
    Series(By),
    Top {
        count: usize,
        is_reversed: bool,
    },
}

/// A label, and each member with its number.
type Row = (String, Vec<(u64, i128)>);

impl Measured {
    fn rows(&self, keys: &Keyspace, segment: Segment) -> Vec<Row> {
        let by = if let Asked::Series(by) = self.asked { Some(by) } else { None };
        let bound = self.measure.bind(keys, by.unwrap_or_default());
        let members_at = |step: usize| {
            let numbers = bound.numbers_at(step);
            let ids = self.scope.narrow(numbers.keys().copied().collect(), keys, segment);
            ids.into_iter().map(|id| (id, numbers[&id])).collect()
        };
        if by.is_none() {
            return vec![(String::new(), members_at(0))];
        }
        let steps = bound.periods.iter().enumerate().skip(self.measure.expr.warm_up());
        let shown = steps.filter(|(_, period)| !period.is_left_out);
        shown.map(|(step, period)| (period.label.clone(), members_at(step))).collect()
    }

    /// What `TOP` ranks a segment by.
    pub(super) fn sum_within(&self, keys: &Keyspace, segment: Segment) -> i128 {
        self.rows(keys, segment).iter().flat_map(|(_, members)| members).map(|(_, n)| n).sum()
    }

    pub(super) fn within(&self, keys: &Keyspace, segment: Segment) -> Outcome {
        let (mut rows, decimals) = (self.rows(keys, segment), self.measure.decimals(keys));
        let size = rows.iter().map(|(_, members)| members.len() as u128).sum();
        let amount = |units: i128| Answer::from(Amount { units, decimals });
        let answer = match &self.asked {
            Asked::Stats { shares, edges } => {
                let numbers = rows[0].1.iter().map(|&(_, units)| Amount { units, decimals });
                stats(numbers.collect(), decimals, shares, edges)
            }
            Asked::Series(_) => Answer::list(rows.into_iter().map(|(label, members)| {
                let sum = amount(members.iter().map(|(_, number)| number).sum());
                Answer::List(vec![label.into(), members.len().into(), sum])
            })),
            Asked::Top { count, is_reversed } => {
                let members = &mut rows[0].1;
                members
                    .sort_by_key(|&(id, number)| (if *is_reversed { number } else { -number }, id));
                Answer::list(
                    members.iter().take(*count).map(|&(id, n)| Answer::pair(id, amount(n))),
                )
            }
        };
        Outcome { answer, size }
    }
}

fn stats(mut numbers: Vec<Amount>, decimals: u32, shares: &[u32], edges: &[Amount]) -> Answer {
    numbers.sort_by_key(|number| number.units);
    let (count, sum) = (numbers.len(), numbers.iter().map(|number| number.units).sum());
    let mean = sum as f64 / (count as u64 * 10u64.pow(decimals)) as f64;
    let mut fields = vec![
        ("count", count.into()),
        ("sum", Amount { units: sum, decimals }.into()),
        ("min", numbers.first().copied().into()),
        ("max", numbers.last().copied().into()),
        ("mean", (count > 0).then_some(Answer::Real(mean)).into()),
    ];
    if !shares.is_empty() {
        let covering =
            |&share: &u32| (1..=count).find(|taken| taken * 1000 >= count * share as usize);
        let found = shares.iter().map(|share| covering(share).map(|taken| numbers[taken - 1]));
        fields.push(("percentiles", Answer::list(found)));
    }
    if !edges.is_empty() {
        let mut buckets = vec![0; edges.len() + 1];
        for number in &numbers {
            buckets[edges.iter().filter(|edge| edge.exact() <= number.exact()).count()] += 1;
        }
        fields.push(("buckets", Answer::list::<usize>(buckets)));
    }
    Answer::list(fields.into_iter().flat_map(|(name, value)| [name.into(), value]))
}

/// The command without its `BM.`.
impl fmt::Display for Measured {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { asked, scope, measure } = self;
        let listed = |word, list: String| option(word, Some(list).filter(|list| !list.is_empty()));
        match asked {
            Asked::Stats { shares, edges } => {
                let percents = joined(shares.iter().map(|&share| f64::from(share) / 10.0), ",");
                let (percentiles, buckets) =
                    (listed("PERCENTILES", percents), listed("BUCKETS", joined(edges, ",")));
                write!(f, "NUMSTATS {scope} {percentiles} {buckets} {measure}")
            }
            Asked::Series(by) => write!(f, "NUMSERIES {scope} {by} {measure}"),
            Asked::Top { count, is_reversed } => {
                write!(f, "NUMTOP {count} {} {scope} {measure}", flag("REV", *is_reversed))
            }
        }
    }
}
