//! Mending a sparse bitmap that stock commands wrote to.

use bitmill_core::format::sparse::Repair;
use bitmill_core::{Bitmap, Result, Span};

use crate::request::spec::{Cost, Term, UPDATE_KEY};
use crate::request::{Change, Command, Reply, Request, Spec};
use crate::server::Keyspace;

pub static REPAIR: Command = Spec::new(c"BM.REPAIR", Cost::SCAN, &[Term::Key(UPDATE_KEY)])
    .summary("Mends a sparse bitmap that stock commands wrote to.")
    .since("0.2.0")
    .frees(repair);

fn repair(request: &Request, keyspace: &mut Keyspace) -> Result<Reply> {
    let change = Change::of_string(request, keyspace, request.key()?)?;
    let Some(value) = change.value() else { return Ok(Reply::Nil) };
    let Some(repair) = Repair::of(value, request.limits())? else {
        return Ok(outcome(Bitmap::open(value)?.count(Span::ALL)?, 0, 0));
    };
    change.commit(|key, record| {
        let expiry = key.expiry();
        let value = key.create(repair.builder.size());
        repair.builder.write(repair.length, value);
        // Replicas get the result. One that has followed an older release may lay the same ids out
        // differently, and the stock write then hit something else there.
        record.as_value_with_ttl(value);
        key.set_expiry(expiry);
        Ok(outcome(repair.builder.count(), repair.added, repair.dropped))
    })
}

fn outcome(count: u64, added: u64, dropped: u64) -> Reply {
    Reply::map([("count", count.into()), ("added", added.into()), ("dropped", dropped.into())])
}
