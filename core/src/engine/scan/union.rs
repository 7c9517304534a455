//! A shortcut for the union of many sparse keys whose containers are small, such as sorted runs.
//!
//! Merging their directories and handing each container to the operators costs several times as
//! much as painting it. So each key paints several chunks in turn, straight into one wide row.

use super::reader::Reader;
use crate::engine::ops::{Algebra, Bits};
use crate::engine::plan::{Opened, Plan, Reading};
use crate::format::container::Container;
use crate::kernels::Op;
use crate::span::{CHUNK_BYTES, chunk_of};
use crate::{Bitmap, Damage};

/// A wider row would make a short page of members paint much that it does not need.
const WIDEST_TILE: usize = 8 * CHUNK_BYTES;
/// Every chunk gets a row, which pays only if the average one has this many containers.
const LEAST_CONTAINERS: u64 = 16;
/// Larger containers outweigh their handling, and the operators read bitsets faster.
const MOST_PAYLOAD: u64 = 512;

/// The width of the tiles, at most `widest`, if the shortcut suits these outputs and sources.
pub fn tile_for(outputs: &[Plan], sources: &[Opened], widest: usize) -> Option<usize> {
    let [Plan::Fold(Op::Or, operands), ..] = outputs else { return None };
    // No two outputs share a source. So if the first takes them all, any other output is a
    // constant, and needs no reader.
    let is_each_source = operands.len() == sources.len()
        && operands.iter().enumerate().all(|(index, plan)| *plan == Plan::Source(index));
    if !is_each_source || widest < CHUNK_BYTES {
        return None;
    }
    let (mut containers, mut payload, mut chunks) = (0, 0, 0);
    for source in sources {
        let (Bitmap::Sparse(sparse), Reading::Bits) = (source.bitmap, source.reading) else {
            return None;
        };
        containers += sparse.containers();
        payload += sparse.members_len() as u64;
        chunks = chunks.max(chunk_of(source.ids().last) + 1);
    }
    // Each tile asks every key, so with many keys a fair share of them must have something in it.
    let least = LEAST_CONTAINERS.max(sources.len() as u64 / 32);
    let suits = containers / least >= chunks && payload <= containers * MOST_PAYLOAD;
    suits.then_some(widest.min(WIDEST_TILE))
}

/// The union of all `readers` in a tile of whole chunks from the id `first` on. An error holds the
/// number of the damaged source.
pub fn of_all<'a>(
    readers: &mut [Reader<'a>],
    first: u64,
    algebra: Algebra<'a>,
) -> Result<Bits<'a>, (usize, Damage)> {
    let mut row = algebra.scratch.zeroed(algebra.len);
    let (chunks, start) = (row.as_chunks_mut::<CHUNK_BYTES>().0, chunk_of(first));
    let (wanted, mut any) = (start..start + chunks.len() as u64, false);
    // Long arrays are set aside, and painted together at the end, which is quicker.
    let mut arrays = vec![Vec::new(); chunks.len()];
    for (source, reader) in readers.iter_mut().enumerate() {
        let paint = |chunk: u64, container: Container<'a>| {
            let index = (chunk - start) as usize;
            any = true;
            match container {
                Container::Array(members) if members.len() > 8 => arrays[index].push(container),
                _ => container.paint(Op::Or, &mut chunks[index], 0),
            }
        };
        reader.for_each_container(wanted.clone(), paint).map_err(|damage| (source, damage))?;
    }
    chunks.iter_mut().zip(&arrays).for_each(|(out, arrays)| Container::paint_union(arrays, out));
    Ok(Bits::computed(row, any))
}
