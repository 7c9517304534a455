//! Costs that must follow the job, and not jump with the number or the size of its keys.

use bitmill_harness::{Client, Line};
use fastrand::Rng;

use crate::answers::{self, Day};
use crate::job::Job;
use crate::measure::{beside, memory_kept};
use crate::scale::{scaled, users};
use crate::table::{Figure, Table, Target};
use crate::{days, servers};

pub fn run(table: &mut Table) {
    table.section("Long ranges, recorded counts and small keys");
    let server = servers::start("");
    let client = &mut server.client();
    check_ins(table, client);
    recorded_counts(table, client);
    long_ranges(table, client);
}

fn long_ranges(table: &mut Table, client: &mut Client) {
    // One user in 64 is active on a day, so that a month's union is far from everyone.
    let mut rng = Rng::with_seed(11);
    let decade: Vec<_> = (0..3650).map(|_| days::dense(&mut rng, scaled(2_000_000), 6)).collect();
    days::load(client, "d", &decade);
    let size = Figure::Bytes(decade[0].len() as f64);
    for (formula, rows, skipped) in [
        ("any(last(30,d))", rolling_months(&decade), 29),
        ("d&~any(before(d))", newcomers(&decade), 0),
    ] {
        let [long, short] = [3650, 365].map(|days| {
            Job::one(format!("BM.SERIES {formula} d[1..{days}]")).giving(&rows[..days - skipped])
        });
        let case = format!("`{formula}` over 3,650 keys of {size}");
        table.row(&case, "Over 365", Target::Within(12.0), || beside(client, &long, &short));
    }
}

fn rolling_months(days: &[Day]) -> Vec<i64> {
    // Thirty days are five spans of six, which is much less work than a day at a time.
    let spans: Vec<_> = days.windows(6).map(answers::union).collect();
    let month = |spans: &[Day]| {
        answers::count(&answers::union(&spans.iter().step_by(6).cloned().collect::<Vec<_>>()))
    };
    spans.windows(25).map(month).collect()
}

fn newcomers(days: &[Day]) -> Vec<i64> {
    let mut seen = vec![0; days[0].len()];
    let count_new = |day: &Day| {
        let before = answers::count(&seen);
        seen.iter_mut().zip(day).for_each(|(seen, byte)| *seen |= byte);
        answers::count(&seen) - before
    };
    days.iter().map(count_new).collect()
}

/// A scan would take a hundred times as long for a hundred times the ids.
fn recorded_counts(table: &mut Table, client: &mut Client) {
    let mut rng = Rng::with_seed(12);
    let counts = [("large", users()), ("small", users() / 100)].map(|(prefix, users)| {
        let month: Vec<_> = (0..30).map(|_| days::sparse(&mut rng, users, 1.0)).collect();
        days::import(client, prefix, &month);
        (prefix, month.iter().map(|day| day.cardinality() as i64).collect::<Vec<_>>())
    });
    for (case, command, days) in [
        ("`BM.COUNT OR k` of a sparse day", "BM.COUNT OR", 1),
        ("`BM.SERIES d` of 30", "BM.SERIES d", 30),
    ] {
        let [large, small] = counts.each_ref().map(|(prefix, counts)| {
            let keys = if days == 1 { "1" } else { "[1..30]" };
            Job::one(format!("{command} {prefix}{keys}")).giving(&counts[..days]).repeated(100)
        });
        table.row(case, "With a hundredth of the users", Target::Within(2.0), || {
            beside(client, &large, &small)
        });
    }
}

/// Each user has a key for a month, with a bit for each day on which they checked in.
fn check_ins(table: &mut Table, client: &mut Client) {
    const KEYS: usize = 20_000;
    let case = "A check-in key for each user, with `new-key-encoding auto`";
    table.row(case, "Stock `SETBIT`", Target::Within(1.1), || {
        client.ok("CONFIG SET bitmill.new-key-encoding auto");
        let [ours, theirs] = ["BM.SETBIT", "SETBIT"].map(|command| {
            let mut rng = Rng::with_seed(13);
            client.setup(&format!("{command} warm 0 1; FLUSHALL SYNC"));
            let memory = memory_kept(client, |client| {
                for day in 0..31 {
                    let present = (0..KEYS).filter(|_| rng.u8(..3) == 0);
                    let check_in = |user| Line::from(format!("{command} in:{user}:202406 {day} 1"));
                    client.pipeline(&present.map(check_in).collect::<Vec<_>>());
                }
            });
            (Figure::Bytes(memory).per(KEYS), client.ok("DEBUG DIGEST"))
        });
        assert_eq!(ours.1, theirs.1, "both must store the same bytes");
        [ours.0, theirs.0]
    });
    client.run("CONFIG SET bitmill.new-key-encoding sparse");
}
