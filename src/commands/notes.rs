//! The `notes` of `BM.EXPLAIN` and `BM.INFO`: sentences on what is valid, but probably a mistake.

use bitmill_core::Quoted;
use bitmill_core::format::portable::is_portable;
use bitmill_core::query::ranges::KeyPattern;

use crate::request::{KeyArgument, Reply, Request, clock};
use crate::server::Keyspace;

/// On the key arguments that the request has not yet read.
pub fn on_arguments(request: &Request, keyspace: &Keyspace) -> Reply {
    let mut notes = Vec::new();
    for argument in request.unread_keys() {
        notes.extend(on_range(request, keyspace, argument));
        let values = argument.names().filter_map(|name| Some((name, keyspace.read(name).ok()??)));
        notes.extend(values.filter_map(|(name, bytes)| on_bytes(name.bytes(), bytes)));
    }
    Reply::array(notes.iter().map(String::as_str))
}

pub fn on_value(name: &[u8], bytes: &[u8]) -> Reply {
    Reply::array(on_bytes(name, bytes).as_deref())
}

fn on_range(request: &Request, keyspace: &Keyspace, argument: &KeyArgument) -> Vec<String> {
    let text = argument.text.bytes();
    let Ok(KeyPattern::Range(range)) = KeyPattern::parse(text, clock(request.context)) else {
        return Vec::new();
    };
    let is_empty = !argument.names().any(|name| keyspace.contains(name));
    let emptiness =
        is_empty.then(|| "has no key that exists; add |some to look for another spelling".into());
    let doubts = emptiness.into_iter().chain(range.doubt());
    doubts.map(|doubt| format!("The range {} {doubt}.", Quoted(text))).collect()
}

fn on_bytes(name: &[u8], bytes: &[u8]) -> Option<String> {
    is_portable(bytes).then(|| {
        format!(
            "The key {} holds portable Roaring, but is read as plain bits; pass its bytes to \
             BM.IMPORT.",
            Quoted(name)
        )
    })
}
