//! How many ids are in exactly 1, 2, ... all of the keys.

use super::table::{Cells, Counting, Report, Scope, Table, Tally};
use crate::Result;
use crate::engine::ops::{Bits, Counters};
use crate::engine::plan::{Load, Plan};
use crate::engine::scan::Tile;
use crate::engine::{Answer, Planner, Read};
use crate::query::inputs::Group;

pub fn histogram(planner: &Planner, scope: Scope, group: Group) -> Result<Read> {
    let table = Table { report: Histogram { keys: group.step_count() }, query: None };
    table.plan(planner, scope, |lowering| Ok(lowering.steps(group)))
}

/// There is an output and a cell for each key.
#[derive(Hash)]
struct Histogram {
    keys: usize,
}

impl Report for Histogram {
    fn cells(&self) -> usize {
        self.keys
    }

    fn bound(&self) -> Plan {
        Plan::any((0..self.keys).map(Plan::Source))
    }

    fn load(&self, _: &[bool], counting: Counting) -> Load {
        let depth = Counters::depth_for(self.keys);
        Load::new(depth, depth) + counting.histogram(self.keys + 1)
    }

    fn count<'a>(&self, tile: &Tile<'_, 'a>, tally: &mut Tally<'_, 'a>) {
        let mut counters = Counters::new(tile.algebra, self.keys);
        counters.add_all((0..self.keys).map(|key| tile.output(key)));
        tally.add_histogram(0, &tally.allowed(Bits::Full), &counters, 1..self.keys + 1);
    }

    fn answer(&self, cells: &Cells) -> Answer {
        Answer::list(cells.iter().copied())
    }
}
