//! Random formulas over random plain and sparse keys, against the model.

use bitmill_harness::{Client, Reply};
use bitmill_model::{Motion, Page, Schema, Shape, Unit};
use fastrand::Rng;

use crate::for_seeds;
use crate::model::{expect, load, upload};

#[test]
fn every_sink_agrees_with_the_model() {
    for_seeds(24, check_random_formulas);
}

#[test]
fn long_every_sink_agrees_with_the_model() {
    for_seeds(600, check_random_formulas);
}

fn check_random_formulas(client: &mut Client, rng: &mut Rng) {
    let bulk = rng.choice([20, 20, 500, 500, 9000, 70_000]).unwrap();
    let (shape, days) = (Shape { bulk, reach: u64::MAX }, rng.usize(1..12));
    let schema = Schema::new(rng, "", Unit::Day, days, shape);
    let mut keys =
        Schema { shape: Shape { bulk: bulk.min(3000), ..shape }, ..schema.clone() }.keyspace(rng);
    schema.singles.iter().for_each(|name| keys.put(name, shape.bitmap(rng)));
    upload(client, &keys);
    // Two small keys are intersected without a scan.
    for other in ["b", &schema.groups[0].name(0)] {
        let both = keys.ids("a").intersection(keys.ids(other));
        client.check(format!("BM.COUNT AND a {other}"), both.count());
    }
    for _ in 0..if bulk > 500 { 4 } else { 14 } {
        let query = schema.any_query(rng, Motion::Still);
        let Some(ids) = query.ids(&keys) else {
            for command in ["BM.COUNT", "BM.MEMBERS", "BM.CHECK 1", "BM.STORE out", "BM.EXPLAIN"] {
                client.refuses(format!("{command} {query}"), "& ids(lo, hi)");
            }
            continue;
        };
        client.check(format!("BM.COUNT {query}"), ids.len());
        let listed = Vec::from_iter(ids.iter().copied());
        for _ in 0..5 {
            let id = rng.choice(&listed).copied().filter(|_| rng.bool());
            let id = id.unwrap_or(shape.id(rng, true));
            client.check(format!("BM.CHECK {id} {query}"), u8::from(ids.contains(&id)));
            let page = Page { after: (rng.u8(..5) > 0).then_some(id), ..schema.page(rng) };
            expect(client, format!("BM.MEMBERS {page} {query}"), page.of(&ids));
        }
        check_store(client, &query.to_string(), &listed);
    }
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
