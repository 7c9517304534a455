//! The range guard.
//!
//! The server sees a range as one key that does not exist, so it checks no ACL, slot or migration
//! for the real keys, and tracks none for client caches. The guard has it do all that, by calling
//! the same command again, as the same user, with the real keys added. That call, the probe,
//! returns at once.

use std::cell::Cell;

use bitmill_core::query::ranges::hash_tag;
use bitmill_core::{Denial, Result, error, refuse};

use super::{KeyArgument, Route};
use crate::server::{Context, Refusal, Text};
use crate::syntax::{Access, Syntax};
use crate::table::Effect;

/// Where the added keys are among a probe's arguments. Those that are only read come first.
#[derive(Clone, Copy)]
struct Probe {
    first_added: usize,
    first_updated: usize,
}

thread_local! {
    static PROBE: Cell<Option<Probe>> = const { Cell::new(None) };
}

pub fn is_probing() -> bool {
    PROBE.get().is_some()
}

/// Answers the server's question of where the keys are.
pub fn declare_keys(context: &Context, syntax: &Syntax, arguments: &[Text]) {
    let Probe { first_added, first_updated } =
        PROBE.get().unwrap_or(Probe { first_added: usize::MAX, first_updated: 0 });
    let original = &arguments[..first_added.min(arguments.len())];
    syntax.for_each_key(original, |position, slot| context.declare_key(position, slot.access));
    for position in first_added..arguments.len() {
        context.declare_key(
            position,
            if position < first_updated { Access::Read } else { Access::Update },
        );
    }
}

pub fn check(
    context: &Context,
    route: Route,
    arguments: &[Text],
    keys: &[KeyArgument],
) -> Result<()> {
    if keys.iter().all(|key| key.expanded.is_empty()) {
        return Ok(());
    }
    // Checked here, since one cross-slot call makes Valkey 9.1 fail later valid ones.
    if context.is_cluster() {
        keys.iter().try_for_each(check_slot)?;
    }
    if route.command.effect == Effect::Reads && context.has_untrackable_client() {
        refuse!(
            Argument,
            "before Redis 7.2, CLIENT TRACKING cannot follow the keys of a range; list the keys, \
             or use a connection without tracking"
        );
    }

    probe(context, route, arguments, keys)
}

/// Has the server check the command, with the real names of `keys`.
pub fn probe(
    context: &Context,
    route: Route,
    arguments: &[Text],
    keys: &[KeyArgument],
) -> Result<()> {
    let mut probe: Vec<&Text> =
        Vec::with_capacity(arguments.len() + keys.iter().map(KeyArgument::count).sum::<usize>());
    probe.extend(arguments);
    let mut updated = 0;
    for key in keys {
        if key.steps.is_none() {
            probe[key.position] = key.last_name();
            continue;
        }
        probe.extend(key.names());
        if key.slot.access != Access::Read {
            updated = if route.command.updates_last_key_only { 1 } else { key.count() };
        }
    }
    PROBE.set(Some(Probe { first_added: arguments.len(), first_updated: probe.len() - updated }));
    let outcome = context.call_as_user(route.command.name, probe.into_iter().skip(1));
    PROBE.set(None);

    outcome.map_err(|refusal| match refusal {
        Refusal::Acl => Denial::Acl.into(),
        Refusal::NotServedHere => Denial::Migrating.into(),
        Refusal::ClusterDown => Denial::ClusterDown.into(),
        Refusal::Other(why) => error!(Argument, "the server would not check the keys: {why}"),
    })
}

fn check_slot(key: &KeyArgument) -> Result<()> {
    let tag = hash_tag(key.text.bytes());
    if key.names().all(|name| hash_tag(name.bytes()) == tag) {
        return Ok(());
    }
    Err(Denial::CrossSlot(key.text.bytes().into()).into())
}
