//! Questions about the ids that a formula selects.

use bitmill_core::engine::Planner;
use bitmill_core::query::formula::Query;
use bitmill_core::query::inputs::{Inputs, Key};
use bitmill_core::reports::{self, MemberPage, Scope};
use bitmill_core::{Result, refuse};

use super::dictionary::Naming;
use super::notes;
use super::scope::{Question, Unbound};
use crate::jobs;
use crate::request::spec::{Cost, DICT, KeySlot, OptionSpec, Term};
use crate::request::{Command, Reply, Request, Spec, formulas, number};
use crate::server::{Access, Keyspace, Text};

const DEFAULT_PAGE: u64 = 1000;
/// About as many reads of memory as a core keeps in flight.
const FETCHED_AHEAD: usize = 16;

const PAGING: &[OptionSpec] = &[
    DICT.only_if(names_a_dictionary),
    OptionSpec::value(&["AFTER"], "id"),
    OptionSpec::value(&["LIMIT"], "n"),
    OptionSpec::flag(&["REV"]),
    OptionSpec::flag(&["STRINGS"]),
];

/// `dict key` and `dict KEYS key` are a formula of one name, and its key.
fn names_a_dictionary(arguments: &[Text], at: usize) -> bool {
    match &arguments[at + 1..] {
        [] | [_] => false,
        [word, _] => !word.is("KEYS"),
        _ => true,
    }
}

/// Reads `formula keys...` and lends the bound query to `work`, which reads little of the keys.
pub fn with_query<T>(
    request: &Request,
    keyspace: &Keyspace,
    work: impl FnOnce(&Planner, &Query, Inputs) -> Result<T>,
) -> Result<T> {
    let formula = formulas::parse(request.next()?)?;
    request.with_inputs(keyspace, request.unread_keys(), |inputs| {
        work(
            &Planner::new(inputs.keys, *request.limits()),
            &Query::bind(&*formula, inputs)?,
            inputs,
        )
    })
}

pub static COUNT: Command = Spec::new(c"BM.COUNT", Cost::SCAN, &[Term::Formula])
    .summary("Counts the ids that a formula selects.")
    .reads(count);

fn count(request: &Request, keyspace: &Keyspace) -> Result<Reply> {
    let formula = Unbound::read(request)?;
    request.with_inputs(keyspace, request.all_keys(), |inputs| {
        if formula.is_word()
            && let Some(count) = reports::small_count(&formula.bind(inputs)?, request.limits())
        {
            return Ok(count.into());
        }
        jobs::read_inputs(request, inputs, move |planner, inputs| {
            reports::count(planner, Scope::default(), &formula.bind(inputs)?)
        })
    })
}

pub fn count_question(request: &Request) -> Result<Question> {
    let formula = Unbound::read(request)?;
    Ok(Box::new(move |planner, inputs, split| {
        reports::count(planner, Scope { split, ..Scope::default() }, &formula.bind(inputs)?)
    }))
}

pub static CHECK: Command =
    Spec::new(c"BM.CHECK", Cost::EACH_KEY, &[Term::Value("id"), Term::Formula])
        .summary("Tells whether a formula selects one id.")
        .reads(check);

fn check(request: &Request, keyspace: &Keyspace) -> Result<Reply> {
    let id = number::id(request.next()?)?;
    let formula = formulas::parse(request.next()?)?;
    request.with_inputs(keyspace, request.unread_keys(), |inputs| {
        // The names are bound while the keys' bytes are on their way.
        inputs.keys.iter().take(FETCHED_AHEAD).for_each(|key| key.bitmap().expect_get(id));
        let planner = Planner::new(inputs.keys, *request.limits());
        Ok(reports::contains(&planner, &Query::bind(&*formula, inputs)?, id)?.into())
    })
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
    let (naming, as_strings) = (Naming::of(request, keyspace)?, options.has("STRINGS"));
    let page = MemberPage {
        after: options.number("AFTER")?,
        limit: limit as usize,
        is_descending: options.has("REV"),
        as_strings: as_strings && naming.is_none(),
    };
    let formula = Unbound::read(request)?;
    let plan = move |planner: &Planner, inputs: Inputs| page.plan(planner, &formula.bind(inputs)?);
    let Some(naming) = naming else { return jobs::read(request, keyspace, plan) };
    jobs::read_then(request, keyspace, plan, move |keyspace, answer| {
        let (next, ids) = MemberPage::parts(&answer);
        let next = if as_strings {
            next.map(|id| id.to_string().into_bytes()).into()
        } else {
            next.into()
        };
        Ok(Reply::Array(vec![next, Reply::Array(naming.names(keyspace, ids)?)]))
    })
}

pub static SAMPLE: Command = Spec::new(
    c"BM.SAMPLE",
    Cost::SCAN,
    &[Term::Value("count"), Term::Value("seed"), Term::Formula],
)
.summary("Draws some of the ids that a formula selects, at random.")
.since("0.2.0")
.reads(sample);

fn sample(request: &Request, keyspace: &Keyspace) -> Result<Reply> {
    let (count, seed) =
        (number::whole(request.next()?, "count")?, number::whole(request.next()?, "seed")?);
    let formula = Unbound::read(request)?;
    jobs::read(request, keyspace, move |planner, inputs| {
        reports::sample(planner, &formula.bind(inputs)?, count, seed)
    })
}

pub static EXPLAIN: Command = Spec::new(c"BM.EXPLAIN", Cost::EACH_KEY, &[Term::Formula])
    .summary("Shows how a formula is read, and which keys it stands on.")
    .reads(explain);

fn explain(request: &Request, keyspace: &Keyspace) -> Result<Reply> {
    let describe = |key: &Key| {
        let bitmap = key.value?;
        let (encoding, bytes) = (bitmap.encoding_name().into(), bitmap.size().into());
        Some(Reply::map([("key", key.name.into()), ("encoding", encoding), ("bytes", bytes)]))
    };
    with_query(request, keyspace, |planner, query, inputs| {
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
            ("work", reports::work_of(planner, query)?.into()),
            ("notes", notes::on_query(request, query, inputs)),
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
    jobs::read(request, keyspace, |planner, inputs| {
        reports::compare(planner, inputs.group(0), inputs.group(1))
    })
}
