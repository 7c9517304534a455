//! What a handler is given, and how it reads its arguments from left to right.

use std::cell::Cell;

use bitmill_core::engine::Engine;
use bitmill_core::{Error, Limits, Quoted, Result, error};

use super::keys::KeyArgument;
use super::spec::{Spec, Spelling};
use super::syntax;
use crate::server::{BeforeWrite, Context, Text};

/// A call to a command. Its ranges are expanded, and its keys have passed the guard.
pub struct Request<'a> {
    pub context: &'a Context,
    pub spec: &'static Spec,
    pub spelling: Spelling,
    pub engine: Engine<'a>,
    /// The real name of the key after `DICT`. It is not among [`Request::all_keys`], so a write
    /// that has one must reach replicas by id, and not as it was given.
    pub dictionary: Option<&'a Text>,
    pub(super) arguments: &'a [Text],
    pub(super) keys: &'a [KeyArgument<'a>],
    pub(super) before_write: BeforeWrite,
    /// The position of the command's name, which is 0 unless the command is nested in another.
    pub(super) start: usize,
    /// The command that is nested in this one, and the position of its name, once that is read.
    pub(super) inner: Cell<Option<(&'static Spec, usize)>>,
    /// The position of the next unread argument.
    pub(super) next: Cell<usize>,
}

pub fn wrong_arity(spec: &Spec, spelling: Spelling) -> Error {
    let name = spec.spelled(spelling).unwrap_or_default().to_lowercase();
    error!(Argument, "wrong number of arguments for '{name}' command")
}

impl<'a> Request<'a> {
    #[inline]
    pub(super) fn new(
        context: &'a Context,
        spec: &'static Spec,
        spelling: Spelling,
        engine: Engine<'a>,
        arguments: &'a [Text],
        keys: &'a [KeyArgument<'a>],
        before_write: BeforeWrite,
    ) -> Self {
        let (dictionary, start, inner, next) = (None, 0, Cell::new(None), Cell::new(1));
        Self {
            context,
            spec,
            spelling,
            engine,
            dictionary,
            arguments,
            keys,
            before_write,
            start,
            inner,
            next,
        }
    }

    /// Reads the name of one of `commands`, and gives the rest of the arguments as a request to it.
    /// The guard has checked that the user may run it.
    pub fn nested(&self, commands: &[&'static Spec]) -> Result<Self> {
        let (start, keys) = (self.next.get(), self.unread_keys());
        let names: Vec<_> = commands.iter().map(|&spec| (spec.short_name(), spec)).collect();
        let spec = self.keyword(&names)?;
        self.inner.set(Some((spec, start)));
        let (inner, next) = (Cell::new(None), self.next.clone());
        Ok(Self { spec, spelling: Spelling::Full, keys, start, inner, next, ..*self })
    }

    #[inline]
    pub fn limits(&self) -> &Limits {
        &self.engine.limits
    }

    /// Whether it was called as `BF.*`.
    #[inline]
    pub fn is_unprefixed(&self) -> bool {
        self.spelling == Spelling::Unprefixed
    }

    pub fn wrong_arity(&self) -> Error {
        wrong_arity(self.spec, self.spelling)
    }

    /// An error that ends with the command's syntax.
    pub fn usage(&self, fault: impl std::fmt::Display) -> Error {
        let spelling = if self.is_unprefixed() { Spelling::Full } else { self.spelling };
        let (name, line) =
            (self.spec.spelled(spelling).unwrap_or_default(), syntax::line(self.spec));
        error!(Argument, "syntax error: {fault}; the form is {name} {line}")
    }

    /// The arguments not yet read.
    pub fn unread(&self) -> &'a [Text] {
        &self.arguments[self.next.get()..]
    }

    #[inline]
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

    /// Reads one key argument, which may be a range.
    #[inline]
    pub fn group(&self) -> Result<&'a KeyArgument<'a>> {
        let key = self.keys.iter().find(|key| key.position == self.next.get());
        self.next()?;
        Ok(key.expect("the spec has a key here"))
    }

    #[inline]
    pub fn key(&self) -> Result<&'a Text> {
        Ok(self.group()?.last_name())
    }

    /// Every key argument of the command but its dictionary, wherever it stands.
    pub fn all_keys(&self) -> &'a [KeyArgument<'a>] {
        self.keys
    }

    /// The key arguments not yet read.
    pub fn unread_keys(&self) -> &'a [KeyArgument<'a>] {
        &self.keys[self.keys.partition_point(|key| key.position < self.next.get())..]
    }
}
