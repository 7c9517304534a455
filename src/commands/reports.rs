//! Whole reports in one command.

use bitmill_core::Result;
use bitmill_core::query::inputs::{Inputs, Key};
use bitmill_core::query::ranges::Unit;
use bitmill_core::reports::attendance::{self, Attendance, Calendar};
use bitmill_core::reports::{self, Funnel, Order, Retention, Returning};

use super::query::with_query;
use crate::request::spec::{Cost, KeySlot, OptionSpec, READ_KEY, READ_RANGE, Takes, Term};
use crate::request::{Command, Options, Reply, Request, Spec, number};
use crate::server::{Access, Keyspace, Text};

const BY: OptionSpec = OptionSpec::new(&["BY"], Takes::OneOf(&["day", "week", "month"]));
const WHERE: OptionSpec = OptionSpec::new(&["WHERE"], Takes::Key(READ_KEY));
const GRACE: OptionSpec = OptionSpec::flag(&["GRACE"]);
const KEYS: Term = Term::Word("KEYS");

fn unit(request: &Request, options: &Options) -> Result<Option<Unit>> {
    let units = [("day", Unit::Day), ("week", Unit::Week), ("month", Unit::Month)];
    options.value("BY").map(|text| request.choose(text, &units)).transpose()
}

/// Reads `KEYS keys...`, and lends `work` the `WHERE` key and those. `exactly` limits their number.
fn with_keys<T>(
    request: &Request,
    keyspace: &Keyspace,
    exactly: Option<usize>,
    work: impl FnOnce(Option<&Key>, Inputs) -> Result<T>,
) -> Result<T> {
    request.expect("KEYS")?;
    let (given, all) = (request.rest()?.len(), request.all_keys());
    if exactly.is_some_and(|wanted| wanted != given) {
        return Err(request.usage("wrong number of arguments after KEYS (options come before it)"));
    }
    request.with_inputs(keyspace, all, |inputs| {
        let has_segment = all.len() > given;
        work(
            inputs.keys.first().filter(|_| has_segment),
            inputs.slice(all.len() - given..all.len()),
        )
    })
}

pub static SERIES: Command =
    Spec::new(c"BM.SERIES", Cost::SCAN, &[Term::Options(&[BY]), Term::FormulaWithKeysWord])
        .summary("Counts a formula at each step of a range.")
        .reads(series);

fn series(request: &Request, keyspace: &Keyspace) -> Result<Reply> {
    let by = unit(request, &request.options()?)?;
    let rows = with_query(request, keyspace, |query| reports::series(query, by, &request.engine))?;
    Ok(Reply::array(
        rows.into_iter().map(|(label, count)| Reply::Array(vec![label.into(), count.into()])),
    ))
}

pub static RETENTION: Command = Spec::new(
    c"BM.RETENTION",
    Cost::slow("O(N * P) for N bytes in the cohorts and P periods"),
    &[
        Term::Options(&[
            OptionSpec::value(&["PERIODS"], "n"),
            BY,
            OptionSpec::flag(&["EXACT", "WITHIN", "ONWARD"]),
            OptionSpec::flag(&["FIRST"]),
            WHERE,
        ]),
        KEYS,
        Term::Key(KeySlot::range("cohorts", Access::Read)),
        Term::Key(KeySlot::range("returns", Access::Read)),
    ],
)
.summary("Builds a cohort retention table.")
.reads(retention);

fn retention(request: &Request, keyspace: &Keyspace) -> Result<Reply> {
    let options = request.options()?;
    let (periods, by) = (options.number("PERIODS")?, unit(request, &options)?);
    let returning = options
        .choice(&[("WITHIN", Returning::Within), ("ONWARD", Returning::Onward)])
        .unwrap_or_default();
    let table = with_keys(request, keyspace, Some(2), |segment, inputs| {
        let report =
            Retention { periods, by, returning, first_only: options.has("FIRST"), segment };
        report.run(inputs.group(0), inputs.group(1), &request.engine)
    })?;
    let rows = table
        .into_iter()
        .map(|row| Reply::Array(vec![row.label.into(), row.size.into(), Reply::array(row.cells)]));
    Ok(Reply::array(rows))
}

pub static FUNNEL: Command = Spec::new(
    c"BM.FUNNEL",
    Cost::SCAN,
    &[
        Term::Options(&[
            OptionSpec::flag(&["ORDERED", "STRICT"]),
            OptionSpec::value(&["WINDOW"], "n"),
            WHERE,
        ]),
        KEYS,
        Term::Keys(READ_RANGE),
    ],
)
.summary("Counts the ids that reach each step of a funnel.")
.reads(funnel);

fn funnel(request: &Request, keyspace: &Keyspace) -> Result<Reply> {
    let options = request.options()?;
    let order = options
        .choice(&[("ORDERED", Order::Ordered), ("STRICT", Order::Strict)])
        .unwrap_or_default();
    let window = options.number("WINDOW")?;
    with_keys(request, keyspace, None, |segment, inputs| {
        let steps: Vec<_> = inputs.groups().collect();
        Funnel { order, window, segment }.run(&steps, &request.engine).map(Reply::array)
    })
}

pub static HISTOGRAM: Command = Spec::new(
    c"BM.HISTOGRAM",
    Cost::SCAN,
    &[Term::Options(&[WHERE]), KEYS, Term::Keys(READ_RANGE)],
)
.summary("Counts the ids that are in exactly 1, 2, ... of the keys.")
.reads(histogram);

fn histogram(request: &Request, keyspace: &Keyspace) -> Result<Reply> {
    request.options()?;
    with_keys(request, keyspace, None, |segment, inputs| {
        reports::histogram(inputs.flatten().keys, segment, &request.engine).map(Reply::array)
    })
}

pub static HISTORY: Command = Spec::new(
    c"BM.HISTORY",
    Cost::EACH_KEY,
    &[Term::Value("id"), Term::Options(&[GRACE]), KEYS, Term::Keys(READ_RANGE)],
)
.summary("Reads one id's days and streaks from a key per day.")
.reads(history);

fn history(request: &Request, keyspace: &Keyspace) -> Result<Reply> {
    let (id, grace) = (number::id(request.next()?)?, request.options()?.has("GRACE"));
    with_keys(request, keyspace, None, |_, inputs| {
        attendance::history(id, inputs.flatten(), grace).map(days)
    })
}

pub static CALENDAR: Command = Spec::new(
    c"BM.CALENDAR",
    Cost::slow("O(D) for D days"),
    &[
        Term::Options(&[
            OptionSpec::value(&["FROM"], "x"),
            OptionSpec::value(&["TO"], "x"),
            OptionSpec::new(&["BASE"], Takes::OneOf(&["0", "1"])),
            GRACE,
        ]),
        KEYS,
        Term::Key(READ_RANGE),
    ],
)
.summary("Reads days and streaks from one user's own keys.")
.reads(calendar);

fn calendar(request: &Request, keyspace: &Keyspace) -> Result<Reply> {
    let options = request.options()?;
    let calendar = Calendar {
        from: options.value("FROM").map(Text::bytes),
        to: options.value("TO").map(Text::bytes),
        base: options
            .value("BASE")
            .map(|text| request.choose(text, &[("0", 0), ("1", 1)]))
            .transpose()?,
        grace: options.has("GRACE"),
    };
    with_keys(request, keyspace, Some(1), |_, inputs| {
        calendar.run(inputs.group(0), request.limits()).map(days)
    })
}

fn days(attendance: Attendance) -> Reply {
    Reply::map([
        ("days", attendance.days.into()),
        ("total", attendance.total.into()),
        ("current", attendance.current.into()),
        ("longest", attendance.longest.into()),
        ("first", attendance.first.into()),
        ("last", attendance.last.into()),
    ])
}
