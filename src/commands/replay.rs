//! The envelope in which some writes reach replicas and the AOF.
//!
//! During an atomic slot migration, Redis 8.8 overflows its stack when it propagates a command
//! whose keys it must ask a module for. `BM.REPLAY` has one key, in a fixed place.

use bitmill_core::{Quoted, Result, refuse};

use super::{convert, ids, store};
use crate::request::spec::Term::{Key, Value, Values};
use crate::request::spec::{Cost, UPDATE_KEY};
use crate::request::{Command, Reply, Request, Spec, dispatch};
use crate::server::Keyspace;

static CARRIED: [&Command; 3] = [&store::STORE, &ids::REM, &convert::CONVERT];

/// It is registered as freeing memory, so that `BM.REM` gets through when the server is full.
/// [`dispatch::forward`] then refuses a command that needs more.
pub static REPLAY: Command =
    Spec::new(c"BM.REPLAY", Cost::SCAN, &[Key(UPDATE_KEY), Value("command"), Values("argument")])
        .summary("Carries a write to replicas and the AOF.")
        .frees(replay);

fn replay(request: &Request, keyspace: &mut Keyspace) -> Result<Reply> {
    let (envelope, arguments) = (request.key()?, request.rest()?);
    let name = arguments[0].bytes();
    let is_named = |command: &&&Command| command.spec.name.to_bytes().eq_ignore_ascii_case(name);
    let Some(command) = CARRIED.iter().find(is_named) else {
        refuse!(Argument, "BM.REPLAY does not carry {}", Quoted(name));
    };
    dispatch::forward(request, keyspace, envelope, command, arguments)
}
