//! Expands the ranges among a command's key arguments.

use bitmill_core::query::ranges::{Clock, KeyPattern, Steps};
use bitmill_core::{Quoted, Result, refuse};

use super::spec::KeySlot;
use crate::server::{Context, OwnedText, Text};
use crate::settings::{MAX_KEYS, TIMEZONE};

/// One argument that names a key, or a range of keys.
pub struct KeyArgument<'a> {
    pub position: usize,
    pub text: &'a Text,
    pub(super) slot: KeySlot,
    /// Whether it is one of the keys that run to the end of the arguments.
    pub(super) is_listed: bool,
    /// The dates or numbers that the argument runs through, if it is a range.
    pub steps: Option<Steps>,
    /// The names that a range or an escaped name stands for. It is empty for any other argument.
    pub(super) expanded: Vec<OwnedText>,
}

impl<'a> KeyArgument<'a> {
    #[inline]
    pub(super) fn new(position: usize, text: &'a Text, slot: KeySlot, is_listed: bool) -> Self {
        Self { position, text, slot, is_listed, steps: None, expanded: Vec::new() }
    }

    /// The real keys: at least one.
    #[inline]
    pub fn names(&self) -> impl Iterator<Item = &Text> {
        self.expanded
            .iter()
            .map(|name| &**name)
            .chain(self.expanded.is_empty().then_some(self.text))
    }

    pub fn count(&self) -> usize {
        self.expanded.len().max(1)
    }

    #[inline]
    pub fn last_name(&self) -> &Text {
        self.expanded.last().map_or(self.text, |name| name)
    }

    /// Whether the server, which sees only the text, sees the real key.
    #[inline]
    pub fn is_literal(&self) -> bool {
        self.expanded.is_empty()
    }

    /// Refuses a missing key if the range is `strict`.
    pub fn allow_missing(&self, name: &Text) -> Result<()> {
        if self.steps.is_some_and(|steps| steps.strict) {
            refuse!(Argument, "key {} is missing, and the range is strict", Quoted(name.bytes()));
        }
        Ok(())
    }
}

pub fn clock(context: &Context) -> Clock {
    Clock { unix_seconds: context.now().div_euclid(1000), zone: TIMEZONE.get() }
}

/// The clock is read at most once, so that all the ranges agree on today.
#[inline]
pub fn expand(keys: &mut [KeyArgument], context: &Context) -> Result<()> {
    let (mut budget, mut now) = (MAX_KEYS.get(), None);
    keys.iter_mut().try_for_each(|key| {
        let text = key.text.bytes();
        if text.contains(&b'[') {
            expand_one(key, *now.get_or_insert_with(|| clock(context)), &mut budget)
        } else {
            spend(&mut budget, 1, text)
        }
    })
}

#[inline]
fn spend(budget: &mut u64, count: u128, text: &[u8]) -> Result<()> {
    if count > u128::from(*budget) {
        refuse!(
            Argument,
            "with {} ({count} keys) the command has more keys than bitmill.max-keys ({}); ask \
             about fewer, or raise the setting",
            Quoted(text),
            MAX_KEYS.get()
        );
    }
    *budget -= count as u64;
    Ok(())
}

fn expand_one(key: &mut KeyArgument, clock: Clock, budget: &mut u64) -> Result<()> {
    let text = key.text.bytes();
    match KeyPattern::parse(text, clock)? {
        KeyPattern::Literal => spend(budget, 1, text),
        KeyPattern::Escaped(name) => {
            key.expanded.push(OwnedText::new(name));
            spend(budget, 1, text)
        }
        KeyPattern::Range(_) if key.slot.range_access.is_none() => refuse!(
            Argument,
            "{} is a range, but a single key belongs here; write \\[ for a literal bracket",
            Quoted(text)
        ),
        KeyPattern::Range(range) => {
            spend(budget, range.steps.count(), text)?;
            key.steps = Some(range.steps);
            key.expanded.reserve(range.steps.count() as usize);
            range.for_each_name(|name| key.expanded.push(OwnedText::new(name)))
        }
    }
}
