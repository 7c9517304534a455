//! Every read that scans keys and has just one right reply.

use std::fmt;

use crate::answer::Answer;
use crate::calendar::Keys;
use crate::formula::Query;
use crate::keyspace::{Keyspace, Set};
use crate::reports::{Report, Split, Values};
use crate::words::{flag, joined, option};

#[derive(Clone, Debug)]
pub enum Read {
    Report(Report),
    Split(Split),
    Members(Page, Query),
    Check(u64, Query),
    Compare(Keys, Keys),
    BitCount(Keys),
    FieldCounts(Values),
    /// The shares are in thousandths.
    Percentiles(Values, Vec<u32>),
}

#[derive(Clone, Copy, Debug)]
pub struct Page {
    pub after: Option<u64>,
    pub limit: usize,
    pub descending: bool,
}

impl Page {
    pub fn of(self, ids: &Set) -> Answer {
        let is_later = |id: &u64| {
            self.after.is_none_or(|after| if self.descending { *id < after } else { *id > after })
        };
        let mut ids: Vec<_> = ids.iter().copied().filter(is_later).collect();
        if self.descending {
            ids.reverse();
        }
        let next = (ids.len() > self.limit).then(|| ids[self.limit - 1]);
        Answer::pair(next, Answer::list(ids.into_iter().take(self.limit)))
    }
}

impl Read {
    pub fn answer(&self, keys: &Keyspace) -> Answer {
        match self {
            Self::Report(report) => report.answer(keys),
            Self::Split(split) => split.answer(keys),
            Self::Members(page, query) => {
                query.ids(keys).map_or(Answer::Unbounded, |ids| page.of(&ids))
            }
            Self::Check(id, query) => {
                query.ids(keys).map_or(Answer::Unbounded, |ids| ids.contains(id).into())
            }
            Self::Compare(a, b) => compare(&keys.union(&a.names()), &keys.union(&b.names())),
            Self::BitCount(argument) => keys.union(&argument.names()).len().into(),
            Self::FieldCounts(values) => values.counts(keys),
            Self::Percentiles(values, shares) => values.percentiles(keys, shares),
        }
    }
}

fn compare(a: &Set, b: &Set) -> Answer {
    let (both, either) = (a.intersection(b).count(), a.union(b).count());
    Answer::map([
        ("a", a.len().into()),
        ("b", b.len().into()),
        ("both", both.into()),
        ("either", either.into()),
        ("jaccard", Answer::Real(both as f64 / either.max(1) as f64)),
    ])
}

impl fmt::Display for Page {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (rev, after) = (flag("REV", self.descending), option("after", self.after));
        write!(f, "{rev} LIMIT {} {after}", self.limit)
    }
}

/// The whole command, as `redis-cli` takes it.
impl fmt::Display for Read {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Report(report) => write!(f, "BM.{report}"),
            Self::Split(split) => write!(f, "BM.SPLIT {split}"),
            Self::Members(page, query) => write!(f, "BM.MEMBERS {page} {query}"),
            Self::Check(id, query) => write!(f, "BM.CHECK {id} {query}"),
            Self::Compare(a, b) => write!(f, "BM.COMPARE {a} {b}"),
            Self::BitCount(argument) => write!(f, "BM.BITCOUNT {argument}"),
            Self::FieldCounts(values) => write!(f, "BM.FIELDCOUNTS {values}"),
            Self::Percentiles(values, shares) => {
                let percents = shares.iter().map(|&share| f64::from(share) / 10.0);
                write!(f, "BM.PERCENTILES {}", values.around(&joined(percents, ",")))
            }
        }
    }
}
