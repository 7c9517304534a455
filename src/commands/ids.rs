//! Adding, removing and finding ids in single bitmaps.

use bitmill_core::bitmap::edit::SpanEdit;
use bitmill_core::{Bitmap, Result, Span, limits, tasks};

use super::bits::is_quick_to_read;
use super::edit::Edit;
use super::signature;
use crate::jobs;
use crate::request::spec::Term::{Key, Options, Value, Values};
use crate::request::spec::{Cost, ENCODING, EXPIRY, READ_KEY, UPDATE_KEY, UPDATE_RANGE};
use crate::request::{self, Change, Command, Record, Reply, Request, Spec, number};
use crate::server::{Event, Keyspace, Text};

pub static ADD: Command = Spec::new(
    c"BM.ADD",
    Cost::EACH_ARGUMENT,
    &[Key(UPDATE_KEY), Options(&[EXPIRY, ENCODING]), Values("id")],
)
.summary("Sets ids and spans of ids.")
.writes(add);

fn add(request: &Request, keyspace: &mut Keyspace) -> Result<Reply> {
    let (name, options, ids) = (request.key()?, request.options()?, request.rest()?);
    let spans = number::spans(ids)?;
    let record = |record: &mut Record| record.as_command(Event::SETBIT, c"BM.ADD", ids);
    Ok(add_spans(request, keyspace, name, &options, &spans, record)?.into())
}

/// Sets normalized spans, and returns how many ids were new. If any were, `record_new_ids` is called.
pub fn add_spans(
    request: &Request,
    keyspace: &mut Keyspace,
    name: &Text,
    options: &request::Options,
    spans: &[Span],
    record_new_ids: impl FnOnce(&mut Record),
) -> Result<u64> {
    let (deadline, highest) =
        (request.deadline(options)?, spans.last().map_or(0, |span| span.last));
    let plan = |bitmap: Bitmap| {
        signature::check_spans(request, bitmap, spans, true)?;
        let edit = SpanEdit::plan(bitmap, spans, true, request.limits())?;
        edit.cost.check(request.limits()).map(|()| edit)
    };
    let edit = Edit { request, name, highest, encoding: options.encoding() };
    edit.run(keyspace, plan, |edit, key, record| {
        let added = edit.apply(key)?;
        if added > 0 {
            record_new_ids(record);
        }
        record.expires(deadline);
        Ok(added)
    })
}

pub static REM: Command =
    Spec::new(c"BM.REM", Cost::EACH_KEY_AND_ARGUMENT, &[Key(UPDATE_RANGE), Values("id")])
        .summary("Clears ids and spans of ids, in one key or a range.")
        .frees(remove);

fn remove(request: &Request, keyspace: &mut Keyspace) -> Result<Reply> {
    let (group, ids) = (request.group()?, request.rest()?);
    let spans = number::spans(ids)?;

    // Every key is checked before any is changed.
    let (mut edits, mut cost) = (Vec::new(), limits::Cost::default());
    request.for_each_value(keyspace, request.all_keys(), usize::MAX, |_, value| {
        let plan = |bytes| {
            let bitmap = Bitmap::open(bytes)?;
            signature::check_spans(request, bitmap, &spans, false)?;
            let edit = SpanEdit::plan(bitmap, &spans, false, request.limits())?;
            cost += edit.cost;
            cost.check(request.limits()).map(|()| edit)
        };
        edits.push(value.map(plan).transpose()?);
        Ok(())
    })?;

    let mut total = 0;
    for (name, edit) in group.names().zip(edits) {
        let Some(edit) = edit else { continue };
        total += Change::of_string(request, keyspace, name)?.commit(|key, record| {
            let cleared = edit.apply(key).map_err(|error| error.in_key(name.bytes()))?;
            if cleared > 0 {
                record.in_envelope(Event::SETBIT, ids);
            }
            Ok(cleared)
        })?;
    }
    Ok(total.into())
}

pub static GETBITS: Command =
    Spec::new(c"BM.GETBITS", Cost::EACH_ARGUMENT, &[Key(READ_KEY), Values("id")])
        .summary("Reads the bits of several ids.")
        .reads(getbits);

fn getbits(request: &Request, keyspace: &Keyspace) -> Result<Reply> {
    let name = request.key()?;
    let ids = request.rest()?.iter().map(number::id).collect::<Result<Vec<_>>>()?;
    let bitmap = keyspace.bitmap(name)?.unwrap_or(Bitmap::EMPTY);
    Ok(Reply::array(ids.iter().map(|&id| bitmap.get(id)).collect::<Result<Vec<_>, _>>()?))
}

pub static RANK: Command = Spec::new(c"BM.RANK", Cost::SCAN, &[Key(READ_KEY), Value("id")])
    .summary("Counts the members up to an id.")
    .reads(rank);

fn rank(request: &Request, keyspace: &Keyspace) -> Result<Reply> {
    let (name, last) = (request.key()?, number::id(request.next()?)?);
    let (bitmap, span) = (keyspace.bitmap(name)?.unwrap_or(Bitmap::EMPTY), Span { first: 0, last });
    if is_quick_to_read(bitmap, span) {
        return Ok(bitmap.count(span)?.into());
    }
    jobs::read(request, keyspace, move |planner, _| Ok(tasks::rank(planner, last)))
}

pub static SELECT: Command = Spec::new(c"BM.SELECT", Cost::SCAN, &[Key(READ_KEY), Value("n")])
    .summary("Finds the n-th member.")
    .reads(select);

fn select(request: &Request, keyspace: &Keyspace) -> Result<Reply> {
    let (name, n) = (request.key()?, number::whole(request.next()?, "n")?);
    let bitmap = keyspace.bitmap(name)?.unwrap_or(Bitmap::EMPTY);
    if is_quick_to_read(bitmap, Span::ALL) {
        return Ok(bitmap.select(n)?.into());
    }
    jobs::read(request, keyspace, move |planner, _| Ok(tasks::select(planner, n)))
}
