//! Whose numbers a table of statistics takes at each step.

use crate::bitmap::fields::FieldType;
use crate::engine::ops::{Bits, Values};
use crate::engine::plan::{Load, Plan};
use crate::engine::reuse::Fingerprint;
use crate::engine::scan::Tile;
use crate::reports::series::{Column, numbers, row_at, stream};

#[derive(Hash)]
pub enum Subject {
    /// The members of a measure. If it is nothing but packed fields, `kind` is their type.
    Measure { column: Column, kind: Option<FieldType> },
    /// The packed fields of some ids, even those that are 0. Each step has an output of fields,
    /// from `first_fields` on. Those before it are the population's.
    Fields { kind: FieldType, population: Population, first_fields: usize },
}

/// Whose fields are taken at each step.
#[derive(Hash)]
pub enum Population {
    By(Column),
    /// For each step, the last id that is taken, or `None` to take none.
    UpTo(Vec<Option<u64>>),
}

impl Subject {
    fn column(&self) -> Option<&Column> {
        match self {
            Self::Measure { column, .. }
            | Self::Fields { population: Population::By(column), .. } => Some(column),
            Self::Fields { .. } => None,
        }
    }

    pub fn packed_type(&self) -> Option<FieldType> {
        match *self {
            Self::Measure { kind, .. } => kind,
            Self::Fields { kind, .. } => Some(kind),
        }
    }

    /// Whether each step has numbers of its own, so that going over all steps goes over each
    /// stored number once.
    pub fn is_stored(&self) -> bool {
        self.column().is_some_and(Column::is_stored)
    }

    pub fn bound(&self) -> Plan {
        self.column().map_or(Plan::Constant(true), |column| column.bound(false))
    }

    pub fn load(&self, steps: usize) -> Load {
        let held = Load::new(self.packed_type().map_or(1, |kind| kind.width as usize), 0);
        held + self.column().map_or(Load::default(), |column| column.load(steps))
    }

    /// Visits the numbers at each of the `wanted` steps, which ascend and each come with a row.
    /// `visit` is given the row, the numbers, and how many ids each member stands for.
    pub fn for_each_row<'a>(
        &self,
        tile: &Tile<'_, 'a>,
        steps: usize,
        wanted: impl Iterator<Item = (usize, usize)>,
        mut visit: impl FnMut(usize, Values<'a>, u128),
    ) {
        let outputs = tile.outputs();
        let (kind, population, first_fields) = match self {
            Self::Fields { kind, population, first_fields } => (*kind, population, first_fields),
            Self::Measure { column, .. } => {
                let mut all = numbers(column, steps, &outputs).enumerate();
                return wanted.for_each(|(row, step)| visit(row, row_at(&mut all, step), 1));
            }
        };
        let mut visit_fields = |row: usize, step: usize, ids: Bits<'a>, last: u64| {
            if !matches!(ids, Bits::Empty) {
                let values = Values::packed(ids, kind, tile.fields(first_fields + step));
                visit(row, values, tile.weight_up_to(last));
            }
        };
        match population {
            Population::By(column) => {
                let mut all = stream(column, steps, &outputs).enumerate();
                for (row, step) in wanted {
                    visit_fields(row, step, row_at(&mut all, step), u64::MAX);
                }
            }
            Population::UpTo(lasts) => {
                for (row, step) in wanted {
                    let Some(last) = lasts[step] else { continue };
                    visit_fields(row, step, tile.wanted_up_to(last), last);
                }
            }
        }
    }

    /// For each step, a fingerprint of all that its numbers depend on.
    pub fn fingerprints(&self, outputs: &[Fingerprint], steps: usize) -> Vec<Fingerprint> {
        let mut prints = match self.column() {
            Some(column) => column.fingerprints(outputs, steps),
            None => vec![Fingerprint::of("whole fields"); steps],
        };
        if let Self::Fields { kind, first_fields, .. } = *self {
            let kind = Fingerprint::of(kind);
            for (print, &fields) in prints.iter_mut().zip(&outputs[first_fields..]) {
                *print = kind.then(*print).then(fields);
            }
        }
        prints
    }

    /// Simplifies `outputs` as far as it can without changing the numbers of the `wanted` steps.
    pub fn narrow(&self, wanted: &[bool], outputs: &mut [Plan]) {
        if let Self::Fields { first_fields, .. } = *self {
            Column::Moving(first_fields..outputs.len()).narrow(wanted, outputs);
        }
        if let Some(column) = self.column() {
            column.narrow(wanted, outputs);
        }
    }
}
