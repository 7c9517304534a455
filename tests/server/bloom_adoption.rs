//! Filters that come from RedisBloom, through `BF.LOADCHUNK`.

use std::ops::Range;

use bitmill_harness::{Client, Flavor, Line, Reply, module_path, project_root, split};
use fastrand::Rng;

use crate::bloom::dump;
use crate::on_each_server;

/// Each fixture is the dump of a filter with an error rate of 0.01 that was given `user:0` to
/// `user:299`. With it come what that RedisBloom release said: its capacity and count, and the
/// number and the sum of the false positives among the next 10,000 users.
const RELEASES: [(&str, Option<u64>, u64, [usize; 2]); 5] = [
    ("1.0", None, 296, [131, 688_188]),
    ("2.0", None, 298, [167, 902_161]),
    ("2.2.0", Some(650), 299, [104, 528_911]),
    ("8", Some(350), 296, [112, 619_271]),
    ("8-nonscaling", Some(500), 300, [7, 40_234]),
];

/// In the file, each chunk follows its cursor and its length, of four bytes each.
fn chunks(release: &str, key: &str) -> Vec<Line> {
    let path = project_root().join(format!("tests/fixtures/redisbloom-{release}.bin"));
    let file = std::fs::read(path).unwrap();
    let mut rest = &file[..];
    let next = || {
        let [cursor, len] = [rest.split_off(..4)?, rest.split_off(..4)?]
            .map(|field| u32::from_le_bytes(field.try_into().unwrap()));
        Some(split(&format!("BF.LOADCHUNK {key} {cursor}")).arg(rest.split_off(..len as usize)?))
    };
    std::iter::from_fn(next).collect()
}

fn send(client: &mut Client, chunks: &[Line]) {
    chunks.iter().for_each(|chunk| client.check(chunk.clone(), "OK"));
}

/// The users for which `command` answers true.
fn flagged(client: &mut Client, command: &str, users: Range<usize>) -> Vec<usize> {
    let flags = client.ok(split(command).args(users.clone().map(|user| format!("user:{user}"))));
    users.zip(flags.numbers::<u8>()).filter(|&(_, flag)| flag == 1).map(|(user, _)| user).collect()
}

#[test]
fn every_release_answers_as_it_did_and_takes_more() {
    on_each_server("", |_, client| {
        for (release, capacity, count, false_positives) in RELEASES {
            client.ok("DEL k");
            send(client, &chunks(release, "k"));
            assert_eq!(flagged(client, "BF.MEXISTS k", 0..300).len(), 300, "{release}");
            let found = flagged(client, "BF.MEXISTS k", 300..10_300);
            assert_eq!([found.len(), found.iter().sum()], false_positives, "{release}");
            client.check("BF.CARD k", count);
            if let Some(capacity) = capacity {
                client.check("BF.INFO k CAPACITY", format!("[{capacity}]"));
            }

            let added = flagged(client, "BF.MADD k", 0..490);
            assert!(added.len() > 180 && added[0] >= 300, "{release}");
            client.check("BF.CARD k", count + added.len() as u64);
            assert_eq!(flagged(client, "BF.MEXISTS k", 0..490).len(), 490, "{release}");
            client.check("BM.VERIFY k", "OK");
        }
    });
}

#[test]
fn a_filter_that_does_not_scale_fills_up_at_its_old_capacity() {
    on_each_server("", |_, client| {
        send(client, &chunks("8-nonscaling", "k"));
        client.check("BF.INFO k EXPANSION", "[nil]");
        let replies = client.ok(split("BF.MADD k").args(0..300));
        let last = replies.items().last().unwrap();
        assert_eq!(last.to_string(), "(error) ERR non scaling filter is full");
        client.check("BF.CARD k", 500);
        client.check("BF.ADD k user:7", 0);
        assert!(client.ok("BM.INFO k").field("error-rate").number::<f64>() <= 0.01);
    });
}

#[test]
fn every_command_takes_an_adopted_filter() {
    on_each_server("", |_, client| {
        let loading = chunks("8", "d1");
        send(client, &loading[..2]);
        for command in ["BF.EXISTS d1 x", "BF.ADD d1 x", "BF.SCANDUMP d1 0", "BM.INFO d1"] {
            client.refuses(command, "half loaded");
        }
        client.refuses(loading[3].clone(), "invalid offset - no link found");
        // An unfinished load may begin again, and a finished one may not.
        send(client, &loading);
        client.refuses(loading[0].clone(), "received bad data");
        client.refuses(loading[3].clone(), "received bad data");

        for (command, reply) in [
            ("BF.INFO d1 FILTERS", "[3]"),
            ("BF.INFO d1 EXPANSION", "[2]"),
            ("BF.EXISTS d1 user:0", "1"),
            ("BF.EXISTS d1 ada", "0"),
            ("BF.ADD d1 user:299", "0"),
            ("BF.ADD d1 ada", "1"),
            ("BF.INSERT d1 NOCREATE ITEMS user:5 ada bob", "[0, 0, 1]"),
            ("BF.INFO d1 FILTERS", "[4]"),
            ("BF.INFO d1 CAPACITY", "[350]"),
            ("BF.RESERVE d1 0.1 10", "(error) ERR item exists"),
            ("BM.BFDEDUPE d[0..1] ITEMS user:9 eve", "[0, 1]"),
            ("BM.BFDEDUPE d[1..2] ITEMS user:9 eve joe", "[0, 0, 1]"),
            ("BM.BFSEEN d[1..2] user:100 bob joe kim", "[1, 1, 1, 0]"),
        ] {
            client.check(command, reply);
        }
        client.refuses("BM.BFMERGE out d2 d1", "'d1' was adopted from RedisBloom");
        client.refuses("BM.BITCOUNT d1", "WRONGTYPE");
        let info = client.ok("BM.INFO d1");
        let rate = |name| info.field(name).number::<f64>();
        assert!(rate("error-rate") <= rate("max-error-rate") && rate("max-error-rate") < 0.015);
        assert_eq!(info.field("estimated-items").number::<u64>(), 299, "{info}");

        let again = dump(client, "d1", "copy");
        send(client, &again);
        assert!(client.ok("GET copy") == client.ok("GET d1"));
        client.ok(split("SETRANGE copy 183").arg([0; 64]));
        client.refuses(split("BF.MEXISTS copy").args(0..50), "is damaged");
        client.refuses("BM.VERIFY copy", "is damaged");
    });
}

#[test]
fn replicas_and_the_log_reach_the_same_bytes() {
    for flavor in Flavor::installed() {
        let options = "--appendonly yes --appendfsync always";
        let mut primary = flavor.start(options);
        let (replica, mut client) = (primary.replica(""), primary.client());
        for (release, ..) in RELEASES {
            let chunks = chunks(release, release);
            send(&mut client, &chunks[..1]);
            client
                .refuses(split("BF.LOADCHUNK").arg(release).arg("9001").arg([1; 9000]), "Too big");
            send(&mut client, &chunks[1..]);
            client.ok(split("BF.MADD").arg(release).args((0..2000).map(|n| n % 1500)));
        }
        // A restart in the middle of a load loses nothing either.
        let unfinished = chunks("8", "unfinished");
        send(&mut client, &unfinished[..2]);
        let expected = client.snapshot();
        replica.catch_up_with(&primary);
        assert!(replica.client().snapshot() == expected);
        primary.restart(&format!("--loadmodule {} {options}", module_path()));
        let mut client = primary.client();
        assert!(client.snapshot() == expected);
        send(&mut client, &unfinished[2..]);
        assert_eq!(flagged(&mut client, "BF.MEXISTS unfinished", 0..300).len(), 300);
    }
}

/// Never change the fixture. Replicas size and hash for themselves, so nothing here may drift.
#[test]
fn bloom_version_2() {
    let fixture = std::fs::read(project_root().join("tests/fixtures/bloom-2.bin")).unwrap();
    on_each_server("", |_, client| {
        client.ok(split("SET k").arg(&fixture));
        assert_eq!(flagged(client, "BF.MEXISTS k", 0..600).len(), 600);
        client.check("BF.INFO k FILTERS", "[5]");
        assert!(flagged(client, "BF.MADD k", 600..2000).len() > 1350);
        client.check("BM.VERIFY k", "OK");

        send(client, &chunks("8", "again"));
        flagged(client, "BF.MADD again", 300..600);
        assert!(client.ok("GET again").bytes() == fixture);
    });
}

#[test]
fn needs_redisbloom_filters_move_over_with_every_answer() {
    let theirs = std::env::var("BITMILL_REDISBLOOM").expect("the path of RedisBloom");
    let server =
        Flavor::Redis8.start_bare(&format!("--loadmodule {theirs} --loadmodule {}", module_path()));
    let (client, mut rng) = (&mut server.client(), Rng::with_seed(0));
    let mut item = |_| std::iter::repeat_n((), rng.usize(..40)).map(|()| rng.u8(..)).collect();
    let items: Vec<Vec<u8>> = (0..60_000).map(&mut item).collect();
    let with = |command: &str, items: &[Vec<u8>]| items.iter().fold(split(command), Line::arg);
    for (options, held) in [
        ("0.01 100", 30_000),
        ("0.25 3 EXPANSION 1", 150),
        ("0.000000001 1000 EXPANSION 7", 20_000),
        ("0.001 20000 NONSCALING", 30_000),
        ("0.001 50000", 0),
        // This one takes more than one chunk.
        ("0.001 10000000", 30_000),
    ] {
        client.setup(&format!("FLUSHALL; BF.RESERVE old {options}"));
        if held > 0 {
            client.ok(with("BF.MADD old", &items[..held]));
        }
        for mut chunk in dump(client, "old", "new") {
            chunk.0[0] = b"BM.BFLOADCHUNK".into();
            client.check(chunk, "OK");
        }
        let answers = client.ok(with("BF.MEXISTS old", &items));
        assert!(client.ok(with("BM.BFMEXISTS new", &items)) == answers, "{options}");
        for field in ["CAPACITY", "FILTERS", "ITEMS", "EXPANSION"] {
            let theirs = client.ok(format!("BF.INFO old {field}"));
            client.check(format!("BM.BFINFO new {field}"), theirs);
        }
        if !options.ends_with("NONSCALING") {
            let more = &items[..held + 500];
            assert!(!client.ok(with("BM.BFMADD new", more)).items().iter().any(Reply::is_error));
            assert!(!client.ok(with("BM.BFMEXISTS new", more)).numbers().contains(&0));
        }
    }
}
