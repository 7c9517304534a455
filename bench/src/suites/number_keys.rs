//! Writing number keys and counting their members, beside sorted sets and sparse bitmaps.

use bitmill_harness::{Client, Line, split};
use fastrand::Rng;

use super::growth::slowest;
use crate::job::{Job, timed};
use crate::measure::{medians, race};
use crate::scale::{in_words, scaled};
use crate::table::{Figure, NO_WORSE, Table, Target};
use crate::{days, servers};

/// The most that a loader puts in one import.
const BATCH_RECORDS: usize = 50_000;
const BATCH_CHUNKS: usize = 2000;

/// `factor` multiplies the users of the days.
pub fn run(table: &mut Table, factor: usize) {
    let users = scaled(20_000_000) * factor;
    table.section(&format!("Number keys: days of {} users, and one large key", in_words(users)));
    let server = servers::start("--slowlog-log-slower-than 50");
    let (client, rng) = (&mut server.client(), &mut Rng::with_seed(21));
    let most = Some(Figure::Bytes(6.0));
    table.bounded("Memory of a live key, for each buyer", most, || live_memory(client, rng, users));
    for percent in [1.0, 25.0] {
        counts(table, client, rng, users, percent);
    }
    if factor == 1 {
        increments(table, client, rng);
    }
}

fn live_memory(client: &mut Client, rng: &mut Rng, users: usize) -> Figure {
    let mut buyers = days::active_ids(rng, users, 1.0);
    rng.shuffle(&mut buyers);
    for batch in buyers.chunks(100) {
        client
            .ok(split("BM.NUMINCRBY live")
                .args(batch.iter().flat_map(|&id| [id, rng.u32(..32_768)])));
    }
    client.check("BM.BITCOUNT live", buyers.len());
    Figure::Bytes(client.ok("MEMORY USAGE live").number()).per(buyers.len())
}

/// Imports that add `numbers`, whose ids ascend, to `key`.
fn imports(key: &str, numbers: &[(u64, i64)]) -> Vec<Line> {
    let import = |batch: &[(u64, i64)]| {
        let records = batch.iter().flat_map(|(id, units)| [id.to_le_bytes(), units.to_le_bytes()]);
        let bytes: Vec<_> = [*b"BMNUM\x01\0\0"].into_iter().chain(records).flatten().collect();
        split(&format!("BM.IMPORT {key} ADD NUMBERS")).arg(bytes)
    };
    let chunks: Vec<_> = numbers.chunk_by(|a, b| a.0 >> 16 == b.0 >> 16).collect();
    let groups = chunks.chunks(BATCH_CHUNKS).map(<[_]>::concat);
    groups.flat_map(|group| group.chunks(BATCH_RECORDS).map(import).collect::<Vec<_>>()).collect()
}

fn counts(table: &mut Table, client: &mut Client, rng: &mut Rng, users: usize, percent: f64) {
    const DRAWN: usize = 3;
    client.ok("FLUSHALL");
    let mut worst = 0f64;
    for day in 1..=DRAWN {
        let ids = days::active_ids(rng, users, percent).into_iter();
        let numbers: Vec<_> = ids.map(|id| (id.into(), rng.i64(..) >> 48)).collect();
        slowest(client, &imports(&format!("n{day}"), &numbers));
        worst = worst.max(slowest(client, &imports("sum", &numbers)).0);
        client.ok(format!("BM.CONVERT n{day} SMALLEST"));
        client.check(format!("BM.STORE s{day} SPARSE OR n{day}"), numbers.len());
    }
    let case = format!("Slowest `BM.IMPORT ADD` of a batch, {percent}% a day");
    table.bounded(&case, Some(Figure::Micros(5000.0)), || Figure::Micros(worst));
    for prefix in ["n", "s"] {
        days::repeat(client, prefix, DRAWN, 30);
    }
    let [ours, theirs] = ["n", "s"].map(|prefix| Job::one(format!("BM.COUNT OR {prefix}[1..30]")));
    let case = format!("Counting the buyers of 30 days, {percent}% a day");
    table.row(&case, "Sparse bitmaps", Target::Within(1.2), || race(client, &ours, &theirs));
}

fn increments(table: &mut Table, client: &mut Client, rng: &mut Rng) {
    let members = scaled(10_000_000) as u64;
    // Scores that ascend make the sorted set quicker to fill, and no slower to update.
    let score = |n: u64| n * 30_000 / members;
    client.ok("FLUSHALL");
    for first in (0..members).step_by(10_000) {
        let pairs = (first..members.min(first + 10_000)).flat_map(|n| [score(n), n]);
        client.ok(split("ZADD z").args(pairs));
    }
    for (spacing, step) in [("half", 2), ("a tenth", 10), ("1%", 100), ("scattered", 1 << 36)] {
        let scores: Vec<_> = (0..members).map(|n| (n * step, score(n) as i64)).collect();
        client.ok("DEL k");
        slowest(client, &imports("k", &scores));
        for (whom, is_new) in [("a member", false), ("a new id", true)] {
            let among = in_words(members as usize);
            let case = format!("`BM.NUMINCRBY` of {whom}, among {among}: {spacing}");
            let pick = |n| if is_new { (n * step + step / 2, members + n) } else { (n * step, n) };
            let round = || {
                let mut picks: Vec<_> = (0..2000).map(|_| pick(rng.u64(..members))).collect();
                picks.sort_unstable();
                picks.dedup();
                rng.shuffle(&mut picks);
                increment_both(client, &picks, is_new)
            };
            table.row(&case, "`ZINCRBY`", NO_WORSE, || medians(round));
        }
    }
}

/// Adds to each id of the number key, and to its name in the sorted set. Then it undoes that, so
/// that the keys keep their sizes. Returns the microseconds of one write to each.
fn increment_both(client: &mut Client, picks: &[(u64, u64)], are_new: bool) -> [f64; 2] {
    let mut run = |template: &str| {
        let fill = |(id, name): &(u64, u64)| {
            template.replace("$id", &id.to_string()).replace("$name", &name.to_string()).into()
        };
        timed(client, &picks.iter().map(fill).collect::<Vec<_>>())
    };
    let [ours, theirs] = ["BM.NUMINCRBY k $id 250", "ZINCRBY z 250 $name"].map(&mut run);
    for (ours, theirs) in ours.1.iter().zip(&theirs.1) {
        assert_eq!(ours.items()[0].number::<i64>(), theirs.number::<i64>());
    }
    let removals = ["BM.REM k $id", "ZREM z $name"];
    let refunds = ["BM.NUMINCRBY k $id -250", "ZINCRBY z -250 $name"];
    for undo in if are_new { removals } else { refunds } {
        run(undo);
    }
    [ours.0, theirs.0].map(|micros| micros / picks.len() as f64)
}
