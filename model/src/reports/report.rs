//! The commands that `BM.SPLIT` can run.

use std::fmt;

use super::funnel::Funnel;
use super::histogram::Histogram;
use super::measures::Measured;
use super::outcome::Outcome;
use super::retention::Retention;
use super::series::Series;
use super::values::Values;
use crate::answer::Answer;
use crate::formula::Query;
use crate::keyspace::Keyspace;
use crate::scope::{Scope, Segment};

#[derive(Clone, Debug)]
pub enum Report {
    Count(Query),
    Series(Series),
    Retention(Retention),
    Funnel(Funnel),
    Histogram(Histogram),
    FieldStats(Values),
    Measured(Measured),
}

impl Report {
    pub fn answer(&self, keys: &Keyspace) -> Answer {
        let has_numbers = |name: &String| keys.bitmap(name).numbers.is_some();
        match self {
            Self::FieldStats(values) if values.keys.names().iter().any(has_numbers) => {
                Answer::WrongType
            }
            _ => self.within(keys, Segment::Everyone).answer,
        }
    }

    pub fn scope(&self) -> &Scope {
        match self {
            Self::Series(Series { scope, .. })
            | Self::Retention(Retention { scope, .. })
            | Self::Measured(Measured { scope, .. })
            | Self::Funnel(Funnel { scope, .. })
            | Self::Histogram(Histogram { scope, .. }) => scope,
            Self::Count(_) | Self::FieldStats(_) => &Scope::Everyone,
        }
    }

    pub(super) fn within(&self, keys: &Keyspace, segment: Segment) -> Outcome {
        match self {
            Self::Count(query) => query.ids(keys).map_or(Outcome::UNBOUNDED, |ids| {
                Outcome::of_count(ids.into_iter().filter(|&id| segment.holds(id)).count())
            }),
            Self::Series(series) => series.within(keys, segment),
            Self::Retention(retention) => retention.within(keys, segment),
            Self::Funnel(funnel) => funnel.within(keys, segment),
            Self::Histogram(histogram) => histogram.within(keys, segment),
            Self::FieldStats(values) => values.stats_within(keys, segment),
            Self::Measured(measured) => measured.within(keys, segment),
        }
    }
}

/// The command without its `BM.`.
impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Count(query) => write!(f, "COUNT {query}"),
            Self::Series(series) => write!(f, "SERIES {series}"),
            Self::Retention(retention) => write!(f, "RETENTION {retention}"),
            Self::Funnel(funnel) => write!(f, "FUNNEL {funnel}"),
            Self::Histogram(histogram) => write!(f, "HISTOGRAM {histogram}"),
            Self::FieldStats(values) => write!(f, "FIELDSTATS {values}"),
            Self::Measured(measured) => measured.fmt(f),
        }
    }
}
