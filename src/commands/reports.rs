//! Whole reports in one command.

use bitmill_core::reports::{self, Funnel, Order, Retention, Returning};
use bitmill_core::{Decimal, Quoted, Result, error};

use super::scope::{self, BY, FILTER, Question, Unbound, WHERE, WHOLE};
use crate::request::spec::{Cost, KeySlot, OptionSpec, READ_RANGE, Takes, Term};
use crate::request::{Command, Request, Spec};
use crate::server::{Access, Text};

const KEYS: Term = Term::Word("KEYS");

pub static SERIES: Command = Spec::new(
    c"BM.SERIES",
    Cost::SCAN,
    &[
        Term::Options(&[BY, WHOLE.only_if(is_no_formula), FILTER.only_if(is_no_formula)]),
        Term::FormulaWithKeysWord,
    ],
)
.summary("Counts a formula at each step of a range.")
.reads(|request, keyspace| scope::answer(request, keyspace, series(request)?));

/// Whether the word at `at` is an option. With just one key after it, it is a formula of one name
/// instead, as in `BM.SERIES whole k[1..3]`.
fn is_no_formula(arguments: &[Text], at: usize) -> bool {
    match &arguments[at + 1..] {
        [_] => false,
        [word, _] => !word.is("KEYS"),
        _ => true,
    }
}

pub fn series(request: &Request) -> Result<Question> {
    let options = request.options()?;
    let (merging, formula) = (scope::merging(request, &options)?, Unbound::read(request)?);
    scope::scoped(request, &options, move |planner, inputs, scope| {
        reports::series(planner, scope, &formula.bind(inputs)?, merging)
    })
}

pub static RETENTION: Command = Spec::new(
    c"BM.RETENTION",
    Cost::slow("O(N * P) for N bytes in the cohorts and P periods"),
    &[
        Term::Options(&[
            OptionSpec::value(&["PERIODS"], "n"),
            BY,
            WHOLE,
            OptionSpec::flag(&["EXACT", "WITHIN", "ONWARD"]),
            OptionSpec::flag(&["FIRST"]),
            OptionSpec::flag(&["SUM"]),
            OptionSpec::value(&["ATLEAST"], "n"),
            WHERE,
            FILTER,
        ]),
        KEYS,
        Term::Key(KeySlot::range("cohorts", Access::Read)),
        Term::Key(KeySlot::range("returns", Access::Read)),
    ],
)
.summary("Builds a cohort retention table.")
.reads(|request, keyspace| scope::answer(request, keyspace, retention(request)?));

pub fn retention(request: &Request) -> Result<Question> {
    let options = request.options()?;
    let returning = options.choice(&[("WITHIN", Returning::Within), ("ONWARD", Returning::Onward)]);
    let retention = Retention {
        periods: options.number("PERIODS")?,
        merging: scope::merging(request, &options)?,
        returning: returning.unwrap_or_default(),
        first_only: options.has("FIRST"),
        sums: options.has("SUM"),
        at_least: options.value("ATLEAST").map(least_to_return).transpose()?,
    };
    let cohorts = scope::listed_keys(request, Some(2))?.start;
    scope::scoped(request, &options, move |planner, inputs, scope| {
        retention.plan(planner, scope, inputs.group(cohorts), inputs.group(cohorts + 1))
    })
}

fn least_to_return(text: &Text) -> Result<Decimal> {
    Decimal::parse(text.bytes()).ok_or_else(|| {
        let text = Quoted(text.bytes());
        error!(Argument, "ATLEAST takes a decimal number such as 3 or 9.99, not {text}")
    })
}

pub static FUNNEL: Command = Spec::new(
    c"BM.FUNNEL",
    Cost::SCAN,
    &[
        Term::Options(&[
            OptionSpec::flag(&["ORDERED", "STRICT"]),
            OptionSpec::value(&["WINDOW"], "n"),
            OptionSpec::new(&["WITHOUT"], Takes::Key(READ_RANGE)),
            OptionSpec::flag(&["TIMES"]),
            WHERE,
            FILTER,
        ]),
        KEYS,
        Term::Keys(READ_RANGE),
    ],
)
.summary("Counts the ids that reach each step of a funnel.")
.reads(|request, keyspace| scope::answer(request, keyspace, funnel(request)?));

pub fn funnel(request: &Request) -> Result<Question> {
    let options = request.options()?;
    let order = options.choice(&[("ORDERED", Order::Ordered), ("STRICT", Order::Strict)]);
    let (window, times) = (options.number("WINDOW")?, options.has("TIMES"));
    let funnel = Funnel { order: order.unwrap_or_default(), window, times };
    let without = scope::place_of(request, options.keys("WITHOUT")).next();
    let steps = scope::listed_keys(request, None)?;
    scope::scoped(request, &options, move |planner, inputs, scope| {
        let steps: Vec<_> = inputs.slice(steps.clone()).groups().collect();
        funnel.plan(planner, scope, &steps, without.map(|argument| inputs.group(argument)))
    })
}

pub static HISTOGRAM: Command = Spec::new(
    c"BM.HISTOGRAM",
    Cost::SCAN,
    &[Term::Options(&[WHERE, FILTER]), KEYS, Term::Keys(READ_RANGE)],
)
.summary("Counts the ids that are in exactly 1, 2, ... of the keys.")
.reads(|request, keyspace| scope::answer(request, keyspace, histogram(request)?));

pub fn histogram(request: &Request) -> Result<Question> {
    let options = request.options()?;
    let keys = scope::listed_keys(request, None)?;
    scope::scoped(request, &options, move |planner, inputs, scope| {
        reports::histogram(planner, scope, inputs.slice(keys.clone()).flatten())
    })
}
