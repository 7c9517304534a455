//! Questions about the ids that a formula selects.

use bitmill_core::engine::{self, Selection};
use bitmill_core::query::formula::{Formula, Query};
use bitmill_core::query::inputs::Key;
use bitmill_core::{Result, Span, refuse, reports};

use super::notes;
use crate::request::spec::{Cost, KeySlot, OptionSpec, Term};
use crate::request::{Command, Reply, Request, Spec, number};
use crate::server::{Access, Keyspace};

const DEFAULT_PAGE: u64 = 1000;

const PAGING: &[OptionSpec] = &[
    OptionSpec::value(&["AFTER"], "id"),
    OptionSpec::value(&["LIMIT"], "n"),
    OptionSpec::flag(&["REV"]),
    OptionSpec::flag(&["STRINGS"]),
];

/// Reads `formula keys...` and lends the bound query to `work`.
pub fn with_query<T>(
    request: &Request,
    keyspace: &Keyspace,
    work: impl FnOnce(&Query) -> Result<T>,
) -> Result<T> {
    let formula = Formula::parse(request.next()?.bytes())?;
    request
        .with_inputs(keyspace, request.unread_keys(), |inputs| work(&Query::bind(formula, inputs)?))
}

pub static COUNT: Command = Spec::new(c"BM.COUNT", Cost::SCAN, &[Term::Formula])
    .summary("Counts the ids that a formula selects.")
    .reads(count);

fn count(request: &Request, keyspace: &Keyspace) -> Result<Reply> {
    with_query(request, keyspace, |query| Ok(request.engine.count(query)?.into()))
}

pub static CHECK: Command =
    Spec::new(c"BM.CHECK", Cost::EACH_KEY, &[Term::Value("id"), Term::Formula])
        .summary("Tells whether a formula selects one id.")
        .reads(check);

fn check(request: &Request, keyspace: &Keyspace) -> Result<Reply> {
    let id = number::id(request.next()?)?;
    with_query(request, keyspace, |query| Ok(engine::contains(query, id)?.into()))
}

pub static MEMBERS: Command =
    Spec::new(c"BM.MEMBERS", Cost::SCAN, &[Term::Options(PAGING), Term::FormulaWithKeysWord])
        .summary("Lists a page of the ids that a formula selects.")
        .reads(members);

fn members(request: &Request, keyspace: &Keyspace) -> Result<Reply> {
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
    let mut ids = with_query(request, keyspace, |query| {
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

pub static EXPLAIN: Command = Spec::new(c"BM.EXPLAIN", Cost::EACH_KEY, &[Term::Formula])
    .summary("Shows how a formula is read, and which keys it stands on.")
    .reads(explain);

fn explain(request: &Request, keyspace: &Keyspace) -> Result<Reply> {
    let describe = |key: &Key| {
        let bitmap = key.value?;
        let (encoding, bytes) = (bitmap.encoding().name().into(), bitmap.size().into());
        Some(Reply::map([("key", key.name.into()), ("encoding", encoding), ("bytes", bytes)]))
    };
    with_query(request, keyspace, |query| {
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
            ("notes", notes::on_arguments(request, keyspace)),
        ]))
    })
}

pub static COMPARE: Command = Spec::new(
    c"BM.COMPARE",
    Cost::SCAN,
    &[Term::Key(KeySlot::range("a", Access::Read)), Term::Key(KeySlot::range("b", Access::Read))],
)
.summary("Measures the overlap of two bitmaps or ranges.")
.reads(compare);

fn compare(request: &Request, keyspace: &Keyspace) -> Result<Reply> {
    let _ = (request.group()?, request.group()?);
    request.end()?;
    let overlap = request.with_inputs(keyspace, request.all_keys(), |inputs| {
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
