//! One of bitmill's own layers, as the table at the end of the value describes it.

use std::ops::Range;

use zerocopy::little_endian::{U16, U32};
use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

use super::header::{FilterHeader, MANIFEST_LEN};
use super::probe::{MAX_PROBES, Probes};
use super::sizing::{Geometry, geometry};
use crate::Limits;
use crate::format::signature::checksum;
use crate::kernels::LINE;

#[derive(Clone, Copy, Debug, PartialEq, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub struct Layer {
    offset: U32,
    capacity: U32,
    blocks: U32,
    pub lines: u8,
    pub probes: u8,
    reserved: U16,
}

impl Layer {
    /// Layer number `index`, or `None` if the filter would then be too large to dump and load.
    pub fn plan(
        index: usize,
        offset: usize,
        capacity: u64,
        error: f64,
        limits: &Limits,
    ) -> Option<Self> {
        let most = limits.value_len - (index + 1) * size_of::<Self>() - MANIFEST_LEN;
        let capacity = u32::try_from(capacity).ok()?;
        let shape @ Geometry { lines, probes, blocks } = geometry(capacity.into(), error);
        (offset as u64 + shape.total_blocks() * LINE as u64 <= most as u64).then(|| Self {
            offset: (offset as u32).into(),
            capacity: capacity.into(),
            blocks: (blocks as u32).into(),
            lines,
            probes,
            reserved: 0.into(),
        })
    }

    /// Whether the numbers are ones that [`Layer::plan`] could have chosen.
    #[inline]
    pub fn is_possible(&self) -> bool {
        (1..=2).contains(&self.lines)
            && (1..=MAX_PROBES).contains(&self.probes)
            && self.capacity != 0
            && self.blocks != 0
    }

    #[inline]
    pub fn capacity(&self) -> u64 {
        self.capacity.get().into()
    }

    #[inline]
    pub fn geometry(&self) -> Geometry {
        Geometry { lines: self.lines, probes: self.probes, blocks: self.blocks.get().into() }
    }

    /// Where its blocks are in the value.
    #[inline]
    pub fn bytes(&self) -> Range<usize> {
        let offset = self.offset.get() as usize;
        offset..offset + self.geometry().total_blocks() as usize * LINE
    }

    /// Where an item's block of `line` is in the value.
    #[inline]
    pub fn offset_of(&self, line: u8, probes: Probes) -> usize {
        let blocks = u64::from(self.blocks.get());
        let block = u64::from(line) * blocks + probes.block(blocks);
        self.offset.get() as usize + block as usize * LINE
    }
}

/// Writes `table` to the end of `value`, and records it in `header`.
pub fn write_table(table: &[Layer], header: &mut FilterHeader, value: &mut [u8]) {
    table.write_to_suffix(value).expect("the value was sized for its table");
    header.layers.set(table.len() as u16);
    header.table_checksum.set(checksum(table.as_bytes()));
}
