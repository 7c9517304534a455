//! The one way to write.
//!
//! A handler opens a [`Change`], which lets it look at the key but not alter it, and refuses the
//! request if it must. [`Change::commit`] then applies the write, replicates it, gives the key its
//! TTL, and announces it.
//!
//! A replica never decides for itself. It gets real key names, and each setting, encoding and
//! expiry time as the primary resolved it.

use std::ffi::CStr;
use std::ops::Deref;

use bitmill_core::{Result, error};

use super::arguments::Request;
use super::keys::KeyArgument;
use super::number;
use super::options::Options;
use crate::server::{Event, HashKey, Keyspace, OpenKey, OwnedText, StringKey, Text};

/// When a key expires, in milliseconds since 1970.
#[derive(Clone, Copy)]
pub struct Deadline(i64);

impl Request<'_> {
    pub fn deadline_in(&self, seconds: &Text) -> Result<Deadline> {
        let seconds = i64::try_from(number::whole(seconds, "EX")?).ok().filter(|&n| n > 0);
        let at = seconds.and_then(|n| n.checked_mul(1000)?.checked_add(self.context.now()));
        at.map(Deadline).ok_or_else(|| {
            error!(Argument, "invalid expire time: EX must be a positive number of seconds")
        })
    }

    /// `[EX seconds]`
    pub fn deadline(&self, options: &Options) -> Result<Option<Deadline>> {
        options.value("EX").map(|seconds| self.deadline_in(seconds)).transpose()
    }
}

/// A key that is about to be written. It dereferences to the key, for reading.
pub struct Change<'c, K> {
    key: K,
    record: Record<'c>,
}

impl<'c> Change<'c, StringKey<'c>> {
    /// Opens a string or a missing key.
    #[inline]
    pub fn of_string(
        request: &'c Request,
        keyspace: &'c mut Keyspace,
        name: &'c Text,
    ) -> Result<Self> {
        Ok(Self::new(
            request,
            name,
            StringKey::open(keyspace, name)?.with_hook(request.context, request.before_write),
        ))
    }

    /// Opens a key of any type, to replace or delete it.
    pub fn of_any(request: &'c Request, keyspace: &'c mut Keyspace, name: &'c Text) -> Self {
        let key = StringKey::open_any(keyspace, name);
        Self::new(request, name, key.with_hook(request.context, request.before_write))
    }
}

impl<'c> Change<'c, HashKey<'c>> {
    /// Opens a hash or a missing key.
    pub fn of_hash(
        request: &'c Request,
        keyspace: &'c mut Keyspace,
        name: &'c Text,
    ) -> Result<Self> {
        Ok(Self::new(request, name, HashKey::open(keyspace, name)?))
    }
}

impl<'c, K: OpenKey<'c>> Change<'c, K> {
    #[inline]
    fn new(request: &'c Request, name: &'c Text, key: K) -> Self {
        Self { key, record: Record { request, name, events: [None; 2], deadline: None } }
    }

    /// Makes the write. `apply` alters the key, and tells the record what it did; a write that it
    /// records nothing of stays quiet. It may fail only before it has altered anything.
    #[inline]
    pub fn commit<T>(self, apply: impl FnOnce(&mut K, &mut Record<'c>) -> Result<T>) -> Result<T> {
        let Self { mut key, mut record } = self;
        let outcome = apply(&mut key, &mut record);

        let keyspace = key.close();
        let deadline = record.deadline.filter(|_| outcome.is_ok());
        let expires = deadline.is_some_and(|deadline| record.expire(keyspace, deadline));
        for event in record.events.into_iter().flatten() {
            keyspace.announce(record.name, event);
        }
        if expires {
            keyspace.announce(record.name, Event::EXPIRE);
        }
        outcome
    }
}

impl<K> Deref for Change<'_, K> {
    type Target = K;

    #[inline]
    fn deref(&self) -> &K {
        &self.key
    }
}

/// What a write did to one key: how a replica repeats it, and the event that announces it.
pub struct Record<'c> {
    request: &'c Request<'c>,
    name: &'c Text,
    /// A key can be created and then filled.
    events: [Option<Event>; 2],
    deadline: Option<Deadline>,
}

impl Record<'_> {
    /// Replicas repeat the request itself, under its `BM.` name and with real key names. It has no
    /// ranges.
    #[inline]
    pub fn as_given(&mut self, event: Event) {
        let Request { context, spec, arguments, keys, .. } = self.request;
        self.note(event);
        if !self.request.is_unprefixed() && keys.iter().all(KeyArgument::is_literal) {
            return context.replicate_verbatim();
        }
        let real = |(position, text)| {
            keys.iter().find(|key| key.position == position).map_or(text, |key| key.last_name())
        };
        context.replicate(spec.name, arguments.iter().enumerate().skip(1).map(real));
    }

    /// Replicas run `command` on the key, with these arguments after it.
    pub fn as_command<'t>(
        &mut self,
        event: Event,
        command: &CStr,
        rest: impl IntoIterator<Item = &'t Text>,
    ) {
        let rest = rest.into_iter().map(|text| text as &Text);
        self.as_whole_command(event, command, [self.name].into_iter().chain(rest));
    }

    /// Replicas run `command` with just these arguments.
    pub fn as_whole_command<'t>(
        &mut self,
        event: Event,
        command: &CStr,
        arguments: impl IntoIterator<Item = &'t Text>,
    ) {
        self.note(event);
        self.request.context.replicate(command, arguments);
    }

    /// Replicas run the request's command on the key, with these arguments after it, inside
    /// `BM.REPLAY`.
    pub fn in_envelope<'t>(&mut self, event: Event, rest: impl IntoIterator<Item = &'t Text>) {
        let (command, name) = (OwnedText::new(self.request.spec.name.to_bytes()), self.name);
        let rest = rest.into_iter().map(|text| text as &Text);
        self.as_command(event, c"BM.REPLAY", [&*command, name].into_iter().chain(rest));
    }

    /// Replicas are sent the key's new value, or delete it if it has none.
    pub fn as_value(&mut self, event: Event, value: Option<&[u8]>) {
        let value = value.map(OwnedText::new);
        self.as_command(event, if value.is_some() { c"SET" } else { c"DEL" }, value.as_deref());
    }

    /// Has replicas give the key this value and keep its TTL, so that the write that is recorded
    /// next finds the encoding that the primary chose.
    pub fn starts_from(&mut self, value: &[u8]) {
        let (value, keep) = (OwnedText::new(value), OwnedText::new("KEEPTTL"));
        self.request.context.replicate(c"SET", [self.name, &value, &keep]);
    }

    /// Replicas give the key this value, and keep its TTL.
    pub fn as_value_with_ttl(&mut self, value: &[u8]) {
        self.note(Event::SET);
        self.starts_from(value);
    }

    /// Gives the string a TTL once it is written, unless it has one.
    #[inline]
    pub fn expires(&mut self, deadline: Option<Deadline>) {
        self.deadline = deadline;
    }

    #[inline]
    fn note(&mut self, event: Event) {
        let is_second = self.events[0].is_some_and(|first| first != event);
        self.events[usize::from(is_second)] = Some(event);
    }

    /// Tells whether the key took the TTL.
    fn expire(&self, keyspace: &mut Keyspace, Deadline(at): Deadline) -> bool {
        let mut key = StringKey::open_any(keyspace, self.name);
        let is_due = key.value().is_some() && key.expiry().is_none();
        if is_due {
            key.set_expiry(Some(at));
            let at = OwnedText::new(at.to_string());
            self.request.context.replicate(c"PEXPIREAT", [self.name, &at]);
        }
        is_due
    }
}
