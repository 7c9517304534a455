//! The `notes` of `BM.EXPLAIN` and `BM.INFO`: sentences on what is valid, but probably a mistake.

use bitmill_core::Quoted;
use bitmill_core::format::portable::is_portable;
use bitmill_core::query::formula::{Query, lookalikes};
use bitmill_core::query::inputs::{Group, Inputs};
use bitmill_core::query::ranges::KeyPattern;

use crate::request::{KeyArgument, Reply, Request};

/// On a formula, and on the key arguments that the request has not yet read, which are `inputs`.
pub fn on_query(request: &Request, query: &Query, inputs: Inputs) -> Reply {
    let mut notes = Vec::new();
    for (argument, group) in request.unread_keys().iter().zip(inputs.groups()) {
        notes.extend(on_argument(argument, group));
        notes.extend(group.keys.iter().filter_map(|key| on_bytes(key.name, key.value?.as_bytes())));
    }
    notes.extend(lookalikes(&query.formula.bindings(inputs)).map(|[own, other]| {
        format!(
            "The name '{}' stands for {}, though it is spelled like {}; names take keys in order \
             of first appearance.",
            own.name,
            Quoted(own.arguments[0].text),
            Quoted(other.key_like(own.name).unwrap_or_default())
        )
    }));
    Reply::array(notes.iter().map(String::as_str))
}

pub fn on_value(name: &[u8], bytes: &[u8]) -> Reply {
    Reply::array(on_bytes(name, bytes).as_deref())
}

fn on_argument(argument: &KeyArgument, group: Group) -> Vec<String> {
    let (text, is_empty) =
        (argument.text.bytes(), group.keys.iter().all(|key| key.value.is_none()));
    let pattern = argument.clock().map(|clock| KeyPattern::parse(text, clock));
    let Some(Ok(KeyPattern::Range(range))) = pattern else {
        let name = Quoted(group.keys[0].name);
        let note = is_empty.then(|| format!("The key {name} is missing, and so is read as empty."));
        return note.into_iter().collect();
    };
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
