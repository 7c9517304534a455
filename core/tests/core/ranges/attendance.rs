//! `BM.HISTORY` and `BM.CALENDAR` over each kind of step.

use bitmill_core::reports::attendance::{Attendance, CalendarRequest, history};
use bitmill_core::{Fault, Limits, Result};

use super::expand::{expand, refusal, wednesday};

fn calendar(text: &str, base: Option<u64>, values: &[(&str, &[u8])]) -> Result<Attendance> {
    let calendar = CalendarRequest { base, ..CalendarRequest::default() };
    expand(text).with_group(values, |group| calendar.run(group, &Limits::NONE))
}

fn summary(found: Attendance) -> String {
    let [first, last] =
        [found.first, found.last].map(|day| String::from_utf8(day.unwrap()).unwrap());
    format!("{} of {}, {first} to {last}", found.total, found.days.len())
}

#[test]
fn a_bit_just_past_the_period_asks_for_a_base() {
    let (march, values) = ("s:[202403..202403]", [("s:202403", &[0x40, 0, 0, 1][..])]);
    assert!(refusal(calendar(march, None, &values), Fault::Report).contains("add BASE 1"));
    let with_base = |base| summary(calendar(march, Some(base), &values).unwrap());
    assert_eq!(with_base(1), "2 of 31, 2024-03-01 to 2024-03-31");
    assert_eq!(with_base(0), "1 of 31, 2024-03-02 to 2024-03-02");
}

#[test]
fn calendars_take_any_step_of_several_days() {
    let values: [(&str, &[u8]); 5] = [
        ("2024-Q2", &[0x80, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0x20]),
        ("2024-06-09", &[0x82]),
        ("2024-53", &[0x40]),
        ("2025-00", &[0x20]),
        ("2024", &[0x01]),
    ];
    for (text, expected) in [
        ("[2024-Q1..2024-Q2]", "2 of 182, 2024-04-01 to 2024-06-30"),
        ("[week-1..week|week=sun]", "2 of 14, 2024-06-09 to 2024-06-15"),
        ("[2024-05-30..2024-06-09|step=10day]", "2 of 20, 2024-06-09 to 2024-06-15"),
        ("[2024-W52..2025-W02|%Y-%W]", "2 of 21, 2024-12-31 to 2025-01-01"),
        ("[2023..2024]", "1 of 731, 2024-01-08 to 2024-01-08"),
    ] {
        assert_eq!(summary(calendar(text, None, &values).unwrap()), expected, "{text}");
    }
    for text in ["[today..today]", "[minute..minute]", "[1..2]", "[2020..2024|step=2]"] {
        assert!(refusal(calendar(text, None, &[]), Fault::Report).contains("use BM.HISTORY"));
    }
}

#[test]
fn from_and_to_are_relative_as_in_a_range() {
    let days = |from: &str, to: &str, text| {
        let (from, to) = (Some(from.as_bytes()), Some(to.as_bytes()));
        let calendar = CalendarRequest { from, to, clock: wednesday(), ..Default::default() };
        let found = expand(text).with_group(&[], |group| calendar.run(group, &Limits::NONE));
        found.map(|found| found.days.len())
    };
    for (from, to, text, count) in [
        ("today-29", "today", "[202405..202406]", 30),
        ("month", "today", "[202405..202406|tz=Asia/Tokyo]", 13),
        ("month-1", "month-1", "[202405..202406]", 31),
        ("week", "hour", "[202406..|week=sun]", 4),
        ("2024-06-10", "TODAY", "[2023..2024]", 3),
    ] {
        assert_eq!(days(from, to, text), Ok(count), "{from} to {to} in {text}");
    }
    for (to, cause) in [("today", "not one of the days"), ("today-", "as in today-29")] {
        assert!(refusal(days("month-1", to, "[202405..202405]"), Fault::Report).contains(cause));
    }
}

#[test]
fn a_history_has_one_place_for_each_step() {
    let values: [(&str, &[u8]); 4] =
        [("2025-00", &[0x80]), ("2025-01", &[0x80]), ("01", &[0x80]), ("03", &[0x80])];
    for (text, expected) in [
        ("[2024-W52..2025-W02|%Y-%W]", "2 of 3, 2025-W01 to 2025-W02"),
        (
            "[2024-03-31T00..2024-03-31T03|%H|tz=Europe/Berlin]",
            "2 of 3, 2024-03-31T01 to 2024-03-31T03",
        ),
    ] {
        let found = expand(text).with_group(&values, |group| history(0, group, false)).unwrap();
        assert_eq!(found.current, Some(2));
        assert_eq!(summary(found), expected, "{text}");
    }
}
