//! Gives out the space of a sparse value while it is edited in place.
//!
//! ```text
//! header | blocks ... | root | pool ->        <- newer blocks ... |
//! ```
//!
//! The server doubles a string's allocation whenever it grows past it. So the value grows seldom,
//! to a size that fills an allocation, and keeps what it does not need yet in a *pool*. The pool
//! is simply the spare room of the root, so a reader need not know of it. A block that outgrows its
//! room moves to the top of the pool. When the pool runs out, the value grows if it is still small
//! for its contents, and otherwise its blocks slide together.

use zerocopy::IntoBytes;

use super::block::Block;
use super::build::Builder;
use super::compact::Compaction;
use super::entry::Flavor;
use super::layout::{Header, ITEM_LEN, WRONG_TOTALS};
use super::read::Sparse;
use crate::Damage;
use crate::format::buffer::{Buffer, fitted_len};
use crate::limits::MAX_VALUE_LEN;
use crate::span::CHUNK_BYTES;

/// The size for a live value that is about to gain `growth` packed bytes: an eighth more for its
/// blocks to grow into, a sixteenth for the pool, and the rest of the allocation. That is at most
/// 1.49 times its packed size.
fn live_size(header: &Header, growth: usize) -> usize {
    let (packed, payload) = (header.packed_size() + growth, header.payload.get() as usize);
    // A bitmap's bitsets never grow. Any other container is at most half as large as one, so the
    // totals tell how many bytes must be in bitsets.
    let as_bitsets = header.containers.get() as usize * CHUNK_BYTES;
    let fixed = match header.flavor() {
        Flavor::Bitmap => (2 * payload).saturating_sub(as_bitsets).min(payload),
        Flavor::Numbers => 0,
    };
    fitted_len(packed + (packed - fixed) / 8 + packed / 16)
}

/// Only removals, or an older release, leave a value this large.
#[inline]
fn is_wasteful(size: usize, header: &Header) -> bool {
    size * 2 > header.packed_size() * 3 && size > live_size(header, 0)
}

/// No release leaves a sound value over 1.75 times its packed size. One that has grown so far has
/// damage that stops its compaction, and this reports it.
#[inline]
pub fn check_compaction(sparse: Sparse) -> Result<(), Damage> {
    if sparse.size() * 4 > sparse.packed_size() * 7 && is_wasteful(sparse.size(), sparse.header) {
        Compaction::plan(sparse)?;
        sparse.check_containers()?;
    }
    Ok(())
}

/// A value under edit. The header in `buffer` is stale until [`Space::finish`].
pub struct Space<'b, B> {
    pub buffer: &'b mut B,
    pub header: Header,
    /// An edit must not fail halfway. So if compaction meets damage elsewhere in the value, the
    /// edit does without it. A later one reports the damage before it changes anything.
    met_damage: bool,
}

impl<'b, B: Buffer> Space<'b, B> {
    #[inline]
    pub fn open(buffer: &'b mut B) -> Result<Self, Damage> {
        let sparse = Sparse::open(buffer.bytes())?;
        check_compaction(sparse)?;
        Ok(Self { header: *sparse.header, buffer, met_damage: false })
    }

    /// An edit that changed nothing never asks the buffer for leave to write.
    #[inline]
    pub fn finish(mut self) {
        if self.buffer.bytes().starts_with(self.header.as_bytes()) {
            return;
        }
        if is_wasteful(self.buffer.bytes().len(), &self.header) {
            self.try_to_compact(0);
        }
        self.header.seal(self.buffer.bytes_mut());
    }

    #[inline]
    fn pool(&self) -> usize {
        self.header.root().room - self.header.root().len
    }

    /// The bytes of the pool that it takes to give `block` so much room. The block that lies just
    /// above the pool grows down into it, so ids that only ascend leave no gaps.
    pub fn needed(&self, block: Block, room: usize) -> usize {
        let kept = if block.offset == self.header.root().end() { block.room } else { 0 };
        room.saturating_sub(kept).next_multiple_of(ITEM_LEN)
    }

    /// Readies the pool to give `needed` bytes to an edit that adds `growth` packed ones. Tells
    /// whether blocks have moved. It only saves space: the edit would succeed without it.
    #[inline]
    pub fn prepare(&mut self, needed: usize, growth: usize) -> bool {
        needed > self.pool()
            && self.extended_size(needed) > live_size(&self.header, growth)
            && self.try_to_compact(growth)
    }

    /// Gives `block` the length `len`. If it lacks the room, it moves, and gets `room`.
    #[inline]
    pub fn resize(&mut self, block: Block, len: usize, room: usize) -> Result<Block, Damage> {
        if len <= block.room {
            return Ok(Block { len, ..block });
        }
        if self.needed(block, room) > self.pool() {
            self.extend(room.next_multiple_of(ITEM_LEN))?;
        }
        let (root, taken) = (self.header.root(), self.needed(block, room));
        let room = taken + if block.offset == root.end() { block.room } else { 0 };
        self.header.set_root(Block { room: root.room - taken, ..root });
        self.buffer.bytes_mut().copy_within(block.used(), root.end() - taken);
        Ok(Block { offset: root.end() - taken, len, room })
    }

    /// The root, with room for one more page.
    pub fn roomy_root(&mut self) -> Result<Block, Damage> {
        if self.pool() == 0 {
            self.extend(ITEM_LEN)?;
        }
        Ok(self.header.root())
    }

    /// Where the root goes when the value grows: at its end, unless it is there already.
    fn extended_root(&self) -> usize {
        let (root, size) = (self.header.root(), self.buffer.bytes().len());
        if root.end() + ITEM_LEN > size { root.offset } else { size }
    }

    fn extended_size(&self, pool: usize) -> usize {
        fitted_len(self.extended_root() + self.header.root().len + pool)
    }

    /// Grows the value, to have a pool of at least `pool` bytes.
    #[cold]
    fn extend(&mut self, pool: usize) -> Result<(), Damage> {
        let (old, offset, size) =
            (self.header.root(), self.extended_root(), self.extended_size(pool));
        if offset + old.len + pool > size {
            return Err(Damage("it is larger than its contents allow"));
        }
        self.buffer.refit(size);
        self.buffer.bytes_mut().copy_within(old.used(), offset);
        self.header.set_root(Block { offset, len: old.len, room: size - offset });
        Ok(())
    }

    fn try_to_compact(&mut self, growth: usize) -> bool {
        self.met_damage = self.met_damage || self.compact(growth).is_err();
        !self.met_damage
    }

    /// Lays the value out anew, for contents that are about to grow by `growth` packed bytes.
    #[cold]
    fn compact(&mut self, growth: usize) -> Result<(), Damage> {
        self.header.seal(self.buffer.bytes_mut());
        let sparse = Sparse::open(self.buffer.bytes())?;
        let (compaction, packed) = (Compaction::plan(sparse)?, sparse.packed_size());
        let size = live_size(&self.header, growth);
        // The pool must last a while, or every few edits would come back here.
        if compaction.size() + packed / 32 <= size {
            self.buffer.refit(size.max(sparse.size()));
            compaction.apply(&mut self.header, self.buffer.bytes_mut(), size);
            self.buffer.refit(size);
            self.header.seal(self.buffer.bytes_mut());
            return Ok(());
        }
        // Removals have left the pages nearly empty, and only a new directory joins them.
        // The containers keep their shapes, on which the edit relies.
        let builder = Builder::copy_of(sparse, false)?;
        if builder.size() > MAX_VALUE_LEN {
            return Err(WRONG_TOTALS);
        }
        self.buffer.refit(builder.size());
        builder.write(self.header.length.get(), self.buffer.bytes_mut());
        self.header = *Sparse::open(self.buffer.bytes())?.header;
        Ok(())
    }
}
