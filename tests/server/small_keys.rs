//! Choosing the encoding of a new key: `PLAIN`, `SPARSE` and `bitmill.new-key-encoding auto`.

use bitmill_harness::{Client, Line, split};

use crate::on_each_server;

fn encoding_of(client: &mut Client, key: &str) -> String {
    client.ok(format!("BM.INFO {key}")).field("encoding").text()
}

/// An import of the one id into `k`.
fn import(client: &mut Client, options: &str, id: u64) -> Line {
    client.ok(format!("BM.STORE portable ids({id},{id})"));
    let bytes = client.ok("BM.EXPORT portable ROARING32");
    split(&format!("BM.IMPORT k {options} ROARING32")).arg(bytes.bytes())
}

#[test]
fn a_request_chooses_the_encoding_of_a_key_that_it_creates() {
    on_each_server("", |server, client| {
        let replica = server.replica("");
        client.ok("BM.DICTCREATE dict");
        for (wanted, other) in [("plain", "sparse"), ("sparse", "plain")] {
            client.ok(format!("CONFIG SET bitmill.new-key-encoding {other}"));
            let writes = |client: &mut Client, word: &str, id| {
                let mark = format!("BM.DICTMARK dict k {word} NAMES n{id}");
                [split(&format!("BM.ADD k {word} {id}")), split(&mark), import(client, word, id)]
            };
            let (creations, edits) = (writes(client, wanted, 5), writes(client, other, 6));
            for (creation, edit) in creations.into_iter().zip(edits) {
                client.ok("DEL k");
                for write in [creation, edit] {
                    client.ok(write);
                    assert_eq!(encoding_of(client, "k"), wanted);
                }
                replica.catch_up_with(server);
                assert!(replica.client().snapshot() == client.snapshot());
            }
        }
        client.refuses("BM.ADD k PLAIN SPARSE 1", "conflict");
    });
}

#[test]
fn under_auto_a_key_is_plain_until_a_write_takes_it_past_128_bytes() {
    on_each_server("--bitmill.new-key-encoding auto", |server, client| {
        let replica = server.replica("--bitmill.new-key-encoding plain");
        let writes = |client: &mut Client, id: u64| {
            [
                split(&format!("BM.SETBIT k {id} 1")),
                split(&format!("BM.ADD k {id}")),
                split(&format!("BM.BITFIELD k SET u2 {} 1", id - 1)),
                import(client, "MERGE", id),
            ]
        };
        for (start, id, encoding, members) in [
            ("PING", 1023, "plain", "[1023]"),
            ("PING", 1024, "sparse", "[1024]"),
            ("SETBIT k 3 1; EXPIRE k 500", 1023, "plain", "[3, 1023]"),
            ("SETBIT k 3 1; EXPIRE k 500", 4_000_000_000, "sparse", "[3, 4000000000]"),
            ("SETBIT k 1024 1", 9000, "plain", "[1024, 9000]"),
            ("BM.ADD k SPARSE 3", 9, "sparse", "[3, 9]"),
        ] {
            for write in writes(client, id) {
                client.setup(&format!("DEL k; {start}"));
                client.ok(write.clone());
                assert_eq!(encoding_of(client, "k"), encoding, "{start}; {write}");
                client.check("BM.MEMBERS OR k", format!("[nil, {members}]"));
                assert_eq!(client.ok("TTL k").number::<i64>() > 0, start.contains("EXPIRE"));
                replica.catch_up_with(server);
                assert!(replica.client().snapshot() == client.snapshot(), "{start}; {write}");
            }
        }
        client.setup("DEL k; SETBIT k 3 1; CONFIG SET bitmill.max-work 1");
        client.refuses("BM.ADD k 5000", "max-work");
        client.check("STRLEN k", 1);
    });
}

#[test]
fn under_auto_a_check_in_key_takes_no_more_memory_than_a_stock_one() {
    on_each_server("--bitmill.new-key-encoding auto", |_, client| {
        for day in (3..366).step_by(5) {
            client.setup(&format!("SETBIT stock {day} 1; BM.SETBIT small {day} 1"));
            let [stock, small] = ["stock", "small"]
                .map(|key| client.ok(format!("MEMORY USAGE {key}")).number::<f64>());
            assert!(small <= stock * 1.1, "day {day}: {small} bytes against {stock}");
        }
    });
}
