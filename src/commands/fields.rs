//! Summaries of packed fields.

use bitmill_core::Result;
use bitmill_core::bitmap::fields::FieldType;
use bitmill_core::engine::{Engine, Selection};
use bitmill_core::query::formula::{Formula, Query};
use bitmill_core::query::inputs::Key;
use bitmill_core::reports::fields as summary;

use super::bitfield::field_type;
use crate::request::spec::{Cost, READ_KEY, Term};
use crate::request::{Command, Reply, Request, Spec};
use crate::server::Keyspace;

const SYNTAX: &[Term] =
    &[Term::Value("type"), Term::Key(READ_KEY), Term::Optional(&[Term::Formula])];

/// Reads `type key [formula keys...]`.
fn summarise<T>(
    request: &Request,
    keyspace: &Keyspace,
    summary: fn(FieldType, Key, Option<Selection>, &Engine) -> Result<T>,
) -> Result<T> {
    let (kind, _) = (field_type(request.next()?)?, request.key()?);
    let formula = request.unread().first().map(|text| Formula::parse(text.bytes())).transpose()?;
    request.with_inputs(keyspace, request.all_keys(), |inputs| {
        let select = |formula| {
            Selection::new(&Query::bind(formula, inputs.slice(1..inputs.arguments.len()))?)
        };
        summary(kind, inputs.keys[0], formula.map(select).transpose()?, &request.engine)
    })
}

pub static FIELDSTATS: Command = Spec::new(c"BM.FIELDSTATS", Cost::SCAN, SYNTAX)
    .summary("Sums packed fields, with their count, minimum, maximum and mean.")
    .reads(stats);

fn stats(request: &Request, keyspace: &Keyspace) -> Result<Reply> {
    let stats = summarise(request, keyspace, summary::stats)?;
    let if_any = |value: Reply| if stats.count > 0 { value } else { Reply::Nil };
    Ok(Reply::map([
        ("count", stats.count.into()),
        ("sum", stats.sum.into()),
        ("min", if_any(stats.min.into())),
        ("max", if_any(stats.max.into())),
        ("mean", if_any(Reply::Double(stats.sum as f64 / stats.count as f64))),
    ]))
}

pub static FIELDCOUNTS: Command = Spec::new(c"BM.FIELDCOUNTS", Cost::SCAN, SYNTAX)
    .summary("Counts how often each value of a packed field occurs.")
    .reads(counts);

fn counts(request: &Request, keyspace: &Keyspace) -> Result<Reply> {
    let rows = summarise(request, keyspace, summary::counts)?;
    Ok(Reply::array(
        rows.into_iter().map(|(value, count)| Reply::Array(vec![value.into(), count.into()])),
    ))
}
