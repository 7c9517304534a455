//! The trait that each report of counts implements.

use std::hash::Hash;

use super::tally::{Counting, Tally};
use crate::engine::Answer;
use crate::engine::plan::{Load, Plan};
use crate::engine::reuse::Fingerprint;
use crate::engine::scan::Tile;

/// Consecutive cells that the cache keeps together.
pub struct CellGroup {
    /// The key under which the cache files the group. Only its place is used, and not its content.
    pub name: Fingerprint,
    /// For each cell, a fingerprint of all that its value depends on.
    pub cells: Vec<Fingerprint>,
}

/// A fixed number of cells, to which each tile adds. Its hash must cover all its options.
pub trait Report: Hash + Send + Sync + 'static {
    fn cells(&self) -> usize;

    /// Holds every id that can add to a cell. Its sources are the report's outputs.
    fn bound(&self) -> Plan;

    /// What [`Report::count`] does with a tile, if it counts the `wanted` cells.
    fn load(&self, wanted: &[bool], counting: Counting) -> Load;

    fn count<'a>(&self, tile: &Tile<'_, 'a>, tally: &mut Tally<'_, 'a>);

    fn answer(&self, cells: &[i128]) -> Answer;

    /// What `TOP` ranks a segment by.
    fn size(&self, cells: &[i128]) -> i128 {
        cells.iter().sum()
    }

    /// Whether a value of a split's field is a segment of the reply.
    fn has_ids(&self, cells: &[i128]) -> bool {
        self.size(cells) > 0
    }

    /// How many cells one answer takes of the `max-cells` limit.
    fn reply_cells(&self) -> usize {
        self.cells()
    }

    /// How many cells each segment takes of the limit on those that `TOP` may choose among.
    fn cells_to_rank(&self) -> usize {
        self.reply_cells()
    }

    /// Whether a cell keeps the highest number that it is given, and not their sum.
    fn is_highest(&self, _cell: usize) -> bool {
        false
    }

    /// If a cell is simply the size of an output, that output.
    fn output_counted_by(&self, _cell: usize) -> Option<usize> {
        None
    }

    /// All the cells in order, in groups that the cache can keep and reuse apart. That pays if they
    /// depend on different outputs. With `None`, only the whole answer is kept.
    fn rows(&self, _outputs: &[Fingerprint]) -> Option<Vec<CellGroup>> {
        None
    }

    /// Simplifies `outputs` as far as it can without changing a `wanted` cell.
    fn narrow(&self, _wanted: &[bool], _outputs: &mut [Plan]) {}
}
