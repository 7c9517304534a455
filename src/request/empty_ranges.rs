//! Refuses a range none of whose keys exists, where the range or `bitmill.empty-ranges` asks.
//!
//! The usual cause is a date that is spelled otherwise in the keys, so the refusal looks for that.

use bitmill_core::query::ranges::KeyPattern;
use bitmill_core::{Error, Quoted, Result, error};

use super::cluster;
use super::expansion::Expansion;
use super::guard::Guarded;
use super::keys::KeyArgument;
use crate::server::{Access, Context, Keyspace, OwnedText, Text};
use crate::settings::REFUSES_EMPTY_RANGES;

/// `command` has passed the guard.
pub fn check(command: &Guarded, context: &Context, keyspace: &mut Keyspace) -> Result<()> {
    let needs_some = |key: &&KeyArgument| {
        let is_only_read = key.slot.access == Access::Read;
        asks_for_some(key) || (key.steps.is_some() && is_only_read && REFUSES_EMPTY_RANGES.get())
    };
    // The newest keys are the likeliest to exist.
    let is_empty = |key: &&KeyArgument| !key.names().rev().any(|name| keyspace.contains(name));
    match command.keys.iter().filter(needs_some).find(is_empty) {
        Some(key) => Err(refusal(command, key, context, keyspace)),
        None => Ok(()),
    }
}

/// Where a range stands for a single key, `strict` means the same as `some`.
fn asks_for_some(key: &KeyArgument) -> bool {
    key.range().is_some_and(|range| range.some || (range.strict && key.steps.is_none()))
}

#[cold]
fn refusal(
    command: &Guarded,
    key: &KeyArgument,
    context: &Context,
    keyspace: &mut Keyspace,
) -> Error {
    let remedy = match respell(command, key, context, keyspace) {
        Some((format, name)) => {
            format!("but {} does, so try the format |{format}", Quoted(name.bytes()))
        }
        None if asks_for_some(key) => "check its name and its bounds".into(),
        None => "check its name and its bounds, or set bitmill.empty-ranges to allow".into(),
    };
    let (range, first) = (Quoted(key.text.bytes()), key.names().next().unwrap_or(key.text));
    let first = Quoted(first.bytes());
    error!(Range, "{range} has no key that exists, from {first} on; {remedy}")
}

/// Finds another format for the range, and a key that it names and that the user may read.
fn respell(
    command: &Guarded,
    key: &KeyArgument,
    context: &Context,
    keyspace: &mut Keyspace,
) -> Option<(&'static str, OwnedText)> {
    let clock = key.clock()?;
    let Ok(KeyPattern::Range(range)) = KeyPattern::parse(key.text.bytes(), clock) else {
        return None;
    };
    let is_in_slot =
        |name: &Text| !context.is_cluster() || cluster::slot_of(name) == cluster::slot_of(key.text);
    range.respellings().find_map(|(format, respelled)| {
        let mut found = None;
        let look = |name: &[u8]| {
            if found.is_none() {
                let name = OwnedText::new(name);
                found = (is_in_slot(&name) && keyspace.contains(&name)).then_some(name);
            }
        };
        respelled.for_each_name(look).ok()?;
        let expansion = Expansion { clock, steps: None, names: vec![found?] };
        let other = [KeyArgument { expansion: Some(expansion.into()), ..*key }];
        Guarded { keys: &other, ..*command }.check_permissions(context, keyspace).ok()?;
        Some((format, OwnedText::new(other[0].last_name().bytes())))
    })
}
