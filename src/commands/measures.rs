//! Reports on the numbers of a measure.

use bitmill_core::Result;
use bitmill_core::engine::{Answer, Planner, Read};
use bitmill_core::query::inputs::Inputs;
use bitmill_core::reports::{self, NumberStats, NumberTop, Percentile};

use super::dictionary::Naming;
use super::scope::{self, BY, FILTER, Question, Unbound, WHOLE};
use crate::jobs;
use crate::request::spec::{Cost, DICT, OptionSpec, Term};
use crate::request::{Command, Reply, Request, Spec, number};
use crate::server::Keyspace;

pub static NUMSTATS: Command = Spec::new(
    c"BM.NUMSTATS",
    Cost::SCAN,
    &[
        Term::Options(&[
            FILTER,
            OptionSpec::value(&["PERCENTILES"], "p[,p...]"),
            OptionSpec::value(&["BUCKETS"], "edge[,edge...]"),
        ]),
        Term::MeasureWithKeysWord,
    ],
)
.summary("Sums a measure, with its count, extremes, mean, percentiles and buckets.")
.since("0.3.0")
.reads(|request, keyspace| scope::answer(request, keyspace, stats(request)?));

pub fn stats(request: &Request) -> Result<Question> {
    let options = request.options()?;
    let percentiles = options.value("PERCENTILES").map(|text| Percentile::parse_all(text.bytes()));
    let edges = options.value("BUCKETS").map(|text| NumberStats::parse_edges(text.bytes()));
    let stats = NumberStats {
        percentiles: percentiles.transpose()?.unwrap_or_default(),
        edges: edges.transpose()?.unwrap_or_default(),
    };
    let measure = Unbound::read_measure(request)?;
    scope::scoped(request, &options, move |planner, inputs, scope| {
        stats.plan(planner, scope, &measure.bind(inputs)?)
    })
}

pub static NUMSERIES: Command = Spec::new(
    c"BM.NUMSERIES",
    Cost::SCAN,
    &[Term::Options(&[FILTER, BY, WHOLE]), Term::MeasureWithKeysWord],
)
.summary("Sums a measure, and counts its members, at each step of a range.")
.since("0.3.0")
.reads(|request, keyspace| scope::answer(request, keyspace, series(request)?));

pub fn series(request: &Request) -> Result<Question> {
    let options = request.options()?;
    let (merging, measure) = (scope::merging(request, &options)?, Unbound::read_measure(request)?);
    scope::scoped(request, &options, move |planner, inputs, scope| {
        reports::number_series(planner, scope, &measure.bind(inputs)?, merging)
    })
}

pub static NUMTOP: Command = Spec::new(
    c"BM.NUMTOP",
    Cost::SCAN,
    &[
        Term::Value("n"),
        Term::Options(&[FILTER, OptionSpec::flag(&["REV"]), DICT]),
        Term::MeasureWithKeysWord,
    ],
)
.summary("Lists the ids with the largest numbers of a measure.")
.since("0.3.0")
.reads(|request, keyspace| {
    let question = top(request)?;
    let plan = move |planner: &Planner, inputs: Inputs| question(planner, inputs, None);
    answer_by_name(request, keyspace, plan, named)
});

pub fn top(request: &Request) -> Result<Question> {
    let count = number::whole(request.next()?, "the number of ids to list")? as usize;
    let options = request.options()?;
    let top = NumberTop { count, takes_smallest: options.has("REV") };
    let measure = Unbound::read_measure(request)?;
    scope::scoped(request, &options, move |planner, inputs, scope| {
        top.plan(planner, scope, &measure.bind(inputs)?)
    })
}

/// Answers a read. If the request has a `DICT`, `name` puts the names into the answer.
pub fn answer_by_name(
    request: &Request,
    keyspace: &Keyspace,
    plan: impl Fn(&Planner, Inputs) -> Result<Read> + 'static,
    name: fn(&Naming, &Keyspace, Answer) -> Result<Reply>,
) -> Result<Reply> {
    let Some(naming) = Naming::of(request, keyspace)? else {
        return jobs::read(request, keyspace, plan);
    };
    jobs::read_then(request, keyspace, plan, move |keyspace, answer| {
        name(&naming, keyspace, answer)
    })
}

/// The answer of `BM.NUMTOP`, with a name in the place of each id.
pub fn named(naming: &Naming, keyspace: &Keyspace, leaders: Answer) -> Result<Reply> {
    let (ids, numbers): (Vec<_>, Vec<_>) = leaders.into_pairs().unzip();
    let ids = ids.into_iter().map(|id| match id {
        Answer::Integer(id) => id as u64,
        _ => unreachable!("each row starts with an id"),
    });
    let rows = naming.names(keyspace, ids)?.into_iter().zip(numbers);
    Ok(Reply::array(rows.map(|(name, number)| Reply::Array(vec![name, number.into()]))))
}
