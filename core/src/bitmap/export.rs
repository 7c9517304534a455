//! Writes one bitmap in another system's format.

use super::read::Bitmap;
use crate::format::portable::{Format, Text, Writer};
use crate::limits::Cost;
use crate::span::CHUNK_BYTES;
use crate::{Limits, Result, cost};

/// The most that a container takes besides its members, when it has a bucket to itself.
const FRAMING_LEN: usize = 22;

impl Bitmap<'_> {
    /// What an export takes at most. It reads none of the members.
    pub fn export_cost(&self, text: Text) -> Cost {
        let (containers, payload) = match self {
            Self::Plain(bytes) => (bytes.len().div_ceil(CHUNK_BYTES), bytes.len()),
            Self::Sparse(sparse) => (sparse.containers() as usize, sparse.payload_len()),
        };
        let len = containers * FRAMING_LEN + payload;
        let text_len = text.len_for(len);
        let work = containers as u64 * cost::EXPORTED_CONTAINER
            + payload as u64 * cost::EXPORTED_BYTE
            + text_len as u64 * cost::ENCODED_BYTE;
        Cost { work, new_bytes: len.max(text_len) }
    }

    /// The whole export at once. A [`Writer`] makes it in steps.
    pub fn export(&self, format: Format, text: Text, limits: &Limits) -> Result<Vec<u8>> {
        format.check_highest(self.last()?.unwrap_or(0))?;
        self.export_cost(text).check(limits)?;
        let mut writer = Writer::default();
        self.for_each_chunk(|chunk, container| writer.push(chunk, container))?;
        Ok(text.encode(writer.finish(format)?))
    }
}
