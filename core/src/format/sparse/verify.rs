//! The full structural check behind `BM.VERIFY`.

use super::Sparse;
use super::encode::shape_of;
use super::layout::Kind;
use crate::Damage;
use crate::format::container::Container;

fn ensure(sound: bool, otherwise: &'static str) -> Result<(), Damage> {
    if sound { Ok(()) } else { Err(Damage(otherwise)) }
}

impl Sparse<'_> {
    pub fn verify(&self) -> Result<(), Damage> {
        self.verify_blocks()?;
        let (mut count, mut containers, mut payload, mut next_chunk) = (0, 0, 0, 0);
        for page in self.root {
            let entries = page.entries(self.bytes)?;
            ensure(page.first_chunk() == entries[0].chunk(), "its root misplaces a page")?;
            let mut page_count = 0;
            for entry in entries {
                ensure(entry.chunk() >= next_chunk, "its directory is out of order")?;
                next_chunk = entry.chunk() + 1;
                let container = entry.container(self.bytes)?;
                if let Container::Array(members) = container {
                    ensure(members.is_sorted_by(|a, b| a < b), "an array is out of order")?;
                }
                let as_recorded =
                    entry.shape().kind() == Kind::Inline || shape_of(container) == entry.shape();
                ensure(as_recorded, "a container does not match its recorded count or runs")?;
                page_count += entry.count();
                payload += entry.block().len;
            }
            ensure(page.count.get() == page_count, "a page does not match its recorded count")?;
            count += u64::from(page_count);
            containers += entries.len() as u64;
        }
        let recorded = (self.count(), self.containers(), self.header.payload.get() as usize);
        ensure((count, containers, payload) == recorded, "its header's totals do not add up")?;
        let inside = self.last()?.is_none_or(|last| last / 8 < self.length());
        ensure(inside, "it holds an id past its recorded length")
    }

    /// No byte belongs to two blocks.
    fn verify_blocks(&self) -> Result<(), Damage> {
        const OVERLAP: &str = "two of its blocks overlap";
        let mut blocks = vec![self.header.root()];
        let mut claimed = blocks[0].room;
        for page in self.root {
            let payloads = page.entries(self.bytes)?.iter().map(|entry| entry.block());
            for block in payloads.chain([page.block()]).filter(|block| block.room > 0) {
                claimed += block.room;
                blocks.push(block);
            }
            ensure(claimed <= self.size(), OVERLAP)?;
        }
        blocks.sort_unstable_by_key(|block| (block.offset, block.room));
        ensure(blocks.is_sorted_by(|a, b| a.offset + a.room <= b.offset), OVERLAP)
    }
}
