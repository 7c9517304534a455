//! Bloom filters on the wire.

use bitmill_harness::{Client, Flavor, Line, Reply, eventually, module_path, split};

use crate::on_each_server;

pub fn count_flags(client: &mut Client, command: &str, items: std::ops::Range<u32>) -> usize {
    client.ok(split(command).args(items)).numbers::<usize>().iter().sum()
}

/// The `LOADCHUNK` commands that copy `key` to `to`.
pub fn dump(client: &mut Client, key: &str, to: &str) -> Vec<Line> {
    let (mut chunks, mut cursor) = (Vec::new(), 0);
    loop {
        let reply = client.ok(format!("BF.SCANDUMP {key} {cursor}"));
        cursor = reply.items()[0].number();
        if cursor == 0 {
            return chunks;
        }
        chunks.push(split(&format!("BF.LOADCHUNK {to} {cursor}")).arg(reply.items()[1].bytes()));
    }
}

/// Commands and their RESP2 replies, which RedisBloom gives too.
const CONTRACT: &[(&str, &str)] = &[
    ("RESERVE k 1.0E-4 1000 expansion 4", "OK"),
    ("RESERVE k 0.1 10", "(error) ERR item exists"),
    ("ADD k \"\"", "1"),
    ("MADD k a b a", "[1, 1, 0]"),
    ("MEXISTS k \"\" a z", "[1, 1, 0]"),
    ("INSERT k CAP 5 ERROR 0.1 NOCREATE ITEMS ITEMS a", "[1, 0]"),
    ("CARD k", "4"),
    ("INFO k capacity", "[1000]"),
    ("INFO k EXPANSION", "[4]"),
    ("INFO k colour", "(error) Invalid information value"),
    ("EXISTS missing a", "0"),
    ("CARD missing", "0"),
    ("INFO missing", "(error) ERR not found"),
    ("SCANDUMP missing 0", "(error) ERR not found"),
    ("LOADCHUNK missing 9 x", "(error) ERR not found"),
    ("INSERT missing NOCREATE ITEMS a", "(error) ERR not found"),
    (
        "INSERT two CAPACITY 2 EXPANSION 3 NONSCALING ITEMS a b c a d",
        "[1, 1, (error) ERR non scaling filter is full]",
    ),
    ("ADD two a", "0"),
    ("ADD two e", "(error) ERR non scaling filter is full"),
    ("INFO two EXPANSION", "[nil]"),
    ("RESERVE loose 0.99 3 NONSCALING", "OK"),
    ("ADD loose a", "1"),
    ("INSERT grows CAPACITY 2 ERROR 0.0001 ITEMS a b c d e f g", "[1, 1, 1, 1, 1, 1, 1]"),
    ("INFO grows FILTERS", "[3]"),
    ("INFO grows CAPACITY", "[14]"),
    ("RESERVE k x 10", "(error) ERR bad error rate"),
    ("RESERVE k 2 1000", "(error) ERR error rate must be in the range (0.000000, 1.000000)"),
    ("RESERVE k 0.1 1.5", "(error) ERR bad capacity"),
    ("RESERVE k 0.1 0", "(error) ERR capacity must be in the range [1, 1073741824]"),
    ("RESERVE k 0.1 9 EXPANSION x", "(error) ERR bad expansion"),
    ("RESERVE k 0.1 9 EXPANSION", "(error) ERR no expansion"),
    ("RESERVE k 0.1 9 EXPANSION 32769", "(error) ERR expansion must be in the range [0, 32768]"),
    ("RESERVE k 0.1 9 NONSCALING EXPANSION 2", "(error) Nonscaling filters cannot expand"),
    ("INSERT k ERROR 1 ITEMS a", "(error) Bad error rate"),
    ("INSERT k CAPACITY -1 ITEMS a", "(error) Bad capacity"),
    ("INSERT k EXPANSION x ITEMS a", "(error) Bad expansion"),
    ("INSERT k what ITEMS a", "(error) Unknown argument received"),
    ("SCANDUMP k x", "(error) Second argument must be numeric"),
    ("SCANDUMP k 999999999", "[0, \"\"]"),
    ("LOADCHUNK k x y", "(error) ERR Second argument must be numeric"),
    ("LOADCHUNK k 1 data", "(error) ERR received bad data"),
];

#[test]
fn both_names_follow_the_contract() {
    on_each_server("", |server, client| {
        for prefix in ["BF", "BM.BF"] {
            client.ok("FLUSHALL");
            CONTRACT
                .iter()
                .for_each(|(command, reply)| client.check(format!("{prefix}.{command}"), reply));
            let name = prefix.to_lowercase();
            client.check(
                format!("{prefix}.INSERT k NOCREATE ITEMS"),
                format!("(error) ERR wrong number of arguments for '{name}.insert' command"),
            );
        }
        let mut resp3 = server.resp3_client();
        resp3.check("BF.MEXISTS k a z", "[true, false]");
        resp3.check("BF.ADD k a", false);
        resp3.check("BF.INFO k ITEMS", "{Number of items inserted: 4}");
        let size = client.ok("STRLEN two");
        resp3.check(
            "BF.INFO two",
            format!(
                "{{Capacity: 2, Size: {size}, Number of filters: 1, \
            Number of items inserted: 2, Expansion rate: nil}}"
            ),
        );
    });
}

#[test]
fn where_bitmill_differs() {
    on_each_server(
        "--bitmill.bf-error-rate 0.001 --bitmill.bf-initial-size 7 --bitmill.bf-expansion-factor 0",
        |_, client| {
            client.setup(
                "SET text x; HSET hash f v; BF.ADD d[1..2] a; BF.RESERVE nonscaling 0.1 9 \
                EXPANSION 2 EX 500",
            );
            client.check("BM.BF.INFO d\\[1..2] CAPACITY", "[7]");
            assert_eq!(
                client.ok("BM.INFO d\\[1..2]").field("max-error-rate").number::<f64>(),
                0.001
            );
            for key in ["text", "hash"] {
                client.check(format!("BF.MEXISTS {key} a b"), "[0, 0]");
                client.refuses(format!("BM.BF.EXISTS {key} a"), "WRONGTYPE");
                client.refuses(format!("BF.ADD {key} a"), "WRONGTYPE");
            }
            assert_eq!(count_flags(client, "BF.INSERT nonscaling EX 5 ITEMS", 0..1), 1);
            assert!((490..=500).contains(&client.ok("TTL nonscaling").number()));
            client.refuses("BF.RESERVE k 0.1 9 FAST", "unknown option 'FAST'");
            client.refuses("BF.RESERVE k 1e-16 9", "smallest error rate");
            client.refuses("BF.RESERVE k 0.0001 1073741824", "would fit");
            client.refuses(
                "BF.LOADCHUNK k 1 \"\\x01\\x00 another implementation\"",
                "not a bitmill dump",
            );
            client.check("EXISTS k", 0);
        },
    );
}

#[test]
fn growth_keeps_every_item_and_the_error_rate() {
    on_each_server("", |_, client| {
        client.ok("BF.RESERVE k 0.01 1000");
        let added = count_flags(client, "BF.MADD k", 0..100_000);
        client.check("BF.CARD k", added);
        assert_eq!(count_flags(client, "BF.MEXISTS k", 0..100_000), 100_000);
        assert!(count_flags(client, "BF.MEXISTS k", 100_000..200_000) <= 1000);
        let info = client.ok("BM.INFO k");
        assert!(info.field("estimated-items").number::<usize>().abs_diff(added) < 2000, "{info}");
    });
}

#[test]
fn a_dump_loads_whole_or_not_at_all() {
    on_each_server("", |_, client| {
        client.ok("BF.RESERVE k 0.001 10000000");
        count_flags(client, "BF.MADD k", 0..1000);
        let chunks = dump(client, "k", "copy");
        assert_eq!(chunks.len(), 3);
        client.check(chunks[0].clone(), "OK");
        client.refuses(chunks[2].clone(), "invalid offset - no link found");
        client.check(chunks[1].clone(), "OK");
        for command in [
            "BF.EXISTS copy 1",
            "BF.ADD copy 1",
            "BF.CARD copy",
            "BF.SCANDUMP copy 0",
            "BM.VERIFY copy",
        ] {
            client.refuses(command, "half loaded");
        }
        client.refuses(
            split("BF.LOADCHUNK copy 25777217").arg(vec![0; 9_000_000]),
            "Too big for current filter",
        );
        client.check(chunks[2].clone(), "OK");
        assert!(client.ok("GET copy") == client.ok("GET k"));

        let stale = dump(client, "k", "torn");
        count_flags(client, "BF.MADD k", 1000..2000);
        let fresh = dump(client, "k", "torn");
        client.pipeline(&stale[..2]);
        client.refuses(fresh[2].clone(), "change during the dump");
        client.refuses("BF.EXISTS torn 1", "half loaded");
        assert!(!client.pipeline(&fresh).iter().any(Reply::is_error));
        assert_eq!(count_flags(client, "BF.MEXISTS torn", 0..2000), 2000);
    });
}

#[test]
fn merging() {
    on_each_server("", |_, client| {
        for (key, items) in [("d1", 0..4000), ("d2", 3000..7000), ("d4", 7000..14_000)] {
            count_flags(
                client,
                &format!("BF.INSERT {key} CAPACITY 10000 ERROR 0.001 ITEMS"),
                items,
            );
        }
        client.check("BM.BF.MERGE d1 d[1..3] d2", "OK");
        assert_eq!(count_flags(client, "BF.MEXISTS d1", 0..7000), 7000);
        assert!((6900..7100).contains(&client.ok("BF.CARD d1").number()));
        client.check("BM.VERIFY d1", "OK");
        client.setup(
            "BF.RESERVE small 0.001 10; BF.RESERVE loose 0.01 10000; BF.INSERT grown \
            CAPACITY 1 ITEMS a b c",
        );
        client.refuses("BM.BF.MERGE out d[1..4]", "past the capacity");
        client.refuses("BM.BF.MERGE out d1 small", "differ in capacity (10000 and 10)");
        client.refuses("BM.BF.MERGE out d1 loose", "differ in error rate");
        client.refuses("BM.BF.MERGE out grown", "has grown");
        client.refuses("BM.BF.MERGE out missing", "not found");
        client.check("EXISTS out", 0);
    });
}

#[test]
fn dedupe_over_a_window() {
    on_each_server("", |_, client| {
        client
            .check("BM.BF.DEDUPE d[1..4] CAPACITY 50 ERROR 0.004 EX 500 ITEMS a b a", "[1, 1, 0]");
        client.check("KEYS *", r#"["d4"]"#);
        assert_eq!(client.ok("BM.INFO d4").field("max-error-rate").number::<f64>(), 0.001);
        assert!((490..=500).contains(&client.ok("TTL d4").number()));
        client.check("BM.BF.DEDUPE d[2..5] ITEMS a c", "[0, 1]");
        client.check("BM.BF.SEEN d[1..9] a c z", "[1, 1, 0]");
        client.check("BM.BF.DEDUPE d[5..8] ITEMS a c", "[1, 0]");
        client.refuses("BM.BF.SEEN d[4..6|strict] a", "'d6' is missing");
        client.ok("SET d7 text");
        client.refuses("BM.BF.DEDUPE d[5..9] ITEMS z", "WRONGTYPE");
        client.check("EXISTS d9", 0);
    });
}

#[test]
fn needs_redisbloom_the_contract_is_its_own_and_both_load_together() {
    let (ours, theirs) =
        (module_path(), std::env::var("BITMILL_REDISBLOOM").expect("the path of RedisBloom"));
    for options in [
        format!("--loadmodule {theirs} --loadmodule {ours}"),
        format!("--loadmodule {ours} --loadmodule {theirs} --bitmill.bf-aliases no"),
    ] {
        let server = Flavor::Redis8.start_bare(&options);
        let mut client = server.client();
        CONTRACT.iter().for_each(|(command, reply)| client.check(format!("BF.{command}"), reply));
        client.check("BM.BF.ADD ours a", 1);
        client.check("TYPE ours", "string");
        client.check("TYPE k", "MBbloom--");
    }
}

#[test]
fn a_filter_grows_if_the_server_can_make_room_and_says_so_if_not() {
    on_each_server("--maxmemory 20mb", |_, client| {
        client.ok("BF.INSERT k CAPACITY 100 EXPANSION 32768 ERROR 0.001 ITEMS 0");
        count_flags(client, "BF.MADD k", 1..100);
        for filler in 0..150 {
            client.ok(format!("SETRANGE filler{filler} 90000 x"));
        }
        client.check("BF.ADD k x", "(error) ERR problem inserting into filter");
        client.refuses("BM.BFADD k x", "bytes of memory, more than 'maxmemory' leaves room for");
        client.check("BF.INFO k FILTERS", "[1]");

        // With this policy the filter itself, which has no TTL, is safe from eviction.
        for filler in 0..150 {
            client.ok(format!("EXPIRE filler{filler} 1000"));
        }
        client.setup("CONFIG SET maxmemory-policy volatile-lru");
        client.check("BF.ADD k x", 1);
        client.check("BF.INFO k FILTERS", "[2]");
        eventually("the server evicts", || client.stat("evicted_keys") > 0);
        client.ok("CONFIG SET maxmemory-policy allkeys-lru");
        eventually("there is room", || !client.run("SET probe 1").is_error());
        client.check("BF.INSERT new CAPACITY 100 EXPANSION 32768 ERROR 0.001 ITEMS 0", "[1]");
        assert_eq!(count_flags(client, "BF.MADD new", 1..200), 199);
    });
}
