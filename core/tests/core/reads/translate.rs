//! Plans one of the model's reads, as the module's handlers would.

use bitmill_core::bitmap::fields::FieldType;
use bitmill_core::engine::{Answer, Planner, Read};
use bitmill_core::query::formula::{Formula, Query, Word};
use bitmill_core::query::inputs::{Group, Inputs};
use bitmill_core::query::periods::Merging;
use bitmill_core::query::ranges::Unit;
use bitmill_core::reports::{self, Order, Percentile, Returning, Scope, Split};
use bitmill_core::{Decimal, Result};
use bitmill_model as model;

pub fn plan(read: &model::Read, planner: &Planner, inputs: Inputs) -> Result<Read> {
    match read {
        model::Read::Report(asked) => report(asked, None, planner, inputs),
        model::Read::Split(split) => {
            let (segments, field) = match &split.segments {
                model::Segments::Keys(keys) => (find(keys, inputs), None),
                model::Segments::Field(key, field) => (find(&[key], inputs), Some(kind(*field))),
            };
            let segments = Split::new(segments, field, split.top.map(|top| top as u64))?;
            report(&split.report, Some(&segments), planner, inputs)
        }
        model::Read::Members(page, query) => {
            let model::Page { after, limit, descending: is_descending } = *page;
            let page = reports::MemberPage { after, limit, is_descending, as_strings: false };
            page.plan(planner, &bind(query, inputs)?)
        }
        model::Read::Check(id, query) => {
            let is_member = reports::contains(planner, &bind(query, inputs)?, *id)?;
            Ok(Answer::Integer(is_member.into()).into())
        }
        model::Read::Compare(a, b) => reports::compare(planner, group(a, inputs), group(b, inputs)),
        model::Read::BitCount(keys) => {
            let union = Query::of_word(Word::Or, group(keys, inputs))?;
            reports::count(planner, Scope::default(), &union)
        }
        model::Read::FieldCounts(values) => {
            let (key, query) = (&group(&values.keys, inputs).keys[0], selection(values, inputs)?);
            reports::field_counts(planner, kind(values.kind), key, query.as_ref())
        }
        model::Read::Percentiles(values, shares) => {
            let (key, query) = (&group(&values.keys, inputs).keys[0], selection(values, inputs)?);
            let wanted = percentiles(shares);
            reports::percentiles(planner, kind(values.kind), key, &wanted, query.as_ref())
        }
    }
}

fn report<'a>(
    report: &model::Report,
    split: Option<&'a Split<'a>>,
    planner: &Planner,
    inputs: Inputs<'a>,
) -> Result<Read> {
    let (within, filter) = match report.scope() {
        model::Scope::Everyone => (None, None),
        model::Scope::Where(key) => (Some(&group(key, inputs).keys[0]), None),
        model::Scope::Filter(query) => (None, Some(bind(query, inputs)?)),
    };
    let scope = Scope { within, filter: filter.as_ref(), split };
    match report {
        model::Report::Count(query) => reports::count(planner, scope, &bind(query, inputs)?),
        model::Report::Series(series) => {
            reports::series(planner, scope, &bind(&series.query, inputs)?, merging(series.by))
        }
        model::Report::Retention(asked) => {
            let retention = reports::Retention {
                periods: asked.periods.map(|periods| periods as u64),
                merging: merging(asked.by),
                returning: match asked.returning {
                    Some(model::Returning::Within) => Returning::Within,
                    Some(model::Returning::Onward) => Returning::Onward,
                    _ => Returning::Exact,
                },
                first_only: asked.first_only,
                sums: asked.sums,
                at_least: asked.at_least.as_ref().map(decimal),
            };
            retention.plan(
                planner,
                scope,
                group(&asked.cohorts, inputs),
                group(&asked.returns, inputs),
            )
        }
        model::Report::Funnel(asked) => {
            let order =
                |order: model::Order| if order.is_strict { Order::Strict } else { Order::Ordered };
            let funnel = reports::Funnel {
                order: asked.order.map_or(Order::Any, order),
                window: asked.order.and_then(|order| order.window).map(|window| window as u64),
                times: asked.times,
            };
            let steps: Vec<_> = find(&asked.steps, inputs).groups().collect();
            let without = asked.without.as_ref().map(|range| group(range, inputs));
            funnel.plan(planner, scope, &steps, without)
        }
        model::Report::Histogram(asked) => {
            reports::histogram(planner, scope, find(&asked.keys, inputs).flatten())
        }
        model::Report::FieldStats(values) => {
            let (keys, query) = (group(&values.keys, inputs), selection(values, inputs)?);
            reports::field_stats(planner, scope, kind(values.kind), keys, query.as_ref())
        }
        model::Report::Measured(model::Measured { asked, measure, .. }) => {
            let measure = bind_measure(measure, inputs)?;
            match *asked {
                model::Asked::Stats { ref shares, ref edges } => {
                    let (percentiles, edges) =
                        (percentiles(shares), edges.iter().map(decimal).collect());
                    reports::NumberStats { percentiles, edges }.plan(planner, scope, &measure)
                }
                model::Asked::Series(by) => {
                    reports::number_series(planner, scope, &measure, merging(by))
                }
                model::Asked::Top { count, is_reversed: takes_smallest } => {
                    reports::NumberTop { count, takes_smallest }.plan(planner, scope, &measure)
                }
            }
        }
    }
}

fn percentiles(shares: &[u32]) -> Vec<Percentile> {
    let percent = |share: &u32| format!("{}.{}", share / 10, share % 10);
    shares
        .iter()
        .flat_map(|share| Percentile::parse_all(percent(share).as_bytes()).unwrap())
        .collect()
}

fn decimal(amount: &model::Amount) -> Decimal {
    Decimal::parse(amount.to_string().as_bytes()).unwrap()
}

/// The consecutive arguments that are spelled as `wanted` are.
fn find<'a>(wanted: &[impl ToString], inputs: Inputs<'a>) -> Inputs<'a> {
    let wanted: Vec<_> = wanted.iter().map(ToString::to_string).collect();
    let starts_there = |start: &usize| {
        let texts = inputs.arguments[*start..].iter().map(|argument| argument.text);
        texts.take(wanted.len()).eq(wanted.iter().map(String::as_bytes))
    };
    let start = (0..=inputs.arguments.len()).find(starts_there).expect("they are in the command");
    inputs.slice(start..start + wanted.len())
}

fn group<'a>(argument: &impl ToString, inputs: Inputs<'a>) -> Group<'a> {
    find(&[argument.to_string()], inputs).group(0)
}

pub fn bind<'a>(query: &model::Query, inputs: Inputs<'a>) -> Result<Query<'a>> {
    let formula = Formula::parse(query.expr.to_string().as_bytes())?;
    Query::bind(formula, find(&query.arguments(), inputs))
}

pub fn bind_measure<'a>(measure: &model::Query, inputs: Inputs<'a>) -> Result<Query<'a>> {
    let formula = Formula::parse_measure(measure.expr.to_string().as_bytes())?;
    Query::bind(formula, find(&measure.arguments(), inputs))
}

fn selection<'a>(values: &model::Values, inputs: Inputs<'a>) -> Result<Option<Query<'a>>> {
    values.query.as_ref().map(|query| bind(query, inputs)).transpose()
}

fn kind(kind: model::FieldType) -> FieldType {
    FieldType::parse(kind.to_string().as_bytes()).unwrap()
}

fn merging(by: model::By) -> Merging {
    let unit = |unit| Unit::parse(format!("{unit:?}").as_bytes()).unwrap();
    Merging { by: by.unit.map(unit), only_whole: by.whole }
}
