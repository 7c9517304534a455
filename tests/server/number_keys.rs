//! Writing number keys, and their way through the commands that know one key.

use bitmill_harness::{Client, Line, split};

use crate::durability::assert_same;
use crate::on_each_server;

/// The exchange format `NUMBERS`.
pub fn records(decimals: u8, numbers: impl IntoIterator<Item = (u64, i64)>) -> Vec<u8> {
    let record = |(id, units): (u64, i64)| [id.to_le_bytes(), units.to_le_bytes()].concat();
    let header = b"BMNUM\x01".iter().copied().chain([decimals, 0]);
    header.chain(numbers.into_iter().flat_map(record)).collect()
}

fn import(start: &str, decimals: u8, numbers: &[(u64, i64)]) -> Line {
    split(&format!("BM.IMPORT {start} NUMBERS")).arg(records(decimals, numbers.iter().copied()))
}

#[track_caller]
fn refuses_and_changes_nothing(client: &mut Client, line: impl Into<Line>, cause: &str) {
    let before = client.snapshot();
    client.refuses(line, cause);
    assert_eq!(client.snapshot(), before);
}

#[test]
fn amounts_add_up_exactly_and_zero_is_still_a_member() {
    on_each_server("", |_, client| {
        client
            .check("BM.NUMINCRBY k DECIMALS 2 9 0.1 7 19.99 9 0.2", r#"["0.10", "19.99", "0.30"]"#);
        client.check("BM.NUMINCRBY k 7 -19.990 8 -.05", r#"["0.00", "-0.05"]"#);
        client.check("BM.NUMSET k DECIMALS 2 9 1 18446744073709551615 5 9 2", 1);
        client.check("BM.NUMGET k 18446744073709551615 9 7 6", r#"["5.00", "2.00", "0.00", nil]"#);
        client.check("BM.COUNT OR k", 4);
        client.check("BM.NUMINCRBY whole 1 9223372036854775807 2 0", "[9223372036854775807, 0]");
        client.check("BM.NUMGET missing 1 2", "[nil, nil]");
        let info = client.ok("BM.INFO k");
        assert_eq!(
            (&*info.field("encoding").text(), info.field("decimals").number()),
            ("numbers", 2)
        );
    });
}

#[test]
fn a_refused_write_changes_no_key_and_no_dictionary() {
    on_each_server("", |_, client| {
        client.setup("BM.NUMSET k DECIMALS 1 1 922337203685477580.7 2 -1; BM.DICTCREATE d");
        for (line, cause) in [
            ("BM.NUMINCRBY k 0 1 1 0.1", "id 1 would overflow"),
            ("BM.NUMINCRBY k 2 -922337203685477580.8 2 5", "id 2 would overflow"),
            ("BM.NUMSET k 3 922337203685477580.8", "would overflow"),
            ("BM.NUMSET k 3 1 4 0.25", "never rounded"),
            ("BM.NUMSET new EX 9 3 0.5", "DECIMALS 0"),
            ("BM.NUMSET k DECIMALS 0 3 1", "created with DECIMALS 1"),
            ("BM.NUMSET new DECIMALS 10 3 1", "from 0 to 9"),
            ("BM.NUMSET k 3 1,5", "decimal number"),
            ("BM.NUMSET k 3 1 4", "each id needs an amount"),
            ("BM.NUMSET k EX 0 3 1", "expire time"),
            ("BM.NUMSET k ann 1", "without DICT"),
            ("BM.NUMSET new 3 1.5 decimals 1", "DECIMALS must come before the ids"),
            ("BM.NUMSET k NAMES ann 1", "needs DICT"),
            ("BM.NUMSET k DICT d ann 1", "expected NAMES"),
            ("BM.NUMSET k DICT d NAMES ann 1 bob x", "decimal number"),
            ("BM.NUMSET k DICT nowhere NAMES ann 1", "no dictionary"),
            ("BM.NUMSET k:[today] 1 1", "[today..]"),
            ("BM.NUMSET k[1..2] 1 1", "range"),
        ] {
            refuses_and_changes_nothing(client, line, cause);
        }
        client.ok("CONFIG SET bitmill.max-new-bytes 40");
        refuses_and_changes_nothing(
            client,
            "BM.NUMSET k 99999 1 999999 1 9999999 1",
            "max-new-bytes",
        );
    });
}

#[test]
fn names_times_and_ttls_reach_a_replica_as_the_primary_resolved_them() {
    on_each_server("", |server, client| {
        let replica = server.replica("");
        client.ok("BM.DICTCREATE d");
        let write = "BM.NUMINCRBY k:[today..] AT 2024-06-01T12:00:00Z DICT d EX 9000 DECIMALS 1";
        client.check(format!("{write} NAMES EX 1 NAMES 2 EX 0.5"), r#"["1.0", "2.0", "1.5"]"#);
        client.check("BM.NUMGET k:2024-06-01 DICT d NAMES NAMES ann EX", r#"["2.0", nil, "1.5"]"#);
        client.check("BM.DICTIDS d EX NAMES ann", "[0, 1, nil]");
        client.ok("BM.NUMSET k:2024-06-01 EX 5 7 1");
        client.check(import("loaded ADD EX 9000", 0, &[(1, 5)]), 1);
        client.check(import("loaded EX 5 ADD", 0, &[(1, 5), (2, 1)]), 2);
        for key in ["k:2024-06-01", "loaded"] {
            assert!(client.ok(format!("TTL {key}")).number::<u64>() > 8000);
        }
        client.setup("BM.NUMSET wide 1 99999 2 1; BM.REM wide 1; BM.CONVERT wide SMALLEST");
        replica.catch_up_with(server);
        assert_same(client, &mut replica.client());

        let offset = client.info("rdb_changes_since_last_save");
        client.setup("BM.NUMINCRBY loaded 1 0; BM.NUMSET loaded 1 10; BM.REM loaded 9");
        assert_eq!(client.info("rdb_changes_since_last_save"), offset);
    });
}

#[test]
fn bitmap_writes_and_number_writes_keep_to_their_own_keys() {
    on_each_server("", |_, client| {
        client.setup(
            "BM.NUMSET k 1 5; BM.ADD sparse 1; SETBIT plain 1 1; BF.ADD f a; BM.DICTCREATE d",
        );
        let roaring = client.ok("BM.EXPORT sparse ROARING32 HEX").text();
        for line in [
            "BM.ADD k 1",
            "BM.SETBIT k 1 0",
            "BM.BITFIELD k SET u8 0 1",
            "BM.MARK 1 KEYS sparse k",
            "BM.DICTMARK d k NAMES ann",
            "BM.CONVERT k PLAIN",
            "BM.CONVERT k SPARSE",
            &format!("BM.IMPORT k MERGE ROARING32 HEX {roaring}"),
            "BM.IMPORT k MERGE ROARING32 HEX 3a30000000000000",
            "BF.ADD k a",
        ] {
            refuses_and_changes_nothing(client, line, "WRONGTYPE");
        }
        for key in ["sparse", "plain", "f", "d"] {
            for line in
                ["BM.NUMSET _ 1 1", "BM.NUMINCRBY _ 1 1", "BM.NUMGET _ 1", "BM.EXPORT _ NUMBERS"]
            {
                refuses_and_changes_nothing(client, line.replace('_', key), "WRONGTYPE");
            }
            refuses_and_changes_nothing(
                client,
                import(&format!("{key} ADD"), 0, &[(1, 1)]),
                "WRONGTYPE",
            );
        }
        // What replaces a key of any type replaces this one too.
        client.check(format!("BM.IMPORT k PLAIN ROARING32 HEX {roaring}"), 1);
        assert_eq!(client.ok("GET k"), client.ok("GET plain"));
    });
}

/// Inline entries of each width, an array, a bitset, and a chunk with a number for each position.
pub fn every_kind() -> impl Iterator<Item = (u64, i64)> {
    let inline = [(1, 1), (5, 1), (1 << 16, 0), (2 << 16, -300), (3 << 16, 1 << 30)];
    let array = (0..100).map(|n| ((4 << 16) + n * 7, i64::MAX - n as i64));
    let bitset = (0..3000).map(|n| ((5 << 16) + n * 3, n as i64 - 1500));
    let dense = (0..40_000).map(|n| ((6 << 16) + n, n as i64 % 100));
    let scattered = (1..150).map(|n| (n << 33, n as i64)).chain([(u64::MAX, i64::MIN)]);
    inline.into_iter().chain(array).chain(bitset).chain(dense).chain(scattered)
}

#[test]
fn every_read_takes_a_number_key_as_the_set_of_its_members() {
    on_each_server("", |_, client| {
        client.ok(import("n1", 2, &every_kind().collect::<Vec<_>>()));
        client.setup("BM.STORE b1 OR n1; BM.ADD other 0..400000; COPY n1 n2; COPY b1 b2");
        assert_eq!(
            client.ok("BM.REM n[2..3] 5 400000..420000"),
            client.ok("BM.REM b[2..3] 5 400000..420000")
        );
        let reads = "BM.COUNT OR _[1..2]; BM.COUNT x&~y _1 other; BM.MEMBERS REV XOR _1 _2; \
            BM.SAMPLE 9 1 OR _2; BM.CHECK 5 AND _1 other; BM.COMPARE _1 other; BM.GETBIT _1 5; \
            BM.GETBITS _2 1 5; BM.BITCOUNT _1 1 -2; BM.BITPOS _1 0 49152; BM.RANK _1 400000; \
            BM.SELECT _1 4000; BM.BITFIELD _1 GET u63 393210; BM.EXPORT _2 ROARING64; \
            BM.SERIES d _[1..2]; BM.RETENTION KEYS _[1..2] _[1..2]; BM.HISTOGRAM KEYS _[1..2]; \
            BM.FUNNEL KEYS _1 other; BM.HISTORY 5 KEYS _[1..2]; \
            BM.MCHECK 2 5 6 OR _1; BM.BITOP XOR out _1 other; BM.VERIFY _2";
        for read in reads.split(';') {
            assert_eq!(
                client.ok(read.replace('_', "n")),
                client.ok(read.replace('_', "b")),
                "{read}"
            );
        }
    });
}

#[test]
fn an_import_replaces_sets_or_adds() {
    on_each_server("", |_, client| {
        client.setup("RPUSH k x; EXPIRE k 9000");
        client.check(import("k", 1, &[(1, 10), (2, 20)]), 2);
        client.check(import("k MERGE", 1, &[(2, 5), (3, 0)]), 3);
        client.check(import("k ADD", 1, &[(1, -15), (1 << 40, 1)]), 4);
        client.check(import("k ADD", 1, &[]), 4);
        client.check("TTL k", -1);
        let all = records(1, [(1, -5), (2, 5), (3, 0), (1 << 40, 1)]);
        assert_eq!(client.ok("BM.EXPORT k NUMBERS").bytes(), all);
        let text = client.ok("BM.EXPORT k NUMBERS BASE64").text();
        client.check(format!("BM.IMPORT again NUMBERS BASE64 {text}"), 4);
        client.check("BM.NUMGET again 1", r#"["-0.5"]"#);

        for (line, cause) in [
            (import("k ADD", 1, &[(0, 1), (2, i64::MAX)]), "id 2 would overflow"),
            (import("k MERGE", 2, &[(1, 1)]), "created with DECIMALS 1"),
            (import("k", 10, &[(1, 1)]), "not from 0 to 9"),
            (import("k", 1, &[(2, 1), (2, 1)]), "2 follows 2"),
            (import("k PLAIN", 1, &[(2, 1)]), "one encoding"),
            (import("k ADD MERGE", 1, &[(2, 1)]), "conflict"),
            (split("BM.IMPORT k NUMBERS").arg(&all[..30]), "middle of a 16-byte record"),
            (split("BM.IMPORT k NUMBERS").arg(&all[8..]), "must start with BMNUM"),
            (
                split("BM.IMPORT k ADD ROARING32 HEX 3a30000000000000"),
                "ADD is for the format NUMBERS",
            ),
        ] {
            refuses_and_changes_nothing(client, line, cause);
        }
        client.check(import("k", 1, &[]), 0);
        client.check("BM.EXPORT k NUMBERS", "nil");
    });
}

#[test]
fn packing_narrows_the_numbers_and_a_repair_invents_none() {
    on_each_server("", |_, client| {
        client.ok(split("BM.NUMSET k EX 9000 5 9999999999").args((6..1006).flat_map(|id| [id, 2])));
        client.ok("BM.REM k 5");
        let all = client.ok("BM.EXPORT k NUMBERS");
        assert_eq!(
            client.ok("BM.CONVERT k SMALLEST").field("bytes-after").number::<u64>(),
            96 + 3000
        );

        client.ok("SETBIT k 99999 1");
        client.refuses("BM.NUMINCRBY k 6 1", "key 'k' is damaged");
        client.check("BM.REPAIR k", r#"["count", 1000, "added", 0, "dropped", 0]"#);
        assert_eq!(client.ok("BM.EXPORT k NUMBERS"), all);
        assert!(client.ok("TTL k").number::<u64>() > 8000);

        // A bit of the entry's width.
        client.ok("SETBIT k 767 0");
        for line in
            ["BM.NUMGET k 6", "BM.NUMSET k 6 1", "BM.REM k 6", "BM.EXPORT k NUMBERS", "BM.VERIFY k"]
        {
            refuses_and_changes_nothing(client, line, "key 'k' is damaged");
        }
        client.check("BM.REPAIR k", r#"["count", 0, "added", 0, "dropped", 1]"#);
    });
}
