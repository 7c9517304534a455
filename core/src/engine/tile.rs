//! One step of a scan: some ids, and what each source holds for them.

use std::cell::{Cell, RefCell};

use zerocopy::little_endian::U16;

use super::algebra::Algebra;
use super::bits::Bits;
use super::plan::Operands;
use super::source::Reader;
use crate::format::plain;
use crate::kernels::Op;
use crate::{Damage, Span};

/// Which id each position of a tile stands for.
#[derive(Clone, Copy)]
pub enum Frame<'t> {
    /// Consecutive ids from `first`, of which those in `wanted` are part of the scan.
    Window { first: u64, wanted: Span },
    /// Scattered ids, gathered side by side so that they too are handled a vector at a time.
    Gathered(&'t [u64]),
}

/// A thread's state for one source.
pub struct Lane<'a> {
    pub reader: Reader<'a>,
    /// For a source that drives the scan, its positions in the ids being gathered.
    pub gathered: Option<Vec<U16>>,
}

pub struct Tile<'t, 'a> {
    pub frame: Frame<'t>,
    pub algebra: Algebra<'a>,
    pub(super) lanes: &'t RefCell<Vec<Lane<'a>>>,
    /// A damaged source reads as empty, and the scan fails after the tile.
    pub(super) fault: Cell<Option<(usize, Damage)>>,
}

impl<'a> Tile<'_, 'a> {
    /// The positions that stand for ids of the scan.
    pub fn wanted(&self) -> Bits<'a> {
        let positions = match self.frame {
            Frame::Window { first, wanted } => {
                Span { first: wanted.first - first, last: wanted.last - first }
            }
            Frame::Gathered(ids) => Span { first: 0, last: ids.len() as u64 - 1 },
        };
        if positions.count() == self.algebra.len as u128 * 8 {
            return Bits::Full;
        }
        let mut row = self.algebra.scratch.zeroed(self.algebra.len);
        plain::paint(&mut row, Op::Or, positions);
        Bits::computed(row, true)
    }
}

impl<'a> Operands<'a> for Tile<'_, 'a> {
    fn algebra(&self) -> Algebra<'a> {
        self.algebra
    }

    #[inline]
    fn get(&self, source: usize) -> Bits<'a> {
        let lane = &mut self.lanes.borrow_mut()[source];
        let bits = match (self.frame, &mut lane.gathered) {
            (Frame::Window { first, .. }, _) => lane.reader.window(first / 8, self.algebra),
            (Frame::Gathered(_), Some(positions)) => Ok(Bits::array(std::mem::take(positions))),
            (Frame::Gathered(ids), None) => lane.reader.among(ids).map(Bits::array),
        };
        bits.unwrap_or_else(|damage| {
            self.fault.set(Some((source, damage)));
            Bits::Empty
        })
    }
}
