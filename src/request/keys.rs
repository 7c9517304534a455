//! Expands the ranges among a command's key arguments.

use std::rc::Rc;

use bitmill_core::query::ranges::{Clock, Steps, parse_event_time};
use bitmill_core::{Quoted, Result, refuse};

use super::expansion::Expansion;
use super::spec::KeySlot;
use crate::server::{Context, Text};
use crate::settings::{MAX_KEYS, TIMEZONE};

/// One argument that names a key, or a range of keys.
pub struct KeyArgument<'a> {
    pub position: usize,
    pub text: &'a Text,
    pub(super) slot: KeySlot,
    /// Whether it is one of the keys that run to the end of the arguments.
    pub(super) is_listed: bool,
    /// The dates or numbers that the argument runs through, if it is a range. Where a single key
    /// belongs, a range of one key is just that key, and has none.
    pub steps: Option<Steps>,
    /// Set for a range or an escaped name.
    pub(super) expansion: Option<Rc<Expansion>>,
}

impl<'a> KeyArgument<'a> {
    #[inline]
    pub(super) fn new(position: usize, text: &'a Text, slot: KeySlot, is_listed: bool) -> Self {
        Self { position, text, slot, is_listed, steps: None, expansion: None }
    }

    /// The real keys: at least one.
    #[inline]
    pub fn names(&self) -> impl DoubleEndedIterator<Item = &Text> + Clone {
        let expanded = self.expansion.as_ref().map_or(&[][..], |expansion| &expansion.names);
        expanded.iter().map(|name| &**name).chain(self.is_literal().then_some(self.text))
    }

    #[inline]
    pub fn count(&self) -> usize {
        self.expansion.as_ref().map_or(1, |expansion| expansion.names.len())
    }

    #[inline]
    pub fn last_name(&self) -> &Text {
        let last = self.expansion.as_ref().and_then(|expansion| expansion.names.last());
        last.map_or(self.text, |name| name)
    }

    /// Whether the server, which sees only the text, sees the real key.
    #[inline]
    pub fn is_literal(&self) -> bool {
        self.expansion.is_none()
    }

    /// The clock by which the argument was read, unless it is literal.
    pub fn clock(&self) -> Option<Clock> {
        self.expansion.as_ref().map(|expansion| expansion.clock)
    }

    /// The range as it was written, even where it stands for a single key.
    #[inline]
    pub(super) fn range(&self) -> Option<&Steps> {
        self.expansion.as_ref()?.steps.as_ref()
    }

    /// Refuses a missing key if the range is `strict`.
    pub fn allow_missing(&self, name: &Text) -> Result<()> {
        if self.steps.is_some_and(|steps| steps.strict) {
            refuse!(Argument, "key {} is missing, and the range is strict", Quoted(name.bytes()));
        }
        Ok(())
    }
}

/// The clock is read at most once, so that all the ranges agree on today. An `event_time` takes its
/// place. Tells whether some argument has a bracket, and is literal even so.
#[inline]
pub fn expand(
    keys: &mut [KeyArgument],
    context: &Context,
    event_time: Option<&Text>,
) -> Result<bool> {
    let mut now = event_time.map(|text| parse_event_time(text.bytes())).transpose()?;
    let (mut budget, mut has_literal_bracket) = (MAX_KEYS.get(), false);
    for key in keys {
        let text = key.text.bytes();
        if text.contains(&b'[') {
            let unix_seconds = *now.get_or_insert_with(|| context.now().div_euclid(1000));
            expand_one(key, Clock { unix_seconds, zone: TIMEZONE.get() }, &mut budget)?;
            has_literal_bracket |= key.is_literal();
        } else {
            spend(&mut budget, 1, text)?;
        }
    }
    Ok(has_literal_bracket)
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
    let (text, takes_range) = (key.text.bytes(), key.slot.range_access.is_some());
    key.expansion = Expansion::of(text, clock, |count| {
        if count > 1 && !takes_range {
            refuse!(
                Argument,
                "{} is a range of {count} keys, but a single key belongs here; write \\[ for a \
                 literal bracket",
                Quoted(text)
            );
        }
        spend(budget, count, text)
    })?;
    key.steps = key.range().copied().filter(|_| takes_range);
    Ok(())
}
