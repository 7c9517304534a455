//! What the reports share: `WHERE`, `FILTER`, `BY`, and running with or without a split.

use std::ops::Range;

use bitmill_core::engine::{Planner, Read};
use bitmill_core::query::formula::{Expr, Formula, Query};
use bitmill_core::query::inputs::Inputs;
use bitmill_core::query::periods::Merging;
use bitmill_core::query::ranges::Unit;
use bitmill_core::reports::{Scope, Split};
use bitmill_core::{Result, refuse};

use crate::jobs;
use crate::request::spec::{OptionSpec, READ_KEY, Takes, words};
use crate::request::{KeyArgument, Options, Reply, Request};
use crate::server::Keyspace;

const UNITS: [(&str, Unit); 6] = [
    ("hour", Unit::Hour),
    ("day", Unit::Day),
    ("week", Unit::Week),
    ("month", Unit::Month),
    ("quarter", Unit::Quarter),
    ("year", Unit::Year),
];

pub const BY: OptionSpec = OptionSpec::new(&["BY"], Takes::OneOf(&words(UNITS)));
pub const WHOLE: OptionSpec = OptionSpec::flag(&["WHOLE"]);
pub const WHERE: OptionSpec = OptionSpec::new(&["WHERE"], Takes::Key(READ_KEY));
pub const FILTER: OptionSpec = OptionSpec::new(&["FILTER"], Takes::Formula);

/// A report whose arguments have been read. It is given the command's own keys.
pub type Question = Box<dyn Fn(&Planner, Inputs, Option<&Split>) -> Result<Read>>;

/// Answers a report that is not split.
pub fn answer(request: &Request, keyspace: &Keyspace, question: Question) -> Result<Reply> {
    jobs::read(request, keyspace, move |planner, inputs| question(planner, inputs, None))
}

pub fn merging(request: &Request, options: &Options) -> Result<Merging> {
    let by = options.value("BY").map(|text| request.choose(text, &UNITS)).transpose()?;
    Ok(Merging { by, only_whole: options.has("WHOLE") })
}

/// Where `keys` stand among the request's key arguments.
pub fn place_of(request: &Request, keys: &[KeyArgument]) -> Range<usize> {
    let first = keys.first().and_then(|first| request.all_keys().element_offset(first));
    first.map_or(0..0, |first| first..first + keys.len())
}

/// A formula, and the place of its key arguments.
pub struct Unbound(Formula, Range<usize>);

impl Unbound {
    /// Reads `formula keys...`.
    pub fn read(request: &Request) -> Result<Self> {
        Ok(Self(Formula::parse(request.next()?.bytes())?, place_of(request, request.unread_keys())))
    }

    /// Reads `measure keys...`.
    pub fn read_measure(request: &Request) -> Result<Self> {
        let measure = Formula::parse_measure(request.next()?.bytes())?;
        Ok(Self(measure, place_of(request, request.unread_keys())))
    }

    /// Reads `[formula keys...]`.
    pub fn read_any(request: &Request) -> Result<Option<Self>> {
        (!request.unread().is_empty()).then(|| Self::read(request)).transpose()
    }

    pub fn is_word(&self) -> bool {
        matches!(self.0.root, Expr::Word(_))
    }

    #[inline]
    pub fn bind<'a>(&self, inputs: Inputs<'a>) -> Result<Query<'a>> {
        Query::bind(self.0.clone(), inputs.slice(self.1.clone()))
    }
}

/// The formula of `FILTER`, if that is among `options`.
pub fn filter(options: &Options) -> Result<Option<Formula>> {
    let formula = options.value("FILTER").map(|text| Formula::parse(text.bytes())).transpose()?;
    if formula.as_ref().is_some_and(|formula| matches!(formula.root, Expr::Word(_))) {
        refuse!(
            Formula,
            "FILTER takes one key for each name in its formula, and a word has none; write \
             FILTER any(g) or FILTER all(g) before a range, or FILTER \"a & b\" before two keys"
        );
    }
    Ok(formula)
}

/// A question that `plan` answers within the `WHERE` and `FILTER` among `options`.
pub fn scoped(
    request: &Request,
    options: &Options,
    plan: impl Fn(&Planner, Inputs, Scope) -> Result<Read> + 'static,
) -> Result<Question> {
    let within = place_of(request, options.keys("WHERE")).next();
    let filter =
        filter(options)?.map(|formula| Unbound(formula, place_of(request, options.keys("FILTER"))));
    Ok(Box::new(move |planner, inputs, split| {
        let filter = filter.as_ref().map(|filter| filter.bind(inputs)).transpose()?;
        let within = within.map(|argument| &inputs.group(argument).keys[0]);
        plan(planner, inputs, Scope { within, filter: filter.as_ref(), split })
    }))
}

/// Reads `KEYS keys...`, and gives their place. `exactly` limits their number.
pub fn listed_keys(request: &Request, exactly: Option<usize>) -> Result<Range<usize>> {
    request.expect("KEYS")?;
    let given = request.rest()?.len();
    if exactly.is_some_and(|wanted| wanted != given) {
        return Err(request.usage("wrong number of arguments after KEYS (options come before it)"));
    }
    Ok(place_of(request, request.unread_keys()))
}
