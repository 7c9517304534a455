//! The key arguments of a request that has outlived its command.

use std::cell::RefCell;

use bitmill_core::query::inputs::{Argument, Key};
use bitmill_core::query::ranges::Steps;
use bitmill_core::{Bitmap, Denial, Quoted, Result, refuse};

use crate::request::{KeyArgument, cluster};
use crate::server::{Context, Keyspace, OwnedText, Text};
use crate::settings::REFUSES_EMPTY_RANGES;

pub struct KeyList {
    names: Vec<OwnedText>,
    /// Whether each key existed when it was last checked.
    exists: RefCell<Vec<bool>>,
    /// The text of each argument, its number of keys, and its range.
    arguments: Vec<(Box<[u8]>, usize, Option<Steps>)>,
}

impl KeyList {
    /// `keys` are those behind `arguments`.
    pub fn new(arguments: &[KeyArgument], keys: &[Key]) -> Self {
        let describe = |argument: &KeyArgument| {
            let mut steps = argument.steps;
            steps.iter_mut().for_each(|steps| steps.some |= REFUSES_EMPTY_RANGES.get());
            (argument.text.bytes().into(), argument.count(), steps)
        };
        Self {
            names: keys.iter().map(|key| OwnedText::new(key.name)).collect(),
            exists: RefCell::new(keys.iter().map(|key| key.value.is_some()).collect()),
            arguments: arguments.iter().map(describe).collect(),
        }
    }

    /// For a key that is known to have existed.
    pub fn of_one(name: &Text) -> Self {
        Self::new(&[], &[Key { name: name.bytes(), value: Some(Bitmap::EMPTY) }])
    }

    pub fn indexes(&self) -> std::ops::Range<usize> {
        0..self.names.len()
    }

    pub fn arguments(&self) -> Vec<Argument<'_>> {
        let mut keys = 0..0;
        let arguments = self.arguments.iter().map(|(text, count, steps)| {
            keys = keys.end..keys.end + count;
            Argument { text, keys: keys.clone(), steps: *steps }
        });
        arguments.collect()
    }

    /// Lends the `wanted` keys as they are now. The others appear to be missing.
    pub fn open<'k>(
        &'k self,
        keyspace: &'k Keyspace,
        wanted: impl Iterator<Item = usize> + Clone,
    ) -> Result<Vec<Key<'k>>> {
        let mut keys: Vec<_> =
            self.names.iter().map(|name| Key { name: name.bytes(), value: None }).collect();
        let values = keyspace.read_all(wanted.clone().map(|index| &*self.names[index]))?;
        for (index, bytes) in wanted.zip(values) {
            let Key { name, value } = &mut keys[index];
            *value = bytes.map(Bitmap::open).transpose().map_err(|error| error.in_key(name))?;
        }
        Ok(keys)
    }

    /// Refuses to go on if some of the `opened` keys have gone, and a request that arrived now would
    /// be refused for that.
    pub fn check_losses(
        &self,
        context: &Context,
        keys: &[Key],
        opened: impl Iterator<Item = usize>,
    ) -> Result<()> {
        let (mut exists, mut has_lost) = (self.exists.borrow_mut(), false);
        for index in opened {
            has_lost |= exists[index] && keys[index].value.is_none();
            exists[index] = keys[index].value.is_some();
        }
        if !has_lost {
            return Ok(());
        }
        // A key that has left the node is not an empty one.
        if context.is_cluster() && !cluster::has_whole_slot(context, &self.names[0]) {
            return Err(Denial::Migrating.into());
        }
        for Argument { text, keys, steps } in self.arguments() {
            if steps.is_some_and(|steps| match steps.strict {
                true => exists[keys].contains(&false),
                false => steps.some && !exists[keys].contains(&true),
            }) {
                refuse!(
                    Argument,
                    "the keys that {} must have went missing during the read",
                    Quoted(text)
                );
            }
        }
        Ok(())
    }
}
