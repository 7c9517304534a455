//! Tells the three encodings apart, and seals their headers.

use crate::Damage;

/// Sixteen bytes that open a format. Either half marks a value as ours, so that a stray `SETBIT`
/// in the other is reported instead of turning the value into a plain bitmap.
pub type Signature = [u8; 16];

pub const SPARSE_SIGNATURE: Signature = *b"\x89BMROAR\n\xd3\x5e\x1c\xa7\x64\xf0\x9b\x2d";
pub const BLOOM_SIGNATURE: Signature = *b"\x89BMBLOM\n\x4a\xe1\x97\x38\xbc\x05\x72\xce";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Encoding {
    Plain,
    Sparse,
    Bloom,
}

impl Encoding {
    pub fn of(bytes: &[u8]) -> Self {
        let bears = |signature: &Signature| {
            bytes.get(..8) == Some(&signature[..8]) || bytes.get(8..16) == Some(&signature[8..])
        };
        if bears(&SPARSE_SIGNATURE) {
            Self::Sparse
        } else if bears(&BLOOM_SIGNATURE) {
            Self::Bloom
        } else {
            Self::Plain
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Plain => "plain",
            Self::Sparse => "sparse",
            Self::Bloom => "bloom",
        }
    }
}

/// The low 32 bits of XXH3-64, which guard each header.
pub(crate) fn checksum(bytes: &[u8]) -> u32 {
    twox_hash::XxHash3_64::oneshot(bytes) as u32
}

/// Every header is its signature, a 16-bit version, its own fields, and a checksum of all that.
pub(crate) fn seal_header(header: &mut [u8]) {
    let (fields, sum) = header.split_at_mut(header.len() - 4);
    sum.copy_from_slice(&checksum(fields).to_le_bytes());
}

/// Returns the first `len` bytes if they are a sealed header of the given format and version.
pub(crate) fn open_header<'a>(
    bytes: &'a [u8],
    len: usize,
    signature: &Signature,
    version: u16,
) -> Result<&'a [u8], Damage> {
    let header = bytes.get(..len).ok_or(Damage("its header is cut short"))?;
    let (fields, sum) = header.split_at(len - 4);
    if !fields.starts_with(signature) {
        return Err(Damage("its signature was altered"));
    }
    if fields[16..18] != version.to_le_bytes() {
        return Err(Damage("its format version is unknown (altered, or from a newer bitmill)"));
    }
    if sum != checksum(fields).to_le_bytes() {
        return Err(Damage("its header does not match its checksum"));
    }
    Ok(header)
}

pub(crate) const WRONG_LENGTH: Damage = Damage("its length is not the one recorded in its header");
