//! Reads a request's arguments from left to right.

use bitmill_core::{Error, Quoted, Result, error, refuse};
use smallvec::SmallVec;

use super::{KeyArgument, Request, number};
use crate::server::Text;

/// The options that were given: each one's word as the table spells it, and its position.
pub struct Options<'r> {
    request: &'r Request<'r>,
    given: SmallVec<[(&'static str, usize); 6]>,
}

impl<'r> Options<'r> {
    fn position(&self, word: &str) -> Option<usize> {
        self.given.iter().find(|given| given.0 == word).map(|given| given.1)
    }

    pub fn has(&self, word: &str) -> bool {
        self.position(word).is_some()
    }

    /// What stands for whichever of the words was given.
    pub fn choice<T: Copy>(&self, choices: &[(&str, T)]) -> Option<T> {
        choices.iter().find(|choice| self.has(choice.0)).map(|choice| choice.1)
    }

    pub fn value(&self, word: &str) -> Option<&'r Text> {
        self.position(word).map(|position| &self.request.arguments[position + 1])
    }

    pub fn number(&self, word: &str) -> Result<Option<u64>> {
        self.value(word).map(|text| number::whole(text, word)).transpose()
    }
}

impl<'a> Request<'a> {
    pub fn wrong_arity(&self) -> Error {
        let name = self.route.command.registered_name(self.route.is_alias);
        error!(Argument, "wrong number of arguments for '{name}' command")
    }

    /// An error that ends with the command's syntax.
    pub fn usage(&self, fault: impl std::fmt::Display) -> Error {
        let command = self.route.command;
        error!(
            Argument,
            "syntax error: {fault}; the form is {} {}",
            command.name.to_string_lossy(),
            command.syntax
        )
    }

    /// The arguments not yet read.
    pub fn unread(&self) -> &'a [Text] {
        &self.arguments[self.next.get()..]
    }

    pub fn next(&self) -> Result<&'a Text> {
        let text = self.unread().first().ok_or_else(|| self.wrong_arity())?;
        self.next.update(|next| next + 1);
        Ok(text)
    }

    /// All the remaining arguments: at least one.
    pub fn rest(&self) -> Result<&'a [Text]> {
        Some(self.unread()).filter(|rest| !rest.is_empty()).ok_or_else(|| self.wrong_arity())
    }

    pub fn end(&self) -> Result<()> {
        if self.unread().is_empty() { Ok(()) } else { Err(self.wrong_arity()) }
    }

    /// Reads whichever of the keywords comes next.
    pub fn keyword<T: Copy>(&self, choices: &[(&str, T)]) -> Result<T> {
        self.choose(self.next()?, choices)
    }

    pub fn expect(&self, word: &str) -> Result<()> {
        self.keyword(&[(word, ())])
    }

    pub fn choose<T: Copy>(&self, text: &Text, choices: &[(&str, T)]) -> Result<T> {
        choices.iter().find(|choice| text.is(choice.0)).map(|choice| choice.1).ok_or_else(|| {
            let words: Vec<_> = choices.iter().map(|choice| choice.0).collect();
            self.usage(format_args!(
                "expected {}, found {}",
                words.join(" or "),
                Quoted(text.bytes())
            ))
        })
    }

    /// One argument that may be a range.
    pub fn group(&self) -> Result<&'a KeyArgument<'a>> {
        let key = self.keys.iter().find(|key| key.position == self.next.get());
        self.next()?;
        Ok(key.expect("the syntax line has a key here"))
    }

    pub fn key(&self) -> Result<&'a Text> {
        Ok(self.group()?.last_name())
    }

    /// Every key argument of the command, wherever it stands.
    pub fn all_keys(&self) -> &'a [KeyArgument<'a>] {
        self.keys
    }

    /// The key arguments not yet read.
    pub fn unread_keys(&self) -> &'a [KeyArgument<'a>] {
        &self.keys[self.keys.partition_point(|key| key.position < self.next.get())..]
    }

    pub fn options(&self) -> Result<Options<'_>> {
        let mut given = SmallVec::<[(&str, usize); 6]>::new();
        while let Some((option, word)) =
            self.unread().first().and_then(|text| self.route.syntax.option(text))
        {
            match given.iter().find(|earlier| option.words.contains(&earlier.0)) {
                Some(&(earlier, _)) if earlier == word => {
                    refuse!(Argument, "{word} is given twice")
                }
                Some((earlier, _)) => refuse!(Argument, "{earlier} and {word} conflict; keep one"),
                None => given.push((word, self.next.get())),
            }
            self.next()?;
            if option.takes_value {
                self.next().map_err(|_| self.usage(format_args!("{word} needs a value")))?;
            }
        }
        Ok(Options { request: self, given })
    }
}
