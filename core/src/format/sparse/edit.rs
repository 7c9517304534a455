//! Changes one container of a sparse value in place.

use zerocopy::IntoBytes;
use zerocopy::little_endian::U16;

use super::blocks::{Blocks, Place, prefetch_all};
use super::encode::{Draft, encode, shape_of};
use super::layout::{Block, Entry, Kind, Shape};
use super::read::Sparse;
use crate::Damage;
use crate::format::buffer::Buffer;
use crate::format::container::{Container, members_from};
use crate::format::plain;
use crate::format::signature::checksum;
use crate::kernels::Op;
use crate::span::{CHUNK_BYTES, CHUNK_IDS, Span, chunk_of};

/// The header in the buffer is stale until [`Editor::finish`].
pub struct Editor<'b, B> {
    blocks: Blocks<'b, B>,
    met_damage: bool,
    /// Space in which a container is worked out, and then encoded.
    draft: Draft,
    payload: Vec<u8>,
}

impl<'b, B: Buffer> Editor<'b, B> {
    pub fn open(buffer: &'b mut B) -> Result<Self, Damage> {
        let header = *Sparse::open(buffer.bytes())?.header;
        let (draft, payload) = Default::default();
        let mut blocks = Blocks { buffer, header };
        blocks.compact_if_wasteful()?;
        Ok(Self { blocks, met_damage: false, draft, payload })
    }

    pub fn finish(mut self) {
        self.tidy();
        self.blocks.header.seal(self.blocks.buffer.bytes_mut());
    }

    /// Compacts the value in the middle of an edit, which must not fail halfway. So damage that
    /// compaction meets elsewhere is left for the next edit, which reports it before any change.
    fn tidy(&mut self) {
        self.met_damage = self.met_damage || self.blocks.compact_if_wasteful().is_err();
    }

    /// Makes the plain length reach `id`, and tells whether it grew.
    pub fn reach(&mut self, id: u64) -> bool {
        let grows = id / 8 >= self.blocks.header.length.get();
        if grows {
            self.blocks.header.length.set(id / 8 + 1);
        }
        grows
    }

    /// Sets or clears one id, and tells whether that changed it.
    pub fn set(&mut self, id: u64, on: bool) -> Result<bool, Damage> {
        let changed = self.set_one(id, on)?;
        if changed {
            self.blocks.header.restamp(id);
        }
        Ok(changed)
    }

    #[inline]
    fn set_one(&mut self, id: u64, on: bool) -> Result<bool, Damage> {
        let (chunk, position) = (chunk_of(id), id % CHUNK_IDS);
        self.tidy();
        let place = self.blocks.locate(chunk)?;
        let Some(entry) = place.entry else {
            if on {
                self.blocks
                    .insert(place, Entry::inline(chunk, &(position as u16).to_le_bytes()))?;
            }
            return Ok(on);
        };
        let container = entry.container(self.blocks.buffer.bytes())?;
        let (index, [before, member, after]) = neighbourhood(container, position);
        if member == on {
            return Ok(false);
        }
        let (Shape { count, runs }, neighbours) =
            (entry.shape(), u32::from(before) + u32::from(after));
        let shape = if on {
            Shape { count: count + 1, runs: (runs + 1).saturating_sub(neighbours) }
        } else {
            Shape { count: count - 1, runs: (runs + neighbours).saturating_sub(1) }
        };
        let block = match (entry.shape().kind(), shape.kind()) {
            (Kind::Array, Kind::Array) if on => {
                let member = (position as u16).to_le_bytes();
                self.blocks.insert_item(entry.block(), index, &member, CHUNK_BYTES)?
            }
            (Kind::Array, Kind::Array) => self.blocks.remove_item(entry.block(), index, 2),
            (Kind::Bitset, Kind::Bitset) if u64::from(shape.count) < CHUNK_IDS => {
                let at = entry.block().offset + position as usize / 8;
                self.blocks.buffer.bytes_mut()[at] ^= plain::mask(position);
                entry.block()
            }
            _ => {
                let only = [U16::new(position as u16)];
                return self.rewrite(place, chunk, Container::Array(&only), on).map(|_| true);
            }
        };
        self.blocks.replace(place, entry, Entry::stored(chunk, shape, block))?;
        Ok(true)
    }

    /// Sets or clears `changes` in one chunk, and returns how many ids that changed.
    pub fn change(&mut self, chunk: u64, changes: Container, on: bool) -> Result<u64, Damage> {
        // Moving half an array a few times is cheaper than decoding it once.
        const FEW: u64 = 8;
        if changes.count() <= FEW {
            let base = Span::of_chunk(chunk).first;
            let mut ids = changes.runs().flat_map(|run| base + run.first..=base + run.last);
            return ids.try_fold(0, |changed, id| Ok(changed + u64::from(self.set(id, on)?)));
        }
        let changed = self.change_many(chunk, changes, on)?;
        if changed > 0 {
            self.blocks.header.restamp(chunk ^ u64::from(checksum(changes.as_bytes())));
        }
        Ok(changed)
    }

    fn change_many(&mut self, chunk: u64, changes: Container, on: bool) -> Result<u64, Damage> {
        self.tidy();
        let place = self.blocks.locate(chunk)?;
        if let Some(old) = place.entry.filter(|entry| entry.shape().kind() == Kind::Bitset) {
            old.container(self.blocks.buffer.bytes())?;
            let bits = &mut self.blocks.buffer.bytes_mut()[old.block().used()];
            changes.paint(Op::setting(on), bits, 0);
            let shape = shape_of(Container::Bitset(bits));
            if shape.kind() == Kind::Bitset {
                self.blocks.replace(place, old, Entry::stored(chunk, shape, old.block()))?;
                return Ok(shape.count.abs_diff(old.count()).into());
            }
        }
        self.rewrite(place, chunk, changes, on)
    }

    fn rewrite(
        &mut self,
        place: Place,
        chunk: u64,
        changes: Container,
        on: bool,
    ) -> Result<u64, Damage> {
        let old = place.entry.as_ref().map(|entry| entry.container(self.blocks.buffer.bytes()));
        let changed = self.draft.changed(old.unwrap_or(Ok(Container::EMPTY))?, changes, on);
        self.payload.clear();
        let shape = encode(changed, &mut self.payload);
        let new = match shape.kind() {
            Kind::Inline => (shape.count > 0).then(|| Entry::inline(chunk, &self.payload)),
            _ => {
                let old_block = place.entry.map(|entry| entry.block()).unwrap_or_default();
                let block = self.blocks.resize(
                    Block { len: 0, ..old_block },
                    self.payload.len(),
                    4,
                    CHUNK_BYTES,
                )?;
                self.blocks.buffer.bytes_mut()[block.used()].copy_from_slice(&self.payload);
                Some(Entry::stored(chunk, shape, block))
            }
        };
        match (place.entry, new) {
            (Some(old), Some(new)) => self.blocks.replace(place, old, new)?,
            (Some(old), None) => self.blocks.remove(place, old)?,
            (None, Some(new)) => self.blocks.insert(place, new)?,
            (None, None) => {}
        }
        Ok(shape.count.abs_diff(place.entry.map_or(0, |entry| entry.count())).into())
    }
}

/// Whether the position before `position`, itself and the one after are members; and for an
/// array, the index where it belongs.
fn neighbourhood(container: Container, position: u64) -> (usize, [bool; 3]) {
    let Container::Array(members) = container else {
        let before = position > 0 && container.contains(position - 1);
        return (0, [before, container.contains(position), container.contains(position + 1)]);
    };
    prefetch_all(members.as_bytes());
    let index = members.len() - members_from(members, position).len();
    let holds = |at: usize, wanted| members.get(at).is_some_and(|m| u64::from(m.get()) == wanted);
    let member = holds(index, position);
    let before = holds(index.wrapping_sub(1), position.wrapping_sub(1));
    (index, [before, member, holds(index + usize::from(member), position + 1)])
}
