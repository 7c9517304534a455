//! Which ids a report takes, and how it divides them.

use crate::bitmap::fields::FieldType;
use crate::engine::plan::{Lowering, Plan};
use crate::query::formula::Query;
use crate::query::inputs::{Inputs, Key};
use crate::query::periods::{Label, periods};
use crate::{Result, refuse};

/// The widest type for which every value can be a segment.
const MAX_SPLIT_WIDTH: u32 = 16;

/// Which ids a report counts, and in which segments. The default is all ids, with no split.
#[derive(Clone, Copy, Default)]
pub struct Scope<'a> {
    /// The key of `WHERE`.
    pub within: Option<&'a Key<'a>>,
    pub filter: Option<&'a Query<'a>>,
    pub split: Option<&'a Split<'a>>,
}

pub struct Split<'a> {
    pub(super) segments: Segments,
    /// The keys of each segment, or the one key of the field.
    keys: Vec<&'a [Key<'a>]>,
    pub(super) top: Option<usize>,
}

#[derive(Clone, Hash)]
pub enum Segments {
    /// There is no split.
    One,
    Keys(Vec<Label>),
    /// Each value is a segment, numbered by its distance from the type's least.
    Values(FieldType),
}

impl Segments {
    /// How many outputs tell the segments apart.
    pub fn outputs(&self) -> usize {
        match self {
            Self::One => 0,
            Self::Keys(labels) => labels.len(),
            Self::Values(_) => 1,
        }
    }
}

impl<'a> Split<'a> {
    pub fn new(inputs: Inputs<'a>, field: Option<FieldType>, top: Option<u64>) -> Result<Self> {
        if top == Some(0) {
            refuse!(Argument, "TOP must be at least 1");
        }
        let (group, top) = (inputs.flatten(), top.map(|top| top as usize));
        let Some(kind) = field else {
            let periods = periods(group, None)?;
            let segments = Segments::Keys(periods.iter().map(|period| period.label()).collect());
            return Ok(Self {
                segments,
                keys: periods.iter().map(|period| period.keys).collect(),
                top,
            });
        };
        if group.keys.len() != 1 || group.steps.is_some() {
            refuse!(
                Report,
                "with FIELD, the segments are the values in one key; write BM.SPLIT 1 key FIELD {kind}"
            );
        }
        if kind.width > MAX_SPLIT_WIDTH {
            refuse!(
                Report,
                "FIELD takes types of up to {MAX_SPLIT_WIDTH} bits; for {kind}, store a key for each \
                 band of values with BM.STORE, and split by those keys"
            );
        }
        Ok(Self { segments: Segments::Values(kind), keys: vec![group.keys], top })
    }

    /// The type and the key of the field, unless the segments are keys.
    pub(crate) fn field(&self) -> Option<(FieldType, &'a Key<'a>)> {
        let Segments::Values(kind) = self.segments else { return None };
        Some((kind, &self.keys[0][0]))
    }
}

impl Scope<'_> {
    pub(super) fn segments(&self) -> Segments {
        self.split.map_or(Segments::One, |split| split.segments.clone())
    }

    /// Appends the output of the allowed ids, and then one for each key of the split.
    pub(super) fn lower(&self, lowering: &mut Lowering, outputs: &mut Vec<Plan>) -> Result<()> {
        let within = self.within.map(|key| lowering.key(key));
        let filter = self.filter.map(|query| lowering.query(query)).transpose()?;
        outputs.push(Plan::all(within.into_iter().chain(filter)));
        let Some(split) = self.split else { return Ok(()) };
        lowering.count_operands(split.keys.len())?;
        for keys in &split.keys {
            outputs.push(match split.segments {
                Segments::Values(kind) => lowering.fields(&keys[0], kind)?,
                _ => lowering.union(keys),
            });
        }
        Ok(())
    }
}
