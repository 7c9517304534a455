//! Bitmaps in and out of other systems' formats, and repairs.

use bitmill_harness::{Client, Line, split};
use croaring::{Bitmap64, Portable};

use crate::on_each_server;

const FORMATS: [&str; 7] =
    ["ROARING32", "ROARING64", "CLICKHOUSE32", "CLICKHOUSE64", "DORIS", "STARROCKS", "JAVA64"];

fn import(key_and_options: &str, ids: impl IntoIterator<Item = u64>) -> Line {
    let bytes = ids.into_iter().collect::<Bitmap64>().serialize::<Portable>();
    split(&format!("BM.IMPORT {key_and_options} ROARING64")).arg(bytes)
}

fn encoding(client: &mut Client, key: &str) -> String {
    client.ok(format!("BM.INFO {key}")).field("encoding").text()
}

fn repaired(count: u64, added: u64, dropped: u64) -> String {
    format!(r#"["count", {count}, "added", {added}, "dropped", {dropped}]"#)
}

#[test]
fn every_format_and_text_leaves_and_comes_back() {
    on_each_server("", |_, client| {
        client.ok("BM.ADD few 7 70000");
        client.ok(split("BM.ADD many PLAIN 5 100000..140000").args((200_000..230_000).step_by(3)));
        for (key, count) in [("few", 2), ("many", 50_002)] {
            for format in FORMATS {
                for text in ["", "base64", "HEX"] {
                    let bytes = client.ok(format!("BM.EXPORT {key} {format} {text}"));
                    let line = split(&format!("BM.IMPORT copy {format} {text}")).arg(bytes.bytes());
                    client.check(line, count);
                    client.check(format!("BM.COUNT XOR {key} copy"), 0);
                }
            }
        }
        client.check("BM.EXPORT few CLICKHOUSE32 HEX", r#""00020700000070110100""#);
        client.check("BM.EXPORT missing DORIS BASE64", "nil");
    });
}

#[test]
fn a_refused_import_says_why_and_changes_nothing() {
    on_each_server("", |_, client| {
        client.setup("BM.ADD k PLAIN 1; BM.ADD wide 5000000000; LPUSH list x; BF.ADD filter x");
        let before = client.ok("GET k");
        for (line, cause) in [
            ("BM.IMPORT k ROARING32 HEX 0107000000", "would fit DORIS HEX or STARROCKS HEX"),
            ("BM.IMPORT k MERGE DORIS AQcAAAA=", "would fit DORIS BASE64"),
            ("BM.IMPORT k DORIS HEX 01070000", "cut short"),
            ("BM.IMPORT k DORIS BASE32 00", "BASE64"),
            ("BM.IMPORT k PARQUET 00", "JAVA64"),
            ("BM.IMPORT k PLAIN SPARSE DORIS HEX 00", "conflict"),
            ("BM.IMPORT k MERGE DORIS HEX 030000000001000000", "out of range for a plain string"),
            ("BM.IMPORT list MERGE DORIS HEX 0107000000", "WRONGTYPE"),
            ("BM.IMPORT filter MERGE DORIS HEX 00", "WRONGTYPE"),
            ("BM.EXPORT k DORIS BASE32", "BASE64"),
            ("BM.EXPORT wide CLICKHOUSE32", "export as CLICKHOUSE64"),
        ] {
            client.refuses(line, cause);
        }
        let signature = client.ok("GETRANGE wide 0 7").bytes().to_vec();
        let spelled = || (0..64).filter(|id| signature[*id as usize / 8] << (id % 8) >= 0x80);
        client.refuses(import("k", spelled()), "signature");
        assert_eq!(client.ok("GET k"), before);
        client.ok(import("k", spelled().skip(1)));
        client.refuses(import("k MERGE", spelled().take(1)), "signature");
        client.check(import("sparse", spelled()), spelled().count());
    });
}

#[test]
fn a_replica_reaches_the_same_bytes_whatever_its_settings() {
    on_each_server("", |primary, client| {
        let replica = primary.replica("");
        replica.client().ok("CONFIG SET bitmill.new-key-encoding plain bitmill.max-work 1");
        client.ok("LPUSH list x");
        for (key, wanted, ids, found) in [
            ("a", "", 0..5000, "sparse"),
            ("a", "MERGE PLAIN", 4999..5002, "sparse"),
            ("b", "PLAIN MERGE", 0..9, "plain"),
            ("b", "MERGE", 5..90, "plain"),
            ("b", "SPARSE", 3..7, "plain"),
            ("list", "", 1..3, "sparse"),
        ] {
            client.ok(import(&format!("{key} {wanted}"), ids.map(|n| n * 70_001)));
            assert_eq!(encoding(client, key), found, "{key} {wanted}");
        }
        client.ok("CONFIG SET bitmill.new-key-encoding auto");
        for (key, how, count) in [("merged", "MERGE", 2), ("replaced", "", 1)] {
            client.check(import(&format!("{key} {how}"), [1023]), 1);
            assert_eq!(encoding(client, key), "plain");
            client.check(import(&format!("{key} {how}"), [1024]), count);
            assert_eq!(encoding(client, key), "sparse");
        }
        client.setup("BM.IMPORT text JAVA64 HEX 0000000000; BM.IMPORT text DORIS BASE64 AQcAAAA=");
        client.setup("BM.ADD torn SPARSE EX 900 1 2; SETBIT torn 50000 1");
        client.check("BM.REPAIR torn", repaired(3, 1, 0));
        replica.catch_up_with(primary);
        assert!(replica.client().snapshot() == client.snapshot());
        replica.client().refuses("BM.REPAIR torn", "READONLY");
        replica.client().refuses(import("a MERGE", [1]), "READONLY");
    });
}

#[test]
fn a_write_that_changes_nothing_stays_quiet() {
    on_each_server("", |server, client| {
        client.setup("BM.ADD sparse EX 900 1..99 70000; BM.ADD plain PLAIN 1..99 70000");
        let (before, changes) = (client.snapshot(), client.stat("rdb_changes_since_last_save"));
        let mut watcher = server.client();
        watcher.setup("WATCH sparse plain missing; MULTI; PING");
        for key in ["sparse", "plain"] {
            for ids in [&[][..], &[70_000], &[1, 2, 3, 4, 5, 6, 7, 8, 9, 10]] {
                client.check(import(&format!("{key} MERGE"), ids.iter().copied()), 100);
            }
            client.check(format!("BM.REPAIR {key}"), repaired(100, 0, 0));
        }
        client.check(import("missing MERGE", []), 0);
        client.check(import("missing", []), 0);
        client.check("BM.REPAIR missing", "nil");
        assert_eq!(watcher.ok("EXEC").items().len(), 1);
        assert_eq!(client.stat("rdb_changes_since_last_save"), changes);
        assert!(client.snapshot() == before);
    });
}

#[test]
fn merging_into_a_large_key_needs_only_the_work_of_the_batch() {
    on_each_server("", |_, client| {
        client.ok(import("k", (1..=100_000).map(|n| n << 40)));
        client.ok("CONFIG SET bitmill.max-work 100000");
        client.check(import("k MERGE", [5, 1 << 40, 1 << 63]), 100_002);
    });
}

#[test]
fn a_repair_keeps_what_is_sound_and_counts_the_rest() {
    on_each_server("", |_, client| {
        client.setup("BM.ADD k EX 900 3 65536 65538 65540 65542 65544; BM.CONVERT k SPARSE");
        // The last two bytes are the end of the second container's array.
        let len: usize = client.ok("STRLEN k").number();
        client.ok(split(&format!("SETRANGE k {}", len - 2)).arg([0, 0]));
        client.setup("SETBIT k 9000 1; SETBIT k 2000000 1");
        client.refuses("BM.COUNT OR k", "damaged");
        client.check("BM.REPAIR k", repaired(3, 2, 1));
        client.check("BM.MEMBERS OR k", "[nil, [3, 9000, 2000000]]");
        client.check("BM.VERIFY k", "OK");
        assert!((1..=900).contains(&client.ok("TTL k").number()));

        client.setup("SETRANGE k 20 nonsense; BF.ADD filter x; LPUSH list x");
        let before = client.ok("GET k");
        client.refuses("BM.REPAIR k", "key 'k' is damaged: its header is beyond repair");
        assert_eq!(client.ok("GET k"), before);
        client.refuses("BM.REPAIR filter", "WRONGTYPE");
        client.refuses("BM.REPAIR list", "WRONGTYPE");
    });
}

#[test]
fn a_stock_bitop_of_sparse_keys_is_reported() {
    on_each_server("", |_, client| {
        client.setup("BM.ADD x1 1 2 3; BM.ADD x2 1 2 4; BITOP OR x3 x1 x2");
        for command in ["BM.VERIFY x3", "BM.MEMBERS OR x3", "BM.REPAIR x3"] {
            client.refuses(command, "key 'x3' is damaged");
        }
    });
}

#[test]
fn a_reader_may_export_but_neither_import_nor_repair() {
    on_each_server("", |_, client| {
        client.setup("BM.ADD k 7; ACL SETUSER reader on >secret %R~k +@all; AUTH reader secret");
        client.check("BM.EXPORT k DORIS HEX", r#""0107000000""#);
        for line in ["BM.EXPORT other DORIS", "BM.IMPORT k MERGE DORIS HEX 00", "BM.REPAIR k"] {
            client.refuses(line, "NOPERM");
        }
    });
}
