//! Random formulas over random plain and sparse keys, against the model.

use bitmill_harness::{Client, Reply};
use fastrand::Rng;

use crate::for_seeds;
use crate::model::{Expr, World, load, random_id, random_key};

#[test]
fn every_sink_agrees_with_the_model() {
    for_seeds(45, check_random_formulas);
}

#[test]
fn long_every_sink_agrees_with_the_model() {
    for_seeds(600, check_random_formulas);
}

fn check_random_formulas(client: &mut Client, rng: &mut Rng) {
    let (bulk, days) = (rng.choice([20, 500, 9000, 70_000]).unwrap(), rng.usize(1..12));
    let singles = ["a", "b", "c"].map(|name| random_key(client, rng, name, bulk)).into();
    let group =
        (1..=days).map(|day| random_key(client, rng, &format!("g{day}"), bulk.min(9000))).collect();
    let world = World { singles, group, periods: Vec::new() };
    // Two small keys are intersected without a scan.
    for (name, other) in [("b", &world.singles[1]), ("g1", &world.group[0])] {
        client
            .check(format!("BM.COUNT AND a {name}"), world.singles[0].intersection(other).count());
    }
    for _ in 0..if bulk > 9000 { 4 } else { 14 } {
        let expr = Expr::random(rng, 3, false);
        let query = expr.arguments(&format!("g[1..{days}]"));
        if expr.holds(&world, None, 0) {
            for command in ["BM.COUNT", "BM.MEMBERS", "BM.CHECK 1", "BM.STORE out", "BM.EXPLAIN"] {
                client.refuses(format!("{command} {query}"), "& ids(lo, hi)");
            }
            continue;
        }
        let ids: Vec<_> = expr
            .candidates(&world)
            .into_iter()
            .filter(|&id| expr.holds(&world, Some(id), 0))
            .collect();
        client.check(format!("BM.COUNT {query}"), ids.len());
        for _ in 0..4 {
            let id =
                rng.choice(&ids).copied().filter(|_| rng.bool()).unwrap_or(random_id(rng, true));
            client
                .check(format!("BM.CHECK {id} {query}"), u8::from(ids.binary_search(&id).is_ok()));
            check_page(client, rng, &query, &ids, Some(id));
        }
        check_page(client, rng, &query, &ids, None);
        check_store(client, &query, &ids);
    }
}

fn check_page(client: &mut Client, rng: &mut Rng, query: &str, ids: &[u64], after: Option<u64>) {
    let (limit, descending) = (rng.choice([1, 7, 1000, 100_000]).unwrap(), rng.bool());
    let is_later =
        |id: u64| after.is_none_or(|after| if descending { id < after } else { id > after });
    let mut page: Vec<_> = ids.iter().copied().filter(|&id| is_later(id)).collect();
    if descending {
        page.reverse();
    }
    let next = (page.len() > limit).then(|| page[limit - 1]);
    page.truncate(limit);
    let after = after.map_or(String::new(), |id| format!("after {id}"));
    let command =
        format!("BM.MEMBERS {} LIMIT {limit} {after} {query}", if descending { "REV" } else { "" });
    let reply = client.ok(&command);
    let [given_next, given] = reply.items() else { panic!("{reply}") };
    assert!(given.numbers::<u64>() == page, "{command}");
    assert_eq!((*given_next != Reply::Nil).then(|| given_next.number()), next, "{command}");
}

fn check_store(client: &mut Client, query: &str, ids: &[u64]) {
    for encoding in ["plain", "sparse"] {
        let command = format!("BM.STORE out {encoding} {query}");
        if encoding == "plain" && ids.last().is_some_and(|last| last >> 32 != 0) {
            client.refuses(command, "size limit");
        } else if encoding == "sparse" || ids.last().is_none_or(|last| last >> 28 == 0) {
            client.check(&command, ids.len());
            assert!(load(client, "out") == ids, "{command}");
            match (client.ok("BM.INFO out"), ids.last()) {
                (info, Some(last)) => assert_eq!(
                    (info.field("encoding").text(), info.field("length").number()),
                    (encoding.into(), last / 8 + 1)
                ),
                (info, None) => assert_eq!(info, Reply::Nil),
            }
        }
    }
}
