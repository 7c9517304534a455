//! `BM.SERIES`.

use std::fmt;

use super::outcome::Outcome;
use crate::calendar::By;
use crate::formula::Query;
use crate::keyspace::Keyspace;
use crate::scope::{Scope, Segment};

#[derive(Clone, Debug)]
pub struct Series {
    pub by: By,
    pub scope: Scope,
    pub query: Query,
}

impl Series {
    pub(super) fn within(&self, keys: &Keyspace, segment: Segment) -> Outcome {
        let bound = self.query.bind(keys, self.by);
        let steps = bound.periods.iter().enumerate().skip(self.query.expr.warm_up());
        Outcome::of_rows(steps.filter(|(_, period)| !period.is_left_out).map(|(step, period)| {
            let ids = bound.ids_at(step).map(|ids| self.scope.narrow(ids, keys, segment));
            let count = ids.map_or(Outcome::UNBOUNDED, |ids| Outcome::of_count(ids.len()));
            (period.label.clone(), count)
        }))
    }
}

impl fmt::Display for Series {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {} {}", self.by, self.scope, self.query)
    }
}
