//! How many ids a formula selects.

use super::table::{Cells, Counting, Report, Scope, Table, Tally};
use crate::Result;
use crate::engine::plan::{Load, Plan};
use crate::engine::scan::Tile;
use crate::engine::{Answer, Planner, Read};
use crate::query::formula::Query;

pub fn count(planner: &Planner, scope: Scope, query: &Query) -> Result<Read> {
    let table = Table { report: Count, query: Some(query) };
    table.plan(planner, scope, |lowering| Ok(vec![lowering.bounded(query)?]))
}

#[derive(Hash)]
struct Count;

impl Report for Count {
    fn cells(&self) -> usize {
        1
    }

    fn bound(&self) -> Plan {
        Plan::Source(0)
    }

    fn load(&self, _: &[bool], counting: Counting) -> Load {
        Load::new(1, 0) + counting.cell()
    }

    fn count<'a>(&self, tile: &Tile<'_, 'a>, tally: &mut Tally<'_, 'a>) {
        tally.add(0, &tile.output(0));
    }

    fn answer(&self, cells: &Cells) -> Answer {
        cells[0].into()
    }

    fn output_counted_by(&self, _: usize) -> Option<usize> {
        Some(0)
    }
}
