//! The id dictionary.

use std::collections::BTreeMap;

use bitmill_harness::{Flavor, split};
use fastrand::Rng;

use crate::on_each_server;

#[test]
fn names_of_any_bytes_get_dense_ids_that_are_never_reused() {
    on_each_server("", |_, client| {
        for command in ["ASSIGN d x", "IDS d x", "NAMES d 0", "FORGET d x", "MARK d day NAMES x"] {
            client.refuses(format!("BM.DICT.{command}"), "no dictionary at 'd'");
        }
        client.check("BM.DICT.CREATE d", 1);
        client.check(
            "BM.DICT.ASSIGN d #next #format \"\" \"\\x00\\xff\" i0 0 #next",
            "[0, 1, 2, 3, 4, 5, 0]",
        );
        client.check("BM.DICT.CREATE d", 0);
        client.check("BM.DICT.NAMES d 0 2 3 5 6", r##"["#next", "", "\x00\xff", "0", nil]"##);
        client.check("BM.DICT.IDS d 0 unknown", "[5, nil]");
        client.check("BM.DICT.FORGET d 0 0 unknown", 1);
        client.check("BM.DICT.NAMES d 5", "[nil]");
        client.check("BM.DICT.MARK d day EX 500 NAMES 0 i0 NAMES 0", 3);
        client.check("BM.MEMBERS OR day", "[nil, [4, 6, 7]]");
        assert!((490..=500).contains(&client.ok("TTL day").number()));
    });
}

#[test]
fn a_refusal_changes_nothing() {
    on_each_server("", |_, client| {
        client.setup(
            "HSET other nx 1; BM.DICT.CREATE d; BM.DICT.ASSIGN d a b; COPY d rewound; \
            HSET rewound #next 1",
        );
        let before = client.snapshot();
        for command in [
            "CREATE other",
            "ASSIGN other x",
            "IDS other x",
            "FORGET other x",
            "MARK other day NAMES x",
        ] {
            client.refuses(format!("BM.DICT.{command}"), "not a dictionary");
        }
        client.refuses("BM.DICT.MARK d other NAMES new", "WRONGTYPE");
        client.refuses("BM.DICT.MARK d d NAMES new", "WRONGTYPE");
        client.refuses("BM.DICT.ASSIGN rewound new", "'rewound' is damaged");
        assert_eq!(client.snapshot(), before);
    });
}

#[test]
fn eight_clients_agree_on_dense_ids() {
    on_each_server("", |server, client| {
        client.ok("BM.DICT.CREATE d");
        let assign = |seed| {
            let (mut client, mut names) = (server.client(), (0..3000).collect::<Vec<u32>>());
            Rng::with_seed(seed).shuffle(&mut names);
            let ids = names.chunks(20).flat_map(|batch| {
                client.ok(split("BM.DICT.ASSIGN d").args(batch)).numbers::<u32>()
            });
            ids.zip(names.clone()).collect::<BTreeMap<_, _>>()
        };
        let views: Vec<_> = std::thread::scope(|scope| {
            let clients: Vec<_> = (0..8).map(|seed| scope.spawn(move || assign(seed))).collect();
            clients.into_iter().map(|client| client.join().unwrap()).collect()
        });
        assert!(views[0].keys().copied().eq(0..3000) && views.iter().all(|view| *view == views[0]));
    });
}

#[test]
fn a_million_uuids_count_as_a_million() {
    let (server, mut rng) = (Flavor::System.start(""), Rng::with_seed(0));
    let mut client = server.client();
    client.ok("BM.DICT.CREATE d");
    for _ in 0..100 {
        client.ok(split("BM.DICT.MARK d day NAMES")
            .args((0..10_000).map(|_| format!("{:032x}", rng.u128(..)))));
    }
    client.check("BM.BITCOUNT day", 1_000_000);
}
