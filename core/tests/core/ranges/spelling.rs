//! Ranges as people type them.

use bitmill_core::Fault;
use bitmill_core::query::ranges::{Clock, Zone, parse_event_time};

use super::expand::{expand, expand_at, range, refusal, wednesday};

#[test]
fn every_spelling() {
    for (text, names) in [
        (
            "a:[2024-02-27..2024-03-01]:z",
            "a:2024-02-27:z,a:2024-02-28:z,a:2024-02-29:z,a:2024-03-01:z",
        ),
        ("[2100-02-28..2100-03-01]", "2100-02-28,2100-03-01"),
        ("[2023:12:31..2024:01:01]", "2023:12:31,2024:01:01"),
        ("[2024/06/30..2024/07/01]", "2024/06/30,2024/07/01"),
        ("[2024_06_30..2024_07_01]", "2024_06_30,2024_07_01"),
        ("[2024.06.30..2024.07.01]", "2024.06.30,2024.07.01"),
        ("[ 20240630 .. 20240701 | STRICT ]", "20240630,20240701"),
        ("[2023-12..2024-01]", "2023-12,2024-01"),
        ("[202312..202401]", "202312,202401"),
        ("[2020-W52..2021-W01]", "2020-W52,2020-W53,2021-W01"),
        ("[2024W52..2025W01]", "2024W52,2025W01"),
        ("[2024-w23..2024-w23]", "2024-w23"),
        ("[2024-06-01T23..2024-06-02T00]", "2024-06-01T23,2024-06-02T00"),
        ("[2024-06-01 23..2024-06-02 00]", "2024-06-01 23,2024-06-02 00"),
        ("[2024:06:01:23..2024:06:02:00]", "2024:06:01:23,2024:06:02:00"),
        ("[2024060123..2024060200]", "2024060123,2024060200"),
        ("[20240601T23..20240602T00]", "20240601T23,20240602T00"),
        ("day[9..11]", "day9,day10,day11"),
        ("[099..101]", "099,100,101"),
        ("[0..1]", "0,1"),
        ("[2022..2024]", "2022,2023,2024"),
        ("[240699..240700|int]", "240699,240700"),
        ("[99999..100000|int]", "99999,100000"),
        (
            "[18446744073709551614..18446744073709551615]",
            "18446744073709551614,18446744073709551615",
        ),
        ("[2024-10-31..2024-11-1|%Y-%-m-%-d]", "2024-10-31,2024-11-1"),
        ("[2024-W52..2025-W1|strict|W%G-%-V]", "W2024-52,W2025-1"),
        ("[2024-W23..2024-W23|%Y-%V]", "2024-23"),
        ("[20240630..20240701|%d.%m.%y]", "30.06.24,01.07.24"),
        ("[2023..2024|y%y]", "y23,y24"),
        ("[2024-06-01T13:59..2024-06-01T14:00]", "2024-06-01T13:59,2024-06-01T14:00"),
        ("[2024-06-01-23-59..2024-06-02-00-00]", "2024-06-01-23-59,2024-06-02-00-00"),
        ("[20240601T1359..20240601T1400]", "20240601T1359,20240601T1400"),
        ("m:[202406031059..202406031100]", "m:202406031059,m:202406031100"),
        ("[202406031059..202406031060]", "202406031059,202406031060"),
        ("[202406031058..202406031060|int]", "202406031058,202406031059,202406031060"),
        ("[100000000000..100000000001]", "100000000000,100000000001"),
        ("[2024-Q4..2025-Q1]", "2024-Q4,2025-Q1"),
        ("[2024q1..2024q2]", "2024q1,2024q2"),
        ("[2024-Q2..2024-Q3|Q%q-%y]", "Q2-24,Q3-24"),
        ("[1000-01-01..1000-01-01]", "1000-01-01"),
        ("[1000-W01..1000-W01]", "1000-W01"),
        ("[9998-W53..9998-W53]", "9998-W53"),
        ("[9998-12-31T23..9998-12-31T23|tz=Pacific/Kiritimati]", "9998-12-31T23"),
        ("[9998-Q4..9998-Q4]", "9998-Q4"),
        ("[000..120|step=60]", "000,060,120"),
        ("[1717372800..1717459200|int|step=86400]", "1717372800,1717459200"),
        (
            "[2024-06-01T13:00..2024-06-01T13:10|step=5minute]",
            "2024-06-01T13:00,2024-06-01T13:05,2024-06-01T13:10",
        ),
        ("[202406011300..202406011359| STEP = 30 Minutes ]", "202406011300,202406011330"),
        ("[20240601..20240601|step=12hour]", "2024-06-01T00,2024-06-01T12"),
        ("[2024-06..2024/06/02|step=day]", "2024/06/01,2024/06/02"),
        ("[2024..2024|step=6month]", "2024-01,2024-07"),
        ("[2024-01..2024-06|step=quarter]", "2024-Q1,2024-Q2"),
        ("[2024-06-03..2024-06-16|step=week]", "2024-W23,2024-W24"),
        ("[2024/06/02..2024/06/09|step=week|week=sun]", "2024/06/02,2024/06/09"),
        ("[2024-06-30..2024-07-05|step=3day]", "2024-06-30,2024-07-03"),
        ("[2024-06-01..2024-06-02|%FT%H]", "2024-06-01T00,2024-06-02T00"),
        ("u:[2024-06-03..2024-06-04|%s]", "u:1717372800,u:1717459200"),
        ("[2024-06-03..2024-06-03|%s|tz=asia/tokyo]", "1717340400"),
        ("[2018-11-04..2018-11-04|%s|tz=America/Sao_Paulo]", "1541300400"),
        ("[2024-09-29T03..2024-09-29T03|%s|tz=Pacific/Chatham]", "1727532000"),
        ("[2024-03-31T00..2024-03-31T04|%H|tz=Europe/Berlin]", "00,01,03,04"),
        ("[2011-12-29..2011-12-31|tz=Pacific/Apia]", "2011-12-29,2011-12-31"),
        ("w:[2024-W52..2025-W02|%Y-%W]", "w:2024-52,w:2024-53,w:2025-00,w:2025-01"),
        ("[2024-W23..2024-W24|%Y-%U]", "2024-22,2024-23"),
        ("[2024-W01..2024-W01|%Y-%U]", "2023-53,2024-00"),
        ("[2024-W22..2024-W22|%Y-%m-%W]", "2024-05-22,2024-06-22"),
        ("[2025-W01..2025-W01|%F/%W]", "2024-12-30/53"),
        ("[2025-W01..2025-W01|%Y%%W]", "2024%W"),
        ("[2025-01-01..2025-01-10|%Y-%W]", "2025-00,2025-01"),
        ("[today-1..today]", "2024-06-11,2024-06-12"),
        ("[ Today + 1 .. TODAY+2 ]", "2024-06-13,2024-06-14"),
        ("[today..today|tz=Asia/Tokyo]", "2024-06-13"),
        ("[20240611..today]", "20240611,20240612"),
        ("[week..today]", "2024-06-10,2024-06-11,2024-06-12"),
        ("[week..today|week=Tuesday]", "2024-06-11,2024-06-12"),
        ("[week-1..week]", "2024-W23,2024-W24"),
        ("[week-1..week|week=sun]", "2024-06-02,2024-06-09"),
        ("[week..week|%Y-%U]", "2024-23"),
        ("[month-6..month-5]", "2023-12,2024-01"),
        ("[quarter..month]", "2024-04,2024-05,2024-06"),
        ("[quarter-2..quarter-1]", "2023-Q4,2024-Q1"),
        ("[2023..year]", "2023,2024"),
        ("[hour..hour+2]", "2024-06-12T22,2024-06-12T23,2024-06-13T00"),
        ("[minute-1..minute]", "2024-06-12T22:06,2024-06-12T22:07"),
        ("[minute-5..minute|step=5minute]", "2024-06-12T22:00,2024-06-12T22:05"),
        ("[today-20..today|step=month]", "2024-05,2024-06"),
        ("[today-1..]", "2024-06-11,2024-06-12"),
        ("[20240611.. | strict]", "20240611,20240612"),
        ("[hour..]", "2024-06-12T22"),
        ("[month..]", "2024-06"),
        ("[2023..]", "2023,2024"),
        ("[2024-W23..]", "2024-W23,2024-W24"),
        ("[week..|step=day]", "2024-06-10,2024-06-11,2024-06-12"),
        ("[today..|step=12hour]", "2024-06-12T00,2024-06-12T12"),
        ("[today..|step=6hour|tz=Asia/Tokyo]", "2024-06-13T00,2024-06-13T06"),
        ("[hour..|tz=Asia/Tokyo|utc]", "2024-06-12T22"),
        ("[minute..|step=5minute]", "2024-06-12T22:05"),
        ("[today..|%Y-%W]", "2024-24"),
        ("a[0]:[[1..2]]", "a[0]:[1],a[0]:[2]"),
        ("a[b]..c[", "a[b]..c["),
        ("a\\[1..3]", "a[1..3]"),
        ("a\\\\[1..3]", "a\\[1..3]"),
        ("\\[x..y]:[1..2]", "[x..y]:1,[x..y]:2"),
        ("a\\[b]", "a\\[b]"),
    ] {
        assert_eq!(expand(text).names.join(","), names, "{text}");
    }
    let bitmapist = expand("[2024-10-15..2024-11-15|%Y-%-m-%-d]").names;
    assert_eq!((bitmapist.len(), bitmapist[17].as_str()), (32, "2024-11-1"));
}

#[test]
fn nothing_is_guessed() {
    for (text, cause) in [
        ("[2023-02-29..2023-03-01]", "not a real date"),
        ("[2024-W53..2025-W01]", "not a real date"),
        ("[2024-06-01T24..2024-06-02T00]", "not a real date"),
        ("[2024-06-30..2024-06-01]", "swap the bounds"),
        ("[3..1]", "swap the bounds"),
        ("[2024-06-01..2024/06/30]", "spelled differently"),
        ("[2024-06-01..2024-07]", "spelled differently"),
        ("[2024-W23..2024-w24]", "spelled differently"),
        ("[01..120]", "spelled differently"),
        ("[2024-6-1..2024-6-30]", "|%Y-%-m-%-d"),
        ("[01-06-2024..30-06-2024]", "year first"),
        ("[06/01/2024..06/30/2024|%m/%d/%Y]", "year first"),
        ("[240612..240701]", "add |int"),
        ("[1..100000]", "add |int"),
        ("[2024-06-01..2024-06-30|%Y-%m]", "same name"),
        ("[2024-01-01..2024-12-31|%Y%-m%-d]", "same name"),
        ("[2024-W52..2025-W02|%Y-W%V]", "%G"),
        ("[2024-06-01..2024-06-02|%z]", "bad date format"),
        ("[2024-06-01..2024-06-02|%]", "bad date format"),
        ("[1..2|sctrict]", "unknown modifier"),
        ("[202401..202402|int|%Y]", "keep one"),
        ("[1..2]:[1..2]", "two ranges"),
        ("[2024-06-01T13:60..2024-06-01T14:00]", "not a real date"),
        ("[2024-Q0..2024-Q1]", "not a real date"),
        ("[2024-Q4..2024-Q5]", "not a real date"),
        ("[2024-Q4..2024-Q99]", "not a real date"),
        ("[today..today-1]", "swap the bounds"),
        ("[today-..today]", "as in today-29"),
        ("[today-7d..today]", "as in today-29"),
        ("[year..year+8000]", "1000 to 9998"),
        ("[yesterday..today]", "today-29"),
        ("[today-29..today", "no closing ]"),
        ("[today..today|tz=Mars/Olympus]", "IANA name such as America/New_York"),
        ("[today..today|tz=UTC|tz=UTC]", "keep one"),
        ("[today..today|week=s]", "mon, tue"),
        ("[today..today|step=fortnight]", "unknown step"),
        ("[1..5|step=0]", "unknown step"),
        ("[1..5|int|tz=UTC]", "keep one"),
        ("[0..100|step=60]", "end the range at 60"),
        ("[today..today|step=2]", "step=2day"),
        ("[today..today|step=7minute]", "divides 1440"),
        ("[year..year|step=5month]", "divides 12"),
        ("[2024..2024|step=9999year]", "shorter step"),
        ("[2024-06-01T13:02..2024-06-01T13:30|step=5minute]", "inside the step 2024-06-01T13:00"),
        ("[2024-06-03..2024-06-12|step=week]", "inside the step 2024-W24"),
        ("[2024-06..2024-06|step=week]", "inside the step 2024-W22"),
        ("[2024-W23..2024-W24|week=sun]", "inside the step 2024-06-02"),
        ("[week..week|week=sun|%Y-%W]", "start on Monday"),
        ("[2024-03-31T02..2024-03-31T02|tz=Europe/Berlin]", "skip"),
        ("[2024-03-31T02..2024-03-31T02|tz=Europe/Berlin|utc]", "skip"),
        ("[2024-03-10..2024-03-10|step=hour|tz=Asia/Kolkata|utc]", "step=30minute"),
        ("[2024-03-10..2024-03-10|tz=America/New_York|utc]", "step=hour"),
        ("[2024-01..2024-12|tz=Europe/London|utc]", "start inside a key"),
        ("[a..b]", "literal bracket"),
        ("[1..]", "write the last number"),
        ("[1500..]", "write the last number"),
        ("[20240601..|int]", "write the last number"),
        ("[20240631..]", "not a real date"),
        ("[today+1..]", "in the future"),
        ("[..today]", "not a number or a date"),
        ("[1...3]", "not a number or a date"),
        ("[0..18446744073709551616]", "below 2^64"),
        ("active:[2024-06-01..2024-06-30", "no closing ]"),
    ] {
        let error = refusal(expand_at(text, wednesday()), Fault::Range);
        assert!(error.contains(cause), "{text} gave {error}");
    }
}

#[test]
fn the_clock_supplies_the_default_zone() {
    let clock = Clock { zone: Zone::named(b"Asia/Tokyo").unwrap(), ..wednesday() };
    assert_eq!(expand_at("[today..today]", clock).unwrap().names, ["2024-06-13"]);
    assert_eq!(expand_at("[today..today|tz=utc]", clock).unwrap().names, ["2024-06-12"]);
    assert!(range("[2024-06-01..today]").steps.is_relative);
    assert!(range("[2024-06-01..]").steps.is_relative);
    assert!(!range("[2024-06-01..2024-06-02]").steps.is_relative);
}

#[test]
fn an_event_time_is_read_as_programs_print_it() {
    for text in [
        "1717247100",
        " 1717247100.999 ",
        "2024-06-01T13:05:00Z",
        "2024-06-01T13:05Z",
        "2024-06-01T13:05:00.123456+00:00",
        "2024-06-01 09:05:00-04",
        "20240601T183500+0530",
    ] {
        assert_eq!(parse_event_time(text.as_bytes()), Ok(1_717_247_100), "{text}");
    }
    for (text, cause) in [
        ("1717247100000", "milliseconds"),
        ("99999999999999999999999", "past the year 2199"),
        ("20240601", "looks like a date"),
        ("2024-06-01", "no offset"),
        ("2024-06-01 13:05:00", "no offset"),
        ("0001-01-01T00:00:00Z", "outside the years"),
        ("2024-06-31T00:00:00Z", "not a time"),
        ("-1", "not a time"),
        ("", "not a time"),
    ] {
        let error = refusal(parse_event_time(text.as_bytes()), Fault::Argument);
        assert!(error.contains(cause), "{text} gave {error}");
    }
}

#[test]
fn doubts_name_what_is_probably_meant() {
    for (text, doubt) in [
        ("[2024-06-01..2024-06-02|%Y%m%d%H]", Some("step=hour")),
        ("[2024-06..2024-07|%F]", Some("step=day")),
        ("[2024-11-03..2024-11-03|step=hour|%s|tz=America/New_York]", Some("add utc")),
        ("[20240630..20240701|int]", Some("look like dates")),
        ("[240630..240701|int]", Some("look like dates")),
        ("[202406031059..202406031160]", Some("look like dates")),
        ("[2024-W23..2024-W24|%F]", None),
        ("[2024-06-01..2024-06-02|%s]", None),
        ("[100000..100009|int]", None),
        ("[2022..2024]", None),
    ] {
        match (range(text).doubt(), doubt) {
            (Some(found), Some(doubt)) => assert!(found.contains(doubt), "{text}: {found}"),
            (found, _) => assert_eq!(found.as_deref(), doubt, "{text}"),
        }
    }
}

#[test]
fn every_respelling_names_each_step() {
    for unit in ["minute", "hour", "today", "week", "month", "quarter", "year"] {
        let text = format!("a:[{unit}-2..{unit}]");
        assert!(range(&text).respellings().count() >= 2);
        for (format, respelled) in range(&text).respellings() {
            let mut names = Vec::new();
            respelled.for_each_name(|name| names.push(name.escape_ascii().to_string())).unwrap();
            assert_eq!(names, expand(&format!("a:[{unit}-2..{unit}|{format}]")).names);
        }
    }
}
