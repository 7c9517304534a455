//! The bitmaps that a request reads, and the arguments that named them.

use std::ops::Range;

use super::ranges::Steps;
use crate::Bitmap;

#[derive(Clone, Copy, Debug)]
pub struct Key<'a> {
    pub name: &'a [u8],
    /// `None` if the key is missing.
    pub value: Option<Bitmap<'a>>,
}

impl<'a> Key<'a> {
    pub fn bitmap(&self) -> Bitmap<'a> {
        self.value.unwrap_or(Bitmap::EMPTY)
    }
}

/// The keys behind one argument or one name of a formula.
#[derive(Clone, Copy, Debug)]
pub struct Group<'a> {
    pub keys: &'a [Key<'a>],
    /// Set if the keys are exactly one range.
    pub steps: Option<Steps>,
    /// A range or a list, even of one key, as opposed to a single key.
    pub plural: bool,
    /// The arguments of a list, if a step of one of them has two keys.
    parts: &'a [Argument<'a>],
}

impl<'a> Group<'a> {
    pub fn new(keys: &'a [Key<'a>], steps: Option<Steps>, plural: bool) -> Self {
        Self { keys, steps, plural, parts: &[] }
    }

    /// Whether it may stand where a single key belongs.
    pub fn is_single(self) -> bool {
        !self.plural || (self.steps.is_some() && self.keys.len() == 1)
    }

    /// The keys of each step in order. A step has one key, except that a `%U` or `%W` week that
    /// New Year splits has two, which count as their union, even in a list of several arguments.
    pub fn by_step(self) -> impl Iterator<Item = &'a [Key<'a>]> {
        let is_split = !self.parts.is_empty() || self.steps.is_some_and(Steps::has_split_step);
        let mut sizes = is_split.then(|| self.step_sizes().into_iter());
        let mut keys = self.keys;
        std::iter::from_fn(move || {
            keys.split_off(..sizes.as_mut().map_or(Some(1), Iterator::next)?)
        })
    }

    #[cold]
    fn step_sizes(self) -> Vec<usize> {
        let sizes = |steps: Option<Steps>| match steps {
            Some(steps) => steps.iter().map(|step| steps.keys_of(step)).collect(),
            None => vec![1],
        };
        match self.parts {
            [] => sizes(self.steps),
            parts => parts.iter().flat_map(|part| sizes(part.steps)).collect(),
        }
    }

    pub fn step_count(self) -> usize {
        match self.steps {
            Some(steps) => steps.step_count() as usize,
            None if self.parts.is_empty() => self.keys.len(),
            None => self.step_sizes().len(),
        }
    }

    /// What a report calls step number `index`. It walks the steps, so use `periods` for them all.
    pub fn label(&self, index: usize) -> Vec<u8> {
        match self.steps.and_then(|steps| steps.iter().nth(index)) {
            Some(step) => step.to_string().into(),
            None => self.by_step().nth(index).expect("the group has that step")[0].name.to_vec(),
        }
    }
}

#[derive(Clone, Debug)]
pub struct Argument<'a> {
    pub text: &'a [u8],
    /// Its keys in [`Inputs::keys`].
    pub keys: Range<usize>,
    pub steps: Option<Steps>,
}

#[derive(Clone, Copy, Debug)]
pub struct Inputs<'a> {
    pub keys: &'a [Key<'a>],
    /// Their keys are consecutive.
    pub arguments: &'a [Argument<'a>],
}

impl<'a> Inputs<'a> {
    pub fn slice(self, arguments: Range<usize>) -> Self {
        Self { arguments: &self.arguments[arguments], ..self }
    }

    pub fn group(self, argument: usize) -> Group<'a> {
        let Argument { keys, steps, .. } = &self.arguments[argument];
        Group::new(&self.keys[keys.clone()], *steps, steps.is_some())
    }

    pub fn groups(self) -> impl Iterator<Item = Group<'a>> {
        (0..self.arguments.len()).map(move |argument| self.group(argument))
    }

    /// All the arguments as one list.
    pub fn flatten(self) -> Group<'a> {
        let (keys, steps) = match self.arguments {
            [] => (0..0, None),
            [only] => (only.keys.clone(), only.steps),
            [first, .., last] => (first.keys.start..last.keys.end, None),
        };
        let is_split = |part: &Argument| part.steps.is_some_and(Steps::has_split_step);
        let has_parts = steps.is_none() && self.arguments.iter().any(is_split);
        let parts = if has_parts { self.arguments } else { &[] };
        Group { keys: &self.keys[keys], steps, plural: true, parts }
    }
}
