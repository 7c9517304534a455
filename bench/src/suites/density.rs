//! Sparse and mixed days at each density, beside stock commands on the same days kept plain.

use bitmill_harness::Client;
use fastrand::Rng;

use crate::days;
use crate::job::Job;
use crate::measure::{race, take_turns};
use crate::scale::{in_words, users};
use crate::servers::{self, STOCK};
use crate::table::{Figure, Table, Target, ratio};

pub fn run(table: &mut Table) {
    let users = in_words(users());
    println!("\n### Sparse days of {users} users: time, and against {STOCK} on plain days\n");
    println!(
        "| Active | Size of a day | Union of 30 | The same, half plain | Store that union | \
         Intersection of 2 | 8 rolling weeks | Retention of 8 |"
    );
    println!("|--:|--:|--:|--:|--:|--:|--:|--:|");
    let server = servers::start("");
    let client = &mut server.client();
    let mut slowest_union = None;
    for percent in [0.01, 0.1, 1.0, 3.0, 10.0] {
        let Some(results) = table.attempt(&format!("{percent}%"), || measure(client, percent))
        else {
            continue;
        };
        let size = Figure::Bytes(client.ok("STRLEN s1").number());
        let cells: Vec<_> =
            results.iter().map(|both| format!("{}, {}", both[0], ratio(*both))).collect();
        println!("| {percent}% | {size} | {} |", cells.join(" | "));
        slowest_union = slowest_union.or((percent == 3.0).then_some(results[0]));
    }
    table.section("The density at which sparse days gain least");
    table.row("Union of 30 sparse days at 3%", STOCK, Target::Gain(2.5), || {
        slowest_union.expect("it was measured above")
    });
}

fn measure(client: &mut Client, percent: f64) -> Vec<[Figure; 2]> {
    let mut rng = Rng::with_seed(3);
    client.ok("FLUSHALL");
    let plain = days::load(client, "p", (0..30).map(|_| days::thin(&mut rng, users(), percent)));
    for day in 1..=30 {
        client.setup(&format!("COPY p{day} s{day}; BM.CONVERT s{day} SPARSE"));
    }
    let mut results = [
        ("BM.COUNT OR s[1..30]", Job::stock_union(&plain)),
        ("BM.COUNT OR s[1..15] p[16..30]", Job::stock_union(&plain)),
        ("BM.COUNT AND s1 s2", Job::stock([("AND", plain[..2].to_vec())])),
        ("BM.SERIES any(last(7,day)) s[1..14]", Job::stock_rolling(&plain[..14])),
        ("BM.RETENTION KEYS s[1..8] s[1..8]", Job::stock_retention(&plain[..8], &plain[..8])),
    ]
    .map(|(ours, stock)| race(client, &Job::one(ours), &stock))
    .to_vec();

    let stores =
        ["BM.STORE ours OR s[1..30]".into(), format!("BITOP OR theirs {}", plain.join(" "))];
    results.insert(2, take_turns(|side| Job::one(&stores[side]).run(client).0));
    client.check("BM.COUNT XOR ours theirs", 0);
    results
}
