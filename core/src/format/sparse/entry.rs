//! The directory's record of one container.

use zerocopy::little_endian::{U16, U32, U64};
use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout, transmute, transmute_ref};

use super::block::Block;
use super::shape::{INLINE_LEN, INLINE_MAX, Kind, Shape};
use crate::Damage;
use crate::format::container::{Container, Run};
use crate::format::numbers::{NumberChunk, Numbers};
use crate::span::CHUNK_BITS;

pub const ALTERED_ENTRY: Damage = Damage("an entry of its directory was altered");
pub const WRONG_SHAPE: Damage = Damage("a container does not match its recorded count or runs");

/// Set in the last byte of a number key's entry, if that makes its set bits even. A flipped bit of
/// a count, an offset or a width would otherwise give members the wrong numbers, and never show.
const PARITY: u8 = 0x80;

/// What a value holds, which says how its entries are read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flavor {
    Bitmap,
    Numbers,
}

#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub struct Entry {
    /// The low 16 bits are the count less one, and the other 48 are the chunk.
    head: U64,
    /// The contents themselves, or a [`Placement`] or a [`NumberPlacement`].
    body: [u8; 8],
}

#[derive(FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
struct Placement {
    offset: U32,
    runs: U16,
    room: U16,
}

#[derive(FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
struct NumberPlacement {
    offset: U32,
    /// The room is the low 24 bits. The last byte has the width and [`PARITY`], in inline entries too.
    room: U32,
}

impl Entry {
    pub fn inline(chunk: u64, shape: Shape, contents: &[u8]) -> Self {
        let mut body = [0; 8];
        body[..contents.len()].copy_from_slice(contents);
        Self::new(chunk, shape, body)
    }

    #[inline]
    pub fn stored(chunk: u64, shape: Shape, block: Block) -> Self {
        let offset = (block.offset as u32).into();
        let body = if shape.width.is_some() {
            transmute!(NumberPlacement { offset, room: (block.room as u32).into() })
        } else {
            let (runs, room) = ((shape.runs as u16).into(), (block.room as u16).into());
            transmute!(Placement { offset, runs, room })
        };
        Self::new(chunk, shape, body)
    }

    #[inline]
    fn new(chunk: u64, shape: Shape, body: [u8; 8]) -> Self {
        let head = (chunk << CHUNK_BITS | u64::from(shape.count - 1)).into();
        let mut entry = Self { head, body };
        if let Some(width) = shape.width {
            entry.body[INLINE_LEN] = width;
            entry.body[INLINE_LEN] |= if entry.is_even() { 0 } else { PARITY };
        }
        entry
    }

    #[inline]
    fn is_even(&self) -> bool {
        (self.head.get() ^ u64::from_le_bytes(self.body)).count_ones().is_multiple_of(2)
    }

    /// Whether a number key's entry shows that a bit of it was flipped.
    #[inline]
    pub fn is_altered(&self, flavor: Flavor) -> bool {
        flavor == Flavor::Numbers && !self.is_even()
    }

    #[inline]
    pub fn chunk(&self) -> u64 {
        self.head.get() >> CHUNK_BITS
    }

    #[inline]
    pub fn count(&self) -> u32 {
        u32::from(self.head.get() as u16) + 1
    }

    /// The id and the number of the only member, if the entry itself holds them and is sound.
    #[inline]
    pub fn lone_member(&self, flavor: Flavor) -> Option<(u64, i64)> {
        let [low, high, a, b, c, d, ..] = self.body;
        let number = match (flavor, self.width()) {
            _ if self.count() > 1 || self.is_altered(flavor) => return None,
            (Flavor::Bitmap, _) | (_, 0) => 1,
            (_, 1) => i8::from_le_bytes([a]).into(),
            (_, 2) => i16::from_le_bytes([a, b]).into(),
            (_, 4) => i32::from_le_bytes([a, b, c, d]).into(),
            _ => return None,
        };
        Some((self.chunk() << CHUNK_BITS | u64::from(u16::from_le_bytes([low, high])), number))
    }

    /// Whether an inline entry has anything but zeros after its contents.
    pub fn has_stray_bits(&self, flavor: Flavor) -> bool {
        let shape = self.shape(flavor);
        let usable = if flavor == Flavor::Numbers { &self.body[..INLINE_LEN] } else { &self.body };
        shape.kind() == Kind::Inline && usable[shape.contents_len()..].iter().any(|&byte| byte != 0)
    }

    #[inline]
    fn width(&self) -> u8 {
        self.body[INLINE_LEN] & !PARITY
    }

    #[inline]
    pub fn shape(&self, flavor: Flavor) -> Shape {
        let placement: &Placement = transmute_ref!(&self.body);
        match (flavor, self.count()) {
            (Flavor::Numbers, count) => Shape::of_numbers(count, self.width()),
            (Flavor::Bitmap, count @ ..=INLINE_MAX) => Shape::of_members(count, count),
            (Flavor::Bitmap, count) => Shape::of_members(count, placement.runs.get().into()),
        }
    }

    /// Where the payload is; an inline entry has none.
    #[inline]
    pub fn block(&self, flavor: Flavor) -> Block {
        let shape = self.shape(flavor);
        if shape.kind() == Kind::Inline {
            return Block::default();
        }
        let (offset, room) = if flavor == Flavor::Numbers {
            let NumberPlacement { offset, room } = transmute!(self.body);
            (offset.get(), room.get() & 0xff_ffff)
        } else {
            let Placement { offset, room, .. } = transmute!(self.body);
            (offset.get(), room.get().into())
        };
        Block { offset: offset as usize, len: shape.size(), room: room as usize }
    }

    /// The bytes of the members, and then of any numbers.
    #[inline]
    pub fn contents<'a>(&'a self, flavor: Flavor, value: &'a [u8]) -> Result<&'a [u8], Damage> {
        let shape = self.shape(flavor);
        match shape.kind() {
            Kind::Inline => Ok(&self.body[..shape.contents_len()]),
            _ => self.block(flavor).items(value),
        }
    }

    #[inline]
    pub fn container<'a>(
        &'a self,
        flavor: Flavor,
        value: &'a [u8],
    ) -> Result<Container<'a>, Damage> {
        // Each arm is compiled for its own flavor, so that neither pays for the other.
        match flavor {
            Flavor::Bitmap => self.container_of(Flavor::Bitmap, value),
            Flavor::Numbers => self.container_of(Flavor::Numbers, value),
        }
    }

    #[inline(always)]
    fn container_of<'a>(
        &'a self,
        flavor: Flavor,
        value: &'a [u8],
    ) -> Result<Container<'a>, Damage> {
        let shape = self.shape(flavor);
        let members = &self.contents(flavor, value)?[..shape.members_len()];
        Ok(match shape.kind() {
            Kind::Inline | Kind::Array => Container::Array(whole_items(members)),
            Kind::Bitset => Container::Bitset(members),
            Kind::Runs => Container::Runs(checked_runs(whole_items(members), shape.count)?),
        })
    }

    /// The members and numbers of a number key's entry. If the value is damaged, a bitset may not
    /// have as many members as there are numbers.
    #[inline]
    pub fn numbers<'a>(&'a self, value: &'a [u8]) -> Result<NumberChunk<'a>, Damage> {
        let (flavor, shape) = (Flavor::Numbers, self.shape(Flavor::Numbers));
        let bytes = &self.contents(flavor, value)?[shape.members_len()..];
        let numbers = Numbers::new(self.width(), bytes).filter(|_| self.is_even());
        Ok(NumberChunk {
            container: self.container_of(flavor, value)?,
            numbers: numbers.ok_or(ALTERED_ENTRY)?,
            by_position: shape.is_by_position(),
        })
    }
}

#[inline]
fn whole_items<T: FromBytes + Immutable>(bytes: &[u8]) -> &[T] {
    FromBytes::ref_from_bytes(bytes).expect("a shape has whole items")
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
