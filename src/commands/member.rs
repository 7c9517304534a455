//! What an application asks for each user, by id or by name: recording an event, and targeting.

use bitmill_core::bitmap::edit::{SpanEdit, write_bits};
use bitmill_core::{Bitmap, Result, Span, limits, reports};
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
use crate::request::{Command, Reply, Request, Spec, number};
use crate::server::{Event, Keyspace};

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
    let (span, mut cost) = ([Span::single(id)], limits::Cost::default());
    let mut are_due = SmallVec::<[bool; 16]>::new();
    for key in request.all_keys() {
        let name = key.last_name();
        let mut check = || {
            let value = keyspace.read(name)?;
            if value.is_none() {
                request.check_new(key)?;
            }
            edit_of(name).preview(value, |bitmap| {
                let is_new = !bitmap.get(id)?;
                if is_new {
                    signature::check_spans(request, bitmap, &span, true)?;
                    cost += SpanEdit::plan(bitmap, &span, true, request.limits())?.cost;
                }
                Ok(is_new || deadline.is_some())
            })
        };
        are_due.push(check().map_err(|error| error.in_key(name.bytes()))?);
    }
    cost.check(request.limits())?;

    let spelled = request.dictionary.map(|_| number::spelled(id));
    let mut are_new = Vec::with_capacity(are_due.len());
    for (key, is_due) in request.all_keys().iter().zip(are_due) {
        let name = key.last_name();
        let is_new = is_due
            && edit_of(name).run(
                keyspace,
                |bitmap: Bitmap| Ok(!bitmap.get(id)?),
                |is_new, key, record| {
                    if is_new {
                        write_bits(key, [(id, true)], id)?;
                        record.as_command(
                            Event::SETBIT,
                            c"BM.ADD",
                            [spelled.as_deref().unwrap_or(who)],
                        );
                    }
                    record.expires(deadline.filter(|_| key.expiry().is_none()));
                    Ok(is_new)
                },
            )?;
        are_new.push(is_new.into());
    }
    assignment.commit(request, keyspace)?;
    Ok(Reply::Array(are_new))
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
