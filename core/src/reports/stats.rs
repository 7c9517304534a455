//! The count, sum and extremes of packed fields: in one key, or in each key of a range.

use super::series::{Column, Compiled, stream};
use super::table::{CellGroup, Cells, Counting, Report, Scope, Share, Table, Tally};
use crate::bitmap::fields::FieldType;
use crate::engine::ops::Bits;
use crate::engine::plan::{Load, Lowering, Plan};
use crate::engine::reuse::Fingerprint;
use crate::engine::scan::Tile;
use crate::engine::{Answer, Planner, Read};
use crate::kernels::{Packed, Summary};
use crate::query::formula::Query;
use crate::query::inputs::Group;
use crate::query::periods::{Label, Merging, periods};
use crate::{Result, refuse};

/// The cells of a row. The extremes are kept as one more than their distance from the type's other
/// end, so that 0 means none, and the highest number wins for both.
const COUNT: usize = 0;
const SUM: usize = 1;
const LOWEST: usize = 2;
const HIGHEST: usize = 3;
const CELLS: usize = 4;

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

    let shows = |step: usize| compiled.as_ref().is_none_or(|compiled| compiled.shows(step));
    let shown = periods.iter().enumerate().filter(|(step, _)| shows(*step));
    let report = Stats {
        kind,
        chosen: match (query, column) {
            (None, _) => Population::UpTo(
                group.keys.iter().map(|key| kind.last_whole(key.bitmap())).collect(),
            ),
            (Some(_), column) => Population::By(column.unwrap_or(Column::Fixed(0))),
        },
        steps: periods.len(),
        first_fields: compiled.as_ref().map_or(query.iter().len(), |compiled| compiled.outputs),
        rows: shown.map(|(step, period)| (step, group.plural.then(|| period.label()))).collect(),
    };
    Table { report, query }.plan(planner, scope, |lowering: &mut Lowering| {
        let mut outputs = match (&compiled, query) {
            (Some(compiled), _) => compiled.lower(lowering)?,
            (None, Some(query)) => vec![lowering.bounded(query)?],
            (None, None) => Vec::new(),
        };
        outputs.extend(group.keys.iter().map(|key| lowering.fields(key, kind)));
        Ok(outputs)
    })
}

/// Whose fields are taken at each step.
#[derive(Hash)]
enum Population {
    By(Column),
    /// All ids up to the last whole field, if there is one.
    UpTo(Vec<Option<u64>>),
}

#[derive(Hash)]
struct Stats {
    kind: FieldType,
    chosen: Population,
    steps: usize,
    /// The output of the first step's fields. Those before it are the column's.
    first_fields: usize,
    /// The step of each row, and its label if the keys are a range.
    rows: Vec<(usize, Option<Label>)>,
}

impl Stats {
    /// Adds the fields of `ids`, each of which stands for `weight` ids, to one row.
    fn add<'a>(
        &self,
        tile: &Tile<'_, 'a>,
        tally: &mut Tally<'_, 'a>,
        row: usize,
        ids: Bits<'a>,
        weight: u128,
    ) {
        let (algebra, kind, ids) = (tile.algebra, self.kind, tally.allowed(ids));
        if matches!(ids, Bits::Empty) {
            return;
        }
        let bytes = tile.fields(self.first_fields + self.rows[row].0);
        let fields = kind.above_min(&bytes);
        tally.for_each_share(&ids, |share, cells| {
            let mut summary = Summary::EMPTY;
            let count = match share {
                Share::One(position) => {
                    summary.add(fields.get(position));
                    1
                }
                Share::Many(ids) => {
                    match ids {
                        Bits::Array(_) => {
                            algebra.view(ids).for_each(|at| summary.add(fields.get(at)))
                        }
                        _ => {
                            summary = algebra.kernels.summarise(fields, &algebra.dense(ids.clone()))
                        }
                    }
                    let count = algebra.count(ids);
                    tile.charge_visits(if Packed::has_lanes(kind.width) { 0 } else { count });
                    i128::from(count)
                }
            };
            if summary != Summary::EMPTY {
                let cells = &mut cells[row * CELLS..];
                cells[COUNT] += count * weight as i128;
                cells[SUM] +=
                    (summary.sum as i128 + count * i128::from(kind.min())) * weight as i128;
                cells[LOWEST] = cells[LOWEST].max(i128::from(kind.mask() - summary.min) + 1);
                cells[HIGHEST] = cells[HIGHEST].max(i128::from(summary.max) + 1);
            }
        });
    }

    fn map(&self, cells: &Cells) -> Answer {
        let (count, sum) = (cells[COUNT], cells[SUM]);
        let if_any = |value: Answer| if count > 0 { value } else { Answer::Nil };
        Answer::Map(vec![
            ("count", count.into()),
            ("sum", sum.into()),
            ("min", if_any((i128::from(self.kind.max()) - (cells[LOWEST] - 1)).into())),
            ("max", if_any((i128::from(self.kind.min()) + (cells[HIGHEST] - 1)).into())),
            ("mean", if_any(Answer::Real(sum as f64 / count as f64))),
        ])
    }
}

impl Report for Stats {
    fn cells(&self) -> usize {
        self.rows.len() * CELLS
    }

    fn reply_cells(&self) -> usize {
        self.rows.len()
    }

    fn is_highest(cell: usize) -> bool {
        matches!(cell % CELLS, LOWEST | HIGHEST)
    }

    fn bound(&self) -> Plan {
        match &self.chosen {
            Population::By(column) => column.bound(false),
            Population::UpTo(_) => Plan::Constant(true),
        }
    }

    fn load(&self, wanted: &[bool], counting: Counting) -> Load {
        let choosing = match &self.chosen {
            Population::By(column) => column.load(self.steps),
            Population::UpTo(_) => Load::default(),
        };
        let rows = wanted.chunks(CELLS).filter(|cells| cells.contains(&true)).count();
        choosing
            + Load::new(self.kind.width as usize, 0)
            + counting.shares(Load::of_summary(self.kind)) * rows
    }

    fn count<'a>(&self, tile: &Tile<'_, 'a>, tally: &mut Tally<'_, 'a>) {
        let wanted: Vec<_> = (0..self.rows.len()).filter(|row| tally.wants(row * CELLS)).collect();
        match &self.chosen {
            Population::By(column) => {
                let (output, weight) = (|index| tile.output(index), tile.weight_up_to(u64::MAX));
                let mut steps = stream(column, self.steps, tile.algebra, &output).enumerate();
                for row in wanted {
                    let (_, ids) = steps
                        .find(|(step, _)| *step == self.rows[row].0)
                        .expect("a row for each step");
                    self.add(tile, tally, row, ids, weight);
                }
            }
            Population::UpTo(lasts) => {
                for (row, last) in wanted.into_iter().filter_map(|row| Some((row, lasts[row]?))) {
                    self.add(tile, tally, row, tile.wanted_up_to(last), tile.weight_up_to(last));
                }
            }
        }
    }

    fn answer(&self, cells: &Cells) -> Answer {
        match &self.rows[..] {
            [(_, None)] => self.map(cells),
            rows => {
                let maps = cells.chunks(CELLS).map(|cells| self.map(cells));
                Answer::list(
                    rows.iter().zip(maps).map(|((_, label), map)| Answer::pair(label.clone(), map)),
                )
            }
        }
    }

    fn size(&self, cells: &Cells) -> i128 {
        cells.chunks(CELLS).map(|cells| cells[COUNT]).sum()
    }

    fn rows(&self, outputs: &[Fingerprint]) -> Option<Vec<CellGroup>> {
        let chosen = match &self.chosen {
            Population::By(column) => column.fingerprints(outputs, self.steps),
            Population::UpTo(_) => vec![Fingerprint::of("whole fields"); self.steps],
        };
        let kind = Fingerprint::of(self.kind);
        let row = |&(step, _): &(usize, _)| {
            let name = kind.then(chosen[step]).then(outputs[self.first_fields + step]);
            CellGroup { name, cells: vec![name; CELLS] }
        };
        Some(self.rows.iter().map(row).collect())
    }

    fn narrow(&self, wanted: &[bool], outputs: &mut [Plan]) {
        let mut steps = vec![false; self.steps];
        self.rows
            .iter()
            .zip(wanted.chunks(CELLS))
            .for_each(|(&(step, _), cells)| steps[step] = cells[0]);
        Column::Moving(self.first_fields..outputs.len()).narrow(&steps, outputs);
        if let Population::By(column) = &self.chosen {
            column.narrow(&steps, outputs);
        }
    }
}
