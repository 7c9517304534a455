//! The envelope in which some writes reach replicas and the AOF.
//!
//! During an atomic slot migration, Redis 8.8 overflows its stack when it propagates a command
//! whose keys it must ask a module for. `BM.REPLAY` has one key, in a fixed place.

use bitmill_core::{Quoted, Result, error};

use crate::module;
use crate::reply::Reply;
use crate::request::Request;
use crate::server::{OwnedText, Text};
use crate::table::Effect;

/// Replicates the request's command, with the key `first` and the arguments `rest`.
pub fn replicate<'t>(request: &Request, first: &'t Text, rest: impl IntoIterator<Item = &'t Text>) {
    let command = OwnedText::new(request.route.command.name.to_bytes());
    let rest = rest.into_iter().map(|text| text as &Text);

    request.context.replicate(c"BM.REPLAY", [first, &command, first].into_iter().chain(rest));
}

pub fn replay(request: &Request) -> Result<Reply> {
    request.key()?;
    let arguments = request.rest()?;
    let reply = module::with_route(&arguments[0], |route| {
        let is_enveloped = route.syntax.keys_move && route.command.effect != Effect::Reads;
        is_enveloped.then(|| request.forward(route, arguments))
    });
    reply.flatten().ok_or_else(|| {
        error!(Argument, "BM.REPLAY does not carry {}", Quoted(arguments[0].bytes()))
    })?
}
