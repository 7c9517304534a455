//! Values that a release stored still open, answer and take writes. Never change a fixture: add one
//! for each new version of a format.

use bitmill_harness::{Client, project_root, split};

use crate::bloom::count_flags;
use crate::number_keys::{every_kind, records};
use crate::on_each_server;

fn fixture(name: &str) -> Vec<u8> {
    std::fs::read(project_root().join("tests/fixtures").join(name)).unwrap()
}

/// It has every kind of container, two pages, spare room and abandoned blocks.
#[test]
fn sparse_version_1() {
    on_each_server("", |_, client| {
        client.ok(split("SET k").arg(fixture("sparse-1.bin")));
        let ids = [1, 5, u64::MAX]
            .into_iter()
            .chain((65_536..65_700).step_by(3))
            .chain(131_072..140_000)
            .chain((196_608..210_000).step_by(4))
            .chain((1..150).map(|high| high << 33));
        client.ok(split("BM.ADD expected").args(ids));
        client.check("BM.COUNT XOR k expected", 0);
        client.check("BM.BITCOUNT k", 12_483);
        client.check("BM.ADD k 2 65537 135000 150000 196609 9999999", 5);
        client.check("BM.VERIFY k", "OK");
    });
}

/// The ids 1, 2 and 3, packed tight and with the zero stamp of release 0.1.0.
#[test]
fn sparse_version_1_gets_a_stamp_when_it_is_converted() {
    on_each_server("", |_, client| {
        let unstamped = fixture("sparse-1-unstamped.bin");
        client.ok(split("SET k").arg(unstamped.clone()));
        client.setup("BM.VERIFY k; BM.CONVERT k SPARSE; BM.VERIFY k");
        client.check("BM.MEMBERS OR k", "[nil, [1, 2, 3]]");
        assert_ne!(client.ok("GET k").bytes()[18..20], unstamped[18..20]);
    });
}

/// A number key with two decimals, which was edited and so has a pool and abandoned blocks.
#[test]
fn sparse_version_2() {
    on_each_server("", |_, client| {
        client.ok(split("SET k").arg(fixture("sparse-2.bin")));
        assert!(client.ok("BM.EXPORT k NUMBERS").bytes() == records(2, every_kind()));
        client.check(
            "BM.NUMINCRBY k 5 1 327680 1 393217 2 500000 3",
            r#"["1.01", "-14.00", "2.01", "3.00"]"#,
        );
        client.check("BM.VERIFY k", "OK");
    });
}

/// `BF.RESERVE k 0.001 50`, then the items 0 to 399: sub-filters of one line and of two.
fn check_filter(client: &mut Client) {
    assert_eq!(count_flags(client, "BF.MEXISTS k", 0..400), 400);
    assert_eq!(count_flags(client, "BF.MEXISTS k", 400..1000), 0);
    client.check("BF.INFO k FILTERS", "[4]");
    assert_eq!(count_flags(client, "BF.MADD k", 400..1000), 600);
    client.check("BM.VERIFY k", "OK");
}

#[test]
fn bloom_version_1() {
    on_each_server("", |_, client| {
        client.ok(split("SET k").arg(fixture("bloom-1.bin")));
        check_filter(client);

        // Replicas size and hash for themselves, so that too must never drift.
        client.ok("BF.RESERVE again 0.001 50");
        count_flags(client, "BF.MADD again", 0..400);
        assert!(client.ok("GET again").bytes() == fixture("bloom-1.bin"));
    });
}

#[test]
fn dump_version_1() {
    on_each_server("", |_, client| {
        let body = fixture("dump-1-chunk.bin");
        client.ok(split("BF.LOADCHUNK k 1").arg(fixture("dump-1-manifest.bin")));
        client.ok(split("BF.LOADCHUNK k").args([body.len() + 1]).arg(body));
        check_filter(client);
    });
}

/// Fields and values on alternate lines. Id 1 was forgotten.
#[test]
fn dictionary_version_1() {
    on_each_server("", |_, client| {
        client.ok(split("HSET k").args(str::from_utf8(&fixture("dictionary-1.txt")).unwrap().lines()));
        client.check("BM.DICT.NAMES k 0 1 2", r##"["ada@example.com", nil, "#next"]"##);
        client.check("BM.DICT.ASSIGN k #next new ada@example.com", "[2, 3, 0]");
    });
}
