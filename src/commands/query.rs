//! Questions about the ids that a formula selects.

use bitmill_core::engine::{self, Selection};
use bitmill_core::query::formula::{Formula, Query};
use bitmill_core::query::inputs::Key;
use bitmill_core::{Result, Span, refuse, reports};

use crate::reply::Reply;
use crate::request::{Request, number};

const DEFAULT_PAGE: u64 = 1000;

/// Reads `formula keys...` and lends the bound query to `work`.
pub fn with_query<T>(request: &Request, work: impl FnOnce(&Query) -> Result<T>) -> Result<T> {
    let formula = Formula::parse(request.next()?.bytes())?;
    request.with_inputs(request.unread_keys(), |inputs| work(&Query::bind(formula, inputs)?))
}

pub fn count(request: &Request) -> Result<Reply> {
    with_query(request, |query| Ok(request.engine.count(query)?.into()))
}

pub fn check(request: &Request) -> Result<Reply> {
    let id = number::id(request.next()?)?;
    with_query(request, |query| Ok(engine::contains(query, id)?.into()))
}

pub fn members(request: &Request) -> Result<Reply> {
    let options = request.options()?;
    let limit = options.number("LIMIT")?.unwrap_or(DEFAULT_PAGE.min(request.limits().cells as u64));
    if limit == 0 {
        refuse!(Argument, "LIMIT must be at least 1");
    }
    request.limits().check_cells(limit.into())?;
    let (limit, descending) = (limit as usize, options.has("REV"));
    let remaining = match options.number("AFTER")? {
        None => Some(Span::ALL),
        Some(after) if descending => after.checked_sub(1).map(|last| Span { last, ..Span::ALL }),
        Some(after) => after.checked_add(1).map(|first| Span { first, ..Span::ALL }),
    };
    // One id more than the page tells whether there is another.
    let mut ids = with_query(request, |query| {
        let selection = Selection::new(query)?;
        request.limits().check_work(selection.work())?;
        match remaining {
            None => Ok(Vec::new()),
            Some(span) if descending => selection.highest(span, limit + 1),
            Some(span) => selection.lowest(span, limit + 1),
        }
    })?;
    let next = (ids.len() > limit).then(|| ids[limit - 1]);
    ids.truncate(limit);
    let as_strings = options.has("STRINGS");
    let send = |id: u64| if as_strings { Reply::Bytes(id.to_string().into()) } else { id.into() };
    Ok(Reply::array([next.map(send).into(), Reply::array(ids.into_iter().map(send))]))
}

pub fn explain(request: &Request) -> Result<Reply> {
    let describe = |key: &Key| {
        let bitmap = key.value?;
        let (encoding, bytes) = (bitmap.encoding().name().into(), bitmap.size().into());
        Some(Reply::map([("key", key.name.into()), ("encoding", encoding), ("bytes", bytes)]))
    };
    with_query(request, |query| {
        let names = query.groups.iter().enumerate().map(|(name, group)| {
            let missing = group.keys.iter().filter(|key| key.value.is_none());
            Reply::map([
                ("name", query.spelling(name).into()),
                ("keys", Reply::array(group.keys.iter().filter_map(describe))),
                ("missing", Reply::array(missing.map(|key| key.name))),
            ])
        });
        Ok(Reply::map([
            ("formula", query.formula.to_string().as_str().into()),
            ("names", Reply::array(names)),
            ("work", Selection::new(query)?.work().into()),
        ]))
    })
}

pub fn compare(request: &Request) -> Result<Reply> {
    let _ = (request.group()?, request.group()?);
    request.end()?;
    let overlap = request.with_inputs(request.all_keys(), |inputs| {
        reports::compare(inputs.group(0), inputs.group(1), &request.engine)
    })?;
    Ok(Reply::map([
        ("a", overlap.a.into()),
        ("b", overlap.b.into()),
        ("both", overlap.both.into()),
        ("either", overlap.either().into()),
        ("jaccard", Reply::Double(overlap.jaccard())),
    ]))
}
