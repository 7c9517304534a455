//! `BM.HISTOGRAM`.

use std::fmt;

use super::outcome::Outcome;
use crate::answer::Answer;
use crate::calendar::Keys;
use crate::keyspace::Keyspace;
use crate::scope::{Scope, Segment};
use crate::words::joined;

#[derive(Clone, Debug)]
pub struct Histogram {
    pub scope: Scope,
    pub keys: Vec<Keys>,
}

impl Histogram {
    pub(super) fn within(&self, keys: &Keyspace, segment: Segment) -> Outcome {
        let names = Keys::all_names(&self.keys);
        let (sets, ids) = (keys.sets(&names), self.scope.narrow(keys.union(&names), keys, segment));
        let mut counts = vec![0; sets.len()];
        for id in &ids {
            counts[sets.iter().filter(|set| set.contains(id)).count() - 1] += 1;
        }
        Outcome { answer: Answer::list(counts), size: ids.len() as u128 }
    }
}

impl fmt::Display for Histogram {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} KEYS {}", self.scope, joined(&self.keys, " "))
    }
}
