//! Lends the bytes of keys.

use bitmill_core::query::inputs::{Argument, Inputs, Key};
use bitmill_core::{Bitmap, Result};
use smallvec::SmallVec;

use super::arguments::Request;
use super::keys::KeyArgument;
use crate::server::{Keyspace, Text};

impl Request<'_> {
    /// Visits the name and any value of each key behind `arguments`, or of the first `most` of each.
    #[inline]
    pub fn for_each_value<'k>(
        &self,
        keyspace: &'k Keyspace,
        arguments: &'k [KeyArgument],
        most: usize,
        mut visit: impl FnMut(&'k [u8], Option<&'k [u8]>) -> Result<()>,
    ) -> Result<()> {
        let names = arguments.iter().flat_map(|argument| argument.names().take(most));
        let values = keyspace.read_all(names);
        if values.is_err() {
            // `OR a DICT users` is a misplaced option, sooner than a key of the wrong type.
            let is_missing = |key: &&KeyArgument| key.is_literal() && !keyspace.contains(key.text);
            arguments.iter().filter(is_missing).try_for_each(|key| self.check_missing(key))?;
        }
        let mut values = values?.into_iter();
        for argument in arguments {
            let mut found = 0;
            for (name, value) in argument.names().take(most).zip(&mut values) {
                match value {
                    Some(_) => found += 1,
                    None => argument.allow_missing(name)?,
                }
                let name = name.bytes();
                visit(name, value).map_err(|error| error.in_key(name))?;
            }
            if found == 0 && most >= argument.count() {
                self.check_missing(argument)?;
            }
        }
        Ok(())
    }

    /// Lends the bitmaps behind `arguments` to `work`.
    #[inline]
    pub fn with_inputs<T>(
        &self,
        keyspace: &Keyspace,
        arguments: &[KeyArgument],
        work: impl FnOnce(Inputs) -> Result<T>,
    ) -> Result<T> {
        let (mut described, mut count) = (SmallVec::<[_; 8]>::new(), 0);
        for argument in arguments {
            let keys = count..count + argument.count();
            count = keys.end;
            described.push(Argument { text: argument.text.bytes(), keys, steps: argument.steps });
        }
        let mut keys = SmallVec::<[_; 8]>::with_capacity(count);
        self.for_each_value(keyspace, arguments, usize::MAX, |name, bytes| {
            keys.push(Key { name, value: bytes.map(Bitmap::open).transpose()? });
            Ok(())
        })?;
        work(Inputs { keys: &keys, arguments: &described })
    }
}

impl Keyspace {
    /// Lends one bitmap, or gives `None` if the key is missing.
    #[inline]
    pub fn bitmap(&self, name: &Text) -> Result<Option<Bitmap<'_>>> {
        self.read(name)?.map(Bitmap::open).transpose()
    }
}
