//! The first 55 bytes of a filter, and the manifest that carries them in a dump.

use zerocopy::little_endian::{F64, U16, U32, U64};
use zerocopy::{FromBytes, FromZeros, Immutable, IntoBytes, KnownLayout};

use crate::Damage;
use crate::format::signature::{
    BLOOM_SIGNATURE, Signature, WRONG_LENGTH, open_header, seal_header,
};

/// The format of every filter that bitmill creates.
pub const NATIVE: u16 = 1;
/// The format of a filter that begins with layers adopted from RedisBloom.
pub const ADOPTED: u16 = 2;

/// Redis puts 9 bytes of its own before a string of 64 KiB or more, so with 55 here each block of
/// a large filter is exactly one cache line.
pub const HEADER_LEN: usize = size_of::<FilterHeader>();
const _: () = assert!(HEADER_LEN == 55);

#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub struct FilterHeader {
    signature: Signature,
    pub version: U16,
    /// This is 1 while `LOADCHUNK` is filling the value.
    pub loading: u8,
    /// The length of the whole value.
    size: U32,
    /// The error rate that bitmill's own layers share.
    pub error: F64,
    /// How many adds answered true.
    pub items: U64,
    pub expansion: U16,
    /// How many layers the table lists. Adopted ones are not among them.
    pub layers: U16,
    pub table_checksum: U32,
    /// While loading, how many bytes of chunks have arrived.
    pub loaded: U32,
    checksum: U32,
}

impl FilterHeader {
    pub fn new(version: u16) -> Self {
        Self { signature: BLOOM_SIGNATURE, version: version.into(), ..Self::new_zeroed() }
    }

    /// Checks the header alone.
    #[inline]
    pub fn parse(bytes: &[u8]) -> Result<&Self, Damage> {
        let is_adopted = Self::ref_from_prefix(bytes).is_ok_and(|(it, _)| it.version == ADOPTED);
        let version = if is_adopted { ADOPTED } else { NATIVE };
        let header = open_header(bytes, HEADER_LEN, &BLOOM_SIGNATURE, version)?;
        Ok(Self::ref_from_bytes(header).expect("the header's own length"))
    }

    /// Checks the header and the value's length.
    #[inline]
    pub fn open(value: &[u8]) -> Result<&Self, Damage> {
        Some(Self::parse(value)?).filter(|header| header.size() == value.len()).ok_or(WRONG_LENGTH)
    }

    pub fn size(&self) -> usize {
        self.size.get() as usize
    }

    /// Writes the header to the start of `value`, recording the value's size.
    #[inline]
    pub fn seal(mut self, value: &mut [u8]) {
        self.size.set(value.len() as u32);
        let header = &mut value[..HEADER_LEN];
        header.copy_from_slice(self.as_bytes());
        seal_header(header);
    }
}

/// The first chunk of bitmill's own dump.
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub struct Manifest {
    pub signature: [u8; 8],
    pub version: U16,
    /// The XXH3-64 of the whole value.
    pub digest: U64,
    pub header: FilterHeader,
}

/// A value holds its manifest too while it loads, so a filter stays this far below the size limit.
pub const MANIFEST_LEN: usize = size_of::<Manifest>();
