//! Zones, weeks and periods, against a model that looks at the clock every quarter of an hour.

use bitmill_core::Fault;
use bitmill_core::query::periods::periods;
use bitmill_core::query::ranges::{Clock, Unit};
use jiff::civil::{Date, DateTime, Weekday, date};
use jiff::tz::{TimeZone, TimeZoneDatabase};
use jiff::{Timestamp, ToSpan};

use super::expand::{Row, clock, expand, expand_at, refusal};
use crate::for_seeds;

/// Days on which a zone's clocks change, or its year does.
const EVENTS: [(&str, Date); 14] = [
    ("America/New_York", date(2024, 3, 10)),
    ("America/New_York", date(2024, 11, 3)),
    ("Europe/Berlin", date(2024, 3, 31)),
    ("Europe/Berlin", date(2099, 10, 25)),
    ("America/Sao_Paulo", date(2018, 11, 4)),
    ("America/Sao_Paulo", date(2019, 2, 17)),
    ("America/Havana", date(2024, 11, 3)),
    ("Australia/Lord_Howe", date(2024, 4, 7)),
    ("Australia/Lord_Howe", date(2024, 10, 6)),
    ("Pacific/Chatham", date(2024, 9, 29)),
    ("Pacific/Apia", date(2011, 12, 30)),
    ("Asia/Kolkata", date(2025, 1, 1)),
    ("Asia/Kathmandu", date(2021, 1, 1)),
    ("UTC", date(2024, 1, 1)),
];

/// What the UTC clock and the local one read at each quarter of an hour around `day`.
fn readings(zone: &str, day: Date) -> Vec<(DateTime, DateTime)> {
    let zone = TimeZoneDatabase::bundled().get(zone).unwrap();
    let start = TimeZone::UTC.to_timestamp((day - 12.days()).into()).unwrap();
    let read = |time: Timestamp| (TimeZone::UTC.to_datetime(time), zone.to_datetime(time));
    start.series(15.minutes()).take(24 * 24 * 4).map(read).collect()
}

fn floor(time: DateTime, minutes: i32) -> DateTime {
    let since_midnight = i32::from(time.hour()) * 60 + i32::from(time.minute());
    time - (since_midnight % minutes).minutes()
}

fn week_of(day: Date, start: Weekday) -> Date {
    day.series(-1.day()).find(|day| day.weekday() == start).unwrap()
}

fn label(time: DateTime, by: Unit, week_start: Weekday) -> String {
    let format = match by {
        Unit::Hour => "%FT%H",
        Unit::Day => "%F",
        Unit::Week if week_start == Weekday::Monday => "%G-W%V",
        Unit::Week => return week_of(time.date(), week_start).to_string(),
        Unit::Month => "%Y-%m",
        Unit::Quarter => "%Y-Q%q",
        _ => "%Y",
    };
    time.strftime(format).to_string()
}

/// Gathers names under their labels, each once, in order of first appearance.
fn gather(named: impl Iterator<Item = (String, String)>) -> Vec<Row> {
    let mut rows: Vec<Row> = Vec::new();
    for (label, name) in named {
        match rows.iter_mut().find(|row| row.0 == label) {
            Some(row) if row.1.contains(&name) => {}
            Some(row) => row.1.push(name),
            None => rows.push((label, vec![name], true)),
        }
    }
    rows
}

#[test]
fn local_days_match_the_model() {
    for_seeds(400, |rng| {
        let (zone, event) = rng.choice(EVENTS).unwrap();
        let (from, to) = (event - rng.i8(1..4).days(), event + rng.i8(0..4).days());
        let (step, minutes) =
            rng.choice([("15minute", 15), ("30minute", 30), ("hour", 60), ("day", 1440)]).unwrap();
        let (utc, week_start) = (rng.bool(), Weekday::Monday + rng.i8(0..7));
        let text = format!(
            "[{from}..{to}|step={step}|tz={zone}|week={week_start:?}|%FT%R{}]",
            if utc { "|utc" } else { "" }
        );
        let is_inside = |local: &DateTime| (from..=to).contains(&local.date());
        let (inside, outside): (Vec<_>, Vec<_>) =
            readings(zone, event).into_iter().partition(|(_, local)| is_inside(local));

        let expanded = expand_at(&text, Clock::default());
        let is_cut = |&(utc, local): &(DateTime, DateTime)| {
            utc.duration_since(local).as_mins() % i64::from(minutes) != 0
        };
        if utc && inside.iter().any(is_cut) {
            assert!(refusal(expanded, Fault::Range).contains("start inside a key"), "{text}");
            return;
        }
        let by = [Unit::Hour, Unit::Day, Unit::Week, Unit::Month, Unit::Quarter, Unit::Year];
        let by = by[rng.usize(usize::from(step == "day")..by.len())];
        let mut rows = gather(inside.iter().map(|&(in_utc, local)| {
            let name = floor(if utc { in_utc } else { local }, minutes).strftime("%FT%R");
            (label(local, by, week_start), name.to_string())
        }));
        let cut_short: Vec<_> = outside.iter().map(|pair| label(pair.1, by, week_start)).collect();
        rows.iter_mut().for_each(|row| row.2 = !cut_short.contains(&row.0));
        assert_eq!(expanded.unwrap().rows(Some(by)).unwrap(), rows, "{text} by {by:?}");
    });
}

#[test]
fn relative_hours_count_keys() {
    for_seeds(300, |rng| {
        let (zone, event) = rng.choice(EVENTS).unwrap();
        let readings = readings(zone, event);
        let now = 12 * 96 + rng.usize(..192) - 96;
        let has_whole_hours = readings.iter().all(|(utc, local)| utc.minute() == local.minute());
        let utc = has_whole_hours && rng.bool();
        let name = |pair: &(DateTime, DateTime)| {
            label(if utc { pair.0 } else { pair.1 }, Unit::Hour, Weekday::Monday)
        };
        let mut hours: Vec<_> = readings.iter().map(name).collect();
        hours.sort();
        hours.dedup();
        let current = hours.binary_search(&name(&readings[now])).unwrap();
        let (back, on) = (rng.usize(..30), rng.usize(..30));
        let text = format!("[hour-{back}..hour+{on}|tz={zone}{}]", if utc { "|utc" } else { "" });
        let expanded = expand_at(&text, clock(&format!("{}Z", readings[now].0))).unwrap();
        assert_eq!(expanded.names, hours[current - back..=current + on], "{text}");
    });
}

#[test]
fn numbered_weeks_have_the_names_that_their_days_were_written_under() {
    for_seeds(500, |rng| {
        let from = date(rng.i16(2015..2035), 1, 1) + rng.i32(-12..8).days();
        let to = from + (if rng.bool() { rng.i32(3..20) } else { rng.i32(3..800) }).days();
        let (format, start) = rng
            .choice([
                ("%Y-%W", Weekday::Monday),
                ("%Y-%U", Weekday::Sunday),
                ("%y%m:%U", Weekday::Sunday),
            ])
            .unwrap();
        let model = |from: Date, to: Date| {
            let days = from.series(1.day()).take_while(|&day| day <= to);
            gather(days.map(|day| {
                (label(day.into(), Unit::Week, start), day.strftime(format).to_string())
            }))
        };
        let text = format!("[{from}..{to}|{format}]");
        assert_eq!(expand(&text).rows(None).unwrap(), model(from, to), "{text}");
        if start == Weekday::Monday {
            let text = format!("[{}..{}|{format}]", from.strftime("%G-W%V"), to.strftime("%G-W%V"));
            let rows = model(week_of(from, start), week_of(to, start) + 6.days());
            assert_eq!(expand(&text).rows(Some(Unit::Week)).unwrap(), rows, "{text}");
        }
    });
}

/// Each period as its label, its number of keys, and a `?` if it is not whole.
fn summary(text: &str, by: &str) -> String {
    let rows = expand(text).rows(Unit::parse(by.as_bytes())).unwrap();
    let show = |(label, keys, is_whole): Row| {
        format!("{label}={}{}", keys.len(), if is_whole { "" } else { "?" })
    };
    rows.into_iter().map(show).collect::<Vec<_>>().join(" ")
}

#[test]
fn periods_of_known_ranges() {
    let new_york = |day| format!("[{day}..{day}|step=hour|tz=America/New_York|utc]");
    assert_eq!(expand(&new_york("2024-03-10")).names[0], "2024-03-10T05");
    for (text, by, expected) in [
        (&*new_york("2024-03-10"), "day", "2024-03-10=23"),
        (&new_york("2024-11-03"), "DAY", "2024-11-03=25"),
        (&new_york("2024-11-03T01"), "", "2024-11-03T01=1 2024-11-03T01=1"),
        (&new_york("2024-11-03T01"), "hour", "2024-11-03T01=2"),
        ("[2024-06-02..2024-06-03|week=sun]", "week", "2024-06-02=2?"),
        ("[2024-06-08..2024-06-18]", "week", "2024-W23=2? 2024-W24=7 2024-W25=2?"),
        ("[month-1..month-1|step=day]", "month", "2024-05=31"),
        ("[2024-02..2024-06]", "quarter", "2024-Q1=2? 2024-Q2=3"),
        ("[2023-Q4..2024-Q4]", "year", "2023=1? 2024=4"),
        ("[2024-W52..2025-W02|%Y-%W]", "", "2024-W52=1 2025-W01=2 2025-W02=1"),
        ("[2025-01-01..2025-01-12|%Y-%W]", "week", "2025-W01=1? 2025-W02=1"),
        ("[2024-06-02..2024-06-03|%Y-%W]", "", "2024-06-02=1 2024-06-03=1"),
        ("[0..120|step=60]", "", "0=1 60=1 120=1"),
    ] {
        assert_eq!(summary(text, by), expected, "{text}");
    }
    for (text, by, cause) in [
        ("[1..3]", Unit::Day, "needs a range of dates"),
        ("[today..today]", Unit::Hour, "cannot merge days into hours"),
        ("[week..week]", Unit::Year, "cannot merge weeks into years"),
        ("[2024-06-29..2024-07-01|step=3day]", Unit::Month, "2024-06-29 lies in two"),
        ("[today..today|step=2hour]", Unit::Hour, "lies in two"),
    ] {
        assert!(refusal(expand(text).rows(Some(by)), Fault::Report).contains(cause), "{text}");
    }
    assert_eq!(Unit::parse(b"minute"), None);
}

#[test]
fn steps_are_equal_only_if_their_ranges_line_up() {
    let first = |text: &str, by| {
        expand(text).with_group(&[], |group| periods(group, by).unwrap()[0].step.unwrap())
    };
    let days = "[2024-06-03..2024-06-08]";
    assert_eq!(first(days, None), first("b:[20240603..today|strict]", None));
    assert_eq!(first(days, Some(Unit::Week)), first("[2024-W23..2024-W24]", None));
    assert_eq!(
        first("[2024-06-03..today|tz=Asia/Tokyo]", None),
        first("[2024-06-03..today|tz=Asia/Tokyo|step=hour|utc]", Some(Unit::Day))
    );
    for modifier in ["step=2day", "week=sun", "tz=Asia/Tokyo"] {
        let other = first(&days.replace(']', &format!("|{modifier}]")), None);
        assert_ne!(first(days, None), other);
        assert_ne!(format!("{:#}", first(days, None)), format!("{other:#}"));
    }
}
