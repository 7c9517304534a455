//! What ranges need from the server: its clock, its settings, its keys and its replicas.

use bitmill_harness::{Client, Flavor, module_path, split};
use jiff::{Timestamp, ToSpan};

use crate::on_each_server;

fn servers_time(client: &mut Client) -> Timestamp {
    Timestamp::from_second(client.ok("TIME").items()[0].text().parse().unwrap()).unwrap()
}

#[test]
fn today_is_the_servers_day_in_the_zone() {
    on_each_server("--bitmill.timezone pacific/kiritimati", |_, client| {
        client
            .check("CONFIG GET bitmill.timezone", r#"["bitmill.timezone", "Pacific/Kiritimati"]"#);
        client.refuses("CONFIG SET bitmill.timezone Mars/Olympus", "IANA name");
        // The zones are 25 hours apart, so they never share a date. Neither changes its clocks.
        for (modifier, hours_ahead) in [("", 14), ("|tz=Pacific/Pago_Pago", -11)] {
            let label = |client: &mut Client| {
                let day = (servers_time(client) + hours_ahead.hours()).strftime("%F").to_string();
                format!("[[\"{day}\", 0]]")
            };
            let before = label(client);
            let found = client.ok(format!("BM.SERIES d a:[today..today{modifier}]")).to_string();
            assert!([before, label(client)].contains(&found), "{found}");
        }
    });
}

#[test]
fn a_range_of_one_key_stands_where_a_single_key_belongs() {
    on_each_server("", |_, client| {
        client.check("BM.ADD a:[2024-06-01..2024-06-01|%d.%m] 7 8", 2);
        client.check("BM.SETBIT b[1..1] 8 1", 0);
        client.check("BM.GETBIT a:01.06 7", 1);
        client.check("BM.COUNT x&~y a:01.06 b[1..1]", 1);
        client.check("BM.HISTOGRAM WHERE b[1..1] KEYS a:01.06", "[1]");
        client.refuses("BM.ADD b[1..2] 7", "range of 2 keys, but a single key belongs here");
        client.refuses("BM.GETBIT b[2..2|strict] 7", "has no key that exists");
        client.ok("CONFIG SET bitmill.empty-ranges refuse");
        client.check("BM.GETBIT b[2..2] 7", 0);
        client.check("DBSIZE", 2);
    });
}

#[test]
fn a_range_that_was_seen_before_still_follows_the_settings() {
    on_each_server("", |_, client| {
        let mark = "BM.MARK 1 AT 2024-06-01T23:00:00Z KEYS a:[today..]";
        client.setup(&format!("{mark}; CONFIG SET bitmill.timezone Asia/Tokyo; {mark}"));
        client.check("BM.COUNT exactly(2,d) a:[2024-06-01..2024-06-03]", 1);
        client.ok("CONFIG SET bitmill.max-keys 2");
        client.refuses("BM.COUNT OR a:[2024-06-01..2024-06-03]", "bitmill.max-keys");
    });
}

#[test]
fn a_calendar_ends_today() {
    on_each_server("", |_, client| {
        // In this zone it is about noon, so the date cannot change during the test.
        let now = servers_time(client);
        let offset = 12 - now.as_second() / 3600 % 24;
        client.ok(format!("CONFIG SET bitmill.timezone Etc/GMT{:+}", -offset));
        for days_ago in 0..3 {
            let day = now + (offset - 24 * days_ago).hours();
            let index = day.strftime("%-d").to_string().parse::<u8>().unwrap() - 1;
            client.ok(format!("SETBIT s:{} {index} 1", day.strftime("%Y%m")));
        }
        let calendar = client.ok("BM.CALENDAR FROM today-4 TO today KEYS s:[month-1..|%Y%m]");
        assert_eq!(calendar.field("days").text(), "00111");
        assert_eq!(calendar.field("current").to_string(), "3");
    });
}

#[test]
fn calendars_read_the_keys_that_were_written() {
    on_each_server("", |_, client| {
        client.setup(
            "BM.ADD w:2024-52 1; BM.ADD w:2024-53 2; BM.ADD w:2025-00 3; BM.ADD w:2025-01 4;
             BM.ADD m:202406031059 9; BM.ADD m:202406031100 9; SETBIT s:202403 31 1;
             BM.ADD h:00 1; BM.ADD h:01 1; BM.ADD h:03 1; BM.ADD h:04 1;
             SET u:1717372800 x; HSET u:1717459200 a b",
        );
        client.check("BM.COUNT OR w:[2024-W52..2025-W02|%Y-%W]", 4);
        client.check("BM.COUNT AND m:[202406031059..202406031100]", 1);
        client.refuses("BM.CALENDAR KEYS s:[202403..202403]", "BASE 1");
        client.check("BM.COUNT AND h:[2024-03-31T00..2024-03-31T04|%H|tz=Europe/Berlin]", 1);
        client.check(
            "BM.EXPAND u:[2024-06-02..2024-06-05|%s] none h:00",
            r#"["u:1717372800", "u:1717459200", "h:00"]"#,
        );
        client
            .refuses("BM.EXPAND u:[2024-06-02..2024-06-05|%s|strict]", "'u:1717286400' is missing");
        client.refuses("BM.EXPAND u:*", "not a wildcard");
    });
}

#[test]
fn a_week_with_two_keys_is_one_step_beside_other_arguments() {
    on_each_server("", |_, client| {
        client.setup(
            "BM.ADD w:2024-52 1 2 3; BM.ADD w:2024-53 1; SETBIT w:2025-00 2 1; BM.ADD w:2025-01 1 2;
             BM.ADD vip 1 2 3",
        );
        let rows = r#"[["w:2024-52", 3], ["w:2024-53", 2], ["w:2025-01", 2], ["vip", 3]]"#;
        for (command, expected) in [
            ("BM.COUNT AND @ vip", "2"),
            ("BM.COUNT exactly(4,x...) vip @", "2"),
            ("BM.CHECK 2 AND vip @", "1"),
            ("BM.STORE out AND @ vip @", "2"),
            ("BM.HISTOGRAM KEYS @ vip", "[0, 1, 0, 2]"),
            ("BM.SERIES x... @ vip", rows),
            ("BM.SPLIT 2 @ vip COUNT OR vip", rows),
        ] {
            client.check(command.replace('@', "w:[2024-W52..2025-W02|%Y-%W]"), expected);
        }
        let history = client.ok("BM.HISTORY 2 KEYS w:[2024-W52..2025-W02|%Y-%W] vip");
        assert_eq!([history.field("days").text(), history.field("last").text()], ["1111", "vip"]);
        client.setup("SETBIT w:2025-00 8 1; BM.BITOP NOT rest w:[2025-W01..2025-W01|%Y-%W]");
        client.check("BM.BITCOUNT rest", 16 - 3);
        client.refuses(
            "BM.RETENTION KEYS a:[2024-06-01..2024-06-02|tz=Asia/Tokyo] b:[2024-06-01..2024-06-02]",
            "2024-06-01 in Asia/Tokyo but",
        );
    });
}

#[test]
fn an_empty_range_can_be_refused_with_the_spelling_that_was_meant() {
    on_each_server("", |server, client| {
        client.setup("BM.ADD a:2024/06/02 7; SET out kept");
        client.check("BM.COUNT OR a:[2024/06/01..2024/06/03|some]", 1);
        let misspelled = "a:[2024-06-01..2024-06-03|some]";
        let advice = "from 'a:2024-06-01' on; but 'a:2024/06/02' does, so try the format |%Y/%m/%d";
        for command in ["BM.COUNT OR @", "BM.STORE out OR @", "BM.REM @ 7", "BM.COMPARE out @"] {
            client.refuses(command.replace('@', misspelled), advice);
        }
        client.check("GET out", "\"kept\"");
        client.refuses("BM.COUNT OR b:[1..3|some]", "from 'b:1' on; check its name");

        client.ok("ACL SETUSER narrow on nopass +@all ~a:2024-* ~a:\\[* ~out");
        let mut narrow = server.client();
        narrow.ok("AUTH narrow any");
        for command in ["BM.COUNT OR @", "BM.STORE out OR @", "BM.BITCOUNT @", "BM.MEMBERS OR @"] {
            narrow.refuses(command.replace('@', misspelled), "on; check its name");
        }
        narrow.refuses("BM.COUNT OR a:[2025-06-01..2025-06-03|some]", "NOPERM");

        client.ok("CONFIG SET bitmill.empty-ranges refuse");
        client.refuses("BM.COUNT OR a:[2024-06-01..2024-06-03]", advice);
        client.refuses("BM.HISTOGRAM KEYS b:[1..3]", "bitmill.empty-ranges");
        client.check("BM.COUNT OR b:1", 0);
        client.check("BM.REM b:[1..3] 7", 0);
        client.check("BM.BFDEDUPE f:[1..3] ITEMS x", "[1]");
    });
}

#[test]
fn notes_name_likely_mistakes() {
    on_each_server("", |_, client| {
        client.setup("BM.ADD a:2024060100 1; BM.ADD n:20240630 1; SETBIT plain 9 1");
        let portable = client.ok("BM.EXPORT n:20240630 ROARING32");
        client.ok(split("SET raw").arg(portable.bytes()));
        for (command, note) in [
            ("BM.EXPLAIN OR plain b:[1..3]", "The range 'b:[1..3]' has no key"),
            ("BM.EXPLAIN OR a:[2024-06-01..2024-06-02|%Y%m%d%H]", "add step=hour"),
            ("BM.EXPLAIN OR n:[20240630..20240701|int]", "look like dates"),
            ("BM.EXPLAIN OR plain raw", "The key 'raw' holds portable Roaring"),
            ("BM.INFO raw", "BM.IMPORT"),
            ("BM.EXPLAIN a&~b plain none", "The key 'none' is missing"),
            (
                "BM.EXPLAIN n&~b plain n:20240630",
                "'n' stands for 'plain', though it is spelled like",
            ),
        ] {
            let reply = client.ok(command);
            let notes = reply.field("notes").items();
            assert!(matches!(notes, [only] if only.text().contains(note)), "{reply}");
        }
        for command in ["BM.EXPLAIN OR n:[20240630..20240701] plain", "BM.INFO plain"] {
            assert_eq!(client.ok(command).field("notes").to_string(), "[]");
        }
    });
}

#[test]
fn a_tracking_client_is_refused_relative_bounds() {
    on_each_server("", |server, _| {
        let mut client = server.resp3_client();
        let script = "EVAL_RO \"return redis.call('BM.COUNT', 'OR', KEYS[1])\" 1 a:[today..today]";
        client.check(script, 0);
        client.ok("CLIENT TRACKING ON");
        for command in [
            "BM.COUNT OR a:[today-1..today]",
            "BM.EXPAND a:[2024-06..month]",
            "BM.COUNT OR a:[2024-06..]",
            "BM.GETBIT a:[today..] 1",
            "BM.CALENDAR TO today KEYS a:[2024..2199]",
            script,
        ] {
            client.refuses(command, "without tracking");
        }
        client.check("BM.STORE out OR a:[today-1..today]", 0);
    });
}

#[test]
fn replicas_and_the_aof_need_neither_the_clock_nor_the_calendar() {
    for flavor in Flavor::installed() {
        let options = "--appendonly yes --appendfsync always";
        let mut primary = flavor.start(&format!("{options} --bitmill.timezone Pacific/Kiritimati"));
        let elsewhere = "--bitmill.timezone Pacific/Pago_Pago --bitmill.empty-ranges refuse";
        let replica = primary.replica(elsewhere);
        let mut client = primary.client();
        let now = servers_time(&mut client);
        for day in -3..=3 {
            let date = (now + (day * 24).hours()).strftime("%F").to_string();
            client.ok(format!("BM.ADD a:{date} 0 {}", day + 10));
        }
        client.setup(
            "BM.ADD w:2024-52 1 2 3; BM.ADD w:2024-53 1; BM.ADD w:2025-00 2; BM.ADD w:2025-01 1 2;
             HSET hash a b; SET gone x; SET kept x EX 9000",
        );
        let weeks = "w:[2024-W52..2025-W02|%Y-%W]";
        client.check("BM.STORE recent OR a:[today-1..today] none:[1..2]", 3);
        client.check("BM.REM a:[today..today] 0", 1);
        client.check(format!("BM.STORE hash EX 9000 AND {weeks}"), 2);
        client.check(format!("BM.STORE kept streak(3,w) {weeks}"), 2);
        client.check(format!("BM.BITOP AND both {weeks}"), 1);
        client.check("BM.BITCOUNT both", 2);
        client.check(format!("BM.STORE gone atleast(4,w) {weeks}"), 0);

        let written = client.snapshot();
        replica.catch_up_with(&primary);
        assert!(replica.client().snapshot() == written);
        let module = module_path();
        primary.restart(&format!("--loadmodule \"{module}\" {options} {elsewhere}"));
        assert!(primary.client().snapshot() == written);
    }
}
