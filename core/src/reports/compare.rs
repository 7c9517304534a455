//! How far two sets overlap.

use super::table::{Cells, Counting, Report, Scope, Table, Tally};
use crate::Result;
use crate::engine::plan::{Load, Plan};
use crate::engine::scan::Tile;
use crate::engine::{Answer, Planner, Read};
use crate::query::inputs::Group;

/// A group counts as its union.
pub fn compare(planner: &Planner, a: Group, b: Group) -> Result<Read> {
    Table { report: Overlap, query: None }.plan(planner, Scope::default(), |lowering| {
        Ok(vec![lowering.union(a.keys), lowering.union(b.keys)])
    })
}

/// The cells are the sizes of the two sets, and of their intersection.
#[derive(Hash)]
struct Overlap;

impl Report for Overlap {
    fn cells(&self) -> usize {
        3
    }

    /// The reply has a fixed size, so no value of `max-cells` refuses it.
    fn reply_cells(&self) -> usize {
        1
    }

    fn bound(&self) -> Plan {
        Plan::any([Plan::Source(0), Plan::Source(1)])
    }

    fn load(&self, _: &[bool], counting: Counting) -> Load {
        Load::new(3, 0) + counting.cell() * 3
    }

    fn count<'a>(&self, tile: &Tile<'_, 'a>, tally: &mut Tally<'_, 'a>) {
        let (a, b) = (tally.allowed(tile.output(0)), tile.output(1));
        // The intersection comes first, because two streams read memory faster than one.
        tally.add_both(2, &a, &b);
        tally.add(0, &a);
        tally.add(1, &b);
    }

    fn answer(&self, cells: &Cells) -> Answer {
        let (a, b, both) = (cells[0], cells[1], cells[2]);
        let either = (a + b - both).max(0);
        Answer::Map(vec![
            ("a", a.into()),
            ("b", b.into()),
            ("both", both.into()),
            ("either", either.into()),
            ("jaccard", Answer::Real(both as f64 / either.max(1) as f64)),
        ])
    }
}
