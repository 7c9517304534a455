//! The costliest requests that the default limits allow, on one thread and without slices.

use bitmill_harness::{Client, Line, Reply, Server, split};
use fastrand::Rng;

use crate::job::{Clock, time_by};
use crate::measure::{estimate, memory_peak};
use crate::scale::{scaled, users};
use crate::table::{Figure, Table};
use crate::{days, servers};

/// A request that grows with a number.
type Family = fn(usize) -> Line;

fn cycle(start: &str, prefix: &str, kinds: usize, count: usize) -> Line {
    split(start).args((0..count).map(|index| format!("{prefix}{}", index % kinds + 1)))
}

/// Each with the largest number that the other limits allow.
const BY_WORK: [(&str, usize, Family); 15] = [
    ("Union of # plain days", 10_000, |n| cycle("BM.COUNT OR", "d", 30, n)),
    ("`atleast` over # plain days", 10_000, |n| cycle("BM.COUNT atleast(2,k...)", "d", 30, n)),
    ("`streak` over # plain days", 10_000, |n| cycle("BM.COUNT streak(3,k...)", "d", 30, n)),
    ("Histogram of # plain days", 10_000, |n| cycle("BM.HISTOGRAM KEYS", "d", 30, n)),
    ("Series of `atleast(3, last(7, day))`, # steps", 10_000, |n| {
        cycle("BM.SERIES atleast(3,last(7,k...))", "d", 30, n)
    }),
    ("Series of `u3(day) > 2`, # steps", 10_000, |n| cycle("BM.SERIES u3(k...)>2", "d", 30, n)),
    ("Union of # sparse days at 1%", 10_000, |n| cycle("BM.COUNT OR", "s", 8, n)),
    ("Histogram of # sparse days at 1%", 10_000, |n| cycle("BM.HISTOGRAM KEYS", "s", 8, n)),
    ("Union of # keys of a million scattered ids", 10_000, |n| cycle("BM.COUNT OR", "w", 8, n)),
    ("Storing that union, # keys", 10_000, |n| cycle("BM.STORE out OR", "w", 8, n)),
    ("Parity of # sparse keys of 2.5 million runs", 10_000, |n| {
        cycle("BM.COUNT XOR", "runs", 1, n)
    }),
    ("Retention of # cohorts of 250 KB", 1000, |n| {
        split(&format!("BM.RETENTION WITHIN KEYS m[1..{n}] m[1..{n}]"))
    }),
    ("Funnel of # steps over 1000 keys of 250 KB", 10, |n| {
        split("BM.FUNNEL ORDERED WINDOW 500 KEYS").args(vec!["m[1..1000]"; n])
    }),
    ("`BM.BFSEEN` of # items in 1000 filters", 300_000, |n| {
        split("BM.BFSEEN f[1..1000]").args(0..n)
    }),
    ("`BF.INSERT` of # items, `EXPANSION 1`", 300_000, |n| {
        split("BF.INSERT out EXPANSION 1 ITEMS").args(0..n)
    }),
];

pub fn run(table: &mut Table) {
    println!("\n### The costliest requests within the default limits, held, on one thread\n");
    println!("| Limit | Request | Time | Extra memory |\n|---|---|--:|--:|");
    let server = servers::start("--bitmill.threads 1 --bitmill.long-reads hold");
    let client = &mut server.client();
    load(client);
    let limit = client.ok("CONFIG GET bitmill.max-work").field("bitmill.max-work").number();
    for (case, most, family) in BY_WORK {
        table.attempt(case, || {
            let is_allowed =
                |&number: &usize| estimate(client, family(number)) <= scaled(limit) as u64;
            let largest = Vec::from_iter(1..=most).partition_point(is_allowed).max(1);
            report(
                &server,
                "`max-work`",
                &case.replace('#', &largest.to_string()),
                family(largest),
            );
        });
        client.ok("DEL out");
    }

    let repeated = format!("BM.COUNT odd({}) tiny[1..10000]", ["g"; 24].join(","));
    for (limit, case, line) in [
        ("`max-keys`", "Union of 10,000 small keys", "BM.COUNT OR tiny[1..10000]"),
        ("`max-keys`", "`BM.REM` from 10,000 small keys", "BM.REM tiny[1..10000] 0..9"),
        ("Operands", "A formula of 240,000 operands", &repeated),
        ("`max-cells`", "A page of a million ids", "BM.MEMBERS LIMIT 1000000 REV OR w1"),
        (
            "`max-cells`",
            "Retention of 1000 small cohorts",
            "BM.RETENTION KEYS tiny[1..1000] tiny[1..1000]",
        ),
        ("`max-cells`", "A calendar of a million days", "BM.CALENDAR TO 999999 KEYS s1"),
        ("Size", "A plain string of 512 MB", "BM.BITOP NOT out last"),
        (
            "`max-work`",
            "`BM.FIELDSTATS` of 160 million fields",
            "BM.FIELDSTATS u3 out ids(1,160000000)",
        ),
        ("Size", "A Bloom filter of 512 MB", "BF.RESERVE out 0.01 359000000"),
        ("Size", "`BM.VERIFY` of it", "BM.VERIFY out"),
        ("Size", "`BM.ADD` of a span of 500 billion ids", "BM.ADD span 0..500000000000"),
        ("Size", "`BM.INFO` of it", "BM.INFO span"),
        ("Size", "`BM.VERIFY` of it", "BM.VERIFY span"),
        ("Size", "`BM.STORE` of a span of 800 billion ids", "BM.STORE span ids(0,800000000000)"),
    ] {
        client.ok(if line.contains("RESERVE") { "DEL out" } else { "PING" });
        table.attempt(case, || report(&server, limit, case, split(line)));
    }

    for (limit, line) in [
        ("Size", "BM.ADD k 0..18446744073709551615"),
        ("`max-keys`", "BM.COUNT OR k[0..99999999999]"),
    ] {
        table.attempt(line, || {
            let (micros, replies) = time_by(Clock::Commands, client, &[split(line)]);
            let cause = if limit == "Size" { "size limit" } else { "max-keys" };
            assert!(replies[0].text().contains(cause), "{line} gave {}", replies[0]);
            println!("| {limit} | Refusing `{line}` | {} | |", Figure::Micros(micros));
        });
    }
}

fn load(client: &mut Client) {
    let mut rng = Rng::with_seed(8);
    days::load(client, "d", days::month(users(), 30));
    days::load(client, "m", days::month(scaled(2_000_000), 1000));
    days::load(client, "tiny", days::month(64, 10_000));
    days::load(client, "s", (0..8).map(|_| days::thin(&mut rng, users(), 1.0)));
    days::load(client, "runs", [[0xff, 0, 0, 0, 0].repeat(users() / 40)]);
    client.setup("BM.CONVERT s[1..8] SPARSE; BM.CONVERT runs1 SPARSE; SETBIT last 4294967295 1");
    for key in 1..=8 {
        client
            .ok(split(&format!("BM.ADD w{key}")).args((0..scaled(1_000_000)).map(|_| rng.u64(..))));
    }
    for key in 1..=1000 {
        client.ok(format!("BF.RESERVE f{key} 0.0001 {}", scaled(200_000)));
    }
}

/// Some requests are metered as they run, so the costliest of them end in a refusal.
fn report(server: &Server, limit: &str, case: &str, line: Line) {
    let mut run = (0.0, Vec::new());
    let extra =
        memory_peak(server, || run = time_by(Clock::Commands, &mut server.client(), &[line]));
    let ending = match &run.1[0] {
        Reply::Error(why) if why.contains("bitmill.max-work") => ", refused by `max-work`",
        Reply::Error(why) => panic!("{case} gave {why}"),
        _ => "",
    };
    println!("| {limit} | {case}{ending} | {} | {extra} |", Figure::Micros(run.0));
}
