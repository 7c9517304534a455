//! Keeps the directory and the blocks of a sparse value in order while it is edited in place.

use zerocopy::IntoBytes;

use super::build::Builder;
use super::compact::Compaction;
use super::layout::{
    Block, Entry, Header, ITEM_LEN, OUT_OF_BOUNDS, PAGE_ENTRIES, Page, WRONG_TOTALS, roomy,
};
use super::read::Sparse;
use crate::Damage;
use crate::format::buffer::Buffer;
use crate::kernels::{LINE, prefetch};
use crate::limits::MAX_VALUE_LEN;

const PAGE_LEN: usize = PAGE_ENTRIES * ITEM_LEN;

/// Where a chunk's entry is, or would go.
#[derive(Clone, Copy, Default)]
pub struct Place {
    page_index: usize,
    /// `None` if the directory is empty.
    page: Option<Page>,
    entry_index: usize,
    pub entry: Option<Entry>,
}

/// A value under edit. The header in `buffer` is stale until `header` is sealed into it.
pub struct Blocks<'b, B> {
    pub buffer: &'b mut B,
    pub header: Header,
}

#[inline]
fn is_wasteful(value: &[u8], header: &Header) -> bool {
    value.len() * 4 > header.packed_size() * 7
}

/// An edit begins by compacting a wasteful value. This finds any damage that would stop it there.
pub fn check_compaction(sparse: Sparse) -> Result<(), Damage> {
    if is_wasteful(sparse.bytes, sparse.header) {
        Compaction::plan(sparse)?;
        sparse.slots().try_for_each(|slot| slot.map(drop))?;
    }
    Ok(())
}

impl<B: Buffer> Blocks<'_, B> {
    /// Compacts the value once it is 1.75 times its packed size. That leaves it at about 1.25
    /// times, so the cost is spread over edits that wasted half of it.
    #[inline]
    pub fn compact_if_wasteful(&mut self) -> Result<(), Damage> {
        if is_wasteful(self.buffer.bytes(), &self.header) { self.compact() } else { Ok(()) }
    }

    #[cold]
    fn compact(&mut self) -> Result<(), Damage> {
        self.header.seal(self.buffer.bytes_mut());
        let sparse = Sparse::open(self.buffer.bytes())?;
        let compaction = Compaction::plan(sparse)?;
        if compaction.size() * 8 <= sparse.packed_size() * 11 {
            compaction.apply(&mut self.header, self.buffer.bytes_mut());
            self.buffer.resize(compaction.size());
            self.header.seal(self.buffer.bytes_mut());
            return Ok(());
        }
        // Removals have left the pages nearly empty, and only a new directory joins them.
        let builder = Builder::roomy().copy_all(sparse)?;
        if builder.size() > MAX_VALUE_LEN {
            return Err(WRONG_TOTALS);
        }
        self.buffer.resize(builder.size());
        builder.write(self.header.length.get(), self.buffer.bytes_mut());
        self.header = *Sparse::open(self.buffer.bytes())?.header;
        Ok(())
    }

    pub fn locate(&self, chunk: u64) -> Result<Place, Damage> {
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

    pub fn replace(&mut self, place: Place, old: Entry, new: Entry) -> Result<(), Damage> {
        let mut page = place.page.ok_or(OUT_OF_BOUNDS)?;
        self.put(page.block().offset + place.entry_index * ITEM_LEN, new.as_bytes());
        page.count.set(page.count.get().wrapping_add(new.count()).wrapping_sub(old.count()));
        self.put(self.header.root().offset + place.page_index * ITEM_LEN, page.as_bytes());
        self.tally_in(new);
        self.tally_out(old);
        Ok(())
    }

    pub fn insert(&mut self, place: Place, entry: Entry) -> Result<(), Damage> {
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

    pub fn remove(&mut self, place: Place, entry: Entry) -> Result<(), Damage> {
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

    pub fn insert_item(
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

    pub fn remove_item(&mut self, block: Block, index: usize, item_len: usize) -> Block {
        let at = block.offset + index * item_len;
        self.buffer.bytes_mut().copy_within(at + item_len..block.offset + block.len, at);
        Block { len: block.len - item_len, ..block }
    }

    /// Gives `block` the length `len`. If it lacks the room, it moves to the end of the value.
    pub fn resize(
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

/// Starts loading all of `bytes` at once. A binary search of them would otherwise wait for one
/// cache line after another.
pub fn prefetch_all(bytes: &[u8]) {
    (0..bytes.len()).step_by(LINE).for_each(|offset| prefetch(bytes, offset));
}
