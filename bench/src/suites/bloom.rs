//! Bloom filters beside RedisBloom, in one server. Each filter starts half full.

use std::ops::Range;
use std::path::Path;

use bitmill_harness::{Client, Flavor, Line, Reply, split};
use fastrand::Rng;

use crate::measure::{medians, timed};
use crate::table::{Figure, NO_WORSE, Table, Target};

const PEER: &str = "RedisBloom";
/// Each side's prefix for commands, and its key.
const SIDES: [(&str, &str); 2] = [("BM.BF", "ours"), ("BF", "theirs")];
/// Items in one round. All the rounds together stay within the smaller capacity.
const ROUND: u64 = 5000;

pub fn run(table: &mut Table, peer: &Path) {
    table.section("Bloom filters, at an error rate of 0.001 unless stated");
    let options = format!("--bitmill.bf-aliases no --loadmodule \"{}\"", peer.display());
    let server = Flavor::Redis8.start(&options);
    let client = &mut server.client();
    for (label, capacity, gain) in
        [("1 million", 1_000_000, 2.0), ("100 million", 100_000_000, 3.0)]
    {
        reserve(client, 0.001, capacity, "");
        let mut added = capacity / 2;
        for first in (0..added).step_by(100_000) {
            send(client, "MADD", first..first + 100_000, 1000);
        }
        let mut rng = Rng::with_seed(6);
        for (add, exists, batch, target) in
            [("MADD", "MEXISTS", 1000, Target::Gain(gain)), ("ADD", "EXISTS", 1, NO_WORSE)]
        {
            for (command, items, flagged) in
                [(add, "new", true), (exists, "present", true), (exists, "absent", false)]
            {
                let both = medians(|| {
                    let first = match items {
                        "new" => (added, added += ROUND).0,
                        "present" => rng.u64(..added - ROUND),
                        _ => rng.u64(capacity..1 << 32),
                    };
                    send(client, command, first..first + ROUND, batch).map(|(micros, flags)| {
                        let wrong = flags.iter().filter(|&&flag| flag != flagged).count() as u64;
                        assert!(wrong <= if items == "present" { 0 } else { ROUND / 200 });
                        micros / ROUND as f64
                    })
                });
                let case = format!("Capacity {label}: `{command}`, each {items} item");
                table.row(&case, PEER, both, target);
                if (command, items) == ("MEXISTS", "present") {
                    table.headline(&format!("MEXISTS, capacity {label}; {PEER}"));
                }
            }
        }
    }
    for (error, most) in [(0.01, 1.15), (0.001, 1.15), (0.0001, 1.25)] {
        for (mode, option) in [("scaling", ""), ("non-scaling", "NONSCALING")] {
            reserve(client, error, 1_000_000, option);
            let size = |(prefix, key)| client.ok(format!("{prefix}.INFO {key} SIZE")).numbers()[0];
            let both = SIDES.map(size).map(Figure::Bytes);
            table.row(
                &format!("Size for a million items at {error}, {mode}"),
                PEER,
                both,
                Target::Within(most),
            );
        }
    }
}

fn reserve(client: &mut Client, error: f64, capacity: u64, option: &str) {
    client.ok("FLUSHALL");
    for (prefix, key) in SIDES {
        client.ok(format!("{prefix}.RESERVE {key} {error} {capacity} {option}"));
    }
}

/// Each side's microseconds and flags.
fn send(
    client: &mut Client,
    command: &str,
    items: Range<u64>,
    batch: usize,
) -> [(f64, Vec<bool>); 2] {
    let items: Vec<_> = items.map(|number| format!("user:{number}")).collect();
    SIDES.map(|(prefix, key)| {
        let start = split(&format!("{prefix}.{command} {key}"));
        let lines: Vec<_> =
            items.chunks(batch).map(|items| items.iter().fold(start.clone(), Line::arg)).collect();
        let (micros, replies) = timed(client, &lines);
        let flags = replies.iter().flat_map(|reply| match reply {
            Reply::Array(flags) => flags,
            flag => std::slice::from_ref(flag),
        });
        (micros, flags.map(|flag| *flag == Reply::Integer(1)).collect())
    })
}
