//! The rule that says how a container is stored, and how large that is.

use crate::span::{CHUNK_BYTES, CHUNK_IDS};

/// Members of a bitmap that fit in the entry itself.
pub const INLINE_MAX: u32 = 4;
/// Bytes of a number key's members and numbers that fit in the entry itself.
pub const INLINE_LEN: usize = 7;
/// Half of Roaring's usual limit: unpacking a longer array takes more time than stock Redis needs
/// for the same ids in a plain string. Runs have the same limit in bytes.
pub const ARRAY_MAX: u32 = 2048;
/// With more members, a chunk has a number for every position. That takes at most twice the bytes,
/// and a new member then moves no others.
const RANKED_MAX: u32 = CHUNK_IDS as u32 / 2;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Inline,
    Array,
    Runs,
    Bitset,
}

/// What decides how a container is stored.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Shape {
    pub count: u32,
    /// Where runs are not recorded, each member counts as one.
    pub runs: u32,
    /// In a number key, the bytes of each number.
    pub width: Option<u8>,
}

impl Shape {
    #[inline]
    pub fn of_members(count: u32, runs: u32) -> Self {
        Self { count, runs, width: None }
    }

    #[inline]
    pub fn of_numbers(count: u32, width: u8) -> Self {
        Self { count, runs: count, width: Some(width) }
    }

    #[inline]
    pub fn kind(self) -> Kind {
        let is_inline = match self.width {
            None => self.count <= INLINE_MAX,
            Some(width) => self.count as usize * (2 + usize::from(width)) <= INLINE_LEN,
        };
        match self.count {
            _ if is_inline => Kind::Inline,
            count if self.runs * 2 < count.min(ARRAY_MAX) => Kind::Runs,
            count if count <= ARRAY_MAX => Kind::Array,
            _ => Kind::Bitset,
        }
    }

    #[inline]
    pub fn is_by_position(self) -> bool {
        self.count > RANKED_MAX && self.width.is_some_and(|width| width > 0)
    }

    /// The bytes that say who the members are. Any numbers follow them.
    #[inline]
    pub fn members_len(self) -> usize {
        match self.kind() {
            Kind::Inline | Kind::Array => self.count as usize * 2,
            Kind::Runs => self.runs as usize * 4,
            Kind::Bitset => CHUNK_BYTES,
        }
    }

    #[inline]
    fn numbers_len(self) -> usize {
        let numbers = if self.is_by_position() { CHUNK_IDS as usize } else { self.count as usize };
        self.width.map_or(0, |width| numbers * usize::from(width))
    }

    /// The bytes of the members and their numbers, wherever they are.
    #[inline]
    pub fn contents_len(self) -> usize {
        self.members_len() + self.numbers_len()
    }

    /// The size of the payload, which an inline container lacks.
    #[inline]
    pub fn size(self) -> usize {
        if self.kind() == Kind::Inline { 0 } else { self.contents_len() }
    }

    /// The room to give the payload: an eighth more of whatever grows with a new member.
    pub fn room(self) -> usize {
        let growing = match self.kind() {
            Kind::Bitset if self.is_by_position() => 0,
            Kind::Bitset => self.numbers_len(),
            _ => self.size(),
        };
        self.size() + growing / 8
    }
}
