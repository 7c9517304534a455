//! `SCANDUMP` and `LOADCHUNK`.
//!
//! The first chunk is a manifest: the filter's header and a digest of its whole value. The others
//! are the bytes after the header, in order. A value being loaded has a header that says so, and
//! keeps the manifest at its end until the digest has matched.

use std::hash::Hasher;

use twox_hash::XxHash3_64;
use zerocopy::little_endian::{U16, U64};
use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

use super::Filter;
use super::layout::{HEADER_LEN, Header};
use crate::{Buffer, Damage, Encoding, Error, Limits, Result, error, refuse};

pub const CHUNK_LEN: usize = 16 << 20;
/// The cursor that comes with the manifest. Each later one is 1 more than the bytes sent so far.
pub const MANIFEST_CURSOR: i64 = 1;

const SIGNATURE: [u8; 8] = *b"\x89BMDUMP\n";
const VERSION: u16 = 1;

#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub struct Manifest {
    signature: [u8; 8],
    version: U16,
    digest: U64,
    header: Header,
}

pub(super) const MANIFEST_LEN: usize = size_of::<Manifest>();

fn bad_data() -> Error {
    error!(Data, "received bad data")
}

/// The chunk after `cursor`, and its own cursor: 0 with no bytes at the end.
pub fn scan(filter: Filter, cursor: i64) -> (i64, Vec<u8>) {
    if cursor == 0 {
        let digest = XxHash3_64::oneshot(filter.bytes).into();
        let manifest = Manifest {
            signature: SIGNATURE,
            version: VERSION.into(),
            digest,
            header: *filter.header,
        };
        return (MANIFEST_CURSOR, manifest.as_bytes().to_vec());
    }
    let sent = usize::try_from(cursor).map_or(usize::MAX, |cursor| cursor - 1);
    match filter.bytes[HEADER_LEN..].get(sent..).and_then(|rest| rest.chunks(CHUNK_LEN).next()) {
        Some(chunk) => (cursor + chunk.len() as i64, chunk.to_vec()),
        None => (0, Vec::new()),
    }
}

impl Manifest {
    /// Checks that a load may begin. It may replace nothing, or another unfinished load.
    pub fn parse(data: &[u8], existing: Option<&[u8]>, limits: &Limits) -> Result<Self> {
        existing.map(loading_header).transpose()?;
        if !data.starts_with(&SIGNATURE) {
            refuse!(
                Data,
                "received bad data: this is not a bitmill dump, and another implementation's \
                 cannot be loaded"
            );
        }
        let manifest =
            Self::read_from_bytes(data).ok().filter(|manifest| manifest.version == VERSION);
        let manifest =
            manifest.filter(|manifest| Header::parse(manifest.header.as_bytes()).is_ok());
        let manifest = manifest
            .filter(|manifest| manifest.header.size() > HEADER_LEN && manifest.header.loading == 0);
        let manifest = manifest.ok_or_else(bad_data)?;
        limits.check_growth(0, manifest.loading_size() as u64)?;
        Ok(manifest)
    }

    /// Of the value while it loads.
    pub fn loading_size(&self) -> usize {
        self.header.size() + MANIFEST_LEN
    }

    /// `out` has [`Manifest::loading_size`] bytes.
    pub fn write(&self, out: &mut [u8]) {
        self.write_to_suffix(out).expect("the size leaves room");
        let mut header = Header::new();
        header.loading = 1;
        header.seal(out);
    }
}

fn loading_header(value: &[u8]) -> Result<Header> {
    if Encoding::of(value) != Encoding::Bloom {
        return Err(Error::WRONG_TYPE);
    }
    Some(*Header::open(value)?).filter(|header| header.loading != 0).ok_or_else(bad_data)
}

/// Adds the next chunk. The last one completes the filter, if all of them match the manifest.
pub fn load(buffer: &mut impl Buffer, cursor: i64, chunk: &[u8]) -> Result<()> {
    let value = buffer.bytes();
    let mut header = loading_header(value)?;
    let manifest = Manifest::read_from_suffix(value).ok().map(|(_, manifest)| manifest);
    let manifest = manifest.filter(|manifest| manifest.loading_size() == value.len());
    let manifest = manifest.ok_or(Damage("the manifest of its dump was altered"))?;
    if chunk.is_empty() || cursor <= chunk.len() as i64 {
        return Err(bad_data());
    }
    let (start, size) = (HEADER_LEN + header.loaded.get() as usize, manifest.header.size());
    let end = start + chunk.len();
    if cursor - 1 != (end - HEADER_LEN) as i64 {
        refuse!(Data, "invalid offset - no link found");
    }
    if end > size {
        refuse!(Data, "invalid chunk - Too big for current filter");
    }
    if end == size {
        let mut digest = XxHash3_64::new();
        [manifest.header.as_bytes(), &value[HEADER_LEN..start], chunk]
            .iter()
            .for_each(|part| digest.write(part));
        if digest.finish() != manifest.digest.get() {
            refuse!(
                Data,
                "received bad data: the chunks do not match the dump's digest; did the filter \
                 change during the dump?"
            );
        }
        buffer.resize(size);
        header = manifest.header;
    } else {
        header.loaded.set((end - HEADER_LEN) as u32);
    }
    buffer.bytes_mut()[start..end].copy_from_slice(chunk);
    header.seal(buffer.bytes_mut());
    Ok(())
}
