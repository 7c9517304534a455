//! Writes one bitmap in another system's format.

use super::stepwise::Stepwise;
use crate::engine::{Answer, Estimate, Planner, Read};
use crate::format::container::Container;
use crate::format::portable::{Format, Text, Writer};
use crate::limits::Cost;
use crate::span::CHUNK_BYTES;
use crate::{Bitmap, Result, cost};

/// The most that a container takes besides its members, when it has a bucket to itself.
const FRAMING_LEN: usize = 22;

/// The planner's only key in another system's format, or nil if it is missing.
pub fn export(planner: &Planner, format: Format, text: Text) -> Result<Read> {
    let Some(bitmap) = planner.keys[0].value else { return Ok(Answer::Nil.into()) };
    format.check_highest(bitmap.last()?.unwrap_or(0))?;
    let cost = export_cost(bitmap, text);
    planner.limits.check_new_bytes(cost.new_bytes)?;
    let (mut writer, mut next) = (Writer::default(), 0);
    Ok(Stepwise::read(Estimate::exactly(cost.work), move |bitmap| {
        let Some(end) = export_some(bitmap, next, &mut writer)? else {
            return Ok(Some(text.encode(std::mem::take(&mut writer).finish(format)?).into()));
        };
        next = end;
        Ok(None)
    }))
}

/// Writes some containers from the chunk `next` on, and returns where to go on if there may be more.
fn export_some(bitmap: Bitmap, mut next: u64, writer: &mut Writer) -> Result<Option<u64>> {
    const STEP_BYTES: usize = 8 * CHUNK_BYTES;
    const CONTAINER_BYTES: usize = 32;
    let (mut cursor, mut written) = (None, 0);
    while written < STEP_BYTES {
        let found = match bitmap {
            Bitmap::Plain(bytes) => bytes
                .chunks(CHUNK_BYTES)
                .nth(next as usize)
                .map(|bytes| (next, Container::Bitset(bytes))),
            Bitmap::Sparse(sparse) => cursor
                .get_or_insert_with(|| sparse.cursor())
                .seek(next)?
                .map(|slot| (slot.chunk, slot.container)),
        };
        let Some((chunk, container)) = found else { return Ok(None) };
        writer.push(chunk, container);
        (next, written) = (chunk + 1, written + CONTAINER_BYTES + container.byte_len());
    }
    Ok(Some(next))
}

/// What an export takes at most. It reads none of the members.
pub fn export_cost(bitmap: Bitmap, text: Text) -> Cost {
    let (containers, payload) = match bitmap {
        Bitmap::Plain(bytes) => (bytes.len().div_ceil(CHUNK_BYTES), bytes.len()),
        Bitmap::Sparse(sparse) => (sparse.containers() as usize, sparse.payload_len()),
    };
    let len = containers * FRAMING_LEN + payload;
    let text_len = text.len_for(len);
    let work = containers as u64 * cost::EXPORTED_CONTAINER
        + payload as u64 * cost::EXPORTED_BYTE
        + text_len as u64 * cost::ENCODED_BYTE;
    Cost { work, new_bytes: len.max(text_len) }
}
