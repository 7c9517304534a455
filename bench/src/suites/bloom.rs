//! Bloom filters beside RedisBloom: the same commands, sent to a server with each.

use std::ops::Range;
use std::path::Path;

use bitmill_harness::{Client, Flavor, Line, Server, split};
use fastrand::Rng;

use crate::job::{Clock, Job};
use crate::measure::median;
use crate::scale::{in_words, scaled};
use crate::servers;
use crate::table::{Figure, NO_WORSE, Table, Target};

const PEER: &str = "RedisBloom";
/// All the rounds of new items together stay within the capacity.
const ROUNDS: usize = 5;
/// Items at or above this number are never added.
const ABSENT: usize = 900_000_000;

#[derive(Clone, Copy, PartialEq)]
enum Items {
    New,
    Present,
    Absent,
}

/// One filter named `k` in each of two servers, and the items that both hold.
struct Twins<'a> {
    clients: &'a mut [Client; 2],
    /// What comes before an item's number.
    prefix: &'a str,
    added: usize,
    rng: Rng,
}

pub fn run(table: &mut Table, peer: &Path) {
    table.section("Bloom filters, for each item, at an error rate of 0.001 unless stated");
    let servers = [servers::start(""), Flavor::Redis8.start_bare(&servers::loading(peer))];
    let clients = &mut servers.each_ref().map(Server::client);
    let url = "https://example.com/articles/2024/06/a-title-of-ordinary-length?reader=";
    for (capacity, held, prefix, label, to_batch) in [
        (1_000_000, 250_000, "", "short items", Target::Gain(3.0)),
        (1_000_000, 250_000, url, "URLs", Target::None),
        (scaled(100_000_000), scaled(10_000_000), "user:", "short items", Target::Gain(3.0)),
    ] {
        reserve(clients, 0.001, capacity, "");
        let mut twins = Twins::holding(clients, prefix, held);
        let filter = format!("Capacity {}, {label}", in_words(capacity));
        for (command, items, kind) in [
            ("MADD", Items::New, "new"),
            ("MEXISTS", Items::Present, "present"),
            ("MEXISTS", Items::Absent, "absent"),
        ] {
            let case = format!("{filter}: `{command}` of 100,000 {kind}");
            table.row(&case, PEER, to_batch, || twins.race(command, items, Clock::Commands));
            if items == Items::Present && prefix != url {
                table.headline(&format!("A Bloom lookup among {}", in_words(capacity)), PEER);
            }
        }
        if prefix != url {
            single_items(table, &mut twins, &filter);
        }
    }
    table.row(
        &format!("An absent item in a default filter grown to {}", in_words(scaled(10_000_000))),
        "A reserved one",
        Target::Within(4.0),
        grown,
    );
    sizes(table, clients);
}

fn single_items(table: &mut Table, twins: &mut Twins, filter: &str) {
    for (command, items, kind) in [
        ("ADD", Items::New, "new"),
        ("EXISTS", Items::Present, "present"),
        ("EXISTS", Items::Absent, "absent"),
    ] {
        let case = format!("{filter}: `{command}` of one {kind}");
        table.row(&case, PEER, NO_WORSE, || twins.race(command, items, Clock::MainThread));
    }
}

/// The first `BF.MADD` creates a filter for 100 items, which then doubles sixteen times.
fn grown() -> [Figure; 2] {
    let servers = [servers::start(""), servers::start("")];
    let (clients, held) = (&mut servers.each_ref().map(Server::client), scaled(10_000_000));
    clients[1].ok(format!("BF.RESERVE k 0.01 {held}"));
    Twins::holding(clients, "user:", held).race("MEXISTS", Items::Absent, Clock::Commands)
}

fn sizes(table: &mut Table, clients: &mut [Client; 2]) {
    for (error, most) in [(0.01, 1.15), (0.001, 1.15), (0.0001, 1.25)] {
        for (mode, option) in [("scaling", ""), ("non-scaling", "NONSCALING")] {
            let case = format!("Size for a million items at {error}, {mode}");
            table.row(&case, PEER, Target::Within(most), || {
                reserve(clients, error, 1_000_000, option);
                let size = |client: &mut Client| client.ok("BF.INFO k SIZE").numbers()[0];
                clients.each_mut().map(size).map(Figure::Bytes)
            });
        }
    }
}

fn reserve(clients: &mut [Client; 2], error: f64, capacity: usize, option: &str) {
    for client in clients {
        client.setup(&format!("FLUSHALL; BF.RESERVE k {error} {capacity} {option}"));
    }
}

impl<'a> Twins<'a> {
    fn holding(clients: &'a mut [Client; 2], prefix: &'a str, added: usize) -> Self {
        let twins = Self { clients, prefix, added, rng: Rng::with_seed(6) };
        let fill = |client: &mut Client| {
            for first in (0..added).step_by(100_000) {
                client.pipeline(&lines("MADD", prefix, first..added.min(first + 100_000), 1000));
            }
        };
        let [ours, theirs] = &mut *twins.clients;
        std::thread::scope(|scope| {
            scope.spawn(|| fill(ours));
            fill(theirs);
        });
        twins
    }

    /// The median time for each item. A command that takes many gets them a thousand at a time.
    fn race(&mut self, command: &str, items: Items, clock: Clock) -> [Figure; 2] {
        let (count, batch, rounds) = match command {
            "MADD" | "MEXISTS" => (100_000, 1000, ROUNDS),
            _ => (5000, 1, ROUNDS * 4),
        };
        let mut times = [Vec::new(), Vec::new()];
        for _ in 0..rounds {
            let first = match items {
                Items::New => (self.added, self.added += count).0,
                Items::Present => self.rng.usize(..=self.added - count),
                Items::Absent => self.rng.usize(ABSENT..ABSENT + 90_000_000),
            };
            let job = Job::of(lines(command, self.prefix, first..first + count, batch)).by(clock);
            for (client, times) in self.clients.iter_mut().zip(&mut times) {
                let (micros, flags) = job.run(client);
                let wrong = flags.iter().filter(|&&flag| (flag == 0) != (items == Items::Absent));
                let allowed = if items == Items::Present { 0 } else { count / 80 };
                assert!(
                    flags.len() == count && wrong.count() <= allowed,
                    "wrong flags from {command}"
                );
                times.push(micros / count as f64);
            }
        }
        times.map(median)
    }
}

fn lines(command: &str, prefix: &str, numbers: Range<usize>, batch: usize) -> Vec<Line> {
    let items: Vec<_> = numbers.map(|number| format!("{prefix}{number}")).collect();
    let start = split(&format!("BF.{command} k"));
    items.chunks(batch).map(|items| items.iter().fold(start.clone(), Line::arg)).collect()
}
