//! One report for each segment, in one pass.

use bitmill_core::Result;
use bitmill_core::engine::Planner;
use bitmill_core::query::inputs::Inputs;
use bitmill_core::reports::Split;

use super::bitfield::field_type;
use super::scope::Question;
use super::{fields, measures, query, reports};
use crate::request::spec::{Cost, KeySlot, OptionSpec, Term};
use crate::request::{Command, Reply, Request, Spec};
use crate::server::{Access, Keyspace};

/// The commands that can be split, and below, how each reads its arguments.
static REPORTS: [&Spec; 9] = [
    &query::COUNT.spec,
    &reports::SERIES.spec,
    &reports::RETENTION.spec,
    &reports::FUNNEL.spec,
    &reports::HISTOGRAM.spec,
    &fields::FIELDSTATS.spec,
    &measures::NUMSTATS.spec,
    &measures::NUMSERIES.spec,
    &measures::NUMTOP.spec,
];
const QUESTIONS: [fn(&Request) -> Result<Question>; 9] = [
    query::count_question,
    reports::series,
    reports::retention,
    reports::funnel,
    reports::histogram,
    fields::stats,
    measures::stats,
    measures::series,
    measures::top,
];

pub static SPLIT: Command = Spec::new(
    c"BM.SPLIT",
    Cost::slow("That of the report, and O(N * S) for N bytes in the ids and S segments"),
    &[
        Term::Counted(KeySlot::range("segments", Access::Read)),
        Term::Options(&[OptionSpec::value(&["FIELD"], "type"), OptionSpec::value(&["TOP"], "n")]),
        Term::Nested(&REPORTS),
    ],
)
.summary("Runs a report once for each segment, in one pass.")
.since("0.2.0")
.reads(split);

fn split(request: &Request, keyspace: &Keyspace) -> Result<Reply> {
    let (segments, options) = (request.counted_keys()?.len(), request.options()?);
    let (field, top) =
        (options.value("FIELD").map(field_type).transpose()?, options.number("TOP")?);
    let report = request.nested(&REPORTS)?;
    let which = REPORTS.iter().position(|spec| spec.name == report.spec.name).expect("one of them");
    let question = QUESTIONS[which](&report)?;
    let plan = move |planner: &Planner, inputs: Inputs| {
        let split = Split::new(inputs.slice(0..segments), field, top)?;
        question(planner, inputs.slice(segments..inputs.arguments.len()), Some(&split))
    };
    measures::answer_by_name(request, keyspace, plan, |naming, keyspace, segments| {
        let rows = segments.into_pairs().map(|(label, leaders)| {
            Ok(Reply::Array(vec![label.into(), measures::named(naming, keyspace, leaders)?]))
        });
        rows.collect::<Result<_>>().map(Reply::Array)
    })
}
