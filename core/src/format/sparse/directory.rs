//! Keeps the directory of a sparse value in order while it is edited in place.

use zerocopy::IntoBytes;

use super::block::{Block, OUT_OF_BOUNDS};
use super::entry::Entry;
use super::layout::{Header, ITEM_LEN, PAGE_ENTRIES, PAGE_LEN, Page, page_room};
use super::shape::{Kind, Shape};
use super::space::Space;
use crate::Damage;
use crate::format::buffer::Buffer;
use crate::kernels::{LINE, prefetch};

/// Where a chunk's entry is, or would go.
#[derive(Clone, Copy, Default)]
pub struct Place {
    pub chunk: u64,
    page_index: usize,
    /// `None` if the directory is empty.
    page: Option<Page>,
    entry_index: usize,
    pub entry: Option<Entry>,
}

impl Place {
    #[inline]
    pub fn find(header: &Header, value: &[u8], chunk: u64) -> Result<Self, Damage> {
        let root: &[Page] = header.root().items(value)?;
        let page_index = root.partition_point(|page| page.first_chunk() <= chunk).saturating_sub(1);
        let Some(&page) = root.get(page_index) else {
            return Ok(Self { chunk, ..Self::default() });
        };
        let entries = page.entries(value)?;
        let entry_index = page.guess_place(entries, chunk).unwrap_or_else(|| {
            prefetch_all(entries.as_bytes());
            entries.partition_point(|entry| entry.chunk() < chunk)
        });
        let entry = entries.get(entry_index).filter(|entry| entry.chunk() == chunk).copied();
        Ok(Self { chunk, page_index, page: Some(page), entry_index, entry })
    }
}

impl<B: Buffer> Space<'_, B> {
    #[inline]
    pub fn locate(&self, chunk: u64) -> Result<Place, Damage> {
        Place::find(&self.header, self.buffer.bytes(), chunk)
    }

    fn payload_at(&self, place: &Place) -> Block {
        place.entry.map(|entry| entry.block(self.header.flavor())).unwrap_or_default()
    }

    /// Readies the space for the container at `place` to take `shape`, and finds its place again.
    #[inline]
    fn prepare_for(&mut self, place: Place, shape: Shape) -> Result<Place, Damage> {
        let (payload, mut needed) = (self.payload_at(&place), 0);
        if shape.size() > payload.room {
            needed += self.needed(payload, shape.room());
        }
        let page = place.page.map(|page| page.block()).unwrap_or_default();
        if place.entry.is_none() && page.len == page.room {
            needed += ITEM_LEN + self.needed(page, page_room(page.len + ITEM_LEN));
        }
        let growth = ITEM_LEN + shape.size().saturating_sub(payload.len);
        if self.prepare(needed, growth) { self.locate(place.chunk) } else { Ok(place) }
    }

    /// Gives the container at `place`, which has a payload, a new shape that has one too. Returns
    /// the payload, which starts with the old one's bytes and is as long as the longer of the two.
    #[inline]
    pub fn reshape(&mut self, place: Place, shape: Shape) -> Result<&mut [u8], Damage> {
        let place = self.prepare_for(place, shape)?;
        let (entry, old) = (place.entry.ok_or(OUT_OF_BOUNDS)?, self.payload_at(&place));
        let block = self.resize(old, shape.size(), shape.room())?;
        self.replace(place, entry, Entry::stored(place.chunk, shape, block))?;
        Ok(&mut self.buffer.bytes_mut()[block.offset..][..block.len.max(old.len)])
    }

    /// Gives the chunk at `place` these contents, or removes it if they have no members.
    pub fn store(&mut self, place: Place, shape: Shape, contents: &[u8]) -> Result<(), Damage> {
        if shape.count == 0 {
            return place.entry.map_or(Ok(()), |old| self.remove(place, old));
        }
        let place = self.prepare_for(place, shape)?;
        let new = if shape.kind() == Kind::Inline {
            Entry::inline(place.chunk, shape, contents)
        } else {
            let old = Block { len: 0, ..self.payload_at(&place) };
            let block = self.resize(old, contents.len(), shape.room())?;
            self.put(block.offset, contents);
            Entry::stored(place.chunk, shape, block)
        };
        match place.entry {
            Some(old) => self.replace(place, old, new),
            None => self.insert(place, new),
        }
    }

    #[inline]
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
            block.len = kept * ITEM_LEN;
            let (empty, len) = (self.add_page(page_index + 1)?, PAGE_LEN - block.len);
            let upper = self.resize(empty, len, page_room(len + ITEM_LEN))?;
            let moved = block.offset + block.len..block.offset + PAGE_LEN;
            self.buffer.bytes_mut().copy_within(moved, upper.offset);
            if entry_index < kept {
                self.record_page(page_index + 1, upper)?;
            } else {
                self.record_page(page_index, block)?;
                (page_index, entry_index, block) = (page_index + 1, entry_index - kept, upper);
            }
        }
        let block = self.resize(block, block.len + ITEM_LEN, page_room(block.len + ITEM_LEN))?;
        let items = &mut self.buffer.bytes_mut()[block.used()];
        insert_bytes(items, entry_index * ITEM_LEN, entry.as_bytes());
        self.tally_in(entry);
        self.record_page(page_index, block)
    }

    fn remove(&mut self, place: Place, entry: Entry) -> Result<(), Damage> {
        let page = place.page.ok_or(OUT_OF_BOUNDS)?;
        let block = self.remove_item(page.block(), place.entry_index);
        self.tally_out(entry);
        if block.len > 0 {
            return self.record_page(place.page_index, block);
        }
        let root = self.remove_item(self.header.root(), place.page_index);
        self.header.set_root(root);
        Ok(())
    }

    fn remove_item(&mut self, block: Block, index: usize) -> Block {
        let at = index * ITEM_LEN;
        self.buffer.bytes_mut()[block.used()].copy_within(at + ITEM_LEN.., at);
        Block { len: block.len - ITEM_LEN, ..block }
    }

    /// Opens a place in the root for [`Space::record_page`], and returns the page's empty block.
    fn add_page(&mut self, index: usize) -> Result<Block, Damage> {
        let mut root = self.roomy_root()?;
        root.len += ITEM_LEN;
        insert_bytes(&mut self.buffer.bytes_mut()[root.used()], index * ITEM_LEN, &[0; ITEM_LEN]);
        self.header.set_root(root);
        Ok(Block::default())
    }

    fn record_page(&mut self, index: usize, block: Block) -> Result<(), Damage> {
        let entries: &[Entry] = block.items(self.buffer.bytes())?;
        let page = Page::new(entries[0].chunk(), block, entries.iter().map(Entry::count).sum());
        self.put(self.header.root().offset + index * ITEM_LEN, page.as_bytes());
        Ok(())
    }

    #[inline]
    fn tally_in(&mut self, entry: Entry) {
        self.header.containers += 1;
        self.header.count += u64::from(entry.count());
        self.header.payload += entry.shape(self.header.flavor()).size() as u32;
    }

    /// Saturates, because a damaged entry may claim more than the header does.
    #[inline]
    fn tally_out(&mut self, entry: Entry) {
        let size = entry.shape(self.header.flavor()).size() as u32;
        let Header { containers, count, payload, .. } = &mut self.header;
        containers.set(containers.get().saturating_sub(1));
        count.set(count.get().saturating_sub(entry.count().into()));
        payload.set(payload.get().saturating_sub(size));
    }

    #[inline]
    fn put(&mut self, offset: usize, bytes: &[u8]) {
        self.buffer.bytes_mut()[offset..][..bytes.len()].copy_from_slice(bytes);
    }
}

/// Puts `item` at the offset `at`, and pushes as many bytes off the end.
#[inline]
pub fn insert_bytes(bytes: &mut [u8], at: usize, item: &[u8]) {
    bytes.copy_within(at..bytes.len() - item.len(), at + item.len());
    bytes[at..at + item.len()].copy_from_slice(item);
}

/// Starts loading all of `bytes` at once. A binary search of them would otherwise wait for one
/// cache line after another.
pub fn prefetch_all(bytes: &[u8]) {
    (0..bytes.len()).step_by(LINE).for_each(|offset| prefetch(bytes, offset));
}
