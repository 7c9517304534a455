//! The numbers of one chunk of a number key, as views over borrowed bytes.

use std::ops::Range;

use zerocopy::little_endian::{I16, I32, I64};
use zerocopy::{FromBytes, IntoBytes};

use super::container::{Container, members_from};
use super::plain;
use crate::span::Span;

/// The fewest bytes that hold `number`. It takes none to say that every number is 1.
#[inline]
pub(crate) fn width_of(number: i64) -> u8 {
    match number {
        1 => 0,
        -0x80..0x80 => 1,
        -0x8000..0x8000 => 2,
        -0x8000_0000..0x8000_0000 => 4,
        _ => 8,
    }
}

/// Writes `number`, which fits, as item `index` of `numbers`.
#[inline]
pub(crate) fn put(numbers: &mut [u8], width: u8, index: usize, number: i64) {
    let place = &mut numbers[index * usize::from(width)..];
    match width {
        0 => {}
        1 => place[0] = number as u8,
        2 => place[..2].copy_from_slice(&(number as i16).to_le_bytes()),
        4 => place[..4].copy_from_slice(&(number as i32).to_le_bytes()),
        _ => place[..8].copy_from_slice(&number.to_le_bytes()),
    }
}

/// Numbers of one width.
#[derive(Clone, Copy, Debug)]
pub enum Numbers<'a> {
    /// Every number is 1.
    Ones,
    I8(&'a [i8]),
    I16(&'a [I16]),
    I32(&'a [I32]),
    I64(&'a [I64]),
}

impl<'a> Numbers<'a> {
    /// `None` if there is no such width.
    #[inline]
    pub(crate) fn new(width: u8, bytes: &'a [u8]) -> Option<Self> {
        match width {
            0 => Some(Self::Ones),
            1 => FromBytes::ref_from_bytes(bytes).ok().map(Self::I8),
            2 => FromBytes::ref_from_bytes(bytes).ok().map(Self::I16),
            4 => FromBytes::ref_from_bytes(bytes).ok().map(Self::I32),
            8 => FromBytes::ref_from_bytes(bytes).ok().map(Self::I64),
            _ => None,
        }
    }

    /// The bytes of each number.
    #[inline]
    pub fn width(self) -> u8 {
        match self {
            Self::Ones => 0,
            Self::I8(_) => 1,
            Self::I16(_) => 2,
            Self::I32(_) => 4,
            Self::I64(_) => 8,
        }
    }

    #[inline]
    pub fn as_bytes(self) -> &'a [u8] {
        match self {
            Self::Ones => &[],
            Self::I8(numbers) => numbers.as_bytes(),
            Self::I16(numbers) => numbers.as_bytes(),
            Self::I32(numbers) => numbers.as_bytes(),
            Self::I64(numbers) => numbers.as_bytes(),
        }
    }

    #[inline]
    pub fn get(self, index: usize) -> Option<i64> {
        match self {
            Self::Ones => Some(1),
            Self::I8(numbers) => numbers.get(index).map(|&number| number.into()),
            Self::I16(numbers) => numbers.get(index).map(|number| number.get().into()),
            Self::I32(numbers) => numbers.get(index).map(|number| number.get().into()),
            Self::I64(numbers) => numbers.get(index).map(|number| number.get()),
        }
    }

    /// Fills the start of `out` with the numbers at `indexes`, in a width that holds them.
    #[inline]
    pub(crate) fn copy_to(self, indexes: Range<usize>, width: u8, out: &mut [u8]) {
        if width == self.width() {
            let each = usize::from(width);
            let bytes = &self.as_bytes()[indexes.start * each..indexes.end * each];
            return out[..bytes.len()].copy_from_slice(bytes);
        }
        for (to, from) in indexes.enumerate() {
            put(out, width, to, self.get(from).expect("an index of these numbers"));
        }
    }
}

/// The members of one chunk, and their numbers.
#[derive(Clone, Copy, Debug)]
pub struct NumberChunk<'a> {
    /// An array or a bitset, never runs.
    pub container: Container<'a>,
    /// One for each member, in their order; or one for each position.
    pub numbers: Numbers<'a>,
    /// Whether each of the 65,536 positions has a number, which is 0 where there is no member.
    /// [`Numbers::Ones`] never do.
    pub by_position: bool,
}

impl<'a> NumberChunk<'a> {
    pub const EMPTY: Self =
        Self { container: Container::EMPTY, numbers: Numbers::Ones, by_position: false };

    pub fn get(self, position: u16) -> Option<i64> {
        let (index, is_member) = self.finder().find(position.into());
        self.numbers.get(index).filter(|_| is_member)
    }

    /// Visits each member's position and number, ascending.
    #[inline]
    pub fn for_each(self, mut visit: impl FnMut(u16, i64)) {
        let mut rank = 0;
        self.container.for_each(|position| {
            let index = if self.by_position { position as usize } else { rank };
            if let Some(number) = self.numbers.get(index) {
                visit(position as u16, number);
            }
            rank += 1;
        });
    }

    pub fn finder(self) -> Finder<'a> {
        Finder { container: self.container, by_position: self.by_position, passed: 0, rank: 0 }
    }
}

/// Finds the numbers of positions that ascend, going on from the last one each time.
pub struct Finder<'a> {
    container: Container<'a>,
    by_position: bool,
    /// `rank` members lie before the position `passed`.
    passed: u64,
    rank: usize,
}

impl Finder<'_> {
    /// The index at which the number of `position` is or would go, and whether it is a member.
    #[inline]
    pub fn find(&mut self, position: u64) -> (usize, bool) {
        /// In a batch the next member is mostly near, and a search would take longer.
        const NEAR: usize = 16;
        match self.container {
            Container::Array(members) => {
                let rest = &members[self.rank..];
                let is_before =
                    |at: usize| rest.get(at).is_some_and(|m| u64::from(m.get()) < position);
                self.rank += if is_before(NEAR) {
                    rest.len() - members_from(rest, position).len()
                } else {
                    (0..NEAR).take_while(|&at| is_before(at)).count()
                };
                (self.rank, members.get(self.rank).is_some_and(|m| u64::from(m.get()) == position))
            }
            _ if self.by_position => (position as usize, self.container.contains(position)),
            _ => {
                let bits = self.container.as_bytes();
                if position > self.passed {
                    let between = Span { first: self.passed, last: position - 1 };
                    self.rank += plain::count(bits, between) as usize;
                    self.passed = position;
                }
                (self.rank, plain::get(bits, position))
            }
        }
    }
}
