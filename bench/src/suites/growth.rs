//! Pauses as one key grows large, by small writes and by merged batches.

use bitmill_harness::{Client, Line, split};
use croaring::{Bitmap64, Portable};
use fastrand::Rng;

use crate::job::Job;
use crate::measure::medians;
use crate::scale::{in_words, scaled};
use crate::servers;
use crate::table::{Figure, NO_WORSE, Table, Target};

const IDS_PER_ADD: usize = 100;
/// The most that `bitmill load` puts in one batch.
const BATCH_IDS: usize = 32_768;
const BATCH_CONTAINERS: usize = 1024;
const PLAIN_BATCH_CONTAINERS: usize = 128;

pub fn run(table: &mut Table) {
    table.section("Growing keys");
    // Packing 16 million scattered ids is past the default limit on work.
    let server = servers::start(
        "--slowlog-log-slower-than 50 --slowlog-max-len 1000 --bitmill.max-work 64gb",
    );
    let (client, rng) = (&mut server.client(), &mut Rng::with_seed(6));
    for (count, bits) in [(50_000_000, 32), (16_000_000, 64), (3_000_000, 27), (6_000_000, 35)] {
        let count = scaled(count);
        let case = format!("Slowest `BM.ADD` of 100, up to {} {bits}-bit ids", in_words(count));
        let peer = "`COPY` of the key at its largest";
        table.row(&case, peer, NO_WORSE, || small_writes(client, rng, count, bits));
    }

    let count = scaled(5_000_000);
    let case = format!("`BM.IMPORT MERGE` of one id into {} scattered ids", in_words(count));
    let peer = "Itself into a hundredth of them";
    table.row(&case, peer, Target::Within(3.0), || one_merged_id(client, rng, count));

    for (encoding, bits) in [("plain", 27), ("sparse", 27), ("sparse", 32), ("sparse", 64)] {
        let count = scaled(3_000_000);
        let case = format!("Slowest batch, up to {} {bits}-bit ids, {encoding}", in_words(count));
        let most = Some(Figure::Micros(10_000.0));
        table.bounded(&case, most, || batches(client, rng, encoding, count, bits));
    }
}

fn random_ids(rng: &mut Rng, count: usize, bits: u32) -> impl Iterator<Item = u64> {
    (0..count).map(move |_| rng.u64(..) >> (64 - bits))
}

fn merge(key_and_encoding: &str, ids: &Bitmap64) -> Line {
    split(&format!("BM.IMPORT {key_and_encoding} MERGE ROARING64")).arg(ids.serialize::<Portable>())
}

/// Gives a key about `count` random ids, packed tight, and returns how many it has.
fn fill(client: &mut Client, rng: &mut Rng, key: &str, count: usize, bits: u32) -> i64 {
    // A part at a time, since CRoaring needs 80 bytes for each scattered id.
    const PART_BITS: u32 = 3;
    let mut filled = 0;
    for part in 0..1 << PART_BITS {
        let ids = random_ids(rng, count >> PART_BITS, bits - PART_BITS);
        let mut ids: Vec<_> = ids.map(|id| part << (bits - PART_BITS) | id).collect();
        ids.sort_unstable();
        ids.dedup();
        filled += ids.len() as i64;
        client.check(merge(key, &Bitmap64::of(&ids)), filled);
    }
    client.ok(format!("BM.CONVERT {key} SPARSE"));
    filled
}

/// Runs `lines`, and returns the microseconds of the slowest and the integers that they gave.
pub fn slowest(client: &mut Client, lines: &[Line]) -> (f64, Vec<i64>) {
    let (mut worst, mut numbers) = (0f64, Vec::new());
    for lines in lines.chunks(200) {
        client.ok("SLOWLOG RESET");
        numbers.extend(client.pipeline(lines).iter().map(|reply| reply.number::<i64>()));
        let log = client.ok("SLOWLOG GET -1");
        worst = log.items().iter().map(|entry| entry.items()[2].number()).fold(worst, f64::max);
    }
    (worst, numbers)
}

/// The time to copy `k` into memory that the server has to ask the system for.
fn copying(client: &mut Client) -> Figure {
    let [time] = medians(|| {
        client.setup("DEL copy; MEMORY PURGE");
        [Job::one("COPY k copy").run(client).0]
    });
    time
}

/// Only the last twentieth of the ids are added by small writes. A packed key has no spare room, so
/// they move nearly every block, and the key is compacted at its largest.
fn small_writes(client: &mut Client, rng: &mut Rng, count: usize, bits: u32) -> [Figure; 2] {
    client.ok("FLUSHALL");
    let filled = fill(client, rng, "k", count - count / 20, bits);
    let add = |_| split("BM.ADD k").args(random_ids(rng, IDS_PER_ADD, bits));
    let lines: Vec<_> = (0..count / 20 / IDS_PER_ADD).map(add).collect();
    let (mut worst, mut added, mut largest) = (0f64, 0, 0usize);
    for lines in lines.chunks(20) {
        let (micros, counts) = slowest(client, lines);
        (worst, added) = (worst.max(micros), added + counts.iter().sum::<i64>());
        largest = largest.max(client.ok("STRLEN k").number());
    }
    client.check("BM.VERIFY k", "OK");
    client.check("BM.BITCOUNT k", filled + added);
    client.ok(format!("SETRANGE k {} x", largest - 1));
    [Figure::Micros(worst), copying(client)]
}

fn one_merged_id(client: &mut Client, rng: &mut Rng, count: usize) -> [Figure; 2] {
    client.ok("FLUSHALL");
    fill(client, rng, "large", count, 64);
    fill(client, rng, "small", count / 100, 64);
    medians(|| {
        ["large", "small"].map(|key| {
            let lines = random_ids(rng, 100, 64).map(|id| merge(key, &Bitmap64::of(&[id])));
            let (micros, counts) = Job::of(lines).run(client);
            assert!(counts.is_sorted_by(|before, after| before + 1 == *after));
            micros / 100.0
        })
    })
}

/// Three loads into one key, each in ascending batches.
fn batches(client: &mut Client, rng: &mut Rng, encoding: &str, count: usize, bits: u32) -> Figure {
    client.ok("FLUSHALL");
    let most = if encoding == "plain" { PLAIN_BATCH_CONTAINERS } else { BATCH_CONTAINERS };
    let (key, mut all, mut worst) = (format!("k {encoding}"), Vec::new(), 0f64);
    for _ in 0..3 {
        let mut ids: Vec<_> = random_ids(rng, count / 3, bits).collect();
        ids.sort_unstable();
        let containers: Vec<_> = ids.chunk_by(|a, b| a >> 16 == b >> 16).collect();
        let mut lines = Vec::new();
        for ids in containers.chunks(most).map(<[_]>::concat) {
            lines.extend(ids.chunks(BATCH_IDS).map(|ids| merge(&key, &Bitmap64::of(ids))));
        }
        worst = worst.max(slowest(client, &lines).0);
        all.append(&mut ids);
    }
    all.sort_unstable();
    all.dedup();
    client.check("BM.BITCOUNT k", all.len());
    Figure::Micros(worst)
}
