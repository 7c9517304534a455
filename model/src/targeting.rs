//! Questions about some users, as an application asks them.

use std::fmt;

use crate::answer::Answer;
use crate::calendar::Keys;
use crate::formula::Query;
use crate::keyspace::Keyspace;
use crate::words::joined;

#[derive(Clone, Debug)]
pub enum Targeting {
    CheckEach(Vec<u64>, Box<Query>),
    Which(u64, Vec<Keys>),
}

impl Targeting {
    pub fn answer(&self, keys: &Keyspace) -> Answer {
        match self {
            Self::CheckEach(ids, query) => match query.ids(keys) {
                Some(selected) => Answer::list(ids.iter().map(|id| selected.contains(id))),
                None => Answer::Unbounded,
            },
            Self::Which(id, arguments) => {
                let names = arguments.iter().flat_map(Keys::names);
                Answer::list(names.filter(|name| keys.ids(name).contains(id)))
            }
        }
    }
}

/// The whole command, as `redis-cli` takes it.
impl fmt::Display for Targeting {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::CheckEach(ids, query) => {
                write!(f, "BM.MCHECK {} {} {query}", ids.len(), joined(ids, " "))
            }
            Self::Which(id, arguments) => {
                write!(f, "BM.WHICH {id} KEYS {}", joined(arguments, " "))
            }
        }
    }
}
