//! The header and the root of a sparse value.

use zerocopy::little_endian::{U16, U32, U64};
use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout, transmute};

use super::block::{Block, HEADER_LEN};
use super::entry::{Entry, Flavor};
use crate::Damage;
use crate::decimal::Decimals;
use crate::format::signature::{SPARSE_SIGNATURE, Signature, open_header, seal_header};
use crate::span::{CHUNK_BITS, CHUNK_IDS};

const BITMAP_VERSION: u16 = 1;
/// The low byte of a number key's version; the high one is its decimals. It has the signature of a
/// bitmap, so that a release which knows no numbers refuses it, and does not read it as plain bits.
const NUMBERS_VERSION: u8 = 2;
/// The size of an [`Entry`], and of a [`Page`].
pub const ITEM_LEN: usize = 16;
/// A page of 2 KiB is cheap to insert into, and a million containers need a root of only 125 KB.
pub const PAGE_ENTRIES: usize = 128;
pub const PAGE_LEN: usize = PAGE_ENTRIES * ITEM_LEN;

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
    /// How many pages the root has room for. Edits take new blocks from the end of that room.
    pub root_room: U32,
    checksum: U32,
}

impl Header {
    /// The header of an empty number key, or without `decimals`, of an empty bitmap.
    pub fn new(decimals: Option<Decimals>) -> Self {
        let zeroed: Self = transmute!([0u8; HEADER_LEN]);
        let root_offset = U32::new(HEADER_LEN as u32);
        Self {
            signature: SPARSE_SIGNATURE,
            version: version_of(decimals).into(),
            root_offset,
            ..zeroed
        }
    }

    /// The header at the start of `value`, if it is sealed and of a known version.
    #[inline]
    pub fn open(value: &[u8]) -> Result<&Self, Damage> {
        let decimals = Self::ref_from_prefix(value).ok().and_then(|(header, _)| header.decimals());
        let header = open_header(value, HEADER_LEN, &SPARSE_SIGNATURE, version_of(decimals))?;
        Ok(Self::ref_from_bytes(header).expect("the header's own length"))
    }

    #[inline]
    pub fn decimals(&self) -> Option<Decimals> {
        let [version, places] = self.version.to_bytes();
        Decimals::from_byte(places).filter(|_| version == NUMBERS_VERSION)
    }

    #[inline]
    pub fn flavor(&self) -> Flavor {
        if self.version == BITMAP_VERSION { Flavor::Bitmap } else { Flavor::Numbers }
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

    /// Release 0.1.0 wrote no stamps. A value with no members needs none.
    pub fn lacks_stamp(&self) -> bool {
        self.stamp == 0 && self.count != 0
    }

    pub fn root(&self) -> Block {
        block_of_items(self.root_offset, self.pages.get() as usize, self.root_room.get() as usize)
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

#[inline]
fn version_of(decimals: Option<Decimals>) -> u16 {
    decimals.map_or(BITMAP_VERSION, |places| u16::from_le_bytes([NUMBERS_VERSION, places.get()]))
}

/// The size of a value with no spare room.
pub fn packed_size(containers: usize, payload: usize) -> usize {
    HEADER_LEN + directory_size(containers) + payload
}

/// The size of so many entries, and of the root's records of their pages.
pub fn directory_size(containers: usize) -> usize {
    (containers.div_ceil(PAGE_ENTRIES) + containers) * ITEM_LEN
}

/// The room to give a page of `len` bytes: an eighth more, in whole entries.
pub fn page_room(len: usize) -> usize {
    (len + len / ITEM_LEN / 8 * ITEM_LEN).min(PAGE_LEN)
}

fn block_of_items(offset: U32, items: usize, room: usize) -> Block {
    Block { offset: offset.get() as usize, len: items * ITEM_LEN, room: room * ITEM_LEN }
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
        block_of_items(self.offset, len.into(), room.into())
    }

    /// Where `chunk` is among the page's `entries`, if no chunk before it is missing. A search would
    /// miss the cache at each step.
    #[inline]
    pub fn guess_place(&self, entries: &[Entry], chunk: u64) -> Option<usize> {
        let place = chunk.wrapping_sub(self.first_chunk()) as usize;
        (entries.get(place)?.chunk() == chunk).then_some(place)
    }

    /// The page's entries, of which there is at least one.
    #[inline]
    pub fn entries<'a>(&self, value: &'a [u8]) -> Result<&'a [Entry], Damage> {
        let block = self.block();
        if block.len == 0 || block.room > PAGE_LEN {
            return Err(Damage("a page of its directory has an impossible size"));
        }
        block.items(value)
    }
}
