//! `SCANDUMP` and `LOADCHUNK`.
//!
//! The first chunk of bitmill's dump is a manifest: the filter's header and a digest of its whole
//! value. The others are the bytes after the header, in order. A value being loaded has a header
//! that says so, and keeps the manifest at its end until the digest has matched.
//!
//! RedisBloom's dumps number their chunks in the same way, and are passed on to `redisbloom`.

use std::hash::Hasher;

use twox_hash::XxHash3_64;
use zerocopy::{FromBytes, IntoBytes};

use super::filter::Filter;
use super::header::{ADOPTED, FilterHeader, HEADER_LEN, MANIFEST_LEN, Manifest, NATIVE};
use super::redisbloom::{self, Description};
use crate::{Buffer, Damage, Encoding, Error, Limits, Result, error, refuse};

pub const CHUNK_LEN: usize = 16 << 20;
/// The cursor that comes with the first chunk. Each later one is 1 more than the bytes sent since.
pub const FIRST_CURSOR: i64 = 1;

const SIGNATURE: [u8; 8] = *b"\x89BMDUMP\n";
const VERSION: u16 = 1;

fn bad_data() -> Error {
    error!(Data, "received bad data")
}

/// The chunk after `cursor`, and its own cursor. The end is cursor 0 with no bytes.
pub fn scan(filter: Filter, cursor: i64) -> (i64, Vec<u8>) {
    if cursor == 0 {
        let manifest = Manifest {
            signature: SIGNATURE,
            version: VERSION.into(),
            digest: XxHash3_64::oneshot(filter.bytes).into(),
            header: *filter.header,
        };
        return (FIRST_CURSOR, manifest.as_bytes().to_vec());
    }
    let sent = usize::try_from(cursor).map_or(usize::MAX, |cursor| cursor - 1);
    match filter.bytes[HEADER_LEN..].get(sent..).and_then(|rest| rest.chunks(CHUNK_LEN).next()) {
        Some(chunk) => (cursor + chunk.len() as i64, chunk.to_vec()),
        None => (0, Vec::new()),
    }
}

/// The first chunk of a dump, checked. It gives the value that the other chunks fill.
pub struct FirstChunk(DumpOrigin);

enum DumpOrigin {
    Bitmill(Manifest),
    RedisBloom(Description),
}

impl FirstChunk {
    /// Checks that a load may begin. It may replace nothing, or another unfinished load.
    pub fn parse(chunk: &[u8], existing: Option<&[u8]>, limits: &Limits) -> Result<Self> {
        existing.map(loading_header).transpose()?;
        if chunk.starts_with(&SIGNATURE) {
            let manifest = Manifest::read_from_bytes(chunk).ok().filter(is_sound);
            let first = Self(DumpOrigin::Bitmill(manifest.ok_or_else(bad_data)?));
            limits.check_growth(0, first.size() as u64)?;
            return Ok(first);
        }
        let Some(description) = Description::parse(chunk, limits)? else {
            refuse!(
                Data,
                "received bad data: this is not a bitmill dump, nor the first chunk of a \
                 RedisBloom one"
            );
        };
        Ok(Self(DumpOrigin::RedisBloom(description)))
    }

    /// The size of the value while it loads.
    pub fn size(&self) -> usize {
        match &self.0 {
            DumpOrigin::Bitmill(manifest) => manifest.header.size() + MANIFEST_LEN,
            DumpOrigin::RedisBloom(description) => description.size(),
        }
    }

    /// `out` is [`FirstChunk::size`] zeros.
    pub fn write(&self, out: &mut [u8]) {
        match &self.0 {
            DumpOrigin::Bitmill(manifest) => {
                manifest.write_to_suffix(out).expect("the size leaves room");
                let mut header = FilterHeader::new(NATIVE);
                header.loading = 1;
                header.seal(out);
            }
            DumpOrigin::RedisBloom(description) => description.write(out),
        }
    }
}

fn is_sound(manifest: &Manifest) -> bool {
    manifest.version == VERSION
        && FilterHeader::parse(manifest.header.as_bytes())
            .is_ok_and(|header| header.size() > HEADER_LEN && header.loading == 0)
}

fn loading_header(value: &[u8]) -> Result<FilterHeader> {
    if Encoding::of(value) != Encoding::Bloom {
        return Err(Error::WRONG_TYPE);
    }
    Some(*FilterHeader::open(value)?).filter(|header| header.loading != 0).ok_or_else(bad_data)
}

/// Adds the next chunk. The last one completes the filter. A refused chunk changes nothing.
pub fn load(buffer: &mut impl Buffer, cursor: i64, chunk: &[u8]) -> Result<()> {
    let header = loading_header(buffer.bytes())?;
    if chunk.is_empty() || cursor <= chunk.len() as i64 {
        return Err(bad_data());
    }
    if cursor - FIRST_CURSOR - chunk.len() as i64 != header.loaded.get().into() {
        refuse!(Data, "invalid offset - no link found");
    }
    if header.version == ADOPTED {
        redisbloom::load(buffer.bytes_mut(), header, chunk)
    } else {
        load_own(buffer, header, chunk)
    }
}

fn load_own(buffer: &mut impl Buffer, mut header: FilterHeader, chunk: &[u8]) -> Result<()> {
    let value = buffer.bytes();
    let manifest = Manifest::read_from_suffix(value).ok().map(|(_, manifest)| manifest);
    let manifest = manifest.filter(|manifest| manifest.header.size() + MANIFEST_LEN == value.len());
    let manifest = manifest.ok_or(Damage("the manifest of its dump was altered"))?;
    let (start, size) = (HEADER_LEN + header.loaded.get() as usize, manifest.header.size());
    let end = start + chunk.len();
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
