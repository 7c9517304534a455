//! Finds a command's key arguments and expands their ranges.

use bitmill_core::query::ranges::{Clock, KeyPattern, Steps, Zone};
use bitmill_core::{Quoted, Result, refuse};
use smallvec::SmallVec;

use super::Route;
use crate::server::{Context, OwnedText, Text};
use crate::settings::MAX_KEYS;
use crate::syntax::KeySlot;

pub struct KeyArgument<'a> {
    pub position: usize,
    pub text: &'a Text,
    pub(super) slot: KeySlot,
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
    pub fn allow_missing(&self, name: &Text) -> Result<()> {
        if self.steps.is_some_and(|steps| steps.strict) {
            refuse!(Argument, "key {} is missing, and the range is strict", Quoted(name.bytes()));
        }
        Ok(())
    }
}

/// Fills `keys` in place, since moving them would be a fair part of a small command's time.
#[inline]
pub fn expand<'a>(
    context: &Context,
    route: Route,
    arguments: &'a [Text],
    keys: &mut SmallVec<[KeyArgument<'a>; 8]>,
) -> Result<()> {
    route.syntax.for_each_key(arguments, |position, slot| {
        let text = &arguments[position];
        keys.push(KeyArgument { position, text, slot, steps: None, expanded: Vec::new() });
    });
    // A primary sends real names, whatever they look like.
    if route.is_alias || context.is_replaying() {
        return Ok(());
    }
    let mut budget = MAX_KEYS.get();
    keys.iter_mut().try_for_each(|key| {
        let text = key.text.bytes();
        if text.contains(&b'[') {
            expand_one(key, &mut budget)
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

fn expand_one(key: &mut KeyArgument, budget: &mut u64) -> Result<()> {
    let text = key.text.bytes();
    let unix_seconds = std::time::UNIX_EPOCH.elapsed().map_or(0, |time| time.as_secs() as i64);
    match KeyPattern::parse(text, Clock { unix_seconds, zone: Zone::UTC })? {
        KeyPattern::Literal => spend(budget, 1, text),
        KeyPattern::Escaped(name) => {
            key.expanded.push(OwnedText::new(name));
            spend(budget, 1, text)
        }
        KeyPattern::Range(_) if !key.slot.takes_range => refuse!(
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
