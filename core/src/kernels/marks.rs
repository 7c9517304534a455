//! Sets the bits of many lists of positions at once, by way of a table with a byte for each.
//!
//! Setting a bit takes two loads, a shift and a store, and waits for the last write to its byte.
//! Marking a byte takes one store, and is 2.5 times as fast. The table is packed into bits once.

use fearless_simd::{dispatch, prelude::*, u8x64};
use zerocopy::IntoBytes;
use zerocopy::little_endian::U16;

use super::level::{Kernels, Level};
use super::line::LINE;
use super::prefetch::prefetch;
use crate::span::{CHUNK_BYTES, CHUNK_IDS};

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
        lists.into_iter().for_each(|list| mark(&mut table, list));
        dispatch!(self.simd, simd => pack(simd, &table, chunk));
    }
}

/// Marks each position with its lowest three bits flipped. Packing puts a line's first byte in a
/// number's lowest bit, and Redis starts from each byte's highest.
#[inline(always)]
fn mark(table: &mut MarkTable, list: &[U16]) {
    let bytes = list.as_bytes();
    let (groups, rest) = list.as_chunks::<16>();
    for (index, group) in groups.iter().enumerate() {
        // The key's next container most likely follows this one.
        prefetch(bytes, bytes.len() + index * size_of_val(group));
        for pair in group.as_bytes().as_chunks().0 {
            let pair = u32::from_le_bytes(*pair) ^ 0x0007_0007;
            table.0[usize::from(pair as u16)] = 0xff;
            table.0[(pair >> 16) as usize] = 0xff;
        }
    }
    rest.iter().for_each(|position| table.0[usize::from(position.get() ^ 7)] = 0xff);
}

#[inline(always)]
fn pack<S: Simd>(simd: S, table: &MarkTable, chunk: &mut [u8; CHUNK_BYTES]) {
    for (marks, word) in table.0.as_chunks::<LINE>().0.iter().zip(chunk.as_chunks_mut().0) {
        let bits = u8x64::load_array_ref(simd, marks).simd_eq(0xff).to_bitmask();
        *word = (u64::from_le_bytes(*word) | bits).to_le_bytes();
    }
}
