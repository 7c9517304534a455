//! The headline cases beside an older build of bitmill, each in its own server with the same data.

use std::path::Path;

use bitmill_harness::{Flavor, Server, split};
use fastrand::Rng;

use crate::job::{Clock, Job};
use crate::measure::race_servers;
use crate::scale::{in_words, users};
use crate::table::{Table, Target};
use crate::{days, servers};

/// Runs differ by this much, so only more than this is a step back.
const NOISE: Target = Target::Within(1.15);

pub fn run(table: &mut Table, build: &Path) {
    table.section(&format!("Beside an older build: days of {} users", in_words(users())));
    let servers = [servers::start(""), Flavor::Redis8.start_bare(&servers::loading(build))];
    let clients = &mut servers.each_ref().map(Server::client);
    let peer = format!("bitmill {}", clients[1].info("bitmill_version"));
    // A build from before reuse refuses the setting, and needs none.
    clients[1].run("CONFIG SET bitmill.cache-bytes 0");

    let mut rng = Rng::with_seed(14);
    let sparse: Vec<_> = (0..30).map(|_| days::sparse(&mut rng, users(), 3.0)).collect();
    let fields = days::dense(&mut rng, users() * 8, 1);
    for client in clients.iter_mut() {
        days::load(client, "d", days::month(users(), 36));
        days::load(client, "c", days::cohorts(users(), 30));
        days::copy(client, "d", 7..=36, "paid");
        days::load(client, "week", days::month(8000, 7));
        days::load(client, "field", [&fields]);
        days::import(client, "s", &sparse);
        client.ok(split("BF.INSERT reserved CAPACITY 1000000 ERROR 0.001 ITEMS").args(0..500_000));
        client.ok(split("BF.MADD grown").args(0..500_000));
    }
    let lookups = |key: &str| {
        let batch = |first| split("BF.MEXISTS").arg(key).args(first..first + 1000);
        Job::of((450_000..550_000).step_by(1000).map(batch))
    };
    let small = |line: &str| Job::one(line).repeated(5000).by(Clock::MainThread);
    for (case, job) in [
        ("Union count of 30 days", Job::one("BM.COUNT OR d[1..30]")),
        ("`atleast(20, days)`", Job::one("BM.COUNT atleast(20,days) d[1..30]")),
        ("Intersection of 2", Job::one("BM.COUNT AND d1 d2")),
        ("`BM.STORE OR` of 30 days", Job::one("BM.STORE out OR d[1..30]")),
        ("Retention of 30 cohorts", Job::one("BM.RETENTION KEYS c[1..30] d[1..30]")),
        ("30 rolling 7-day counts", Job::one("BM.SERIES any(last(7,day)) d[1..36]")),
        ("Histogram of 30 days", Job::one("BM.HISTOGRAM KEYS d[1..30]")),
        (
            "Ordered funnel",
            Job::one("BM.FUNNEL ORDERED WINDOW 7 KEYS c[1..30] d[1..30] paid[1..30]"),
        ),
        ("Union of 30 sparse days at 3%", Job::one("BM.COUNT OR s[1..30]")),
        ("Intersection of 2 sparse days", Job::one("BM.COUNT AND s1 s2")),
        ("`BM.FIELDSTATS u8`", Job::one("BM.FIELDSTATS u8 field1")),
        ("Union of 7 keys of 1 KB, with parsing and replying", small("BM.COUNT OR week[1..7]")),
        ("`BM.GETBIT`, with parsing and replying", small("BM.GETBIT s1 77777")),
        ("`BF.EXISTS`, with parsing and replying", small("BF.EXISTS reserved 77777")),
        ("`BF.MEXISTS` of 100,000 items", lookups("reserved")),
        ("The same, in a filter that grew", lookups("grown")),
    ] {
        table.row(case, &peer, NOISE, || race_servers(clients.each_mut(), &job));
    }
}
