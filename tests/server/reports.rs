//! Each report and option against the model.

use bitmill_harness::Client;
use bitmill_model::{By, Motion, Read, Report, Schema, Scope, Series, attendance};
use fastrand::Rng;
use jiff::ToSpan;
use jiff::civil::{Date, date};

use crate::model::{check, expect, store, upload};
use crate::{for_seeds, on_each_encoding, on_each_server};

/// For each seed, stores random keys and checks several reads of them.
fn check_random(seeds: u64, random_read: impl Fn(&Schema, &mut Rng) -> Read) {
    for_seeds(seeds, |client, rng| {
        let schema = Schema::random(rng);
        let keys = schema.keyspace(rng);
        upload(client, &keys);
        for _ in 0..8 {
            check(client, &keys, &random_read(&schema.window(rng), rng));
        }
    });
}

#[test]
fn series() {
    check_random(24, |schema, rng| {
        Read::Report(Report::Series(if rng.u8(..4) > 0 {
            schema.series(rng)
        } else {
            let query = schema.any_query(rng, Motion::ByKey);
            Series { by: By::default(), scope: Scope::Everyone, query }
        }))
    });
}

#[test]
fn retention() {
    check_random(24, |schema, rng| Read::Report(Report::Retention(schema.retention(rng))));
}

#[test]
fn funnels() {
    check_random(24, |schema, rng| Read::Report(Report::Funnel(schema.funnel(rng))));
}

#[test]
fn histograms() {
    check_random(9, |schema, rng| Read::Report(Report::Histogram(schema.histogram(rng))));
}

#[test]
fn field_statistics() {
    check_random(15, |schema, rng| Read::Report(Report::FieldStats(schema.field_stats(rng))));
}

#[test]
fn percentiles() {
    check_random(12, Schema::percentiles);
}

#[test]
fn splits() {
    check_random(15, |schema, rng| Read::Split(schema.split(rng)));
}

#[test]
fn long_every_read() {
    check_random(1500, Schema::read);
}

#[test]
fn histories_and_calendars() {
    for_seeds(30, |client, rng| {
        let (base, grace, year) =
            (rng.u64(..2), rng.bool(), rng.choice([2020, 2023, 2024]).unwrap());
        let days: Vec<_> = date(year - 1, 1, 1)
            .series(1.day())
            .take_while(|day| day.year() <= year)
            .map(|day| (day, rng.u8(..5) > 0))
            .collect();
        let offset_in = |format, day: Date| {
            base + if format == "%Y" { day.day_of_year() } else { day.day().into() } as u64 - 1
        };
        for format in ["%Y%m", "%Y"] {
            for period in days.chunk_by(|a, b| {
                a.0.strftime(format).to_string() == b.0.strftime(format).to_string()
            }) {
                let offsets =
                    period.iter().filter(|day| day.1).map(|day| offset_in(format, day.0)).collect();
                store(
                    client,
                    &format!("user:{}", period[0].0.strftime(format)),
                    &offsets,
                    rng.bool(),
                );
            }
        }
        let shown = &days[rng.usize(300..360)..rng.usize(361..450)];
        shown
            .iter()
            .filter(|day| day.1)
            .for_each(|day| store(client, &format!("day:{}", day.0), &[7].into(), rng.bool()));

        let (from, to, option) =
            (shown[0].0, shown[shown.len() - 1].0, if grace { "GRACE" } else { "" });
        let attendance = |days: &[(Date, bool)], grace, knows_today| {
            let labelled: Vec<_> = days.iter().map(|day| (day.0.to_string(), day.1)).collect();
            attendance(&labelled, grace, knows_today)
        };
        expect(
            client,
            format!("BM.HISTORY 7 {option} KEYS day:[{from}..{to}]"),
            attendance(shown, grace, true),
        );
        for range in
            [format!("user:[{}01..{year}12]", year - 1), format!("user:[{}..{year}]", year - 1)]
        {
            let command = format!("BM.CALENDAR BASE {base} {option}");
            expect(
                client,
                format!("{command} FROM {from} TO {} KEYS {range}", to.strftime("%Y%m%d")),
                attendance(shown, grace, true),
            );
            expect(client, format!("{command} KEYS {range}"), attendance(&days, grace, false));
        }
    });
}

#[test]
fn known_traps() {
    on_each_encoding(|client, add| {
        let field =
            |client: &mut Client, command: &str, name| client.ok(command).field(name).to_string();
        add(client, "sign:202411 28 29; sign:202412 1; long 1..30 32..34");
        let december = "BM.CALENDAR TO 2024-12-02 KEYS sign:[202411..202412]";
        assert_eq!(field(client, december, "current"), "1");
        client.ok("BM.ADD sign:202412 0");
        assert_eq!(field(client, december, "current"), "4");
        assert_eq!(
            ["current", "longest"].map(|name| field(
                client,
                "BM.CALENDAR TO 35 GRACE KEYS long",
                name
            )),
            ["3", "30"]
        );
        client.check("BM.CALENDAR FROM 30 KEYS long", r#"["days", "10111", "total", 4, "current", nil, "longest", 3, "first", "30", "last", "34"]"#);
        client.check(
            "BM.CALENDAR KEYS missing",
            r#"["days", "", "total", 0, "current", nil, "longest", 0, "first", nil, "last", nil]"#,
        );

        add(client, "new0 1 2 3; on0 1 2 3; on1 1; on5 2; signup1 1 2; buy1 1; A1 1; A2 1; B2 1");
        client
            .check("BM.RETENTION KEYS new[0..0] on[0..6]", r#"[["0", 3, [3, 1, 0, 0, 0, 1, 0]]]"#);
        client.check(
            "BM.RETENTION ONWARD KEYS new[0..0] on[0..6]",
            r#"[["0", 3, [3, 2, 1, 1, 1, 1, 0]]]"#,
        );
        client.check("BM.RETENTION KEYS signup[1..1] buy[1..1]", r#"[["1", 2, [1]]]"#);
        client.check("BM.FUNNEL ORDERED KEYS A[2..2] B[2..2]", "[1, 1]");
        client.check("BM.FUNNEL STRICT KEYS A[2..2] B[2..2]", "[1, 0]");
        client.check("BM.FUNNEL STRICT KEYS A[1..2] B[1..2]", "[1, 1]");
        client.check(
            "BM.SERIES \"kind... & any(days)\" signup1 buy1 on[1..5]",
            r#"[["signup1", 2], ["buy1", 1]]"#,
        );
        add(client, "h2024010123 1; h2024010200 1 2; h2024010201 3");
        client.check(
            "BM.SERIES h h[2024010123..2024010200]",
            r#"[["2024-01-01T23", 1], ["2024-01-02T00", 2]]"#,
        );
        client.check(
            "BM.SERIES BY day h h[2024010123..2024010201]",
            r#"[["2024-01-01", 1], ["2024-01-02", 3]]"#,
        );
    });
}

#[test]
fn mistakes_name_their_cause() {
    on_each_server("", |_, client| {
        for (command, cause) in [
            ("SERIES any(d) d[1..3]", "needs a moving group"),
            ("SERIES OR d[1..3]", "needs a moving group"),
            ("SERIES x&y d[1..3] e[1..4]", "equal lengths"),
            ("SERIES last(2,d) d[1..3]", "are groups"),
            ("SERIES prev(x) d1", "is one key"),
            ("SERIES BY week d d[1..30]", "range of dates"),
            ("SERIES BY day d d[202401..202403]", "cannot merge months into days"),
            ("SERIES BY month d d[2024-W01..2024-W09]", "cannot merge weeks into months"),
            ("SERIES BY decade d d[202401..202403]", "quarter"),
            ("SERIES BY week u4(d)>1 d[20240101..20240131]", "packed fields"),
            ("RETENTION KEYS a[1..3] b[2..4]", "same step"),
            ("RETENTION KEYS a[202401..202403] b[20240101..20240301]", "same step"),
            ("RETENTION KEYS a b", "must each be a range"),
            ("RETENTION EXACT ONWARD KEYS a[1..3] b[1..3]", "EXACT and ONWARD conflict"),
            ("RETENTION PERIODS 18446744073709551615 KEYS a[1..3] b[1..3]", "bitmill.max-cells"),
            ("RETENTION KEYS a[1..1001] b[1..1000]", "bitmill.max-cells"),
            ("RETENTION WHERE s[1..2] KEYS a[1..3] b[1..3]", "is a range"),
            ("FUNNEL ORDERED KEYS a[1..3] b[2..3]", "same periods"),
            ("FUNNEL ORDERED STRICT KEYS a[1..3]", "conflict"),
            ("FUNNEL WINDOW 2 KEYS a[1..3] b[1..3]", "add ORDERED or STRICT"),
            ("HISTOGRAM a b", "expected KEYS"),
            ("CALENDAR KEYS d[20240101..20240131]", "BM.HISTORY"),
            ("CALENDAR TO 2024-06-01 KEYS user", "offsets"),
            ("CALENDAR TO 2024-08-01 KEYS u[202406..202407]", "2024-06-01 to 2024-07-31"),
            ("CALENDAR FROM 9 TO 3 KEYS user", "starts after TO"),
            ("CALENDAR TO 18446744073709551615 KEYS user", "bitmill.max-cells"),
            ("CALENDAR BASE 2 KEYS user", "expected 0 or 1"),
        ] {
            client.refuses(format!("BM.{command}"), cause);
        }
    });
}
