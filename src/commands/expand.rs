//! The keys behind ranges, for the stock commands that know no ranges.

use bitmill_core::Result;

use crate::request::spec::{Cost, READ_RANGE, Term};
use crate::request::{Command, Reply, Request, Spec};
use crate::server::Keyspace;

pub static EXPAND: Command = Spec::new(c"BM.EXPAND", Cost::EACH_KEY, &[Term::Keys(READ_RANGE)])
    .summary("Names the keys that exist in some ranges.")
    .since("0.2.0")
    .reads(expand);

fn expand(request: &Request, keyspace: &Keyspace) -> Result<Reply> {
    let mut existing = Vec::new();
    for argument in request.all_keys() {
        let before = existing.len();
        for name in argument.names() {
            match keyspace.contains(name) {
                true => existing.push(name.bytes()),
                false => argument.allow_missing(name)?,
            }
        }
        if existing.len() == before {
            request.check_missing(argument)?;
        }
    }
    Ok(Reply::array(existing))
}
