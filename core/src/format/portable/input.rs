//! Takes numbers from the front of untrusted bytes.

use std::fmt;

use zerocopy::{FromBytes, Immutable, KnownLayout};

/// Why bytes are not in a format. It allocates nothing, so trying every format is cheap.
#[derive(Clone, Copy, Debug)]
pub enum Flaw {
    Said(&'static str),
    /// So many bytes follow the end.
    Surplus(usize),
    /// The text holds a byte outside its alphabet.
    Character(u8),
}

impl From<&'static str> for Flaw {
    fn from(why: &'static str) -> Self {
        Self::Said(why)
    }
}

impl fmt::Display for Flaw {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Said(why) => f.write_str(why),
            Self::Surplus(len) => write!(f, "{len} bytes follow its end"),
            Self::Character(byte) => write!(f, "its text holds '{}'", byte.escape_ascii()),
        }
    }
}

pub const CUT_SHORT: Flaw = Flaw::Said("it is cut short");

#[inline]
pub fn ensure(is_sound: bool, otherwise: &'static str) -> Result<(), Flaw> {
    if is_sound { Ok(()) } else { Err(otherwise.into()) }
}

/// The bytes that are still to be read. Numbers are little-endian.
#[derive(Clone, Copy)]
pub struct Input<'a>(pub &'a [u8]);

impl<'a> Input<'a> {
    #[inline]
    pub fn items<T: FromBytes + Immutable + KnownLayout>(
        &mut self,
        count: usize,
    ) -> Result<&'a [T], Flaw> {
        let (items, rest) = <[T]>::ref_from_prefix_with_elems(self.0, count).or(Err(CUT_SHORT))?;
        self.0 = rest;
        Ok(items)
    }

    #[inline]
    pub fn array<const N: usize>(&mut self) -> Result<[u8; N], Flaw> {
        Ok(self.items(1)?[0])
    }

    pub fn u8(&mut self) -> Result<u8, Flaw> {
        self.array().map(u8::from_le_bytes)
    }

    #[inline]
    pub fn u16(&mut self) -> Result<u16, Flaw> {
        self.array().map(u16::from_le_bytes)
    }

    #[inline]
    pub fn u32(&mut self) -> Result<u32, Flaw> {
        self.array().map(u32::from_le_bytes)
    }

    pub fn u64(&mut self) -> Result<u64, Flaw> {
        self.array().map(u64::from_le_bytes)
    }

    /// Unsigned LEB128: seven bits a byte, lowest first. No length or count needs a tenth byte.
    pub fn varint(&mut self) -> Result<u64, Flaw> {
        let mut number = 0;
        for shift in (0..63).step_by(7) {
            let byte = self.u8()?;
            number |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Ok(number);
            }
        }
        Err("one of its lengths is impossibly large".into())
    }

    pub fn end(self) -> Result<(), Flaw> {
        if self.0.is_empty() { Ok(()) } else { Err(Flaw::Surplus(self.0.len())) }
    }
}
