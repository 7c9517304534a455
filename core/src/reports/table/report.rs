//! What a report must say of itself.

use std::hash::Hash;

use super::tally::{Counting, Tally};
use crate::engine::Answer;
use crate::engine::plan::{Load, Plan};
use crate::engine::reuse::Fingerprint;
use crate::engine::scan::Tile;

/// Consecutive cells that the cache keeps together.
pub struct CellGroup {
    /// Says where they are filed. Its content is ignored.
    pub name: Fingerprint,
    /// Each stands for all that the cell's value depends on.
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

    /// What the answer counts for against `max-cells`.
    fn reply_cells(&self) -> usize {
        self.cells()
    }

    /// What a segment counts for among those that `TOP` chooses from.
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

    /// All the cells in order, for a report whose cells depend on different outputs. Other reports
    /// are kept whole.
    fn rows(&self, _outputs: &[Fingerprint]) -> Option<Vec<CellGroup>> {
        None
    }

    /// Simplifies `outputs` as far as it can without changing a `wanted` cell.
    fn narrow(&self, _wanted: &[bool], _outputs: &mut [Plan]) {}
}
