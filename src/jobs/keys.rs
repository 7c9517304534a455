//! The keys of a read that has outlived its command, and which version of each it reads.

use std::cell::Cell;
use std::rc::Rc;

use bitmill_core::query::inputs::{Argument, Key};
use bitmill_core::query::ranges::Steps;
use bitmill_core::{Bitmap, Quoted, Result, refuse};

use super::copies::{self, Copy};
use super::versions::{self, Seen};
use crate::request::KeyArgument;
use crate::server::{Keyspace, OwnedText, Text};
use crate::settings::REFUSES_EMPTY_RANGES;

struct Slot {
    name: OwnedText,
    /// Whether it existed when it was last opened.
    exists: bool,
    /// The version that the plan is for.
    stamp: u64,
    len: Option<usize>,
    /// Whether it is likely to be written during the read.
    wants_copy: bool,
    /// Once there is one, the key itself is not opened again.
    copy: Option<Rc<Copy>>,
}

pub struct JobKeys {
    pub db: i32,
    slots: Vec<Slot>,
    /// The text of each argument, its number of keys, and its range.
    arguments: Vec<(Box<[u8]>, usize, Option<Steps>)>,
    /// The slots that are opened for each slice, ascending.
    used: Vec<usize>,
    /// [`versions::withdrawals`] when the used keys were last known to be unchanged.
    checked_at: Cell<u64>,
}

impl JobKeys {
    /// `keys` are those behind `arguments`.
    pub fn new(db: i32, arguments: &[KeyArgument], keys: &[Key]) -> Self {
        let slot = |key: &Key| Slot {
            name: OwnedText::new(key.name),
            exists: key.value.is_some(),
            stamp: 0,
            len: None,
            wants_copy: false,
            copy: None,
        };
        let describe = |argument: &KeyArgument| {
            let mut steps = argument.steps;
            steps.iter_mut().for_each(|steps| steps.some |= REFUSES_EMPTY_RANGES.get());
            (argument.text.bytes().into(), argument.count(), steps)
        };
        Self {
            db,
            slots: keys.iter().map(slot).collect(),
            arguments: arguments.iter().map(describe).collect(),
            used: (0..keys.len()).collect(),
            checked_at: Cell::new(0),
        }
    }

    pub fn names(&self) -> impl Iterator<Item = &Text> {
        self.slots.iter().map(|slot| &*slot.name)
    }

    pub fn arguments(&self) -> Vec<Argument<'_>> {
        let mut keys = 0..0;
        let arguments = self.arguments.iter().map(|(text, count, steps)| {
            keys = keys.end..keys.end + count;
            Argument { text, keys: keys.clone(), steps: *steps }
        });
        arguments.collect()
    }

    /// Records the versions that a plan was made for, and the keys that it reads.
    pub fn pin(&mut self, seen: &[Seen], mut used: Vec<usize>) {
        for (slot, seen) in self.slots.iter_mut().zip(seen) {
            (slot.stamp, slot.len) = (seen.version.stamp, seen.len);
            slot.wants_copy |= seen.is_hot;
        }
        self.checked_at.set(versions::withdrawals());
        used.sort_unstable();
        used.dedup();
        self.used = used;
    }

    /// Goes back to reading every key as it is now.
    pub fn unpin(&mut self) {
        self.slots.iter_mut().for_each(|slot| slot.copy = None);
        self.used = (0..self.slots.len()).collect();
    }

    /// Lends the keys that are used, or their copies. The others appear to be missing.
    pub fn open<'k>(&'k self, keyspace: &'k Keyspace) -> Result<Vec<Key<'k>>> {
        let mut keys: Vec<_> =
            self.slots.iter().map(|slot| Key { name: slot.name.bytes(), value: None }).collect();
        for &index in &self.used {
            let Slot { name, copy, .. } = &self.slots[index];
            let bytes = match copy {
                Some(copy) => Some(&copy.bytes[..]),
                None => keyspace.read(name)?,
            };
            keys[index].value =
                bytes.map(Bitmap::open).transpose().map_err(|error| error.in_key(name.bytes()))?;
        }
        Ok(keys)
    }

    /// The used keys that are read in place.
    fn uncopied(&self) -> impl Iterator<Item = usize> {
        self.used.iter().copied().filter(|&index| self.slots[index].copy.is_none())
    }

    /// Those of the open `keys` that are no longer what the plan was made for.
    pub fn changed(&self, keys: &[Key]) -> Vec<usize> {
        // Looking up thousands of keys would take much of each slice.
        let keeps_len =
            |index: usize| keys[index].value.map(|bitmap| bitmap.size()) == self.slots[index].len;
        let withdrawals = versions::withdrawals();
        if self.checked_at.replace(withdrawals) == withdrawals && self.uncopied().all(keeps_len) {
            return Vec::new();
        }
        let seen = versions::look_at(self.db, self.uncopied().map(|index| &keys[index]));
        let has_changed = |(index, seen): (usize, Seen)| {
            (seen.version.stamp != self.slots[index].stamp).then_some(index)
        };
        self.uncopied().zip(seen).filter_map(has_changed).collect()
    }

    pub fn want_copies_of(&mut self, indexes: &[usize]) {
        indexes.iter().for_each(|&index| self.slots[index].wants_copy = true);
    }

    /// The keys that should be copied, and are not yet.
    pub fn to_copy(&self) -> impl Iterator<Item = (usize, &Text)> {
        let wanted = self.uncopied().filter(|&index| self.slots[index].wants_copy);
        wanted.map(|index| (index, &*self.slots[index].name))
    }

    /// `bytes` must be the version that the plan was made for.
    pub fn copy(&mut self, index: usize, bytes: &[u8]) {
        self.slots[index].copy = Some(copies::of(self.slots[index].stamp, bytes));
    }

    /// The keys that are read in place at this version. A request may name one key twice.
    pub fn reading(&self, stamp: u64) -> Vec<usize> {
        self.uncopied().filter(|&index| self.slots[index].stamp == stamp).collect()
    }

    /// Notes which keys exist now, and tells whether any has gone. A range that may not lack the
    /// keys that it now lacks is refused, as it would be on arrival.
    pub fn note_losses(&mut self, keyspace: &Keyspace) -> Result<bool> {
        let mut has_lost = false;
        for &index in &self.used {
            let slot = &mut self.slots[index];
            let exists = slot.copy.is_some() || keyspace.contains(&slot.name);
            has_lost |= std::mem::replace(&mut slot.exists, exists) && !exists;
        }
        for Argument { text, keys, steps } in if has_lost { self.arguments() } else { Vec::new() } {
            let mut exist = self.slots[keys].iter().map(|slot| slot.exists);
            if steps.is_some_and(|steps| match steps.strict {
                true => !exist.all(|exists| exists),
                false => steps.some && !exist.any(|exists| exists),
            }) {
                refuse!(
                    Argument,
                    "the keys that {} must have went missing during the read",
                    Quoted(text)
                );
            }
        }
        Ok(has_lost)
    }
}
