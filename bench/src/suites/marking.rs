//! An application's calls: recording events, checking members, and paging an audience by name.

use std::time::Instant;

use bitmill_harness::{Client, Line, Reply, split};
use croaring::Bitmap;
use fastrand::Rng;

use crate::days;
use crate::job::{Clock, Job, time_by};
use crate::measure::{beside, medians, race};
use crate::scale::{in_words, scaled};
use crate::servers::{self, STOCK};
use crate::table::{Figure, NO_WORSE, Table, Target};

/// A fixed time keeps the keys the same when the benchmark runs past the hour.
const MARK: &str = "AT 2024-06-01T13:05:00Z EX 7776000 KEYS buy:[today..] buy:[hour..] \
                    buy:[month..] buy:ios:[today..]";
/// Its keys, and the percentage of users that each holds already.
const KEYS: [(&str, f64); 4] = [
    ("buy:2024-06-01", 2.0),
    ("buy:2024-06-01T13", 0.2),
    ("buy:2024-06", 10.0),
    ("buy:ios:2024-06-01", 0.5),
];

/// `times` multiplies the users and the names.
pub fn run(table: &mut Table, times: usize) {
    let (users, names) = (scaled(10_000_000) * times, scaled(500_000) * times);
    table.section(&format!("An application's calls, with {} users, pipelined", in_words(users)));
    let server = servers::start("");
    let (client, rng) = (&mut server.client(), &mut Rng::with_seed(1));
    for encoding in ["sparse", "plain"] {
        let case = format!("`BM.MARK` into four dated {encoding} keys");
        let peer = format!("{STOCK}'s `SETBIT`s and `EXPIRE`s");
        table.row(&case, &peer, NO_WORSE, || marks(client, rng, users, encoding));
    }
    checks(table, client, rng, users);
    pages(table, client, rng, names);
}

fn marks(client: &mut Client, rng: &mut Rng, users: usize, encoding: &str) -> [Figure; 2] {
    const EVENTS: usize = 5000;
    for (key, percent) in KEYS {
        client.ok(split("SET").arg(key).arg(days::thin(rng, users, percent)));
        client.setup(&format!("COPY {key} stock:{key} REPLACE; BM.CONVERT {key} {encoding}"));
    }
    let each = medians(|| {
        let ids: Vec<_> = (0..EVENTS).map(|_| rng.usize(..users)).collect();
        let ours = Job::of(ids.iter().map(|id| format!("BM.MARK {id} {MARK}")));
        let stock =
            ids.iter().flat_map(|id| KEYS.map(|(key, _)| (id, key))).flat_map(|(id, key)| {
                [format!("SETBIT stock:{key} {id} 1"), format!("EXPIRE stock:{key} 7776000 NX")]
            });
        let [(our_time, are_new), (stock_time, replies)] =
            [ours, Job::of(stock)].map(|job| job.by(Clock::MainThread).run(client));
        assert!(replies.iter().step_by(2).map(|old| 1 - old).eq(are_new));
        [our_time, stock_time]
    });
    each.map(|figure| figure.per(EVENTS))
}

fn checks(table: &mut Table, client: &mut Client, rng: &mut Rng, users: usize) {
    const QUERY: &str = "audience&~out&~sent segment1 segment2 segment3";
    const BATCHES: usize = 20;
    let segments = [30.0, 1.0, 5.0].map(|percent| days::sparse(rng, users, percent));
    days::import(client, "segment", &segments);
    let ids: Vec<_> = (0..BATCHES * 500).map(|_| rng.usize(..users)).collect();
    let batch = |ids: &[usize]| Line([split("BM.MCHECK 500").args(ids).0, split(QUERY).0].concat());
    let together = Job::of(ids.chunks(500).map(batch)).by(Clock::MainThread);
    let singly =
        Job::of(ids.iter().map(|id| format!("BM.CHECK {id} {QUERY}"))).by(Clock::MainThread);
    for encoding in ["sparse", "plain"] {
        client.ok(format!("BM.CONVERT segment[1..3] {encoding}"));
        let case = format!("`BM.MCHECK` of 500 ids in three {encoding} keys");
        table.row(&case, "500 `BM.CHECK`s", Target::Gain(10.0), || {
            race(client, &together, &singly).map(|figure| figure.per(BATCHES))
        });
    }

    table.row("`BM.CHECK` of three plain keys", &format!("{STOCK}'s `GETBIT`s"), NO_WORSE, || {
        let holds = |id: &usize| segments.each_ref().map(|set: &Bitmap| set.contains(*id as u32));
        let selected = ids.iter().map(|id| i64::from(holds(id) == [true, false, false]));
        let bits: Vec<_> = ids.iter().flat_map(holds).map(i64::from).collect();
        let lines =
            ids.iter().flat_map(|id| [1, 2, 3].map(|key| format!("GETBIT segment{key} {id}")));
        let stock = Job::of(lines).by(Clock::MainThread).giving(bits);
        let ours = singly.clone().giving(Vec::from_iter(selected));
        beside(client, &ours, &stock).map(|figure| figure.per(ids.len()))
    });
}

fn pages(table: &mut Table, client: &mut Client, rng: &mut Rng, names: usize) {
    client.ok("BM.DICTCREATE users");
    for _ in 0..names / 1000 {
        let batch = (0..1000).map(|_| format!("{:036x}", rng.u128(..)));
        client.ok(split("BM.DICTASSIGN users").args(batch));
    }
    days::import(client, "audience", [&days::sparse(rng, names, 20.0)]);

    let peer = "`BM.MEMBERS` and `BM.DICTNAMES`";
    let [at_once, in_two_calls] = [true, false].map(|has_dict| page_through(client, has_dict));
    assert!(!at_once.names.is_empty() && at_once.names == in_two_calls.names);
    let case = format!("Paging {} names, as the client waits", at_once.names.len());
    table.row(&case, peer, Target::Gain(2.0), || {
        medians(|| [true, false].map(|has_dict| page_through(client, has_dict).micros))
    });
    table.row("The same, in the server's time", peer, Target::Gain(2.0), || {
        medians(|| {
            [&at_once, &in_two_calls]
                .map(|paging| time_by(Clock::MainThread, client, &paging.sent).0)
        })
    });
}

#[derive(Default)]
struct Paging {
    names: Vec<Reply>,
    sent: Vec<Line>,
    micros: f64,
}

fn page_through(client: &mut Client, has_dict: bool) -> Paging {
    let (mut paging, mut after, start) = (Paging::default(), String::new(), Instant::now());
    let mut ask = |line: Line| {
        paging.sent.push(line.clone());
        client.ok(line)
    };
    let dict = if has_dict { "DICT users" } else { "" };
    loop {
        let page = ask(split(&format!("BM.MEMBERS {dict} {after} OR audience1")));
        let [next, members] = page.items() else { panic!("{page} is not a page") };
        let names = match has_dict {
            true => members.clone(),
            false => ask(split("BM.DICTNAMES users").args(members.numbers::<u64>())),
        };
        paging.names.extend_from_slice(names.items());
        if *next == Reply::Nil {
            return Paging { micros: start.elapsed().as_secs_f64() * 1e6, ..paging };
        }
        after = format!("AFTER {next}");
    }
}
