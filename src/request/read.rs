//! Lends the bytes of keys.

use bitmill_core::query::inputs::{Argument, Inputs, Key};
use bitmill_core::{Bitmap, Result};
use smallvec::SmallVec;

use super::{KeyArgument, Request};
use crate::server::Text;

impl<'a> Request<'a> {
    /// Visits the name and any value of each key behind `argument`, or of its first `most`.
    #[inline]
    pub fn for_each_value(
        &self,
        argument: &'a KeyArgument<'a>,
        most: usize,
        mut visit: impl FnMut(&'a [u8], Option<&'a [u8]>) -> Result<()>,
    ) -> Result<()> {
        for name in argument.names().take(most) {
            let value = self.context.read(name)?;
            if value.is_none() {
                argument.allow_missing(name)?;
                self.refuse_misplaced_option(argument)?;
            }
            visit(name.bytes(), value).map_err(|error| error.in_key(name.bytes()))?;
        }
        Ok(())
    }

    /// As a missing key, the `LIMIT` of `AND a b LIMIT 10` would silently empty the result.
    fn refuse_misplaced_option(&self, argument: &KeyArgument) -> Result<()> {
        let is_likely_key = matches!(argument.text.bytes(), b"plain" | b"sparse");
        match self.route.syntax.option(argument.text) {
            Some((_, word))
                if argument.slot.repeats && !is_likely_key && !self.context.is_replaying() =>
            {
                Err(self
                    .usage(format_args!("{word} stands among the keys, but no key has that name")))
            }
            _ => Ok(()),
        }
    }

    /// Lends the bitmaps behind `arguments` to `work`. Write to those keys only after it returns.
    #[inline]
    pub fn with_inputs<T>(
        &self,
        arguments: &'a [KeyArgument<'a>],
        work: impl FnOnce(Inputs) -> Result<T>,
    ) -> Result<T> {
        let (mut keys, mut described) = (SmallVec::<[_; 8]>::new(), SmallVec::<[_; 8]>::new());
        for argument in arguments {
            let first = keys.len();
            keys.reserve(argument.count());
            self.for_each_value(argument, usize::MAX, |name, bytes| {
                keys.push(Key { name, value: bytes.map(Bitmap::open).transpose()? });
                Ok(())
            })?;
            let (text, steps) = (argument.text.bytes(), argument.steps);
            described.push(Argument { text, keys: first..keys.len(), steps });
        }
        work(Inputs { keys: &keys, arguments: &described })
    }

    /// `None` if the key is missing.
    #[inline]
    pub fn bitmap(&self, name: &Text) -> Result<Option<Bitmap<'a>>> {
        self.context.read(name)?.map(Bitmap::open).transpose()
    }
}
