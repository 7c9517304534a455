//! Whole reports in one command.

use bitmill_core::Result;
use bitmill_core::query::inputs::{Inputs, Key};
use bitmill_core::query::ranges::Unit;
use bitmill_core::reports::attendance::{self, Attendance, Calendar};
use bitmill_core::reports::{self, Funnel, Order, Retention, Returning};

use super::query::with_query;
use crate::reply::Reply;
use crate::request::{Options, Request, number};
use crate::server::Text;

fn unit(request: &Request, options: &Options) -> Result<Option<Unit>> {
    let units = [("day", Unit::Day), ("week", Unit::Week), ("month", Unit::Month)];
    options.value("BY").map(|text| request.choose(text, &units)).transpose()
}

/// Reads `KEYS keys...`, and lends `work` the `WHERE` key and those. `exactly` limits their number.
fn with_keys<T>(
    request: &Request,
    exactly: Option<usize>,
    work: impl FnOnce(Option<&Key>, Inputs) -> Result<T>,
) -> Result<T> {
    request.expect("KEYS")?;
    let (given, all) = (request.rest()?.len(), request.all_keys());
    if exactly.is_some_and(|wanted| wanted != given) {
        return Err(request.usage("wrong number of arguments after KEYS (options come before it)"));
    }
    request.with_inputs(all, |inputs| {
        let has_segment = all.len() > given;
        work(
            inputs.keys.first().filter(|_| has_segment),
            inputs.slice(all.len() - given..all.len()),
        )
    })
}

pub fn series(request: &Request) -> Result<Reply> {
    let by = unit(request, &request.options()?)?;
    let rows = with_query(request, |query| reports::series(query, by, &request.engine))?;
    Ok(Reply::array(
        rows.into_iter().map(|(label, count)| Reply::Array(vec![label.into(), count.into()])),
    ))
}

pub fn retention(request: &Request) -> Result<Reply> {
    let options = request.options()?;
    let (periods, by) = (options.number("PERIODS")?, unit(request, &options)?);
    let returning = options
        .choice(&[("WITHIN", Returning::Within), ("ONWARD", Returning::Onward)])
        .unwrap_or_default();
    let table = with_keys(request, Some(2), |segment, inputs| {
        let report =
            Retention { periods, by, returning, first_only: options.has("FIRST"), segment };
        report.run(inputs.group(0), inputs.group(1), &request.engine)
    })?;
    let rows = table
        .into_iter()
        .map(|row| Reply::Array(vec![row.label.into(), row.size.into(), Reply::array(row.cells)]));
    Ok(Reply::array(rows))
}

pub fn funnel(request: &Request) -> Result<Reply> {
    let options = request.options()?;
    let order = options
        .choice(&[("ORDERED", Order::Ordered), ("STRICT", Order::Strict)])
        .unwrap_or_default();
    let window = options.number("WINDOW")?;
    with_keys(request, None, |segment, inputs| {
        let steps: Vec<_> = inputs.groups().collect();
        Funnel { order, window, segment }.run(&steps, &request.engine).map(Reply::array)
    })
}

pub fn histogram(request: &Request) -> Result<Reply> {
    request.options()?;
    with_keys(request, None, |segment, inputs| {
        reports::histogram(inputs.flatten().keys, segment, &request.engine).map(Reply::array)
    })
}

pub fn history(request: &Request) -> Result<Reply> {
    let (id, grace) = (number::id(request.next()?)?, request.options()?.has("GRACE"));
    with_keys(request, None, |_, inputs| attendance::history(id, inputs.flatten(), grace).map(days))
}

pub fn calendar(request: &Request) -> Result<Reply> {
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
    with_keys(request, Some(1), |_, inputs| {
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
