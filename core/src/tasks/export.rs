//! Writes one bitmap in another system's format.

use super::stepwise::Stepwise;
use crate::engine::{Answer, Estimate, Planner, Read};
use crate::format::container::Container;
use crate::format::portable::{Format, Records, Text, Writer};
use crate::limits::Cost;
use crate::span::{CHUNK_BYTES, Span};
use crate::{Bitmap, Damage, Error, Result, cost};

/// The bytes around a container that has a bucket to itself, which is the worst case: the bucket's
/// high bits (4), the header (8), the description and offset (8), and a count of runs (2).
const FRAMING_LEN: usize = 22;

/// The planner's only key in another system's format, or nil if it is missing.
pub fn export(planner: &Planner, format: Format, text: Text) -> Result<Read> {
    let Some(bitmap) = planner.keys[0].value else { return Ok(Answer::Nil.into()) };
    format.check_highest(bitmap.last()?.unwrap_or(0))?;
    let cost = export_cost(bitmap, text);
    planner.limits.check_new_bytes(cost.new_bytes)?;
    let (mut writer, mut next) = (Writer::default(), 0);
    // The containers are written, then framed, and then perhaps turned into text.
    Ok(Stepwise::read(Estimate::exactly(cost.work), 3 * cost.new_bytes, move |bitmap| {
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

/// The members of the planner's only key with their numbers, or nil if it is missing.
pub fn export_numbers(planner: &Planner, text: Text) -> Result<Read> {
    const STEP_RECORDS: u64 = 8192;
    let Some(bitmap) = planner.keys[0].value else { return Ok(Answer::Nil.into()) };
    let key = bitmap.numbers().ok_or_else(Error::not_numbers)?;
    let (decimals, count) = (key.decimals(), key.sparse().count() as usize);
    let (len, text_len) = (Records::len_for(count), text.len_for(Records::len_for(count)));
    planner.limits.check_new_bytes(len.max(text_len))?;
    let work = key.sparse().containers() * cost::EXPORTED_CONTAINER
        + len as u64 * cost::NEW_BYTE
        + text_len as u64 * cost::ENCODED_BYTE;
    let (mut records, mut next, mut unwritten) = (None, 0, count as u64);
    Ok(Stepwise::read(Estimate::exactly(work), len + text_len, move |bitmap| {
        let mut cursor = bitmap.numbers().ok_or_else(Error::not_numbers)?.sparse().cursor();
        let mut out = records.take().unwrap_or_else(|| Records::with_capacity(decimals, count));
        let mut written = 0;
        while let Some(slot) = cursor.seek(next)? {
            // The limits were checked against the header's count.
            unwritten =
                unwritten.checked_sub(slot.count()).ok_or(Damage("its counts do not add up"))?;
            let first = Span::of_chunk(slot.chunk).first;
            cursor
                .numbers(slot)?
                .for_each(|position, units| out.push(first + u64::from(position), units));
            (next, written) = (slot.chunk + 1, written + slot.count());
            if written >= STEP_RECORDS {
                records = Some(out);
                return Ok(None);
            }
        }
        Ok(Some(text.encode(out.into_bytes()).into()))
    }))
}

/// Estimates an export from the header alone, which does not count the members that are inline.
pub fn export_cost(bitmap: Bitmap, text: Text) -> Cost {
    let (containers, payload) = match bitmap {
        Bitmap::Plain(bytes) => (bytes.len().div_ceil(CHUNK_BYTES), bytes.len()),
        Bitmap::Sparse(sparse) => (sparse.containers() as usize, sparse.members_len()),
    };
    let len = containers * FRAMING_LEN + payload;
    let text_len = text.len_for(len);
    let work = containers as u64 * cost::EXPORTED_CONTAINER
        + payload as u64 * cost::EXPORTED_BYTE
        + text_len as u64 * cost::ENCODED_BYTE;
    Cost { work, new_bytes: len.max(text_len) }
}
