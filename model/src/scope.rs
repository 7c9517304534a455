//! The ids that a report is limited to.

use std::fmt;

use crate::calendar::By;
use crate::fields::FieldType;
use crate::formula::Query;
use crate::keyspace::{Bitmap, Keyspace, Set};

#[derive(Clone, Debug, Default)]
pub enum Scope {
    #[default]
    Everyone,
    Where(String),
    Filter(Box<Query>),
}

impl Scope {
    /// Those of `ids` that are in this scope and in the segment.
    pub(crate) fn narrow(&self, mut ids: Set, keys: &Keyspace, segment: Segment) -> Set {
        ids.retain(|&id| segment.holds(id));
        match self {
            Self::Everyone => {}
            Self::Where(name) => ids.retain(|id| keys.ids(name).contains(id)),
            Self::Filter(query) => {
                let filter = query.bind(keys, By::default());
                ids.retain(|&id| filter.holds(id, 0));
            }
        }
        ids
    }
}

impl fmt::Display for Scope {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Everyone => Ok(()),
            Self::Where(name) => write!(f, "WHERE {name}"),
            Self::Filter(query) => write!(f, "FILTER {query}"),
        }
    }
}

/// One part of a split.
#[derive(Clone, Copy)]
pub(crate) enum Segment<'a> {
    Everyone,
    Key(&'a Set),
    /// The ids whose field in a bitmap has this value.
    Value(FieldType, &'a Bitmap, i128),
}

impl Segment<'_> {
    pub fn holds(self, id: u64) -> bool {
        match self {
            Self::Everyone => true,
            Self::Key(ids) => ids.contains(&id),
            Self::Value(kind, bits, value) => kind.value(&bits.ids, id) == value,
        }
    }

    /// The ids that its key says something about, and whether it holds all the others or none.
    pub fn mentioned(self) -> (Set, bool) {
        match self {
            Self::Everyone => (Set::new(), true),
            Self::Key(ids) => (ids.clone(), false),
            Self::Value(kind, bits, value) => (kind.in_use(&bits.ids), value == 0),
        }
    }
}
