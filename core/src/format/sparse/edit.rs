//! Changes one container of a sparse value in place.

use zerocopy::IntoBytes;

use super::encode::{Draft, encode};
use super::layout::{
    Block, Entry, Header, ITEM_LEN, Kind, OUT_OF_BOUNDS, PAGE_ENTRIES, Page, Shape, roomy,
};
use super::{Builder, Sparse};
use crate::format::container::{Container, Run, members_from};
use crate::format::plain;
use crate::kernels::{LINE, prefetch};
use crate::limits::MAX_VALUE_LEN;
use crate::span::{CHUNK_BYTES, CHUNK_IDS, Span, chunk_of};
use crate::{Buffer, Damage};

const PAGE_LEN: usize = PAGE_ENTRIES * ITEM_LEN;

/// Where a chunk's entry is, or would go.
#[derive(Clone, Copy, Default)]
struct Place {
    page_index: usize,
    /// `None` if the directory is empty.
    page: Option<Page>,
    entry_index: usize,
    entry: Option<Entry>,
}

/// The header in the buffer is stale until [`Editor::finish`].
pub struct Editor<'b, B> {
    buffer: &'b mut B,
    header: Header,
    met_damage: bool,
}

impl<'b, B: Buffer> Editor<'b, B> {
    pub fn open(buffer: &'b mut B) -> Result<Self, Damage> {
        let header = *Sparse::open(buffer.bytes())?.header;
        let mut editor = Self { buffer, header, met_damage: false };
        editor.compact_if_wasteful()?;
        Ok(editor)
    }

    pub fn finish(mut self) {
        self.tidy();
        self.header.seal(self.buffer.bytes_mut());
    }

    /// Part of the edit is made, so the rest must be too. If compaction meets damage elsewhere in
    /// the value, the next edit tries again before it changes anything, and reports it.
    fn tidy(&mut self) {
        self.met_damage = self.met_damage || self.compact_if_wasteful().is_err();
    }

    /// Makes the plain length reach `id`, and tells whether it grew.
    pub fn reach(&mut self, id: u64) -> bool {
        let grows = id / 8 >= self.header.length.get();
        if grows {
            self.header.length.set(id / 8 + 1);
        }
        grows
    }

    /// Rewrites the value once it is 1.75 times its packed size. That leaves it at 1.25 times, so
    /// the cost is spread over edits that wasted half of it.
    fn compact_if_wasteful(&mut self) -> Result<(), Damage> {
        if self.buffer.bytes().len() * 4 <= self.header.packed_size() * 7 {
            return Ok(());
        }
        self.header.seal(self.buffer.bytes_mut());
        let builder = Builder::roomy().copy_all(Sparse::open(self.buffer.bytes())?)?;
        if builder.size() > MAX_VALUE_LEN {
            return Err(Damage("its header's totals do not add up"));
        }
        self.buffer.resize(builder.size());
        builder.write(self.header.length.get(), self.buffer.bytes_mut());
        self.header = *Sparse::open(self.buffer.bytes())?.header;
        Ok(())
    }

    /// Sets or clears one id, and tells whether that changed it.
    pub fn set(&mut self, id: u64, on: bool) -> Result<bool, Damage> {
        let (chunk, position) = (chunk_of(id), id % CHUNK_IDS);
        self.tidy();
        let place = self.locate(chunk)?;
        let Some(entry) = place.entry else {
            if on {
                self.insert(place, Entry::inline(chunk, &(position as u16).to_le_bytes()))?;
            }
            return Ok(on);
        };
        let container = entry.container(self.buffer.bytes())?;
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
                self.insert_item(entry.block(), index, &member, CHUNK_BYTES)?
            }
            (Kind::Array, Kind::Array) => self.remove_item(entry.block(), index, 2),
            (Kind::Bitset, Kind::Bitset) if u64::from(shape.count) < CHUNK_IDS => {
                let at = entry.block().offset + position as usize / 8;
                self.buffer.bytes_mut()[at] ^= plain::mask(position);
                entry.block()
            }
            _ => {
                return self.rewrite(place, chunk, &[Run::new(Span::single(id))], on).map(|_| true);
            }
        };
        self.replace(place, entry, Entry::stored(chunk, shape, block))?;
        Ok(true)
    }

    /// Sets or clears the ascending `runs` of one chunk, and returns how many ids that changed.
    pub fn set_runs(&mut self, chunk: u64, runs: &[Run], on: bool) -> Result<u64, Damage> {
        // Moving half an array a few times is cheaper than decoding it once.
        const FEW: u64 = 8;
        if Container::Runs(runs).count() > FEW {
            self.tidy();
            return self.rewrite(self.locate(chunk)?, chunk, runs, on);
        }
        let base = Span::of_chunk(chunk).first;
        let mut positions = runs.iter().flat_map(|run| run.span().first..=run.span().last);
        positions.try_fold(0, |changed, at| Ok(changed + u64::from(self.set(base + at, on)?)))
    }

    fn rewrite(&mut self, place: Place, chunk: u64, runs: &[Run], on: bool) -> Result<u64, Damage> {
        let old = place.entry.as_ref().map(|entry| entry.container(self.buffer.bytes()));
        let mut payload = Vec::new();
        let mut draft = Draft::default();
        let shape =
            encode(draft.changed(old.unwrap_or(Ok(Container::EMPTY))?, runs, on), &mut payload);
        let new = match shape.kind() {
            Kind::Inline => (shape.count > 0).then(|| Entry::inline(chunk, &payload)),
            _ => {
                let old_block = place.entry.map(|entry| entry.block()).unwrap_or_default();
                let block =
                    self.resize(Block { len: 0, ..old_block }, payload.len(), 4, CHUNK_BYTES)?;
                self.put(block.offset, &payload);
                Some(Entry::stored(chunk, shape, block))
            }
        };
        match (place.entry, new) {
            (Some(old), Some(new)) => self.replace(place, old, new)?,
            (Some(old), None) => self.remove(place, old)?,
            (None, Some(new)) => self.insert(place, new)?,
            (None, None) => {}
        }
        Ok(shape.count.abs_diff(place.entry.map_or(0, |entry| entry.count())).into())
    }

    fn locate(&self, chunk: u64) -> Result<Place, Damage> {
        let bytes = self.buffer.bytes();
        let root: &[Page] = self.header.root().items(bytes)?;
        let page_index = root.partition_point(|page| page.first_chunk() <= chunk).saturating_sub(1);
        let Some(&page) = root.get(page_index) else { return Ok(Place::default()) };
        let entries = page.entries(bytes)?;
        // Where no chunk is missing, the place is known without a search.
        let guess = chunk.wrapping_sub(page.first_chunk()) as usize;
        let entry_index = if entries.get(guess).is_some_and(|entry| entry.chunk() == chunk) {
            guess
        } else {
            prefetch_all(entries.as_bytes());
            entries.partition_point(|entry| entry.chunk() < chunk)
        };
        let entry = entries.get(entry_index).filter(|entry| entry.chunk() == chunk).copied();
        Ok(Place { page_index, page: Some(page), entry_index, entry })
    }

    fn replace(&mut self, place: Place, old: Entry, new: Entry) -> Result<(), Damage> {
        let mut page = place.page.ok_or(OUT_OF_BOUNDS)?;
        self.put(page.block().offset + place.entry_index * ITEM_LEN, new.as_bytes());
        page.count.set(page.count.get().wrapping_add(new.count()).wrapping_sub(old.count()));
        self.put(self.header.root().offset + place.page_index * ITEM_LEN, page.as_bytes());
        self.tally_in(new);
        self.tally_out(old);
        Ok(())
    }

    fn insert(&mut self, place: Place, entry: Entry) -> Result<(), Damage> {
        let Place { mut page_index, mut entry_index, .. } = place;
        let mut block = match place.page {
            Some(page) => page.block(),
            None => self.add_page(0)?,
        };
        if block.len == PAGE_LEN {
            // Ids that only ascend leave full pages behind them; others split a page evenly.
            let is_last = page_index + 1 == self.header.pages.get() as usize;
            let appends = is_last && entry_index == PAGE_ENTRIES;
            let kept = if appends { PAGE_ENTRIES } else { PAGE_ENTRIES / 2 };
            let mut upper = self.add_page(page_index + 1)?;
            upper = self.resize(upper, PAGE_LEN, ITEM_LEN, PAGE_LEN)?;
            (block.len, upper.len) = (kept * ITEM_LEN, PAGE_LEN - kept * ITEM_LEN);
            let moved = block.offset + block.len..block.offset + PAGE_LEN;
            self.buffer.bytes_mut().copy_within(moved, upper.offset);
            if entry_index < kept {
                self.record_page(page_index + 1, upper)?;
            } else {
                self.record_page(page_index, block)?;
                (page_index, entry_index, block) = (page_index + 1, entry_index - kept, upper);
            }
        }
        let block = self.insert_item(block, entry_index, entry.as_bytes(), PAGE_LEN)?;
        self.tally_in(entry);
        self.record_page(page_index, block)
    }

    fn remove(&mut self, place: Place, entry: Entry) -> Result<(), Damage> {
        let page = place.page.ok_or(OUT_OF_BOUNDS)?;
        let block = self.remove_item(page.block(), place.entry_index, ITEM_LEN);
        self.tally_out(entry);
        if block.len > 0 {
            return self.record_page(place.page_index, block);
        }
        let root = self.remove_item(self.header.root(), place.page_index, ITEM_LEN);
        self.header.set_root(root);
        Ok(())
    }

    /// Opens a place in the root for [`Editor::record_page`], and returns the page's empty block.
    fn add_page(&mut self, index: usize) -> Result<Block, Damage> {
        let root = self.insert_item(self.header.root(), index, &[0; ITEM_LEN], usize::MAX)?;
        self.header.set_root(root);
        Ok(Block::default())
    }

    fn record_page(&mut self, index: usize, block: Block) -> Result<(), Damage> {
        let entries: &[Entry] = block.items(self.buffer.bytes())?;
        let page = Page::new(entries[0].chunk(), block, entries.iter().map(Entry::count).sum());
        self.put(self.header.root().offset + index * ITEM_LEN, page.as_bytes());
        Ok(())
    }

    fn tally_in(&mut self, entry: Entry) {
        self.header.containers += 1;
        self.header.count += u64::from(entry.count());
        self.header.payload += entry.block().len as u32;
    }

    /// Saturates, because a damaged entry may claim more than the header does.
    fn tally_out(&mut self, entry: Entry) {
        let Header { containers, count, payload, .. } = &mut self.header;
        containers.set(containers.get().saturating_sub(1));
        count.set(count.get().saturating_sub(entry.count().into()));
        payload.set(payload.get().saturating_sub(entry.block().len as u32));
    }

    fn insert_item(
        &mut self,
        old: Block,
        index: usize,
        item: &[u8],
        most: usize,
    ) -> Result<Block, Damage> {
        let block = self.resize(old, old.len + item.len(), item.len(), most)?;
        let at = block.offset + index * item.len();
        self.buffer.bytes_mut().copy_within(at..block.offset + old.len, at + item.len());
        self.put(at, item);
        Ok(block)
    }

    fn remove_item(&mut self, block: Block, index: usize, item_len: usize) -> Block {
        let at = block.offset + index * item_len;
        self.buffer.bytes_mut().copy_within(at + item_len..block.offset + block.len, at);
        Block { len: block.len - item_len, ..block }
    }

    /// Gives `block` the length `len`. If it lacks the room, it moves to the end of the value.
    fn resize(
        &mut self,
        block: Block,
        len: usize,
        item_len: usize,
        most: usize,
    ) -> Result<Block, Damage> {
        if len <= block.room {
            return Ok(Block { len, ..block });
        }
        let end = self.buffer.bytes().len();
        let offset = if block.offset + block.room == end { block.offset } else { end };
        let room = roomy(len, item_len, most);
        if offset + room > MAX_VALUE_LEN {
            return Err(Damage("it is larger than its contents allow"));
        }
        self.buffer.resize(offset + room);
        self.buffer.bytes_mut().copy_within(block.offset..block.offset + block.len, offset);
        Ok(Block { offset, len, room })
    }

    fn put(&mut self, offset: usize, bytes: &[u8]) {
        self.buffer.bytes_mut()[offset..][..bytes.len()].copy_from_slice(bytes);
    }
}

/// A binary search would wait for each cache line in turn, and an insertion moves half of them.
fn prefetch_all(bytes: &[u8]) {
    (0..bytes.len()).step_by(LINE).for_each(|offset| prefetch(bytes, offset));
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
