//! Slots and redirections, for the keys that the server does not see.

use bitmill_core::query::ranges::hash_tag;
use bitmill_core::{Denial, Error, Result};

use super::keys::KeyArgument;
use crate::server::{Context, Text};

pub const CROSS_SLOT: Error =
    Error::Verbatim("CROSSSLOT Keys in request don't hash to the same slot");

/// The slot of a key: CRC-16/XMODEM of its hash tag, modulo 16384.
pub fn slot_of(name: &Text) -> u16 {
    crc16::State::<crc16::XMODEM>::calculate(hash_tag(name.bytes())) % 16384
}

/// Checks that the real keys, the arguments' texts and `other` all lie in one slot. The server
/// cannot be left to do it, since one cross-slot call makes Valkey 9.1 fail later valid ones.
pub fn check_one_slot(keys: &[KeyArgument], other: Option<&Text>) -> Result<()> {
    for key in keys {
        let tag = hash_tag(key.text.bytes());
        if key.names().any(|name| hash_tag(name.bytes()) != tag) {
            return Err(Denial::CrossSlot(key.text.bytes().into()).into());
        }
    }
    let mut slots = keys.iter().map(|key| key.text).chain(other).map(slot_of);
    let first = slots.next();
    if slots.any(|slot| Some(slot) != first) {
        return Err(CROSS_SLOT);
    }
    Ok(())
}

/// Whether this node, or the primary that it copies, owns the slot of `name` and is not giving it up.
pub fn has_whole_slot(context: &Context, name: &Text) -> bool {
    let (slot, text) = (slot_of(name), context.cluster_nodes().unwrap_or_default());
    let nodes = || text.lines().filter_map(Node::parse);
    let (myself, owner) =
        (nodes().find(|node| node.is_myself), nodes().find(|node| node.owns(slot)));
    myself.zip(owner).is_some_and(|(myself, owner)| {
        (owner.is_myself || owner.id == myself.primary) && owner.migrates(slot).is_none()
    })
}

/// Whether this is a node of a cluster that is down, which serves reads all the same.
pub fn reads_while_down(context: &Context) -> bool {
    context.is_cluster()
        && context.server_setting("cluster-allow-reads-when-down") == Some("yes".to_string())
        && context.cluster_info().is_some_and(|info| info.contains("cluster_state:fail"))
}

/// What the server would have answered, had it seen keys that it does not serve. `may_have_left`
/// says that all of them are missing here, so that a migration may have taken them.
pub fn redirection(context: &Context, slot: u16, may_have_left: bool) -> Denial {
    let text = context.cluster_nodes().unwrap_or_default();
    let nodes = || text.lines().filter_map(Node::parse);
    let Some(owner) = nodes().find(|node| node.owns(slot)) else { return Denial::ClusterDown };
    let redirect = |code, node: Node| {
        let endpoint = node.endpoint(context.server_setting("cluster-preferred-endpoint-type"));
        Denial::Reply(format!("{code} {slot} {endpoint}").into())
    };
    if !owner.is_myself {
        return redirect("MOVED", owner);
    }
    let target = owner.migrates(slot).and_then(|id| nodes().find(|node| node.id == id));
    target.filter(|_| may_have_left).map_or(Denial::Migrating, |target| redirect("ASK", target))
}

/// A line of `CLUSTER NODES`.
struct Node<'a> {
    id: &'a str,
    /// `ip:port@bus-port[,hostname[,field=value]...]`
    address: &'a str,
    is_myself: bool,
    /// The id of the node that it copies, or `-`.
    primary: &'a str,
    /// Each is `5`, `0-100`, or `[5->-id]` for a slot that is leaving.
    slots: Vec<&'a str>,
}

impl<'a> Node<'a> {
    fn parse(line: &'a str) -> Option<Self> {
        let mut fields = line.split(' ');
        let (id, address, flags) = (fields.next()?, fields.next()?, fields.next()?);
        Some(Self {
            id,
            address,
            is_myself: flags.contains("myself"),
            primary: fields.next()?,
            slots: fields.skip(4).collect(),
        })
    }

    fn owns(&self, slot: u16) -> bool {
        self.slots.iter().any(|span| {
            let (first, last) = span.split_once('-').unwrap_or((span, span));
            matches!((first.parse(), last.parse()), (Ok(first), Ok(last)) if (first..=last).contains(&slot))
        })
    }

    /// The id of the node that the slot is moving to.
    fn migrates(&self, slot: u16) -> Option<&'a str> {
        let start = format!("[{slot}->-");
        self.slots.iter().find_map(|entry| entry.strip_prefix(&start)?.strip_suffix(']'))
    }

    fn endpoint(&self, preferred: Option<String>) -> String {
        let (socket, rest) = self.address.split_once('@').unwrap_or((self.address, ""));
        let (ip, port) = socket.rsplit_once(':').unwrap_or((socket, ""));
        let host = match preferred.as_deref() {
            Some("hostname") => {
                rest.split(',').nth(1).filter(|name| !name.is_empty()).unwrap_or("?")
            }
            Some("unknown-endpoint") => "",
            _ => ip,
        };
        format!("{host}:{port}")
    }
}
