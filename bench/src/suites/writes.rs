//! Long writes: what they cost other clients, on the primary and on its replica, and what slicing
//! costs them.

use std::time::Instant;

use bitmill_harness::{Client, Server};
use fastrand::Rng;

use crate::job::{Clock, Job};
use crate::measure::median;
use crate::scale::{in_words, users};
use crate::table::{Figure, Table, Target};
use crate::waits::pings_during;
use crate::{days, servers};

/// A slice, and as much again for the client's own round trip.
const USUAL_WAIT: f64 = 2000.0;
const ROUNDS: usize = 3;

/// A write, and the commands that put the keys back as it expects them.
struct Write {
    name: &'static str,
    line: &'static str,
    undo: &'static str,
    /// The largest value that it stores.
    result: &'static str,
}

const fn store(name: &'static str, line: &'static str) -> Write {
    Write { name, line, undo: "UNLINK out", result: "out" }
}

const fn convert(name: &'static str, line: &'static str, undo: &'static str) -> Write {
    Write { name, line, undo, result: "d1" }
}

pub fn run(table: &mut Table) {
    // A conversion sends its replica every new value, faster than that may take them.
    let primary = servers::start("--client-output-buffer-limit \"replica 0 0 0\"");
    let client = &mut primary.client();

    table.section(&format!(
        "Long writes: 730 sparse days of {} users, with 1% active",
        in_words(users())
    ));
    let mut rng = Rng::with_seed(19);
    let month: Vec<_> = (0..30).map(|_| days::sparse(&mut rng, users(), 1.0)).collect();
    days::import(client, "d", &month);
    days::repeat(client, "d", 30, 730);
    let loosen = "EVAL \"for n = 1, 730 do for _, word in ipairs({'ADD', 'REM'}) do \
        redis.call('BM.' .. word, 'd' .. n, 1, 2, 3, 4, 5, 6, 7, 8, 9, '4000000000') end end\" 0";
    measure(
        table,
        &primary,
        &[
            store("`BM.STORE atleast(20, days)`", "BM.STORE out atleast(20,days) d[1..730]"),
            store("`BM.BITOP OR`", "BM.BITOP OR out d[1..730]"),
            convert("`BM.CONVERT SPARSE`, after writes", "BM.CONVERT d[1..730] SPARSE", loosen),
            convert("`BM.CONVERT SPARSE`, already packed", "BM.CONVERT d[1..730] SPARSE", "PING"),
        ],
    );

    table.section(&format!("Long writes: 30 plain days of {} users", in_words(users())));
    client.ok("FLUSHALL");
    days::load(client, "d", days::month(users(), 30));
    let [to_sparse, to_plain] = ["BM.CONVERT d[1..30] SPARSE", "BM.CONVERT d[1..30] PLAIN"];
    measure(
        table,
        &primary,
        &[
            store("`BM.STORE atleast(20, days)`", "BM.STORE out atleast(20,days) d[1..30]"),
            store("`BM.BITOP OR`", "BM.BITOP OR out d[1..30]"),
            convert("`BM.CONVERT SPARSE`", to_sparse, to_plain),
            convert("`BM.CONVERT PLAIN`", to_plain, to_sparse),
        ],
    );
}

/// Times come first, while no replica competes for the cores.
fn measure(table: &mut Table, primary: &Server, writes: &[Write]) {
    let client = &mut primary.client();
    for write in writes {
        let case = format!("{}, sliced", write.name);
        table.row(&case, "The same, held", Target::Within(1.25), || sliced_and_held(client, write));
        print_waits(table, primary, None, write);
    }
    let replica = primary.replica(servers::NO_REUSE);
    writes.iter().for_each(|write| print_waits(table, primary, Some(&replica), write));
}

/// Both must leave the same value.
fn sliced_and_held(client: &mut Client, write: &Write) -> [Figure; 2] {
    let sliced = Job::one(write.line).by(Clock::Wall);
    let jobs = [
        sliced.clone(),
        sliced.with("bitmill.long-reads", "hold").with("bitmill.max-work", "1000gb"),
    ];
    let rounds = [(); ROUNDS].map(|()| {
        let [ours, theirs] = jobs.each_ref().map(|job| {
            client.ok(write.undo);
            (job.run(client).0, client.ok(format!("GET {}", write.result)))
        });
        assert!(ours.1 == theirs.1, "{} stored another value in slices", write.line);
        [ours.0, theirs.0]
    });
    [0, 1].map(|side| median(rounds.map(|round| round[side]).into()))
}

/// Prints the waits of a client of the replica if there is one, and else of the primary.
fn print_waits(table: &mut Table, primary: &Server, replica: Option<&Server>, write: &Write) {
    let case =
        format!("{}: another client's wait{}", write.name, replica.map_or("", |_| " on a replica"));
    let client = &mut primary.client();
    let settle = |client: &mut Client| {
        client.check(format!("WAIT {} 0", replica.iter().len()), replica.iter().len())
    };
    let measure = || {
        client.ok(write.undo);
        settle(client);
        let waits = pings_during(replica.unwrap_or(primary), || {
            client.ok(write.line);
            settle(client);
        });
        let value = format!("GET {}", write.result);
        assert!(replica.is_none_or(|replica| replica.client().ok(&value) == client.ok(&value)));
        let start = Instant::now();
        client.ok(format!("COPY {} copy", write.result));
        let one_copy = start.elapsed().as_secs_f64() * 1e6;
        client.ok("DEL copy");
        (waits, one_copy)
    };
    let Some((waits, one_copy)) = table.attempt(&case, measure) else { return };
    for (which, wait, most) in [
        ("99th percentile", waits[waits.len() * 99 / 100], USUAL_WAIT),
        ("worst (a slice and a copy of the result)", waits[waits.len() - 1], USUAL_WAIT + one_copy),
    ] {
        table.bounded(&format!("{case}, {which}"), Some(Figure::Micros(most)), || {
            Figure::Micros(wait)
        });
    }
}
