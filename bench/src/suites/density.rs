//! Sparse and mixed days at each density, beside stock commands on the same days kept plain.

use bitmill_harness::Flavor;
use fastrand::Rng;

use super::reports::{stock_retention, stock_rolling};
use crate::days::{self, USERS};
use crate::measure::{Job, medians, race};
use crate::table::{Figure, Table, three_digits};

pub fn run(_: &mut Table) {
    println!(
        "\n### Sparse days of 100 million users: time, and gain over Redis 8.8 on plain days\n"
    );
    println!(
        "| Active | Size of a day | Union of 30 | The same, half plain | Store that union | \
         Intersection of 2 | 8 rolling weeks | Retention of 8 |"
    );
    println!("|--:|--:|--:|--:|--:|--:|--:|--:|");
    let server = Flavor::Redis8.start("");
    let client = &mut server.client();
    for percent in [0.01, 0.1, 1.0, 3.0, 6.0, 10.0] {
        let mut rng = Rng::with_seed(3);
        client.ok("FLUSHALL");
        let plain = days::load(client, "p", (0..30).map(|_| days::thin(&mut rng, USERS, percent)));
        for day in 1..=30 {
            client.setup(&format!("COPY p{day} s{day}; BM.CONVERT s{day} SPARSE"));
        }
        let union = || Job::stock([("OR", plain.clone())]);
        let mut results = [
            ("BM.COUNT OR s[1..30]", union()),
            ("BM.COUNT OR s[1..15] p[16..30]", union()),
            ("BM.COUNT AND s1 s2", Job::stock([("AND", plain[..2].to_vec())])),
            ("BM.SERIES any(last(7,day)) s[1..14]", stock_rolling(&plain[..14])),
            ("BM.RETENTION KEYS s[1..8] s[1..8]", stock_retention(&plain[..8], &plain[..8])),
        ]
        .map(|(ours, stock)| race(client, &Job::one(ours), &stock))
        .to_vec();

        let ours = Job::one("BM.STORE ours OR s[1..30]");
        let stock = Job::one(format!("BITOP OR theirs {}", plain.join(" ")));
        results.insert(2, medians(|| [ours.run(client).0, stock.run(client).0]));
        client.check("BM.COUNT XOR ours theirs", 0);

        let cell = |[ours, theirs]: &[Figure; 2]| {
            format!("{ours}, {}×", three_digits(theirs.value() / ours.value()))
        };
        let size = Figure::Bytes(client.ok("STRLEN s1").number());
        let cells: Vec<_> = results.iter().map(cell).collect();
        println!("| {percent}% | {size} | {} |", cells.join(" | "));
    }
}
