//! Each report and option against a model that follows one user at a time.

use bitmill_harness::Client;
use fastrand::Rng;
use jiff::ToSpan;
use jiff::civil::{Date, date};

use crate::model::{Expr, Set, World, random_key, store, union};
use crate::{for_seeds, on_each_encoding, on_each_server};

/// Days across a leap day, a month's end, or ISO week 53.
fn random_days(rng: &mut Rng, most: usize) -> Vec<Date> {
    let first = rng.choice([date(2024, 2, 20), date(2023, 2, 25), date(2020, 12, 24)]).unwrap()
        + rng.i64(0..6).days();
    first.series(1.day()).take(rng.usize(1..=most)).collect()
}

/// Stores a key for each day, and returns their range and ids.
fn random_range(
    client: &mut Client,
    rng: &mut Rng,
    prefix: &str,
    days: &[Date],
) -> (String, Vec<Set>) {
    let bulk = rng.choice([10, 300, 3000]).unwrap();
    let sets =
        days.iter().map(|day| random_key(client, rng, &format!("{prefix}:{day}"), bulk)).collect();
    (format!("{prefix}:[{}..{}]", days[0], days[days.len() - 1]), sets)
}

/// A `BY` option, and the format of its labels.
fn random_unit(rng: &mut Rng) -> (&'static str, &'static str) {
    rng.choice([
        ("", "%F"),
        ("", "%F"),
        ("BY day", "%F"),
        ("by WEEK", "%G-W%V"),
        ("BY month", "%Y-%m"),
    ])
    .unwrap()
}

fn merged(days: &[Date], sets: &[Set], format: &str) -> (Vec<String>, Vec<Set>) {
    let labelled: Vec<_> =
        days.iter().map(|day| day.strftime(format).to_string()).zip(sets).collect();
    labelled
        .chunk_by(|a, b| a.0 == b.0)
        .map(|same| (same[0].0.clone(), union(same.iter().map(|day| day.1))))
        .unzip()
}

/// A `WHERE` option, and who passes it.
fn random_segment(
    client: &mut Client,
    rng: &mut Rng,
) -> (&'static str, impl Fn(&u64) -> bool + use<>) {
    let segment = rng.bool().then(|| random_key(client, rng, "segment", 3000));
    (if segment.is_some() { "WHERE segment" } else { "" }, move |id: &u64| {
        segment.as_ref().is_none_or(|ids| ids.contains(id))
    })
}

fn list<T: ToString>(items: impl IntoIterator<Item = T>) -> String {
    format!("[{}]", items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", "))
}

#[test]
fn series() {
    for_seeds(45, |client, rng| {
        let (days, (by, format)) = (random_days(rng, 20), random_unit(rng));
        let (range, group) = random_range(client, rng, "day", &days);
        let (labels, periods) = merged(&days, &group, format);
        let world = World {
            singles: ["a", "b", "c"].map(|name| random_key(client, rng, name, 500)).into(),
            group,
            periods,
        };
        for _ in 0..8 {
            let expr = Expr::Binary(
                rng.choice(['&', '^']).unwrap(),
                Expr::random(rng, 2, true).into(),
                Expr::Group.into(),
            );
            let warm_up = |part: &&Expr| match part {
                Expr::Last(width) => width - 1,
                other => usize::from(matches!(other, Expr::Prev)),
            };
            let steps = expr.parts().iter().map(warm_up).max().unwrap()..labels.len();
            let command = format!("BM.SERIES {by} {}", expr.arguments(&range));
            if steps.clone().any(|step| expr.holds(&world, None, step)) {
                client.refuses(command, "no bounds");
                continue;
            }
            let ids = expr.candidates(&world);
            let count = |step| ids.iter().filter(|&&id| expr.holds(&world, Some(id), step)).count();
            client.check(
                command,
                list(steps.map(|step| format!("[\"{}\", {}]", labels[step], count(step)))),
            );
        }
    });
}

#[test]
fn retention() {
    for_seeds(45, |client, rng| {
        let (days, (by, format), (segment, allowed)) =
            (random_days(rng, 24), random_unit(rng), random_segment(client, rng));
        let [(cohort_range, (labels, cohorts)), (return_range, (_, returns))] = ["new", "back"]
            .map(|prefix| {
                let days = &days[..rng.usize(1..=days.len())];
                let (range, sets) = random_range(client, rng, prefix, days);
                (range, merged(days, &sets, format))
            });
        for mode in ["", "EXACT", "WITHIN", "ONWARD"] {
            let (periods, first_only) = (rng.bool().then(|| rng.usize(..30)), rng.bool());
            let row = |cohort: usize| {
                let is_member = |id: &&u64| {
                    allowed(id)
                        && !(first_only
                            && cohorts[..cohort].iter().any(|earlier| earlier.contains(id)))
                };
                let members: Vec<_> = cohorts[cohort].iter().filter(is_member).collect();
                let cell = |k: usize| {
                    returns.get(cohort + k)?;
                    let counted = match mode {
                        "WITHIN" if k > 0 => &returns[cohort + 1..=cohort + k],
                        "ONWARD" => &returns[cohort + k..],
                        _ => &returns[cohort + k..=cohort + k],
                    };
                    Some(
                        members
                            .iter()
                            .filter(|id| counted.iter().any(|back| back.contains(id)))
                            .count()
                            .to_string(),
                    )
                };
                let cells = (0..=periods.unwrap_or(returns.len() - 1))
                    .map(|k| cell(k).unwrap_or("nil".into()));
                format!("[\"{}\", {}, {}]", labels[cohort], members.len(), list(cells))
            };
            let (periods, first) = (
                periods.map_or(String::new(), |n| format!("PERIODS {n}")),
                if first_only { "FIRST" } else { "" },
            );
            let command = format!(
                "BM.RETENTION {segment} {mode} {by} {first} {periods} KEYS {cohort_range} \
                 {return_range}"
            );
            client.check(command, list((0..cohorts.len()).map(row)));
        }
    });
}

#[test]
fn funnels_and_histograms() {
    for_seeds(45, |client, rng| {
        let (days, (segment, allowed)) = (random_days(rng, 18), random_segment(client, rng));
        let (ranges, steps): (Vec<_>, Vec<_>) = (0..rng.u8(1..5))
            .map(|step| random_range(client, rng, &format!("s{step}"), &days))
            .unzip();
        let (keys, users) = (
            ranges.join(" "),
            union(steps.iter().flatten()).into_iter().filter(allowed).collect::<Vec<_>>(),
        );
        let funnel = |reached: &dyn Fn(&u64) -> usize| {
            let reached: Vec<_> = users.iter().map(reached).collect();
            list(
                (0..steps.len())
                    .map(|step| reached.iter().filter(|&&reached| reached > step).count()),
            )
        };
        let in_any_order = |id: &u64| {
            steps.iter().take_while(|step| step.iter().any(|day| day.contains(id))).count()
        };
        client.check(format!("BM.FUNNEL {segment} KEYS {keys}"), funnel(&in_any_order));
        for (order, gap, window) in [
            ("ORDERED", 0, None),
            ("STRICT", 1, None),
            ("ORDERED", 0, Some(rng.usize(..6))),
            ("STRICT", 1, Some(rng.usize(..9))),
        ] {
            let from_start = |id: &u64, start: usize| {
                let (mut day, end) = (start, days.len().min(start + 1 + window.unwrap_or(99)));
                let mut advance = |step: &&Vec<Set>| {
                    (day + gap..end)
                        .find(|&next| step[next].contains(id))
                        .map(|next| day = next)
                        .is_some()
                };
                1 + steps[1..].iter().take_while(|step| advance(step)).count()
            };
            let best = |id: &u64| {
                (0..days.len())
                    .filter(|&day| steps[0][day].contains(id))
                    .map(|day| from_start(id, day))
                    .max()
                    .unwrap_or(0)
            };
            let window = window.map_or(String::new(), |periods| format!("WINDOW {periods}"));
            client
                .check(format!("BM.FUNNEL {window} {order} {segment} KEYS {keys}"), funnel(&best));
        }

        let mut histogram = vec![0; steps.len() * days.len()];
        users.iter().for_each(|id| {
            histogram[steps.iter().flatten().filter(|day| day.contains(id)).count() - 1] += 1
        });
        client.check(format!("BM.HISTOGRAM {segment} KEYS {keys}"), list(histogram));
    });
}

fn attendance(days: &[(Date, bool)], grace: bool, knows_today: bool) -> String {
    let text: String = days.iter().map(|day| if day.1 { '1' } else { '0' }).collect();
    let counted = text.strip_suffix('0').filter(|_| grace).unwrap_or(&text);
    let current = if knows_today {
        counted.rsplit('0').next().unwrap().len().to_string()
    } else {
        "nil".into()
    };
    let (total, longest) =
        (text.matches('1').count(), text.split('0').map(str::len).max().unwrap());
    let [first, last] = [text.find('1'), text.rfind('1')]
        .map(|day| day.map_or("nil".into(), |day| format!("\"{}\"", days[day].0)));
    format!(
        r#"["days", "{text}", "total", {total}, "current", {current}, "longest", {longest}, "first", {first}, "last", {last}]"#
    )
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
        client.check(
            format!("BM.HISTORY 7 {option} KEYS day:[{from}..{to}]"),
            attendance(shown, grace, true),
        );
        for range in
            [format!("user:[{}01..{year}12]", year - 1), format!("user:[{}..{year}]", year - 1)]
        {
            let command = format!("BM.CALENDAR BASE {base} {option}");
            client.check(
                format!("{command} FROM {from} TO {} KEYS {range}", to.strftime("%Y%m%d")),
                attendance(shown, grace, true),
            );
            client.check(format!("{command} KEYS {range}"), attendance(&days, grace, false));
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
            ("SERIES BY year d d[202401..202403]", "expected day or week or month"),
            ("SERIES BY week u4(d)>1 d[20240101..20240131]", "packed fields"),
            ("RETENTION KEYS a[1..3] b[2..4]", "same step"),
            ("RETENTION KEYS a[202401..202403] b[20240101..20240301]", "same step"),
            ("RETENTION KEYS a b", "must each be a range"),
            ("RETENTION EXACT ONWARD KEYS a[1..3] b[1..3]", "EXACT and ONWARD conflict"),
            ("RETENTION PERIODS 18446744073709551615 KEYS a[1..3] b[1..3]", "bitmill.max-cells"),
            ("RETENTION KEYS a[1..1001] b[1..1000]", "bitmill.max-cells"),
            ("RETENTION WHERE s[1..2] KEYS a[1..3] b[1..3]", "is a range"),
            ("FUNNEL ORDERED KEYS a[1..3] b[1..4]", "same periods"),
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
