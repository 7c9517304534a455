//! A sparse value whose members each carry a number: reading it, and setting numbers in it.

use super::batch::growth_for;
use super::directory::{Place, prefetch_all};
use super::edit::Editor;
use super::entry::{Flavor, WRONG_SHAPE};
use super::layout::directory_size;
use super::read::Sparse;
use super::renumber::{Setting, are_possible, fits_in_place, shape_after};
use super::space::check_compaction;
use super::verify::sound_numbers;
use crate::decimal::Decimals;
use crate::format::buffer::Buffer;
use crate::format::container::Container;
use crate::format::numbers::NumberChunk;
use crate::limits::Cost;
use crate::span::{CHUNK_IDS, chunk_of};
use crate::{Damage, Limits, Result, cost, error};

#[derive(Clone, Copy, Debug)]
pub struct NumberKey<'a> {
    sparse: Sparse<'a>,
    decimals: Decimals,
}

impl<'a> NumberKey<'a> {
    /// `None` if `sparse` is a bitmap.
    #[inline]
    pub fn of(sparse: Sparse<'a>) -> Option<Self> {
        Some(Self { sparse, decimals: sparse.decimals()? })
    }

    /// The value as the set of its members.
    pub fn sparse(&self) -> Sparse<'a> {
        self.sparse
    }

    pub fn decimals(&self) -> Decimals {
        self.decimals
    }

    /// The number of `id`, if it is a member.
    pub fn get(&self, id: u64) -> Result<Option<i64>, Damage> {
        let Some(entry) = self.place(chunk_of(id))?.entry else { return Ok(None) };
        let chunk = entry.numbers(self.sparse.bytes)?;
        let (index, is_member) = chunk.finder().find(id % CHUNK_IDS);
        is_member.then(|| chunk.numbers.get(index).ok_or(WRONG_SHAPE)).transpose()
    }

    fn place(&self, chunk: u64) -> Result<Place, Damage> {
        Place::find(self.sparse.header, self.sparse.bytes, chunk)
    }
}

/// What an amount does to the number that its id has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    Replace,
    /// An id that is no member starts from 0.
    Add,
}

/// Numbers to be set. Planning reads all that the change will touch, so that it cannot fail halfway.
#[derive(Debug, Default)]
pub struct NumberEdit {
    /// Ascending, and only those that change something.
    settings: Vec<Setting>,
    /// How many ids are new.
    pub added: u64,
    pub cost: Cost,
}

impl NumberEdit {
    /// The ids of `amounts` ascend, and may repeat. `tell` hears the number after each amount.
    pub fn plan(
        key: NumberKey,
        amounts: impl Iterator<Item = (u64, i64)>,
        effect: Effect,
        limits: &Limits,
        mut tell: impl FnMut(i64),
    ) -> Result<Self> {
        let settings = Vec::with_capacity(amounts.size_hint().0);
        let (mut edit, mut amounts) = (Self { settings, ..Self::default() }, amounts.peekable());
        let (value, mut created) = (key.sparse.bytes, 0);
        while let Some(chunk) = amounts.peek().map(|&(id, _)| chunk_of(id)) {
            let entry = key.place(chunk)?.entry;
            let old =
                entry.as_ref().map_or(Ok(NumberChunk::EMPTY), |entry| entry.numbers(value))?;
            let old_shape = entry.map(|entry| entry.shape(Flavor::Numbers)).unwrap_or_default();
            if let Container::Array(_) = old.container {
                prefetch_all(old.container.as_bytes());
            }
            let (mut finder, first) = (old.finder(), edit.settings.len());
            while let Some(&(id, _)) = amounts.peek().filter(|(id, _)| chunk_of(*id) == chunk) {
                let (index, is_member) = finder.find(id % CHUNK_IDS);
                let before =
                    is_member.then(|| old.numbers.get(index).ok_or(WRONG_SHAPE)).transpose()?;
                let mut number = before.unwrap_or(0);
                while let Some((_, amount)) = amounts.next_if(|&(next, _)| next == id) {
                    let sum = || number.checked_add(amount).ok_or_else(|| overflow(id, key));
                    number = if effect == Effect::Add { sum()? } else { amount };
                    edit.cost.work += cost::SET_NUMBER;
                    tell(number);
                }
                if before != Some(number) {
                    edit.settings.push(Setting {
                        id,
                        number,
                        index: index as u32,
                        is_new: !is_member,
                    });
                }
            }

            let settings = &edit.settings[first..];
            let shape = shape_after(old_shape, settings);
            if !are_possible(old_shape, settings) {
                return Err(WRONG_SHAPE.into());
            }
            if !fits_in_place(old_shape, shape, settings) {
                sound_numbers(entry.as_ref(), value)?;
                edit.cost.work += shape.size() as u64 * cost::RENUMBERED_BYTE;
            } else if shape.count > old_shape.count && !shape.is_by_position() {
                // A new member moves the numbers after its own, which are about half.
                edit.cost.work += shape.size() as u64 / 2 * cost::COPIED_BYTE;
            }
            created += usize::from(entry.is_none());
            edit.added += u64::from(shape.count - old_shape.count);
            edit.cost.work += cost::RENUMBERED_CONTAINER;
            edit.cost.new_bytes += shape.size() - old_shape.size();
            limits.check_work(edit.cost.work)?;
        }
        check_compaction(key.sparse)?;
        let growth = edit.cost.new_bytes + directory_size(created);
        edit.cost.new_bytes = growth_for(key.sparse, growth, limits)?;
        edit.cost.check(limits).map(|()| edit)
    }

    /// Whether every id has its number already.
    pub fn is_empty(&self) -> bool {
        self.settings.is_empty()
    }

    /// `buffer` holds the value that the edit was planned for.
    pub fn apply(&self, buffer: &mut impl Buffer) -> Result<(), Damage> {
        let Some(highest) = self.settings.last() else { return Ok(()) };
        let mut editor = Editor::open(buffer)?;
        editor.reach(highest.id);
        let mut chunks = self.settings.chunk_by(|a, b| chunk_of(a.id) == chunk_of(b.id));
        let outcome = chunks.try_for_each(|settings| editor.set_numbers(settings));
        editor.finish();
        outcome
    }
}

#[cold]
fn overflow(id: u64, key: NumberKey) -> crate::Error {
    error!(Argument, "the number of id {id} would overflow: {}", key.decimals.range())
}
