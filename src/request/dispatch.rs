//! Takes a command from the server's call to its reply.

use bitmill_core::engine::Engine;
use bitmill_core::{Error, Result};
use smallvec::SmallVec;

use super::arguments::{Request, wrong_arity};
use super::command::{Command, Effect, Handler};
use super::guard::{self, Guarded};
use super::keys::{self, KeyArgument};
use super::layout::Layout;
use super::locate::{self, Landmarks};
use super::reply::Reply;
use super::spec::{READ_RANGE, Spelling};
use super::{cluster, empty_ranges, mistakes};
use crate::server::{BeforeWrite, Context, Keyspace, Text};
use crate::{settings, workers};

/// A call to a command, before its keys are known.
struct Call<'a> {
    context: &'a Context,
    command: &'static Command,
    spelling: Spelling,
    arguments: &'a [Text],
    before_write: BeforeWrite,
    /// For a command that came inside another, the key of the outer one.
    envelope: Option<&'a Text>,
}

type Keys<'a> = SmallVec<[KeyArgument<'a>; 8]>;

#[inline]
pub fn serve(
    context: &Context,
    keyspace: &mut Keyspace,
    command: &'static Command,
    spelling: Spelling,
    arguments: &[Text],
    before_write: BeforeWrite,
) {
    let layout = &command.layout;
    let is_probe = guard::is_probing();
    if layout.has_moving_keys && context.wants_key_positions() {
        if is_probe {
            return guard::declare_probed_keys(context, layout, arguments.len());
        }
        locate::for_each_key(&command.spec, arguments, |position, slot, _| {
            context.declare_key(position, slot.access);
        });
    } else if is_probe {
        context.send_integer(0);
    } else {
        let call = Call { context, command, spelling, arguments, before_write, envelope: None };
        call.answer(keyspace).unwrap_or_else(Reply::Error).send(context);
    }
}

/// Answers a command that `request` carries, and that the server has therefore not checked.
/// `envelope` is the key by which the server routed the request.
pub fn forward(
    request: &Request,
    keyspace: &mut Keyspace,
    envelope: &Text,
    command: &'static Command,
    arguments: &[Text],
) -> Result<Reply> {
    let (context, spelling) = (request.context, Spelling::Full);
    if arguments.len() < command.layout.least {
        return Err(wrong_arity(&command.spec, spelling));
    }
    if command.effect == Effect::Grows && context.is_out_of_memory() && !context.is_replaying() {
        return Err(Error::Verbatim("OOM command not allowed when used memory > 'maxmemory'."));
    }
    let (before_write, envelope) = (request.before_write, Some(envelope));
    Call { context, command, spelling, arguments, before_write, envelope }.answer(keyspace)
}

impl<'a> Call<'a> {
    #[inline]
    fn answer(&self, keyspace: &mut Keyspace) -> Result<Reply> {
        let Self { context, command, spelling, arguments, before_write, .. } = *self;
        // The keys are filled in place, since moving them is a fair part of a small command's time.
        let mut keys = Keys::new();
        let found = locate::for_each_key(&command.spec, arguments, |position, slot, is_listed| {
            keys.push(KeyArgument::new(position, &arguments[position], slot, is_listed));
        });
        // A primary sends real names, whatever they look like, and has checked them.
        if spelling != Spelling::Unprefixed && !context.is_replaying() {
            self.resolve(keyspace, &mut keys, found)?;
        }
        let dictionary = found
            .dictionary
            .and_then(|at| Some(keys.remove(keys.iter().position(|key| key.position == at)?)));
        let limits = settings::limits(context, command.effect != Effect::Reads);
        let reply = workers::with(context, |workers| {
            let engine = Engine { workers, limits };
            let mut request = Request::new(
                context,
                &command.spec,
                spelling,
                engine,
                arguments,
                &keys,
                before_write,
            );
            request.dictionary = dictionary.as_ref().map(KeyArgument::last_name);
            match command.handler {
                Handler::Reader(handler) => handler(&request, keyspace),
                Handler::Writer(handler) => handler(&request, keyspace),
            }
        });
        // Commands that read several keys name the damaged one themselves.
        reply.map_err(|error| match keys.first() {
            Some(key) => error.in_key(key.last_name().bytes()),
            None => error,
        })
    }

    /// Works out the real keys, and has the server check those that it has not seen.
    #[inline]
    fn resolve(
        &self,
        keyspace: &mut Keyspace,
        keys: &mut Keys<'a>,
        found: Landmarks,
    ) -> Result<()> {
        let has_extra_key = found.keys_word.is_some_and(|at| self.keep_as_key(keyspace, keys, at));
        let (arguments, layout) = (self.arguments, &self.command.layout);
        let event_time = found.event_time.and_then(|at| arguments.get(at));
        let has_literal_bracket = keys::expand(keys, self.context, event_time)?;
        if has_extra_key || self.envelope.is_some() || !guard::server_saw(layout, keys) {
            // The user's permissions are those of the name that was called.
            let name = arguments[0].as_c_str();
            let guarded = Guarded { name, layout, arguments, start: 0, keys };
            guarded.check(self.context, keyspace, self.envelope)?;
            empty_ranges::check(&guarded, self.context, keyspace)?;
        }
        if let Some((spec, start)) = found.nested {
            let layout = &Layout::of(spec);
            if arguments.len() - start < layout.least {
                return Err(wrong_arity(spec, Spelling::Full));
            }
            let keys = &keys[keys.partition_point(|key| key.position < start)..];
            let guarded = Guarded { name: spec.name, layout, arguments, start, keys };
            guarded.check_permissions(self.context, keyspace)?;
        }
        if has_literal_bracket {
            mistakes::check_lone_bounds(&self.command.spec, keys, keyspace)?;
        }
        Ok(())
    }

    /// `KEYS` after a formula was a key's name before it was a keyword. It still is, if there is
    /// such a key and the formula has room for it. Tells whether it is.
    fn keep_as_key(&self, keyspace: &Keyspace, keys: &mut Keys<'a>, at: usize) -> bool {
        let (word, next) = (&self.arguments[at], &self.arguments[at + 1]);
        let is_key = locate::takes_any_number_of_keys(&self.arguments[at - 1])
            && (!self.context.is_cluster() || cluster::slot_of(word) == cluster::slot_of(next))
            && keyspace.contains(word);
        if is_key {
            let index = keys.partition_point(|key| key.position < at);
            keys.insert(index, KeyArgument::new(at, word, READ_RANGE, true));
        }
        is_key
    }
}
