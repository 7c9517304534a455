//! The stored structures of a filter, and the making of an empty one.

use std::ops::Range;

use zerocopy::little_endian::{F64, U16, U32, U64};
use zerocopy::{FromBytes, FromZeros, Immutable, IntoBytes, KnownLayout};

use super::dump::MANIFEST_LEN;
use super::probe::{Hash, Probe, seal_empty_blocks};
use super::sizing::{Geometry, geometry};
use super::{MAX_ERROR, Parameters};
use crate::format::signature::{
    BLOOM_SIGNATURE, Signature, WRONG_LENGTH, checksum, open_header, seal_header,
};
use crate::kernels::LINE;
use crate::{Damage, Limits, Result, refuse};

pub const VERSION: u16 = 1;
/// Redis puts 9 bytes of its own before a string of 64 KiB or more, so with 55 here each block of
/// a large filter is exactly one cache line.
pub const HEADER_LEN: usize = size_of::<Header>();
const _: () = assert!(HEADER_LEN == 55);

#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub struct Header {
    signature: Signature,
    version: U16,
    /// 1 while `LOADCHUNK` is filling the value.
    pub loading: u8,
    /// Of the whole value.
    size: U32,
    pub error: F64,
    /// Adds that answered true.
    pub items: U64,
    pub expansion: U16,
    pub layers: U16,
    pub table_checksum: U32,
    /// While loading, how many bytes after the header have arrived.
    pub loaded: U32,
    checksum: U32,
}

impl Header {
    pub fn new() -> Self {
        Self { signature: BLOOM_SIGNATURE, version: VERSION.into(), ..Self::new_zeroed() }
    }

    /// Checks the header alone.
    pub fn parse(bytes: &[u8]) -> Result<&Self, Damage> {
        let header = open_header(bytes, HEADER_LEN, &BLOOM_SIGNATURE, VERSION)?;
        Ok(Self::ref_from_bytes(header).expect("the header's own length"))
    }

    /// Checks the header and the value's length.
    pub fn open(value: &[u8]) -> Result<&Self, Damage> {
        Some(Self::parse(value)?).filter(|header| header.size() == value.len()).ok_or(WRONG_LENGTH)
    }

    pub fn size(&self) -> usize {
        self.size.get() as usize
    }

    /// Writes the header to the start of `value`, recording the value's size.
    pub fn seal(mut self, value: &mut [u8]) {
        self.size.set(value.len() as u32);
        let header = &mut value[..HEADER_LEN];
        header.copy_from_slice(self.as_bytes());
        seal_header(header);
    }

    /// Writes `table` to the end of `value`, and records it.
    pub fn put_table(&mut self, table: &[Layer], value: &mut [u8]) {
        let start = value.len() - size_of_val(table);
        value[start..].copy_from_slice(table.as_bytes());
        self.layers.set(table.len() as u16);
        self.table_checksum.set(checksum(table.as_bytes()));
    }
}

/// One sub-filter.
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

    pub fn capacity(&self) -> u64 {
        self.capacity.get().into()
    }

    pub fn geometry(&self) -> Geometry {
        Geometry { lines: self.lines, probes: self.probes, blocks: self.blocks.get().into() }
    }

    /// Where its blocks are in the value.
    pub fn bytes(&self) -> Range<usize> {
        let offset = self.offset.get() as usize;
        offset..offset + self.geometry().total_blocks() as usize * LINE
    }

    /// The offset in the value of one of the item's blocks, and the probe for it.
    #[inline]
    pub fn place(&self, index: usize, line: u8, hash: Hash) -> (usize, Probe) {
        let (probe, blocks) = (hash.probe(index, line), u64::from(self.blocks.get()));
        let block = u64::from(line) * blocks + probe.block(blocks);
        (self.offset.get() as usize + block as usize * LINE, probe)
    }

    #[inline]
    pub fn places(&self, index: usize, hash: Hash) -> impl Iterator<Item = (usize, Probe)> {
        (0..self.lines).map(move |line| self.place(index, line, hash))
    }
}

/// An empty filter that has been sized but not yet allocated.
#[derive(Clone, Copy, Debug)]
pub struct Blueprint {
    header: Header,
    layer: Layer,
}

impl Blueprint {
    pub fn new(parameters: Parameters, limits: &Limits) -> Result<Self> {
        let parameters = Parameters { error: parameters.error.min(MAX_ERROR), ..parameters };
        let plan =
            |capacity| Layer::plan(0, HEADER_LEN, capacity, parameters.error_of_layer(0), limits);
        let Some(layer) = plan(parameters.capacity) else {
            let widen = |fits: u64, bit: u64| plan(fits + bit).map_or(fits, |_| fits + bit);
            refuse!(
                Argument,
                "the filter would pass the size limit of {} bytes; at this error rate a capacity \
                 of {} would fit",
                limits.value_len,
                (0..31).rev().map(|bit| 1 << bit).fold(0, widen)
            );
        };
        let mut header = Header::new();
        header.error.set(parameters.error);
        header.expansion.set(parameters.expansion);
        let blueprint = Self { header, layer };
        limits.check_new_bytes(blueprint.size())?;
        Ok(blueprint)
    }

    pub fn size(&self) -> usize {
        self.layer.bytes().end + size_of::<Layer>()
    }

    /// `out` is [`Blueprint::size`] zeros.
    pub fn write(mut self, out: &mut [u8]) {
        seal_empty_blocks(&mut out[self.layer.bytes()]);
        self.header.put_table(&[self.layer], out);
        self.header.seal(out);
    }
}
