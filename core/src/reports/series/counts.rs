//! One count for each step of a formula's moving groups.

use super::column::Column;
use super::compile::Compiled;
use super::stream::{row_at, stream};
use crate::Result;
use crate::engine::plan::{Load, Plan};
use crate::engine::reuse::Fingerprint;
use crate::engine::scan::Tile;
use crate::engine::{Answer, Planner, Read};
use crate::query::formula::Query;
use crate::query::periods::{Label, Merging};
use crate::reports::table::{CellGroup, Cells, Counting, Report, Scope, Table, Tally};

pub fn series(planner: &Planner, scope: Scope, query: &Query, merging: Merging) -> Result<Read> {
    let (compiled, column) = Compiled::new(query, merging)?;
    let rows = compiled.rows()?;
    compiled.check_bounds(&column, planner)?;
    let report = Series { column, steps: compiled.steps, rows };
    Table { report, query: Some(query) }.plan(planner, scope, |lowering| compiled.lower(lowering))
}

#[derive(Hash)]
struct Series {
    column: Column,
    steps: usize,
    /// The step and the label of each cell.
    rows: Vec<(usize, Label)>,
}

impl Report for Series {
    fn cells(&self) -> usize {
        self.rows.len()
    }

    fn bound(&self) -> Plan {
        self.column.bound(false)
    }

    fn load(&self, wanted: &[bool], counting: Counting) -> Load {
        let counted = wanted.iter().filter(|&&wanted| wanted).count();
        self.column.load(self.steps) + counting.cell() * counted
    }

    fn count<'a>(&self, tile: &Tile<'_, 'a>, tally: &mut Tally<'_, 'a>) {
        let outputs = tile.outputs();
        let mut rows = stream(&self.column, self.steps, &outputs).enumerate();
        for (cell, (step, _)) in self.rows.iter().enumerate() {
            if tally.wants(cell) {
                tally.add(cell, &row_at(&mut rows, *step));
            }
        }
    }

    fn answer(&self, cells: &Cells) -> Answer {
        Answer::list(
            self.rows
                .iter()
                .zip(cells)
                .map(|((_, label), &count)| Answer::pair(label.clone(), count)),
        )
    }

    fn output_counted_by(&self, cell: usize) -> Option<usize> {
        let Column::Moving(outputs) = &self.column else { return None };
        Some(outputs.start + self.rows[cell].0)
    }

    fn rows(&self, outputs: &[Fingerprint]) -> Option<Vec<CellGroup>> {
        let prints = self.column.fingerprints(outputs, self.steps);
        Some(
            self.rows
                .iter()
                .map(|&(step, _)| CellGroup { name: prints[step], cells: vec![prints[step]] })
                .collect(),
        )
    }

    fn narrow(&self, wanted: &[bool], outputs: &mut [Plan]) {
        let mut steps = vec![false; self.steps];
        self.rows.iter().zip(wanted).for_each(|(&(step, _), &wanted)| steps[step] = wanted);
        self.column.narrow(&steps, outputs);
    }
}
