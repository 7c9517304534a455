//! `BM.FIELDSTATS`: the packed fields of one key, or of each key of a range.

use super::report::{Shown, Stats};
use super::subject::{Population, Subject};
use crate::bitmap::fields::FieldType;
use crate::engine::plan::{Lowering, Plan};
use crate::engine::{Planner, Read};
use crate::query::formula::Query;
use crate::query::inputs::Group;
use crate::query::periods::{Merging, periods};
use crate::reports::series::{Column, Compiled};
use crate::reports::table::{Scope, Table};
use crate::{Decimals, Result, refuse};

/// Without a query, takes every whole field. With a range, the query's groups move with it.
pub fn field_stats(
    planner: &Planner,
    scope: Scope,
    kind: FieldType,
    group: Group,
    query: Option<&Query>,
) -> Result<Read> {
    let periods = periods(group, None)?;
    if periods.len() != group.keys.len() {
        refuse!(
            Report,
            "the packed fields of a week that New Year splits cannot be merged; use %G-%V"
        );
    }
    let (compiled, column) = query
        .filter(|_| group.plural)
        .map(|query| Compiled::new(query, Merging::default()))
        .transpose()?
        .unzip();
    if let Some((compiled, column)) = compiled.as_ref().zip(column.as_ref()) {
        if compiled.steps != 0 && compiled.steps != periods.len() {
            refuse!(
                Report,
                "the formula's groups move with the fields, so they need {} steps and not {}",
                periods.len(),
                compiled.steps
            );
        }
        compiled.check_bounds(column, planner)?;
    }

    let population = match query {
        Some(_) => Population::By(column.unwrap_or(Column::Fixed(0))),
        None => everyone(scope, kind, group),
    };
    let first_fields = compiled.as_ref().map_or(query.iter().len(), |compiled| compiled.outputs);
    let shows = |step: usize| compiled.as_ref().is_none_or(|compiled| compiled.shows(step));
    let shown = periods.iter().enumerate().filter(|(step, _)| shows(*step));
    let report = Stats {
        subject: Subject::Fields { kind, population, first_fields },
        steps: periods.len(),
        rows: shown.map(|(step, period)| (step, group.plural.then(|| period.label()))).collect(),
        decimals: Decimals::default(),
        edges: Vec::new(),
        shown: Shown::Map(0),
    };
    Table { report, query }.plan(planner, scope, |lowering: &mut Lowering| {
        let mut outputs = match (&compiled, query) {
            (Some(compiled), _) => compiled.lower(lowering)?,
            (None, Some(query)) => vec![lowering.bounded(query)?],
            (None, None) => Vec::new(),
        };
        for key in group.keys {
            outputs.push(lowering.fields(key, kind)?);
        }
        Ok(outputs)
    })
}

/// The ids that have a whole field. A segment also has its members past the key's end, with 0.
fn everyone(scope: Scope, kind: FieldType, group: Group) -> Population {
    let last_in_split = match scope.split.map(|split| split.field()) {
        Some(None) => return Population::By(Column::Formula(Plan::Constant(true), Vec::new())),
        Some(Some((kind, key))) => kind.last_whole(key.bitmap()),
        None => None,
    };
    let lasts = group.keys.iter().map(|key| kind.last_whole(key.bitmap()).max(last_in_split));
    Population::UpTo(lasts.collect())
}
