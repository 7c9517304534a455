//! Bloom filters beside RedisBloom: the same commands, sent to a server with each. Each filter
//! starts half full.

use std::ops::Range;
use std::path::Path;

use bitmill_harness::{Client, Flavor, Line, Reply, Server, split};
use fastrand::Rng;

use crate::measure::{medians, timed};
use crate::table::{Figure, NO_WORSE, Table, Target};

const PEER: &str = "RedisBloom";
/// Items in one round. All the rounds together stay within the smaller capacity.
const ROUND: u64 = 5000;

pub fn run(table: &mut Table, peer: &Path) {
    table.section("Bloom filters, at an error rate of 0.001 unless stated");
    let peer = format!("--loadmodule \"{}\"", peer.display());
    let servers = [Flavor::Redis8.start(""), Flavor::Redis8.start_bare(&peer)];
    let clients = &mut servers.each_ref().map(Server::client);
    for (label, capacity, gain) in
        [("1 million", 1_000_000, 2.0), ("100 million", 100_000_000, 3.0)]
    {
        reserve(clients, 0.001, capacity, "");
        let mut added = capacity / 2;
        for first in (0..added).step_by(100_000) {
            send(clients, "MADD", first..first + 100_000, 1000);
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
                    send(clients, command, first..first + ROUND, batch).map(|(micros, flags)| {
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
            reserve(clients, error, 1_000_000, option);
            let size = |client: &mut Client| client.ok("BF.INFO k SIZE").numbers()[0];
            let both = clients.each_mut().map(size).map(Figure::Bytes);
            table.row(
                &format!("Size for a million items at {error}, {mode}"),
                PEER,
                both,
                Target::Within(most),
            );
        }
    }
}

fn reserve(clients: &mut [Client; 2], error: f64, capacity: u64, option: &str) {
    for client in clients {
        client.setup(&format!("FLUSHALL; BF.RESERVE k {error} {capacity} {option}"));
    }
}

/// Each side's microseconds and flags.
fn send(
    clients: &mut [Client; 2],
    command: &str,
    items: Range<u64>,
    batch: usize,
) -> [(f64, Vec<bool>); 2] {
    let items: Vec<_> = items.map(|number| format!("user:{number}")).collect();
    let start = split(&format!("BF.{command} k"));
    let lines: Vec<_> =
        items.chunks(batch).map(|items| items.iter().fold(start.clone(), Line::arg)).collect();
    clients.each_mut().map(|client| {
        let (micros, replies) = timed(client, &lines);
        let flags = replies.iter().flat_map(|reply| match reply {
            Reply::Array(flags) => flags,
            flag => std::slice::from_ref(flag),
        });
        (micros, flags.map(|flag| *flag == Reply::Integer(1)).collect())
    })
}
