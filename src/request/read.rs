//! Opens keys and lends their bytes.

use std::collections::BTreeMap;

use bitmill_core::inputs::{Argument, Inputs, Key};
use bitmill_core::{Bitmap, Result};
use smallvec::SmallVec;

use super::{KeyArgument, Request};
use crate::server::{ReadKey, Text};

type Few<T> = SmallVec<[T; 4]>;

/// Keys that are open for reading, in the order of their arguments.
pub struct OpenKeys<'a> {
    handles: Few<ReadKey<'a>>,
    /// Each key's name and handle: a repeated key is opened once.
    keys: Few<(&'a [u8], usize)>,
}

impl<'a> OpenKeys<'a> {
    pub fn values(&self) -> impl Iterator<Item = (&'a [u8], Option<&[u8]>)> {
        self.keys.iter().map(|&(name, handle)| (name, self.handles[handle].value()))
    }
}

impl<'a> Request<'a> {
    /// Opens the first `most` keys of `arguments`.
    pub fn open(&self, arguments: &'a [KeyArgument<'a>], most: usize) -> Result<OpenKeys<'a>> {
        let count = most.min(arguments.iter().map(KeyArgument::count).sum());
        let mut open =
            OpenKeys { handles: Few::with_capacity(count), keys: Few::with_capacity(count) };
        let mut handles = BTreeMap::new();
        let names = arguments
            .iter()
            .flat_map(|argument| argument.names().map(move |name| (argument, name)));
        for (argument, name) in names.take(most) {
            let fresh = open.handles.len();
            // The keys of one range all differ.
            let handle = if arguments.len() == 1 {
                fresh
            } else {
                *handles.entry(name.bytes()).or_insert(fresh)
            };
            if handle == fresh {
                open.handles.push(ReadKey::open(self.context, name)?);
            }
            argument.check_present(name, open.handles[handle].value().is_some())?;
            open.keys.push((name.bytes(), handle));
        }
        Ok(open)
    }

    /// Lends the bitmaps behind `arguments` to `work`, and closes them before returning.
    pub fn with_inputs<T>(
        &self,
        arguments: &'a [KeyArgument<'a>],
        work: impl FnOnce(Inputs) -> Result<T>,
    ) -> Result<T> {
        let open = self.open(arguments, usize::MAX)?;
        let mut keys = Few::with_capacity(open.keys.len());
        for (name, bytes) in open.values() {
            keys.push(Key {
                name,
                value: bytes.map(Bitmap::open).transpose().map_err(|error| error.in_key(name))?,
            });
        }
        let mut next = 0;
        let describe = |argument: &'a KeyArgument| {
            next += argument.count();
            Argument {
                text: argument.text.bytes(),
                keys: next - argument.count()..next,
                steps: argument.steps,
            }
        };
        let arguments: Few<_> = arguments.iter().map(describe).collect();
        work(Inputs { keys: &keys, arguments: &arguments })
    }

    /// Lends one bitmap to `work`: `None` if the key is missing.
    pub fn with_bitmap<T>(
        &self,
        name: &Text,
        work: impl FnOnce(Option<Bitmap>) -> Result<T>,
    ) -> Result<T> {
        work(ReadKey::open(self.context, name)?.value().map(Bitmap::open).transpose()?)
    }
}
