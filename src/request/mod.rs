//! One command, from its arguments to its reply.

mod arguments;
mod guard;
mod keys;
pub mod number;
mod read;
mod write;

use std::cell::Cell;

use bitmill_core::engine::{Engine, Workers};
use bitmill_core::{Limits, Result};
use smallvec::SmallVec;

pub use arguments::Options;
pub use keys::KeyArgument;
pub use write::Deadline;

use crate::reply::Reply;
use crate::server::{Context, Text};
use crate::settings;
use crate::syntax::Syntax;
use crate::table::{Command, Effect};

/// Which command was called, and by which name.
#[derive(Clone, Copy)]
pub struct Route<'a> {
    pub command: &'static Command,
    pub syntax: &'a Syntax,
    /// Called as `BF.*`, which takes every key name literally.
    pub is_alias: bool,
}

/// What a handler works with. Its keys have passed the guard.
pub struct Request<'a> {
    pub context: &'a Context,
    pub route: Route<'a>,
    pub engine: Engine<'a>,
    arguments: &'a [Text],
    keys: &'a [KeyArgument<'a>],
    /// The position of the next unread argument.
    next: Cell<usize>,
}

impl Request<'_> {
    pub fn limits(&self) -> &Limits {
        &self.engine.limits
    }

    /// Answers another command, which the server has not checked yet.
    pub fn forward(&self, route: Route, arguments: &[Text]) -> Result<Reply> {
        if !self.context.is_replaying() {
            guard::probe(self.context, route, arguments, &[])?;
        }
        answer(self.context, route, self.engine.workers, arguments)
    }
}

pub fn serve(context: &Context, route: Route, workers: &Workers, arguments: &[Text]) {
    if context.wants_key_positions() {
        guard::declare_keys(context, route.syntax, arguments);
    } else if guard::is_probing() {
        context.send(&Reply::Integer(0));
    } else {
        context.send(&answer(context, route, workers, arguments).unwrap_or_else(Reply::Error));
    }
}

fn answer(context: &Context, route: Route, workers: &Workers, arguments: &[Text]) -> Result<Reply> {
    let mut keys = SmallVec::new();
    keys::expand(context, route, arguments, &mut keys)?;
    guard::check(context, route, arguments, &keys)?;
    let engine = Engine {
        workers,
        limits: settings::limits(context, route.command.effect != Effect::Reads),
    };
    let request = Request { context, route, engine, arguments, keys: &keys, next: Cell::new(1) };
    // Commands that read several keys name the damaged one themselves.
    (route.command.handler)(&request).map_err(|error| match keys.first() {
        Some(key) => error.in_key(key.last_name().bytes()),
        None => error,
    })
}
