//! Closes the gaps that edits leave in a value, and gives each block new room to grow, in place.
//!
//! Most of the time that it takes to copy a large value goes to the first touch of each new page of
//! memory. Sliding the blocks touches none, so the write that does it pauses for less.

use zerocopy::{FromBytes, IntoBytes};

use super::block::{Block, HEADER_LEN};
use super::entry::{ALTERED_ENTRY, Entry, Flavor};
use super::layout::{Header, ITEM_LEN, OVERLAP, Page, WRONG_TOTALS, page_room};
use super::read::Sparse;
use super::shape::Kind;
use crate::Damage;
use crate::kernels::prefetch;

/// A block, and where its place is recorded. It is small, since there may be millions to sort.
#[derive(Clone, Copy)]
struct Move {
    from: u32,
    len: u32,
    /// The room that it will have.
    room: u32,
    /// The offset of the record that points to it.
    owner: u32,
}

/// Where every block of a value will go. They keep their order, and the root comes last.
pub struct Compaction {
    /// The pages and payloads, in the order of their offsets.
    moves: Vec<Move>,
    root: Block,
}

impl Compaction {
    pub fn plan(sparse: Sparse) -> Result<Self, Damage> {
        let (root, flavor, mut moves) = (sparse.header.root(), sparse.flavor(), Vec::new());
        let mut add = |block: Block, room: usize, owner: usize| {
            let [from, len, room, owner] = [block.offset, block.len, room, owner].map(|n| n as u32);
            moves.push(Move { from, len, room, owner });
        };
        let mut unvisited = sparse.containers() as usize;
        for (page, owner) in sparse.root.iter().zip((root.offset..).step_by(ITEM_LEN)) {
            let entries = page.entries(sparse.bytes)?;
            unvisited = unvisited.checked_sub(entries.len()).ok_or(WRONG_TOTALS)?;
            add(page.block(), page_room(page.block().len), owner);
            // Scattered ids are all inline, which the counts show without reading the entries.
            if flavor == Flavor::Bitmap && page.count.get() as usize == entries.len() {
                continue;
            }
            for (entry, owner) in entries.iter().zip((page.block().offset..).step_by(ITEM_LEN)) {
                if entry.is_altered(flavor) {
                    return Err(ALTERED_ENTRY);
                }
                if entry.shape(flavor).kind() != Kind::Inline {
                    entry.contents(flavor, sparse.bytes)?;
                    add(entry.block(flavor), entry.shape(flavor).room(), owner);
                }
            }
        }
        moves.sort_unstable_by_key(|block| block.from);
        let is_clear_of_root = |block: &Move| {
            (block.from + block.len) as usize <= root.offset
                || block.from as usize >= root.used().end
        };
        if !moves.is_sorted_by(|a, b| a.from + a.len <= b.from)
            || !moves.iter().all(is_clear_of_root)
        {
            return Err(OVERLAP);
        }
        let offset = HEADER_LEN + moves.iter().map(|block| block.room as usize).sum::<usize>();
        Ok(Self { moves, root: Block { offset, ..root } })
    }

    /// The least size of the value afterwards.
    pub fn size(&self) -> usize {
        self.root.used().end
    }

    /// Moves the blocks into the first `size` bytes of `value`, and gives the root all that is left
    /// of those. The caller cuts the value short and writes the header.
    pub fn apply(&self, header: &mut Header, value: &mut [u8], size: usize) {
        self.record(header, value);
        let root = value[header.root().used()].to_vec();
        // A block that moves up must wait for those above it, and one that moves down for those
        // below it. Neither kind is ever in the way of the other.
        for (block, new) in
            self.destinations().filter(|(block, new)| new.offset < block.from as usize)
        {
            value.copy_within(block.from as usize..(block.from + block.len) as usize, new.offset);
        }
        let mut offset = self.root.offset;
        for block in self.moves.iter().rev() {
            offset -= block.room as usize;
            if offset > block.from as usize {
                value.copy_within(block.from as usize..(block.from + block.len) as usize, offset);
            }
        }
        value[self.root.used()].copy_from_slice(&root);
        header.set_root(Block { room: size - self.root.offset, ..self.root });
    }

    /// Writes each block's new place into the record that points to it.
    fn record(&self, header: &Header, value: &mut [u8]) {
        let (pages, flavor) = (header.root().used(), header.flavor());
        for (index, (block, new)) in self.destinations().enumerate() {
            // The records lie in no order, so each would wait for memory.
            if let Some(ahead) = self.moves.get(index + 16) {
                prefetch(value, ahead.owner as usize);
            }
            let owner = block.owner as usize;
            let record = &mut value[owner..owner + ITEM_LEN];
            if pages.contains(&owner) {
                let page = Page::mut_from_bytes(record).expect("a whole record");
                *page = Page::new(page.first_chunk(), new, page.count.get());
            } else {
                let entry = Entry::read_from_bytes(record).expect("a whole record");
                let moved = Entry::stored(entry.chunk(), entry.shape(flavor), new);
                record.copy_from_slice(moved.as_bytes());
            }
        }
    }

    fn destinations(&self) -> impl Iterator<Item = (&Move, Block)> {
        self.moves.iter().scan(HEADER_LEN, |end, block| {
            let new = Block { offset: *end, len: block.len as usize, room: block.room as usize };
            *end += new.room;
            Some((block, new))
        })
    }
}
