//! Sets the bits of many lists of positions at once, by way of a table with a byte for each.
//!
//! Setting a bit takes two loads, a shift and a store, and waits for the last write to its byte.
//! Marking a byte takes one store, and is 2.5 times as fast. The table is packed into bits once.

use fearless_simd::{dispatch, prelude::*};
use smallvec::SmallVec;
use zerocopy::IntoBytes;
use zerocopy::little_endian::U16;

use super::level::{Kernels, Level};
use super::line::{LINE, read};
use super::prefetch::prefetch;
use crate::span::{CHUNK_BYTES, CHUNK_IDS};

/// The table is filled so many positions at a time, since the whole would not fit the nearest cache.
const BAND: usize = 16 << 10;

/// A shorter list is marked in one go, since stopping in each band costs more than it saves.
const LEAST_BANDED: usize = 256;

#[repr(align(64))]
struct MarkTable([u8; CHUNK_IDS as usize]);

impl Kernels {
    /// From so many positions up, [`Kernels::set_listed`] saves more than its table costs.
    pub fn worth_a_table(self) -> usize {
        match self.level() {
            Level::Avx512 => 3000,
            Level::Avx2 => 5000,
            Level::Neon => 12_000,
            Level::Words => usize::MAX,
        }
    }

    /// Sets the bit of every position in `lists`.
    #[inline(never)]
    pub fn set_listed<'a>(
        self,
        chunk: &mut [u8; CHUNK_BYTES],
        lists: impl IntoIterator<Item = &'a [U16]>,
    ) {
        let mut table = MarkTable([0; _]);
        let mut lists: SmallVec<[_; 32]> = lists.into_iter().map(|list| (list, 0)).collect();
        for (index, out) in chunk.as_chunks_mut::<{ BAND / 8 }>().0.iter_mut().enumerate() {
            let end = (index + 1) * BAND;
            lists
                .iter_mut()
                .for_each(|(list, marked)| *marked = mark(&mut table, list, *marked, end));
            dispatch!(self.simd, simd => pack(simd, &table.0[end - BAND..end], out));
        }
    }
}

/// Marks the positions of `list` from the index `from` on, until all below `end` are marked, and
/// gives the index that it reached.
#[inline(always)]
fn mark(table: &mut MarkTable, list: &[U16], mut from: usize, end: usize) -> usize {
    let end = if list.len() < LEAST_BANDED { usize::MAX } else { end };
    let (groups, rest) = list[from..].as_chunks::<16>();
    for group in groups {
        if usize::from(group[0].get()) >= end {
            return from;
        }
        from += group.len();
        // The key's next container most likely follows this one.
        prefetch(group.as_bytes(), size_of_val(list));
        for pair in group.as_bytes().as_chunks().0 {
            let pair = u32::from_le_bytes(*pair);
            table.0[usize::from(pair as u16)] = 0xff;
            table.0[(pair >> 16) as usize] = 0xff;
        }
    }
    rest.iter().for_each(|position| table.0[usize::from(position.get())] = 0xff);
    list.len()
}

#[inline(always)]
fn pack<S: Simd>(simd: S, marks: &[u8], out: &mut [u8]) {
    for (marks, word) in marks.as_chunks::<LINE>().0.iter().zip(out.as_chunks_mut().0) {
        // A mask has the first mark in its lowest bit, and Redis starts from each byte's highest.
        let bits = read(simd, marks).swap_bytes().to_bytes().simd_eq(0xff).to_bitmask();
        *word = (u64::from_le_bytes(*word) | bits).to_le_bytes();
    }
}
