//! Reads a run of options, as the command's spec describes them.

use bitmill_core::query::formula::Formula;
use bitmill_core::{Encoding, Result, refuse};
use smallvec::SmallVec;

use super::arguments::Request;
use super::keys::KeyArgument;
use super::spec::Takes;
use super::{locate, number};
use crate::server::Text;

/// The options that were given.
pub struct Options<'a> {
    given: SmallVec<[Given<'a>; 4]>,
}

struct Given<'a> {
    /// As the spec spells it.
    word: &'static str,
    value: Option<&'a Text>,
    keys: &'a [KeyArgument<'a>],
}

impl<'a> Options<'a> {
    fn find(&self, word: &str) -> Option<&Given<'a>> {
        self.given.iter().find(|given| given.word == word)
    }

    pub fn has(&self, word: &str) -> bool {
        self.find(word).is_some()
    }

    /// What stands for whichever of the words was given.
    pub fn choice<T: Copy>(&self, choices: &[(&str, T)]) -> Option<T> {
        choices.iter().find(|choice| self.has(choice.0)).map(|choice| choice.1)
    }

    /// The argument after the word.
    pub fn value(&self, word: &str) -> Option<&'a Text> {
        self.find(word)?.value
    }

    pub fn number(&self, word: &str) -> Result<Option<u64>> {
        self.value(word).map(|text| number::whole(text, word)).transpose()
    }

    /// The key arguments that belong to the option: none if it was not given.
    pub fn keys(&self, word: &str) -> &'a [KeyArgument<'a>] {
        self.find(word).map_or(&[], |given| given.keys)
    }

    /// `[PLAIN|SPARSE]`
    pub fn encoding(&self) -> Option<Encoding> {
        self.choice(&[("PLAIN", Encoding::Plain), ("SPARSE", Encoding::Sparse)])
    }
}

impl<'a> Request<'a> {
    pub fn options(&self) -> Result<Options<'a>> {
        let (specs, own) = (self.spec.options(), &self.arguments[self.start..]);
        let mut given = SmallVec::<[Given; 4]>::new();
        while let Some((option, word)) = locate::option_at(specs, own, self.next.get() - self.start)
        {
            match given.iter().find(|earlier| option.words.contains(&earlier.word)) {
                Some(earlier) if earlier.word == word => refuse!(Argument, "{word} is given twice"),
                Some(Given { word: earlier, .. }) => {
                    refuse!(Argument, "{earlier} and {word} conflict; keep one")
                }
                None => self.next()?,
            };
            let keys = self.unread_keys();
            let value = match option.takes {
                Takes::Nothing => None,
                _ => Some(
                    self.next().map_err(|_| self.usage(format_args!("{word} needs a value")))?,
                ),
            };
            if let (Takes::Formula, Some(formula)) = (option.takes, value) {
                for _ in 0..Formula::parse(formula.bytes())?.names.len() {
                    self.next().map_err(|_| {
                        self.usage(format_args!("{word} needs a key for each name in its formula"))
                    })?;
                }
            }
            given.push(Given { word, value, keys: &keys[..keys.len() - self.unread_keys().len()] });
        }
        Ok(Options { given })
    }

    /// Reads `count` and that many values, which something must follow.
    pub fn counted_values(&self) -> Result<&'a [Text]> {
        let count = number::strict(self.next()?.bytes());
        let Some(count) = count.filter(|count| (1..self.unread().len()).contains(count)) else {
            return Err(self.usage("count must be the number of ids or names after it, at least 1"));
        };
        let values = &self.unread()[..count];
        self.next.update(|next| next + count);
        Ok(values)
    }

    /// Reads `numkeys` and that many key arguments.
    pub fn counted_keys(&self) -> Result<&'a [KeyArgument<'a>]> {
        let count = number::strict(self.next()?.bytes());
        let Some(count) = count.filter(|count| (1..=self.unread().len()).contains(count)) else {
            return Err(self.usage("numkeys must be from 1 to the number of arguments after it"));
        };
        let keys = &self.unread_keys()[..count];
        self.next.update(|next| next + count);
        Ok(keys)
    }
}
