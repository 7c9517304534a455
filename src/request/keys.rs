//! Finds a command's key arguments and expands their ranges.

use bitmill_core::ranges::{KeyPattern, Steps};
use bitmill_core::{Quoted, Result, refuse};
use smallvec::SmallVec;

use super::Route;
use crate::server::{Context, OwnedText, Text};
use crate::settings::MAX_KEYS;
use crate::syntax::{Access, KeySlot};

pub struct KeyArgument<'a> {
    pub position: usize,
    pub text: &'a Text,
    pub access: Access,
    /// Set for a range.
    pub steps: Option<Steps>,
    /// Empty if the text itself is the one name.
    pub(super) expanded: Vec<OwnedText>,
}

impl KeyArgument<'_> {
    /// The real keys: at least one.
    pub fn names(&self) -> impl Iterator<Item = &Text> {
        self.expanded
            .iter()
            .map(|name| &**name)
            .chain(self.expanded.is_empty().then_some(self.text))
    }

    pub fn count(&self) -> usize {
        self.expanded.len().max(1)
    }

    pub fn last_name(&self) -> &Text {
        self.expanded.last().map_or(self.text, |name| name)
    }

    /// Refuses a missing key if the range is `strict`.
    pub fn check_present(&self, name: &Text, exists: bool) -> Result<()> {
        if !exists && self.steps.is_some_and(|steps| steps.strict) {
            refuse!("key {} is missing, and the range is strict", Quoted(name.bytes()));
        }
        Ok(())
    }
}

pub fn expand<'a>(
    context: &Context,
    route: Route,
    arguments: &'a [Text],
) -> Result<SmallVec<[KeyArgument<'a>; 3]>> {
    // A primary sends real names, whatever they look like.
    let is_literal = route.is_alias || context.is_replaying();
    let mut budget = if context.is_replaying() { u64::MAX } else { MAX_KEYS.get() };
    let (mut keys, mut outcome) = (SmallVec::new(), Ok(()));
    route.syntax.for_each_key(arguments, |position, slot| {
        if outcome.is_ok() {
            let text = &arguments[position];
            let mut key = KeyArgument {
                position,
                text,
                access: slot.access,
                steps: None,
                expanded: Vec::new(),
            };
            outcome = expand_one(&mut key, slot, is_literal, &mut budget);
            keys.push(key);
        }
    });
    outcome.map(|()| keys)
}

fn expand_one(
    key: &mut KeyArgument,
    slot: KeySlot,
    is_literal: bool,
    budget: &mut u64,
) -> Result<()> {
    let text = key.text.bytes();
    let pattern = if is_literal || !text.contains(&b'[') {
        KeyPattern::Literal
    } else {
        KeyPattern::parse(text)?
    };
    let count = if let KeyPattern::Range(range) = &pattern { range.steps.count() } else { 1 };
    if matches!(pattern, KeyPattern::Range(_)) && !slot.takes_range {
        refuse!(
            "{} is a range, but a single key belongs here; write \\[ for a literal bracket",
            Quoted(text)
        );
    }
    if count > u128::from(*budget) {
        refuse!(
            "with {} ({count} keys) the command has more keys than bitmill.max-keys ({}); ask about \
             fewer, or raise the setting",
            Quoted(text),
            MAX_KEYS.get()
        );
    }
    *budget -= count as u64;
    match pattern {
        KeyPattern::Literal => {}
        KeyPattern::Escaped(name) => key.expanded.push(OwnedText::new(name)),
        KeyPattern::Range(range) => {
            key.steps = Some(range.steps);
            key.expanded.reserve(count as usize);
            range.for_each_name(|name| key.expanded.push(OwnedText::new(name)))?;
        }
    }
    Ok(())
}
