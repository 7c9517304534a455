//! A command: its spec, joined to its handler.

use bitmill_core::Result;

use super::arguments::Request;
use super::layout::Layout;
use super::reply::Reply;
use super::spec::Spec;
use crate::server::Keyspace;

pub struct Command {
    pub spec: Spec,
    pub effect: Effect,
    pub(super) layout: Layout,
    pub(super) handler: Handler,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Effect {
    Reads,
    /// It writes, and is refused when the server is out of memory.
    Grows,
    /// It writes, but is allowed when the server is out of memory, since it is how to free some.
    Frees,
}

type Reader = fn(&Request, &Keyspace) -> Result<Reply>;
type Writer = fn(&Request, &mut Keyspace) -> Result<Reply>;

pub(super) enum Handler {
    Reader(Reader),
    Writer(Writer),
}

impl Spec {
    /// Makes a command that only reads.
    pub const fn reads(self, handler: Reader) -> Command {
        self.command(Effect::Reads, Handler::Reader(handler))
    }

    /// Makes a command that writes, and is refused when the server is out of memory.
    pub const fn writes(self, handler: Writer) -> Command {
        self.command(Effect::Grows, Handler::Writer(handler))
    }

    /// Makes a command that writes even when the server is out of memory.
    pub const fn frees(self, handler: Writer) -> Command {
        self.command(Effect::Frees, Handler::Writer(handler))
    }

    const fn command(self, effect: Effect, handler: Handler) -> Command {
        Command { layout: Layout::of(&self), spec: self, effect, handler }
    }
}
