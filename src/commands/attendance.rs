//! One id's days and streaks.

use bitmill_core::Result;
use bitmill_core::query::ranges::is_relative;
use bitmill_core::reports::attendance::{self, Attendance, CalendarRequest};

use super::scope::listed_keys;
use crate::request::spec::{Cost, OptionSpec, READ_RANGE, Takes, Term};
use crate::request::{Command, Reply, Request, Spec, allow_relative_read, number};
use crate::server::{Keyspace, Text};

const GRACE: OptionSpec = OptionSpec::flag(&["GRACE"]);
const KEYS: Term = Term::Word("KEYS");

pub static HISTORY: Command = Spec::new(
    c"BM.HISTORY",
    Cost::EACH_KEY,
    &[Term::Value("id"), Term::Options(&[GRACE]), KEYS, Term::Keys(READ_RANGE)],
)
.summary("Reads one id's days and streaks from a key per day.")
.reads(history);

fn history(request: &Request, keyspace: &Keyspace) -> Result<Reply> {
    let (id, grace) = (number::id(request.next()?)?, request.options()?.has("GRACE"));
    listed_keys(request, None)?;
    request.with_inputs(keyspace, request.all_keys(), |inputs| {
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
    listed_keys(request, Some(1))?;
    let calendar = CalendarRequest {
        from: options.value("FROM").map(Text::bytes),
        to: options.value("TO").map(Text::bytes),
        base: options
            .value("BASE")
            .map(|text| request.choose(text, &[("0", 0), ("1", 1)]))
            .transpose()?,
        grace: options.has("GRACE"),
        // Only a range takes dates, and it has read the clock.
        clock: request.all_keys()[0].clock().unwrap_or_default(),
    };
    if [calendar.from, calendar.to].into_iter().flatten().any(is_relative) {
        allow_relative_read(request.context)?;
    }
    request.with_inputs(keyspace, request.all_keys(), |inputs| {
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
