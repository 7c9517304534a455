//! Whole reports, beside the pipelines of stock commands that give the same numbers.

use bitmill_harness::{Flavor, Server};
use fastrand::Rng;

use super::STOCK;
use crate::days::{self, USERS};
use crate::measure::{Job, medians, memory_peak, race};
use crate::table::{Figure, NO_WORSE, Table, Target};

const ROLLING: &str = "BM.SERIES any(last(7,day)) d[1..36]";
const HISTOGRAM: &str = "BM.HISTOGRAM KEYS d[1..30]";
const UNION: &str = "BM.COUNT OR d[1..30]";

pub fn stock_rolling(days: &[String]) -> Job {
    Job::stock(days.windows(7).map(|week| ("OR", week.to_vec())))
}

/// Each cohort's size, then its returns on each day from its own.
pub fn stock_retention(cohorts: &[String], days: &[String]) -> Job {
    Job::stock(cohorts.iter().enumerate().flat_map(|(index, cohort)| {
        let cells = days[index..].iter().map(|day| ("AND", vec![cohort.clone(), day.clone()]));
        [("AND", vec![cohort.clone()])].into_iter().chain(cells)
    }))
}

pub fn run(table: &mut Table) {
    table.section("Reports: plain days of 100 million users");
    let server = Flavor::Redis8.start("");
    let client = &mut server.client();
    let month: Vec<_> = days::month(USERS, 36).collect();
    let days = days::load(client, "d", &month);
    let mut rng = Rng::with_seed(2);
    let cohorts = days::load(client, "c", (0..30).map(|_| days::dense(&mut rng, USERS, 5)));

    let retention = "BM.RETENTION KEYS c[1..30] d[1..30]";
    let (triangle, stock) = (Job::one(retention), stock_retention(&cohorts, &days[..30]));
    let both = race(client, &triangle, &stock);
    table
        .row("Retention of 30 cohorts", STOCK, both, Target::Gain(20.0))
        .headline("30-cohort retention table; Redis 8.8");
    let both = race(client, &Job::one(ROLLING), &stock_rolling(&days));
    table
        .row("30 rolling 7-day counts", STOCK, both, Target::Gain(8.0))
        .headline("30 rolling 7-day counts; Redis 8.8");
    let daily = Job::stock(days[..30].iter().map(|day| ("OR", vec![day.clone()])));
    let both = race(client, &Job::one("BM.SERIES day d[1..30]"), &daily);
    table.row("30 daily counts", STOCK, both, NO_WORSE);

    let expected = days::histogram(&month[..30]);
    let both = medians(|| {
        let (micros, answer) = Job::one(HISTOGRAM).run(client);
        assert_eq!(answer, expected);
        [micros, Job::one(UNION).run(client).0]
    });
    table.row("Histogram of 30 days", "Their union count", both, Target::Within(2.0));
    extra_memory(table, &server, [retention, ROLLING, HISTOGRAM]);

    if client.run("CONFIG SET bitmill.kernels avx2 bitmill.threads 1").is_error() {
        return println!("| AVX2 | not on this CPU | | | | |");
    }
    let both = race(client, &triangle, &stock);
    table.row("Retention, AVX2, one thread", STOCK, both, NO_WORSE);
    let both = race(client, &Job::one(ROLLING), &stock_rolling(&days));
    table.row("Rolling counts, AVX2, one thread", STOCK, both, NO_WORSE);
}

pub fn run_tenfold(table: &mut Table) {
    table.section("Ten times the size: plain days of 1 billion users");
    let server = Flavor::Redis8.start("");
    let client = &mut server.client();
    let days = days::load(client, "d", days::month(USERS * 10, 36));
    let retention = "BM.RETENTION KEYS d[1..8] d[1..8]";
    for (case, ours, stock) in [
        ("Union count of 30 days", UNION, Job::stock([("OR", days[..30].to_vec())])),
        ("30 rolling 7-day counts", ROLLING, stock_rolling(&days)),
        ("Retention of 8 cohorts", retention, stock_retention(&days[..8], &days[..8])),
    ] {
        table.row(case, STOCK, race(client, &Job::one(ours), &stock), NO_WORSE);
    }
    extra_memory(table, &server, [UNION, ROLLING, HISTOGRAM]);
}

fn extra_memory(table: &Table, server: &Server, lines: [&str; 3]) {
    for line in lines {
        let name = line.split(' ').next().unwrap_or_default();
        let most = Figure::Bytes(if line == UNION { 4e6 } else { 32e6 });
        let extra = memory_peak(server, || drop(server.client().ok(line)));
        table.bounded(&format!("Extra memory of `{name}`"), extra, Some(most));
    }
}
