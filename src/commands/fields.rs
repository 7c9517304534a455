//! Summaries of packed fields.

use bitmill_core::Result;
use bitmill_core::reports::{self, Percentile, Scope};

use super::bitfield::field_type;
use super::scope::{self, Question, Unbound};
use crate::jobs;
use crate::request::spec::{Cost, READ_KEY, READ_RANGE, Term};
use crate::request::{Command, Reply, Request, Spec};
use crate::server::Keyspace;

const TYPE: Term = Term::Value("type");
const FORMULA: Term = Term::Optional(&[Term::Formula]);

pub static FIELDSTATS: Command =
    Spec::new(c"BM.FIELDSTATS", Cost::SCAN, &[TYPE, Term::Key(READ_RANGE), FORMULA])
        .summary("Sums packed fields, with their count, minimum, maximum and mean.")
        .reads(|request, keyspace| scope::answer(request, keyspace, stats(request)?));

pub fn stats(request: &Request) -> Result<Question> {
    let (kind, _) = (field_type(request.next()?)?, request.group()?);
    let formula = Unbound::read_any(request)?;
    Ok(Box::new(move |planner, inputs, split| {
        let query = formula.as_ref().map(|formula| formula.bind(inputs)).transpose()?;
        reports::field_stats(
            planner,
            Scope { split, ..Scope::default() },
            kind,
            inputs.group(0),
            query.as_ref(),
        )
    }))
}

pub static FIELDCOUNTS: Command =
    Spec::new(c"BM.FIELDCOUNTS", Cost::SCAN, &[TYPE, Term::Key(READ_KEY), FORMULA])
        .summary("Counts how often each value of a packed field occurs.")
        .reads(counts);

fn counts(request: &Request, keyspace: &Keyspace) -> Result<Reply> {
    let (kind, _) = (field_type(request.next()?)?, request.key()?);
    let formula = Unbound::read_any(request)?;
    jobs::read(request, keyspace, move |planner, inputs| {
        let query = formula.as_ref().map(|formula| formula.bind(inputs)).transpose()?;
        reports::field_counts(planner, kind, &inputs.keys[0], query.as_ref())
    })
}

pub static PERCENTILES: Command = Spec::new(
    c"BM.PERCENTILES",
    Cost::SCAN,
    &[TYPE, Term::Key(READ_KEY), Term::Value("p[,p...]"), FORMULA],
)
.summary("Finds exact percentiles of packed fields.")
.since("0.2.0")
.reads(percentiles);

fn percentiles(request: &Request, keyspace: &Keyspace) -> Result<Reply> {
    let (kind, _) = (field_type(request.next()?)?, request.key()?);
    let (wanted, formula) =
        (Percentile::parse_all(request.next()?.bytes())?, Unbound::read_any(request)?);
    jobs::read(request, keyspace, move |planner, inputs| {
        let query = formula.as_ref().map(|formula| formula.bind(inputs)).transpose()?;
        reports::percentiles(planner, kind, &inputs.keys[0], &wanted, query.as_ref())
    })
}
