//! Adding, removing and finding ids in single bitmaps.

use bitmill_core::bitmap::edit::SpanEdit;
use bitmill_core::limits::Cost;
use bitmill_core::{Bitmap, Result, Span};

use super::replay;
use crate::reply::Reply;
use crate::request::{Request, number};
use crate::server::{Event, StringKey, Text};

pub fn add(request: &Request) -> Result<Reply> {
    let name = request.key()?;
    let deadline = request.deadline(&request.options()?)?;
    let ids = request.rest()?;
    let added = add_spans(request, name, &number::spans(ids)?)?;
    if added > 0 {
        request.context.replicate(c"BM.ADD", [name].into_iter().chain(ids));
        request.context.announce(name, Event::SETBIT);
    }
    request.expire(name, deadline);
    Ok(added.into())
}

/// Returns how many ids were new. The caller replicates and announces them.
pub fn add_spans(request: &Request, name: &Text, spans: &[Span]) -> Result<u64> {
    let (mut key, edit) = request.open_bitmap(name, |bitmap| {
        let edit = SpanEdit::plan(bitmap, spans, true, request.limits())?;
        edit.cost.check(request.limits()).map(|()| edit)
    })?;
    edit.apply(&mut key)
}

pub fn remove(request: &Request) -> Result<Reply> {
    let (group, ids) = (request.group()?, request.rest()?);
    let spans = number::spans(ids)?;
    let (mut edits, mut cost) = (Vec::new(), Cost::default());
    for name in group.names() {
        let key = StringKey::open(request.context, name)?;
        let Some(bytes) = key.value() else {
            group.allow_missing(name)?;
            continue;
        };
        let plan = |bitmap| SpanEdit::plan(bitmap, &spans, false, request.limits());
        let edit =
            Bitmap::open(bytes).and_then(plan).map_err(|error| error.in_key(name.bytes()))?;
        cost += edit.cost;
        cost.check(request.limits())?;
        edits.push((name, edit));
    }

    let mut total = 0;
    for (name, edit) in edits {
        let cleared = edit
            .apply(&mut StringKey::open(request.context, name)?)
            .map_err(|error| error.in_key(name.bytes()))?;
        if cleared > 0 {
            replay::replicate(request, name, ids);
            request.context.announce(name, Event::SETBIT);
        }
        total += cleared;
    }
    Ok(total.into())
}

pub fn getbits(request: &Request) -> Result<Reply> {
    let name = request.key()?;
    let ids = request.rest()?.iter().map(number::id).collect::<Result<Vec<_>>>()?;
    let bitmap = request.bitmap(name)?.unwrap_or(Bitmap::EMPTY);
    Ok(Reply::array(ids.iter().map(|&id| bitmap.get(id)).collect::<Result<Vec<_>, _>>()?))
}

pub fn rank(request: &Request) -> Result<Reply> {
    let (name, last) = (request.key()?, number::id(request.next()?)?);
    Ok(request.bitmap(name)?.unwrap_or(Bitmap::EMPTY).count(Span { first: 0, last })?.into())
}

pub fn select(request: &Request) -> Result<Reply> {
    let (name, n) = (request.key()?, number::whole(request.next()?, "n")?);
    Ok(request.bitmap(name)?.unwrap_or(Bitmap::EMPTY).select(n)?.into())
}
