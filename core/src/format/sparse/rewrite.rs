//! Writes a value anew with changes made to it, which beats editing it once they are many.

use super::build::Builder;
use super::cursor::{Cursor, Slot};
use super::encode::Draft;
use super::read::Sparse;
use super::renumber;
use super::verify::sound_numbers;
use crate::Damage;
use crate::format::container::Container;

pub struct Rewriter<'a> {
    sparse: Sparse<'a>,
    old: Cursor<'a>,
    /// The first chunk that is not written yet.
    next_chunk: u64,
    draft: Draft,
    pub builder: Builder,
}

impl<'a> Rewriter<'a> {
    pub fn new(sparse: Sparse<'a>) -> Self {
        let (draft, builder) = (Draft::default(), Builder::with(sparse.decimals()));
        Self { sparse, old: sparse.cursor(), next_chunk: 0, draft, builder }
    }

    /// Sets or clears `changes` in `chunk`, which comes after every chunk so far.
    pub fn change(&mut self, chunk: u64, changes: Container, on: bool) -> Result<(), Damage> {
        let slot = self.copy_before(chunk)?;
        if self.sparse.decimals().is_none() || on {
            let old = slot.map_or(Container::EMPTY, |slot| slot.container);
            self.builder.push_container(chunk, self.draft.changed(old, changes, on));
        } else {
            let old = sound_numbers(slot.map(|slot| slot.entry), self.sparse.bytes)?;
            self.builder
                .push_with(chunk, |out| renumber::without(old, changes, &mut self.draft, out));
        }
        self.next_chunk = chunk + 1;
        Ok(())
    }

    pub fn finish(mut self) -> Result<Builder, Damage> {
        self.copy_before(u64::MAX).map(|_| self.builder)
    }

    /// Copies the old containers up to `chunk`, and returns its own.
    fn copy_before(&mut self, chunk: u64) -> Result<Option<Slot<'a>>, Damage> {
        while let Some(slot) = self.old.seek(self.next_chunk)?.filter(|slot| slot.chunk <= chunk) {
            if slot.chunk == chunk {
                return Ok(Some(slot));
            }
            self.builder.copy(slot.entry, self.sparse.bytes)?;
            self.next_chunk = slot.chunk + 1;
        }
        Ok(None)
    }
}
