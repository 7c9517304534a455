//! `BM.FIELDSTATS`, `BM.FIELDCOUNTS` and `BM.PERCENTILES`.

use std::collections::BTreeMap;
use std::fmt;

use super::outcome::Outcome;
use crate::answer::Answer;
use crate::calendar::{By, Keys};
use crate::fields::FieldType;
use crate::formula::Query;
use crate::keyspace::{Bitmap, Keyspace, Set};
use crate::scope::Segment;
use crate::words::option;

/// The fields of the ids that the formula selects, or else all whole fields.
#[derive(Clone, Debug)]
pub struct Values {
    pub kind: FieldType,
    pub keys: Keys,
    pub query: Option<Query>,
}

/// How often each value occurs.
type Tally = BTreeMap<i128, u128>;

impl Values {
    /// A tally for each key, with `None` where the formula has no bounds.
    fn tallies(&self, keys: &Keyspace, segment: Segment) -> Vec<(usize, Option<Tally>)> {
        let bound = self.query.as_ref().map(|query| query.bind(keys, By::default()));
        let warm_up = self.query.as_ref().map_or(0, |query| query.expr.warm_up());
        let tally = |(step, name): (usize, &String)| match &bound {
            None => (step, Some(self.tally_all(keys.bitmap(name), segment))),
            Some(bound) => {
                (step, bound.ids_at(step).map(|ids| self.tally(keys.ids(name), &ids, segment)))
            }
        };
        self.keys.names().iter().enumerate().skip(warm_up).map(tally).collect()
    }

    fn tally(&self, bits: &Set, ids: &Set, segment: Segment) -> Tally {
        let mut tally = Tally::new();
        for &id in ids.iter().filter(|&&id| segment.holds(id)) {
            *tally.entry(self.kind.value(bits, id)).or_default() += 1;
        }
        tally
    }

    /// A sparse key can have 2^64 fields, so the zeros that no key mentions are counted together.
    fn tally_all(&self, bitmap: &Bitmap, segment: Segment) -> Tally {
        let whole_in =
            |key: &Bitmap, kind: FieldType| u128::from(key.len) * 8 / u128::from(kind.width);
        // The members of a segment have 0 past the key's end.
        let whole_fields = whole_in(bitmap, self.kind).max(match segment {
            Segment::Everyone => 0,
            Segment::Key(_) => 1 << 64,
            Segment::Value(kind, key, _) => whole_in(key, kind),
        });
        let (mut ids, holds_the_rest) = segment.mentioned();
        ids.extend(self.kind.in_use(&bitmap.ids));
        ids.retain(|&id| u128::from(id) < whole_fields);
        let (mut tally, rest) =
            (self.tally(&bitmap.ids, &ids, segment), whole_fields - ids.len() as u128);
        if holds_the_rest && rest > 0 {
            *tally.entry(0).or_default() += rest;
        }
        tally
    }

    fn only_tally(&self, keys: &Keyspace) -> Option<Tally> {
        self.tallies(keys, Segment::Everyone).remove(0).1
    }

    pub(super) fn stats_within(&self, keys: &Keyspace, segment: Segment) -> Outcome {
        let tallies = self.tallies(keys, segment).into_iter();
        let mut rows = tallies.map(|(step, tally)| (step, tally.map_or(Outcome::UNBOUNDED, stats)));
        match &self.keys {
            Keys::One(_) => rows.next().expect("one key").1,
            Keys::Range(range) => Outcome::of_rows(rows.map(|(at, row)| (range.label(at), row))),
        }
    }

    pub(crate) fn counts(&self, keys: &Keyspace) -> Answer {
        let Some(tally) = self.only_tally(keys) else { return Answer::Unbounded };
        Answer::list(tally.into_iter().map(|(value, count)| Answer::pair(value, count)))
    }

    /// `shares` are in thousandths, so 999 is the percentile 99.9.
    pub(crate) fn percentiles(&self, keys: &Keyspace, shares: &[u32]) -> Answer {
        let Some(tally) = self.only_tally(keys) else { return Answer::Unbounded };
        let count: u128 = tally.values().sum();
        Answer::list(shares.iter().map(|&share| {
            let mut at_most = 0;
            let covers_the_share = |&(_, times): &(&i128, &u128)| {
                at_most += times;
                at_most * 1000 >= count * u128::from(share)
            };
            tally.iter().find(covers_the_share).map(|(value, _)| *value)
        }))
    }

    /// The arguments, with `middle` between the key and the formula.
    pub(crate) fn around(&self, middle: &str) -> String {
        format!("{} {} {middle}{}", self.kind, self.keys, option("", self.query.as_ref()))
    }
}

fn stats(tally: Tally) -> Outcome {
    let count: u128 = tally.values().sum();
    let sum: i128 = tally.iter().map(|(value, times)| value * *times as i128).sum();
    let answer = Answer::map([
        ("count", count.into()),
        ("sum", sum.into()),
        ("min", tally.keys().min().copied().into()),
        ("max", tally.keys().max().copied().into()),
        ("mean", (count > 0).then(|| Answer::Real(sum as f64 / count as f64)).into()),
    ]);
    Outcome { answer, size: count }
}

impl fmt::Display for Values {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.around(""))
    }
}
