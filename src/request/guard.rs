//! Has the server check the keys that it did not see.
//!
//! The server takes a range for one key that does not exist, and it may not find keys that have no
//! fixed position. For those it checks no ACL, slot or migration, and tracks none for client
//! caches. So the guard makes a *probe*: the same command, from the same user, with the real keys
//! where the server's key specs find them. `BM.BITCOUNT d[1..2] 0 -1` is probed as
//! `BM.BITCOUNT d2 BITMILL-REAL-KEYS d1 d2`. A probe does no work.

use std::cell::Cell;
use std::ffi::CStr;

use bitmill_core::{Denial, Error, Result, error, refuse};
use smallvec::SmallVec;

use super::keys::KeyArgument;
use super::layout::Layout;
use super::{cluster, io_threads, transaction};
use crate::server::register::KeySpec;
use crate::server::{Access, Context, Keyspace, OwnedText, Refusal, Text, product};

/// With up to this many keys, a system call is a noticeable part of a command's time.
const FEW_KEYS: usize = 16;

thread_local! {
    static IS_PROBING: Cell<bool> = const { Cell::new(false) };
}

#[inline]
pub fn is_probing() -> bool {
    IS_PROBING.get()
}

/// Answers the server's question of where the keys of a probe are.
pub fn declare_probed_keys(context: &Context, layout: &Layout, arguments: usize) {
    layout.fixed().for_each(|(position, access)| context.declare_key(position, access));
    if let Some((KeySpec::After { earliest, .. }, access)) = layout.tail {
        (earliest + 1..arguments).for_each(|position| context.declare_key(position, access));
    }
}

/// Whether the server found every one of these keys by itself, when it checked the request.
#[inline]
pub fn server_saw(layout: &Layout, keys: &[KeyArgument]) -> bool {
    keys.iter().all(KeyArgument::is_literal)
        && (!layout.has_moving_keys
            || io_threads::is_asked_for_keys(layout)
            || keys.iter().all(|key| layout.is_fixed(key.position)))
}

/// Checks that the caller may read with a bound such as `today`.
pub fn allow_relative_read(context: &Context) -> Result<()> {
    if context.is_caller_tracking() {
        refuse!(
            Range,
            "with CLIENT TRACKING, a cached reply about a relative bound would outlive its day; \
             write the dates, or use a connection without tracking"
        );
    }
    Ok(())
}

/// A command and its keys, to be checked.
pub struct Guarded<'a> {
    pub name: &'a CStr,
    pub layout: &'a Layout,
    pub arguments: &'a [Text],
    /// The position of the command's name among the arguments.
    pub start: usize,
    pub keys: &'a [KeyArgument<'a>],
}

impl Guarded<'_> {
    /// Checks permissions, slots and migration, and has the keys tracked. `envelope` is the key by
    /// which the server routed the request, if that is not one of the command's own.
    pub fn check(
        &self,
        context: &Context,
        keyspace: &mut Keyspace,
        envelope: Option<&Text>,
    ) -> Result<()> {
        if context.is_cluster() {
            cluster::check_one_slot(self.keys, envelope)?;
        }
        let only_reads = self.keys.iter().all(|key| key.slot.access == Access::Read);
        let can_track = product::is_at_least(7, 2);
        let has_range = !self.keys.iter().all(KeyArgument::is_literal);
        if only_reads && has_range && !can_track && context.is_caller_tracking() {
            refuse!(
                Argument,
                "before Redis 7.2, CLIENT TRACKING cannot follow the keys of a range; list the \
                 keys, or use a connection without tracking"
            );
        }
        let is_relative = |key: &KeyArgument| key.range().is_some_and(|range| range.is_relative);
        if only_reads && self.keys.iter().any(is_relative) {
            allow_relative_read(context)?;
        }

        // All servers route and track by position, but only some by keyword.
        let finds_all_keys = !matches!(self.layout.tail, Some((KeySpec::After { .. }, _)))
            || io_threads::is_asked_for_keys(self.layout);
        // A probe that is run tracks its keys, but shows in MONITOR. A dry run does not, but then
        // it takes two system calls to learn whether the client is tracking.
        let is_small = self.keys.iter().map(KeyArgument::count).sum::<usize>() <= FEW_KEYS;
        let is_run = !can_track || (only_reads && finds_all_keys && is_small);
        self.send_probe(context, keyspace, is_run)?;

        let is_unrouted = context.is_cluster() && !finds_all_keys;
        let is_untracked = || only_reads && !is_run && context.is_tracking() != Some(false);
        if !self.keys.is_empty() && (is_unrouted || is_untracked()) {
            let outcome = keyspace.visit(self.keys.iter().flat_map(KeyArgument::names));
            outcome.map_err(|refusal| self.explain(refusal, context, keyspace))?;
        }
        if context.is_cluster() {
            self.check_has_arrived(context, keyspace)?;
        }
        match self.keys.first() {
            Some(key) if is_unrouted && !self.was_routed() && context.is_nested() => {
                transaction::check_slot(context, keyspace, key.last_name(), !only_reads)
            }
            _ => Ok(()),
        }
    }

    /// A migrating slot's owner finds no key named `a:[today..]`, and so sends the client on to the
    /// new owner. That one lets in any command on a single key, though the real key may not have
    /// left yet. It does refuse several keys if one is missing, so it is asked about two.
    fn check_has_arrived(&self, context: &Context, keyspace: &mut Keyspace) -> Result<()> {
        match self.keys.iter().find(|key| !key.is_literal()) {
            Some(key) if key.count() == 1 && !keyspace.contains(key.last_name()) => {
                let outcome = keyspace.visit([key.last_name(), key.text]);
                outcome.map_err(|refusal| self.explain(refusal, context, keyspace))
            }
            _ => Ok(()),
        }
    }

    /// Checks that the user may run the command on its real keys.
    pub fn check_permissions(&self, context: &Context, keyspace: &mut Keyspace) -> Result<()> {
        self.send_probe(context, keyspace, !product::is_at_least(7, 2))
    }

    fn send_probe(&self, context: &Context, keyspace: &mut Keyspace, is_run: bool) -> Result<()> {
        let keyword = match self.layout.tail {
            Some((KeySpec::After { keyword, .. }, _)) => Some(OwnedText::new(keyword.to_bytes())),
            _ => None,
        };
        let probe = self.probe(keyword.as_deref());
        let arguments = probe[1..].iter().copied();
        IS_PROBING.set(true);
        let outcome = if is_run {
            keyspace.call_as_user(self.name, arguments)
        } else {
            keyspace.dry_run_as_user(self.name, arguments)
        };
        IS_PROBING.set(false);
        outcome.map_err(|refusal| self.explain(refusal, context, keyspace))
    }

    /// The probe's arguments, beginning with the command's name.
    fn probe<'p>(&'p self, keyword: Option<&'p Text>) -> SmallVec<[&'p Text; 16]> {
        let own = &self.arguments[self.start..];
        let kept = match self.layout.tail {
            Some((KeySpec::From(end) | KeySpec::After { earliest: end, .. }, _)) => end,
            _ => own.len(),
        };
        let mut probe: SmallVec<_> = own[..kept].iter().chain(keyword).collect();
        for key in self.keys {
            let position = key.position - self.start;
            if self.layout.is_fixed(position) {
                probe[position] = key.last_name();
            }
            if !self.layout.is_fixed(position) || key.steps.is_some() {
                probe.extend(key.names());
            }
        }
        // The server checks the probe's arity too. Repeating a key adds nothing to check.
        let filler = self.keys.last().map_or(&own[0], KeyArgument::last_name);
        probe.resize(probe.len().max(self.layout.least), filler);
        probe
    }

    fn explain(&self, refusal: Refusal, context: &Context, keyspace: &mut Keyspace) -> Error {
        match refusal {
            // The server has let the outer command in, so the inner one may be what is denied.
            Refusal::Acl if self.start > 0 => Error::Verbatim(
                "NOPERM this user has no permissions to run the inner command on its keys; ACL LOG \
                 says which is denied",
            ),
            Refusal::Acl => Denial::Acl.into(),
            Refusal::ClusterDown => Denial::ClusterDown.into(),
            Refusal::Other(why) => error!(Argument, "the server would not check the keys: {why}"),
            // The server has routed the request here, so the slot is on its way in or out.
            Refusal::NotServedHere if self.was_routed() => Denial::Migrating.into(),
            // One key is let in where several are not, when only some of them have moved.
            Refusal::NotServedHere if keyspace.visit([self.keys[0].last_name()]).is_ok() => {
                Denial::Migrating.into()
            }
            Refusal::NotServedHere => {
                let is_gone = |key: &KeyArgument| key.is_literal() && !keyspace.contains(key.text);
                let slot = cluster::slot_of(self.keys[0].text);
                cluster::redirection(context, slot, self.keys.iter().all(is_gone)).into()
            }
        }
    }

    fn was_routed(&self) -> bool {
        !self.layout.has_moving_keys
            || self.layout.fixed().next().is_some()
            || io_threads::is_asked_for_keys(self.layout)
    }
}
