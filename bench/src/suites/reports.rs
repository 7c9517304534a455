//! Whole reports, beside the pipelines of stock commands that give the same numbers.

use bitmill_harness::Server;

use crate::job::Job;
use crate::measure::{beside, memory_peak, race};
use crate::scale::{in_words, users};
use crate::servers::{self, STOCK};
use crate::table::{Figure, NO_WORSE, Table, Target};
use crate::{answers, days};

const RETENTION: &str = "BM.RETENTION KEYS c[1..30] d[1..30]";
const ROLLING: &str = "BM.SERIES any(last(7,day)) d[1..36]";
const HISTOGRAM: &str = "BM.HISTOGRAM KEYS d[1..30]";
const UNION: &str = "BM.COUNT OR d[1..30]";

pub fn run(table: &mut Table) {
    table.section(&format!("Reports: plain days of {} users", in_words(users())));
    let server = servers::start("");
    let client = &mut server.client();
    let quarter: Vec<_> = days::month(users(), 90).collect();
    let (month, days) = (&quarter[..30], days::load(client, "d", &quarter[..36]));
    days::load(client, "cart", &quarter[30..60]);
    days::load(client, "paid", &quarter[60..]);
    let cohorts = days::load(client, "c", days::cohorts(users(), 30));

    for (case, line, stock, gain, headline) in [
        (
            "Retention of 30 cohorts",
            RETENTION,
            Job::stock_retention(&cohorts, &days[..30]),
            20.0,
            "A retention table of 30 cohorts",
        ),
        (
            "30 rolling 7-day counts",
            ROLLING,
            Job::stock_rolling(&days[..36]),
            8.0,
            "30 rolling weekly counts",
        ),
    ] {
        let ours = Job::one(line);
        table
            .row(case, STOCK, Target::Gain(gain), || race(client, &ours, &stock))
            .headline(headline, STOCK);
        if cfg!(target_arch = "x86_64") {
            let modest = ours.clone().with("bitmill.kernels", "avx2").with("bitmill.threads", "1");
            table.row("The same, with AVX2 and one thread", "The row above", Target::None, || {
                race(client, &modest, &ours)
            });
        }
    }
    table.row("30 daily counts", STOCK, NO_WORSE, || {
        let daily = Job::stock(days[..30].iter().map(|day| ("OR", vec![day.clone()])));
        race(client, &Job::one("BM.SERIES day d[1..30]"), &daily)
    });

    let union = Job::one(UNION).giving([answers::count(&answers::union(month))]);
    table.row("Histogram of 30 days", "Their union count", Target::Within(2.0), || {
        beside(client, &Job::one(HISTOGRAM).giving(answers::histogram(month)), &union)
    });
    for window in [3, 7] {
        let case = format!("Ordered funnel of 3 steps of 30 days, `WINDOW {window}`");
        table.row(&case, "The union of one step", Target::Within(6.0), || {
            let line =
                format!("BM.FUNNEL ORDERED WINDOW {window} KEYS d[1..30] cart[1..30] paid[1..30]");
            beside(client, &Job::one(line).giving(answers::funnel(&quarter, 3, window)), &union)
        });
    }
    extra_memory(table, &server, [RETENTION, ROLLING, HISTOGRAM]);
}

pub fn run_tenfold(table: &mut Table) {
    table.section(&format!("Ten times the size: plain days of {} users", in_words(users() * 10)));
    let server = servers::start("");
    let client = &mut server.client();
    // Copies are much quicker to make than to send, and no quicker to read.
    days::load(client, "d", days::month(users() * 10, 11));
    days::repeat(client, "d", 11, 36);
    let days: Vec<_> = (1..=36).map(|day| format!("d{day}")).collect();
    let retention = "BM.RETENTION KEYS d[1..8] d[1..8]";
    for (case, ours, stock) in [
        ("Union count of 30 days", UNION, Job::stock_union(&days[..30])),
        ("30 rolling 7-day counts", ROLLING, Job::stock_rolling(&days)),
        ("Retention of 8 cohorts", retention, Job::stock_retention(&days[..8], &days[..8])),
    ] {
        table.row(case, STOCK, NO_WORSE, || race(client, &Job::one(ours), &stock));
    }
    extra_memory(table, &server, [UNION, ROLLING, HISTOGRAM]);
}

fn extra_memory(table: &mut Table, server: &Server, lines: [&str; 3]) {
    for line in lines {
        let name = line.split(' ').next().unwrap_or_default();
        let most = Figure::Bytes(if line == UNION { 4e6 } else { 32e6 });
        table.bounded(&format!("Extra memory of `{name}`"), Some(most), || {
            memory_peak(server, || drop(server.client().ok(line)))
        });
    }
}
