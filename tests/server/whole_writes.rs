//! A write is all or nothing, is refused only for a true reason, and reaches a replica whole.

use bitmill_core::format::signature::{BLOOM_SIGNATURE, SPARSE_SIGNATURE};
use bitmill_harness::{Line, split};

use crate::{for_seeds, on_each_server};

/// The ids whose bits spell `bytes`, from byte `at` on.
fn ids_of(bytes: &[u8], at: usize) -> Vec<usize> {
    let bits = (0..bytes.len() * 8).filter(|bit| bytes[bit / 8] & 0x80 >> (bit % 8) != 0);
    bits.map(|bit| at * 8 + bit).collect()
}

#[test]
fn no_write_turns_plain_bytes_into_a_signature() {
    on_each_server("", |server, client| {
        let replica = server.replica("");
        let halves = [SPARSE_SIGNATURE, BLOOM_SIGNATURE].map(|whole| [(whole, 0), (whole, 8)]);
        for (whole, at) in halves.into_iter().flatten() {
            let half: [u8; 8] = whole[at..at + 8].try_into().unwrap();
            let (ids, number) = (ids_of(&half, at), i64::from_be_bytes(half));
            let spare = (at * 8..).find(|id| !ids.contains(id)).unwrap();
            client.setup("FLUSHALL; SET empty \"\"");
            client.ok(split("BM.ADD less PLAIN").args(&ids[1..]));
            client.ok(split("BM.ADD more PLAIN").args(&ids).args([spare]));
            client.ok(split("BM.ADD sparse").args(&ids));
            client.setup(&format!("SETBIT one {} 1; SETBIT out 1 1", ids[0]));
            let portable = client.ok("BM.EXPORT sparse ROARING32");
            let writes: [Line; 11] = [
                split(&format!("BM.BITFIELD empty SET i64 {} {number} SET i64 #2 5", at * 8)),
                split(&format!("BM.SETBIT less {} 1", ids[0])),
                split(&format!("BM.SETBIT more {spare} 0")),
                split(&format!("BM.ADD less {} 5000", ids[0])),
                split(&format!("BM.REM more {spare}")),
                split("BM.ADD new PLAIN").args(&ids),
                split("BM.BITOP OR out less one"),
                split("BM.STORE less OR less one"),
                split("BM.CONVERT sparse PLAIN"),
                split("BM.IMPORT out ROARING32").arg(portable.bytes()),
                split("BM.IMPORT one MERGE ROARING32").arg(portable.bytes()),
            ];
            let before = client.snapshot();
            writes.into_iter().for_each(|write| client.refuses(write, "signature"));
            assert!(client.snapshot() == before);

            client.ok("BM.CONVERT sparse SMALLEST");
            client.check("BM.BITCOUNT sparse", ids.len());
            replica.catch_up_with(server);
            assert!(replica.client().snapshot() == client.snapshot());
        }
    });
}

#[test]
fn a_removal_that_meets_a_damaged_key_changes_no_key() {
    for_seeds(6, |client, rng| {
        client.ok(split("BM.ADD sound 7 200000..200900").args((0..9000).map(|n| n * 14)));
        client.ok(split("BM.ADD sound").args((1..200u64).map(|n| n << 33)));
        let (sound, mut refused) = (client.ok("GET sound").bytes().to_vec(), 0);
        for _ in 0..150 {
            let mut damaged = sound.clone();
            let directory = if rng.bool() { 64..160 } else { damaged.len() - 4000..damaged.len() };
            for _ in 0..rng.u8(1..40) {
                damaged[rng.usize(directory.clone())] ^= 1 << rng.u8(..8);
            }
            client.ok(split("MSET k1").arg(&sound).arg("k2").arg(&damaged));
            let first = rng.u64(..70_000);
            let ids = [format!("7 {first}..{}", first + rng.u64(..140_000)), "7 8589934592".into()];
            for removal in ids.map(|ids| format!("BM.REM k[1..2] {ids} {}", rng.u64(1..200) << 33))
            {
                client.ok(split("SET k1").arg(&sound));
                let (before, reply) = (client.snapshot(), client.run(&*removal));
                if reply.is_error() {
                    assert!(reply.is_error_about("key 'k2' is damaged"), "{reply}");
                    assert!(client.snapshot() == before, "{removal}: {reply}");
                    refused += 1;
                }
            }
        }
        assert!(refused > 0);
    });
}

#[test]
fn a_server_that_evicts_takes_any_write_that_could_fit() {
    on_each_server("--maxmemory 20mb --maxmemory-policy allkeys-lru", |_, client| {
        let fill = |client: &mut bitmill_harness::Client, round| {
            (0..300).for_each(|n| _ = client.ok(format!("SETRANGE filler{round}:{n} 100000 x")));
        };
        for (round, write) in [
            "BM.BFRESERVE b 0.001 1000000",
            "BM.ADD k PLAIN 8000000",
            "BM.STORE out PLAIN ids(0,8000000)",
            "BF.INSERT grows CAPACITY 100 EXPANSION 8000 ITEMS x",
        ]
        .into_iter()
        .enumerate()
        {
            fill(client, round);
            client.ok(write);
        }
        let flags =
            client.ok(split("BF.INSERT grows CAPACITY 100 EXPANSION 8000 ITEMS").args(0..200));
        assert!(flags.items().iter().all(|flag| !flag.is_error()), "{flags}");
        assert!(client.stat("evicted_keys") > 0);
        client.refuses("BM.ADD huge PLAIN 800000000", "OOM");
    });
}

#[test]
fn a_replica_that_is_out_of_memory_follows_a_removal() {
    on_each_server("", |server, client| {
        let replica = server.replica("--replica-ignore-maxmemory no");
        client.ok("BM.ADD k 1 2");
        replica.catch_up_with(server);
        replica.client().ok("CONFIG SET maxmemory 1");
        client.ok("BM.REM k 1");
        replica.catch_up_with(server);
        replica.client().check("BM.BITCOUNT k", 1);
    });
}

#[test]
fn a_conversion_is_refused_for_its_true_reason_before_any_work() {
    on_each_server("", |_, client| {
        client.ok(split("BM.ADD thin PLAIN").args((0..4000).map(|n| n * 1000)));
        client.ok("CONFIG SET bitmill.max-new-bytes 2000");
        client.refuses("BM.CONVERT thin SMALLEST", "max-new-bytes");

        // Each key grows by little, but the new values together pass the limit.
        client.ok("CONFIG SET bitmill.max-new-bytes 1gb");
        for day in 1..=9 {
            client.ok(split(&format!("SET d{day}")).arg([0x55; 100_000]));
        }
        client.setup("BM.CONVERT d[1..9] SPARSE; CONFIG SET bitmill.max-new-bytes 500000");
        let scanned = client.stat("bitmill_bytes_scanned");
        client.refuses("BM.CONVERT d[1..9] PLAIN", "needs 900000 new bytes");
        assert_eq!(client.stat("bitmill_bytes_scanned"), scanned);
    });
}
