//! What an application asks for each user, by id or by name: recording an event, and targeting.

use bitmill_core::bitmap::edit::{growth_to_set, write_bits};
use bitmill_core::{Bitmap, Result, Span, reports};
use smallvec::SmallVec;

use super::dictionary::{ids_to_read, ids_to_write};
use super::edit::Edit;
use super::query::with_query;
use super::scope::listed_keys;
use super::signature;
use crate::request::spec::Term::{CountedValues, FormulaWithKeysWord, Keys, Options, Value, Word};
use crate::request::spec::{
    AT, Cost, DICT, DICT_TO_ASSIGN, ENCODING, EXPIRY, READ_RANGE, UPDATE_KEY,
};
use crate::request::{Command, Record, Reply, Request, Spec, number};
use crate::server::{Event, Keyspace, StringKey};

pub static MARK: Command = Spec::new(
    c"BM.MARK",
    Cost::EACH_KEY,
    &[
        Value("who"),
        Options(&[DICT_TO_ASSIGN, AT, EXPIRY, ENCODING]),
        Word("KEYS"),
        Keys(UPDATE_KEY),
    ],
)
.summary("Sets one member in several keys, all or nothing.")
.since("0.3.0")
.writes(mark);

fn mark(request: &Request, keyspace: &mut Keyspace) -> Result<Reply> {
    let (who, options) = (request.next()?, request.options()?);
    listed_keys(request, None)?;
    let (deadline, encoding) = (request.deadline(&options)?, options.encoding());
    let assignment = ids_to_write(request, keyspace, [who])?;
    let id = assignment.ids[0];
    let edit_of = |name| Edit { request, name, highest: id, encoding };

    // Every key is checked before any is changed.
    let (mut are_new, mut growth) = (SmallVec::<[bool; 16]>::new(), 0);
    for key in request.all_keys() {
        let (name, value) = (key.last_name(), keyspace.read(key.last_name())?);
        if value.is_none() {
            request.check_new(key)?;
        }
        let is_new = edit_of(name).preview(value, |bitmap| {
            let is_new = !bitmap.get(id)?;
            if is_new {
                signature::check_spans(request, bitmap, &[Span::single(id)], true)?;
                growth += growth_to_set(bitmap, id, request.limits())?;
            }
            Ok(is_new)
        });
        are_new.push(is_new.map_err(|error| error.in_key(name.bytes()))?);
    }
    request.limits().check_new_bytes(growth)?;

    // The name comes first. Should unseen damage stop a key's write, the keys before it must not be
    // left with an id that the next new name would get.
    assignment.commit(request, keyspace)?;
    let spelled = request.dictionary.map(|_| number::spelled(id));
    for (key, is_new) in request.all_keys().iter().zip(&mut are_new) {
        if !*is_new && deadline.is_none() {
            continue;
        }
        let apply = |(), key: &mut StringKey, record: &mut Record| {
            // A key that is named twice has the id by its second turn.
            *is_new = *is_new && write_bits(key, [(id, true)], id)?.flipped;
            if *is_new {
                record.as_command(Event::SETBIT, c"BM.ADD", [spelled.as_deref().unwrap_or(who)]);
            }
            record.expires(deadline.filter(|_| key.expiry().is_none()));
            Ok(())
        };
        let name = key.last_name();
        edit_of(name)
            .run(keyspace, |_| Ok(()), apply)
            .map_err(|error| error.in_key(name.bytes()))?;
    }
    Ok(Reply::array(are_new))
}

pub static MCHECK: Command = Spec::new(
    c"BM.MCHECK",
    Cost::EACH_KEY_AND_ARGUMENT,
    &[Options(&[DICT]), CountedValues("who"), FormulaWithKeysWord],
)
.summary("Tells whether a formula selects each of several members.")
.since("0.3.0")
.reads(check_each);

fn check_each(request: &Request, keyspace: &Keyspace) -> Result<Reply> {
    request.options()?;
    let ids = ids_to_read(request, keyspace, request.counted_values()?)?;
    with_query(request, keyspace, |planner, query, _| {
        reports::contains_each(planner, query, &ids).map(Reply::array)
    })
}

pub static WHICH: Command = Spec::new(
    c"BM.WHICH",
    Cost::EACH_KEY,
    &[Value("who"), Options(&[DICT]), Word("KEYS"), Keys(READ_RANGE)],
)
.summary("Names the keys that hold one member.")
.since("0.3.0")
.reads(which);

fn which(request: &Request, keyspace: &Keyspace) -> Result<Reply> {
    let (who, _) = (request.next()?, request.options()?);
    listed_keys(request, None)?;
    let id = ids_to_read(request, keyspace, [who])?[0];
    let mut holders = Vec::new();
    request.for_each_value(keyspace, request.all_keys(), usize::MAX, |name, value| {
        if let Some((bitmap, id)) = value.map(Bitmap::open).transpose()?.zip(id)
            && bitmap.get(id)?
        {
            holders.push(name.into());
        }
        Ok(())
    })?;
    Ok(Reply::Array(holders))
}
