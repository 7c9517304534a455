//! Closes the gaps that edits leave in a value, in place.
//!
//! Most of the time that it takes to copy a large value goes to the first touch of each new page of
//! memory. Sliding the blocks down touches none, so the write that does it pauses for less.

use zerocopy::{FromBytes, IntoBytes};

use super::layout::{
    Block, Entry, HEADER_LEN, Header, ITEM_LEN, Kind, OVERLAP, Page, WRONG_TOTALS, roomy,
};
use super::read::Sparse;
use crate::Damage;
use crate::format::container::Run;
use crate::kernels::prefetch;

/// A block, and where its place is recorded. It is small, since there may be millions to sort.
#[derive(Clone, Copy)]
struct Move {
    from: u32,
    len: u32,
    room: u32,
    /// The offset of the record that points to it. The root's is the header, at 0.
    owner: u32,
}

/// Where every block of a value will go.
pub struct Compaction {
    /// The blocks, in the order of their offsets.
    moves: Vec<Move>,
    size: usize,
}

impl Compaction {
    pub fn plan(sparse: Sparse) -> Result<Self, Damage> {
        let (root, mut moves) = (sparse.header.root(), Vec::new());
        // A block never gains room, or it could land on one that has yet to move.
        let mut add = |block: Block, item_len: usize, owner: usize| {
            let room = roomy(block.len, item_len, block.room);
            let [from, len, room, owner] = [block.offset, block.len, room, owner].map(|n| n as u32);
            moves.push(Move { from, len, room, owner });
        };
        add(root, ITEM_LEN, 0);
        let mut unvisited = sparse.containers() as usize;
        for (page, owner) in sparse.root.iter().zip((root.offset..).step_by(ITEM_LEN)) {
            let entries = page.entries(sparse.bytes)?;
            unvisited = unvisited.checked_sub(entries.len()).ok_or(WRONG_TOTALS)?;
            add(page.block(), ITEM_LEN, owner);
            // Scattered ids are all inline, which the counts show without reading the entries.
            if page.count.get() as usize == entries.len() {
                continue;
            }
            for (entry, owner) in entries.iter().zip((page.block().offset..).step_by(ITEM_LEN)) {
                if entry.shape().kind() != Kind::Inline {
                    entry.block().items::<u8>(sparse.bytes)?;
                    add(entry.block(), size_of::<Run>(), owner);
                }
            }
        }
        moves.sort_unstable_by_key(|block| block.from);
        if !moves.is_sorted_by(|a, b| a.from + a.room <= b.from) {
            return Err(OVERLAP);
        }
        let size = HEADER_LEN + moves.iter().map(|block| block.room as usize).sum::<usize>();
        Ok(Self { moves, size })
    }

    /// The size of the value afterwards.
    pub fn size(&self) -> usize {
        self.size
    }

    /// Moves the blocks to the front of `value`. The caller cuts it short and writes the header.
    pub fn apply(&self, header: &mut Header, value: &mut [u8]) {
        let old_root = header.root();
        let pages = old_root.offset..old_root.offset + old_root.len;
        for (index, (block, new)) in self.destinations().enumerate() {
            // The records lie in no order, so each would wait for memory.
            if let Some(ahead) = self.moves.get(index + 16) {
                prefetch(value, ahead.owner as usize);
            }
            let owner = block.owner as usize;
            let record = &mut value[owner..owner + ITEM_LEN];
            if owner == 0 {
                header.set_root(new);
            } else if pages.contains(&owner) {
                let page = Page::mut_from_bytes(record).expect("a whole record");
                *page = Page::new(page.first_chunk(), new, page.count.get());
            } else {
                let entry = Entry::read_from_bytes(record).expect("a whole record");
                record.copy_from_slice(Entry::stored(entry.chunk(), entry.shape(), new).as_bytes());
            }
        }
        for (block, new) in self.destinations() {
            let from = block.from as usize;
            if from != new.offset {
                value.copy_within(from..from + new.len, new.offset);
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
