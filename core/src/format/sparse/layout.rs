//! The stored structures, and the rule that picks a container's kind.

use std::ops::Range;

use zerocopy::little_endian::{U16, U32, U64};
use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout, transmute, transmute_ref};

use crate::Damage;
use crate::format::container::{Container, Run};
use crate::format::signature::{SPARSE_SIGNATURE, Signature, seal_header};
use crate::span::{CHUNK_BITS, CHUNK_BYTES, CHUNK_IDS};

pub const VERSION: u16 = 1;
pub const HEADER_LEN: usize = size_of::<Header>();
/// The size of an [`Entry`], and of a [`Page`].
pub const ITEM_LEN: usize = 16;
/// A page of 2 KiB is cheap to insert into, and a million containers need a root of only 125 KB.
pub const PAGE_ENTRIES: usize = 128;
/// Members that fit in the entry itself.
pub const INLINE_MAX: u32 = 4;
/// Half of Roaring's usual limit: unpacking a longer array takes more time than stock Redis needs
/// for the same ids in a plain string. Runs have the same limit in bytes.
pub const ARRAY_MAX: u32 = 2048;

pub const OUT_OF_BOUNDS: Damage = Damage("its directory points outside the value");
pub const OVERLAP: Damage = Damage("two of its blocks overlap");
pub const WRONG_TOTALS: Damage = Damage("its header's totals do not add up");

#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub struct Header {
    signature: Signature,
    version: U16,
    /// Any number. It tells apart the headers of different sets with the same totals, so that a
    /// stock `BITOP` of two such values breaks the checksum instead of making a sound third one.
    stamp: U16,
    /// The size of the whole value.
    pub size: U32,
    /// The length in bytes of the plain string with the same bits.
    pub length: U64,
    pub count: U64,
    pub containers: U32,
    /// Bytes in all payloads, without their spare room.
    pub payload: U32,
    pub root_offset: U32,
    pub pages: U32,
    /// How many pages the root has room for.
    pub root_room: U32,
    checksum: U32,
}

impl Header {
    pub fn new() -> Self {
        let zeroed: Self = transmute!([0u8; HEADER_LEN]);
        let root_offset = U32::new(HEADER_LEN as u32);
        Self { signature: SPARSE_SIGNATURE, version: VERSION.into(), root_offset, ..zeroed }
    }

    /// Writes the header to the start of `value`, recording the value's size.
    pub fn seal(mut self, value: &mut [u8]) {
        self.size.set(value.len() as u32);
        let header = &mut value[..HEADER_LEN];
        header.copy_from_slice(self.as_bytes());
        seal_header(header);
    }

    /// Mixes into the stamp a number that stands for a change of members.
    #[inline]
    pub fn restamp(&mut self, change: u64) {
        const GOLDEN_RATIO: u64 = 0x9e37_79b9_7f4a_7c15;
        let mixed = (change ^ u64::from(self.stamp.get()) << 48).wrapping_mul(GOLDEN_RATIO);
        self.stamp.set((mixed >> 48) as u16);
    }

    pub fn root(&self) -> Block {
        Block::of_items(self.root_offset, self.pages.get() as usize, self.root_room.get() as usize)
    }

    pub fn set_root(&mut self, root: Block) {
        self.root_offset.set(root.offset as u32);
        self.pages.set((root.len / ITEM_LEN) as u32);
        self.root_room.set((root.room / ITEM_LEN) as u32);
    }

    #[inline]
    pub fn has_possible_sizes(&self) -> bool {
        self.packed_size() <= self.size.get() as usize
            && self.length.get() <= 1 << 61
            && self.count.get() <= u64::from(self.containers.get()) * CHUNK_IDS
    }

    pub fn packed_size(&self) -> usize {
        packed_size(self.containers.get() as usize, self.payload.get() as usize)
    }
}

/// The size of a value with no spare room.
pub fn packed_size(containers: usize, payload: usize) -> usize {
    HEADER_LEN + directory_size(containers) + payload
}

/// The size of so many entries, and of the root's records of their pages.
pub fn directory_size(containers: usize) -> usize {
    (containers.div_ceil(PAGE_ENTRIES) + containers) * ITEM_LEN
}

/// The room to give a block of `len` bytes that is likely to grow: a quarter more, in whole items.
pub fn roomy(len: usize, item_len: usize, most: usize) -> usize {
    (len + len / item_len / 4 * item_len).min(most)
}

/// A stretch of the value, in bytes: `len` in use, out of `room`.
#[derive(Clone, Copy, Debug, Default)]
pub struct Block {
    pub offset: usize,
    pub len: usize,
    pub room: usize,
}

impl Block {
    fn of_items(offset: U32, items: usize, room: usize) -> Self {
        Self { offset: offset.get() as usize, len: items * ITEM_LEN, room: room * ITEM_LEN }
    }

    pub fn used(self) -> Range<usize> {
        self.offset..self.offset + self.len
    }

    /// The items in use, if the whole block lies inside `value`.
    #[inline]
    pub fn items<T: FromBytes + Immutable>(self, value: &[u8]) -> Result<&[T], Damage> {
        let room = value.get(self.offset..self.offset + self.room);
        let used = room.and_then(|room| room.get(..self.len)).filter(|_| self.offset >= HEADER_LEN);
        used.and_then(|used| <[T]>::ref_from_bytes(used).ok()).ok_or(OUT_OF_BOUNDS)
    }
}

/// The root's record of one page of entries.
#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub struct Page {
    /// From the lowest byte up: how many entries the page has, how many it has room for, and the
    /// 48-bit chunk of the first.
    head: U64,
    offset: U32,
    /// Members under this page, so that a rank need not read every entry.
    pub count: U32,
}

impl Page {
    pub fn new(first_chunk: u64, block: Block, count: u32) -> Self {
        let sizes = (((block.room / ITEM_LEN) << 8) | (block.len / ITEM_LEN)) as u64;
        let head = (first_chunk << CHUNK_BITS | sizes).into();
        Self { head, offset: (block.offset as u32).into(), count: count.into() }
    }

    pub fn first_chunk(&self) -> u64 {
        self.head.get() >> CHUNK_BITS
    }

    pub fn block(&self) -> Block {
        let [len, room, ..] = self.head.to_bytes();
        Block::of_items(self.offset, len.into(), room.into())
    }

    /// The page's entries, of which there is at least one.
    #[inline]
    pub fn entries<'a>(&self, value: &'a [u8]) -> Result<&'a [Entry], Damage> {
        let block = self.block();
        if block.len == 0 || block.room > PAGE_ENTRIES * ITEM_LEN {
            return Err(Damage("a page of its directory has an impossible size"));
        }
        block.items(value)
    }
}

/// One container.
#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub struct Entry {
    /// The low 16 bits are the count less one, and the other 48 are the chunk.
    head: U64,
    /// The members themselves, or a [`Placement`].
    body: [U16; INLINE_MAX as usize],
}

#[derive(FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
struct Placement {
    offset: U32,
    runs: U16,
    room: U16,
}

impl Entry {
    pub fn inline(chunk: u64, members: &[u8]) -> Self {
        let mut entry =
            Self::stored(chunk, Shape::of_array(members.len() as u32 / 2), Block::default());
        entry.body = Default::default();
        entry.body.as_mut_bytes()[..members.len()].copy_from_slice(members);
        entry
    }

    pub fn stored(chunk: u64, shape: Shape, block: Block) -> Self {
        let placement = Placement {
            offset: (block.offset as u32).into(),
            runs: (shape.runs as u16).into(),
            room: (block.room as u16).into(),
        };
        let head = (chunk << CHUNK_BITS | u64::from(shape.count - 1)).into();
        Self { head, body: transmute!(placement) }
    }

    #[inline]
    pub fn chunk(&self) -> u64 {
        self.head.get() >> CHUNK_BITS
    }

    #[inline]
    pub fn count(&self) -> u32 {
        u32::from(self.head.get() as u16) + 1
    }

    /// Whether an inline entry has anything but zeros after its members.
    pub fn has_stray_bits(&self) -> bool {
        self.body.iter().skip(self.count() as usize).any(|spare| spare.get() != 0)
    }

    fn placement(&self) -> &Placement {
        transmute_ref!(&self.body)
    }

    /// An inline entry does not record its runs, so each member counts as one.
    #[inline]
    pub fn shape(&self) -> Shape {
        match self.count() {
            count @ ..=INLINE_MAX => Shape::of_array(count),
            count => Shape { count, runs: self.placement().runs.get().into() },
        }
    }

    /// Where the payload is; an inline entry has none.
    #[inline]
    pub fn block(&self) -> Block {
        if self.count() <= INLINE_MAX {
            return Block::default();
        }
        let Placement { offset, room, .. } = self.placement();
        Block { offset: offset.get() as usize, len: self.shape().size(), room: room.get().into() }
    }

    #[inline]
    pub fn container<'a>(&'a self, value: &'a [u8]) -> Result<Container<'a>, Damage> {
        Ok(match self.shape().kind() {
            Kind::Inline => Container::Array(&self.body[..self.count() as usize]),
            Kind::Array => Container::Array(self.block().items(value)?),
            Kind::Bitset => Container::Bitset(self.block().items(value)?),
            Kind::Runs => Container::Runs(checked_runs(self.block().items(value)?, self.count())?),
        })
    }
}

/// Forged runs could each claim a whole chunk, so unlike arrays they are checked on every read.
#[inline]
fn checked_runs(runs: &[Run], count: u32) -> Result<&[Run], Damage> {
    if Run::total_if_sound(runs) == Some(count) {
        Ok(runs)
    } else {
        Err(Damage("a container's runs overlap or do not add up to its count"))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Inline,
    Array,
    Runs,
    Bitset,
}

/// The two numbers that decide how a container is stored.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Shape {
    pub count: u32,
    pub runs: u32,
}

impl Shape {
    fn of_array(count: u32) -> Self {
        Self { count, runs: count }
    }

    #[inline]
    pub fn kind(self) -> Kind {
        match self.count {
            ..=INLINE_MAX => Kind::Inline,
            count if self.runs * 2 < count.min(ARRAY_MAX) => Kind::Runs,
            count if count <= ARRAY_MAX => Kind::Array,
            _ => Kind::Bitset,
        }
    }

    /// The size of the payload.
    #[inline]
    pub fn size(self) -> usize {
        match self.kind() {
            Kind::Inline => 0,
            Kind::Array => self.count as usize * 2,
            Kind::Runs => self.runs as usize * 4,
            Kind::Bitset => CHUNK_BYTES,
        }
    }
}
