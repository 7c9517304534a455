//! The cache beside long jobs and `maxmemory`: it holds nothing wrong, and costs no data.

use bitmill_harness::{Reply, split};

use super::stage::{FREEZE, OPTIONS, Stage, at_once, lines, on_each_stage};
use crate::model::agrees;
use crate::on_all_servers_at_once;

/// The bytes of keys that the server reads to answer.
fn bytes_read(stage: &mut Stage, request: &str) -> u64 {
    let before = stage.stat("bytes_scanned");
    stage.client.ok(request);
    stage.stat("bytes_scanned") - before
}

#[test]
fn a_count_that_is_repeated_reads_nothing_in_any_database() {
    on_each_stage(|stage| {
        let count = format!("BM.COUNT OR {}", stage.days.range());
        for (db, is_first) in [(0, true), (1, true), (0, false), (1, false), (0, false)] {
            stage.client.ok(format!("SELECT {db}"));
            stage.restore();
            assert_eq!(bytes_read(stage, &count) > 0, is_first, "database {db}");
        }
        assert_eq!(stage.stat("cache_hits"), 3);
    });
}

#[test]
fn the_cache_causes_no_eviction_and_no_refusal_and_serves_a_full_server() {
    /// Just under one of the allocator's sizes, so that the key takes no more than this.
    const NEW: u64 = (40 << 20) - 1000;
    on_each_stage(|stage| {
        stage.add_noise("k", 12, 1_000_000);
        for policy in ["allkeys-lru", "noeviction"] {
            stage.client.setup("DEL new; CONFIG SET maxmemory 0 bitmill.cache-bytes 0");
            stage.client.reconnect();
            let (room, used) = (NEW + 1_000_000, stage.client.stat("used_memory"));
            stage.client.ok(format!(
                "CONFIG SET maxmemory {} maxmemory-policy {policy} bitmill.cache-bytes 250mb",
                used + room
            ));
            for (first, name) in (1..=5).flat_map(|first| ["a", "b"].map(|name| (first, name))) {
                stage.client.ok(format!("BM.MEMBERS any({name}) k[{first}..{}]", first + 7));
                stage.client.ok(format!("BM.COUNT any({name})&~x k[{first}..{}] k1", first + 7));
            }
            let cached = stage.stat("cache_bytes");
            assert!((2_000_000..=(used + room) / 10).contains(&cached), "{cached}");

            // That leaves less room than the cache takes.
            stage.client.check(format!("BM.ADD new PLAIN {}", NEW * 8), 1);
            stage.client.check("SETBIT new 0 1", 0);
            assert_eq!(stage.client.stat("evicted_keys"), 0);
            assert!(bytes_read(stage, "BM.COUNT XOR k[1..12]") > 0);
            assert_eq!(bytes_read(stage, "BM.COUNT XOR k[1..12]"), 0);
            stage.forget_writes();
        }
    });
}

#[test]
fn a_transaction_is_not_charged_for_the_union_that_it_has_saved() {
    on_each_stage(|stage| {
        stage.add_noise("k", 12, 1_000_000);
        let count = |other: usize| {
            format!("BM.COUNT any(a)&~x k[1..12] {}", stage.days.range().name(other))
        };
        let counts = [0, 1, 2, 3, 4, 5].map(count);
        let work: u64 =
            stage.client.ok(counts[0].replace("COUNT", "EXPLAIN")).field("work").number();
        stage.client.ok(format!("CONFIG SET bitmill.max-work {}", work + 1000));
        for count in &counts {
            let reply = at_once(&mut stage.client, count);
            assert!(!reply.is_error(), "{reply}");
            stage.wait_until("running_saves", 0);
        }
        assert!(stage.stat("cache_bytes") >= 1_000_000);
    });
}

/// The key seems to be gone for a while and then comes back, with no event that says it changed.
#[test]
fn a_ttl_that_lapses_on_a_replica_during_a_live_read_leaves_no_wrong_answer() {
    on_all_servers_at_once(|flavor| {
        let primary = flavor.start(OPTIONS);
        let replica = primary.replica(&format!("{OPTIONS} --bitmill.long-reads live"));
        let (mut stage, mut writer) = (Stage::on_replica(&replica, &primary), primary.client());
        // This one runs its commands on the replica itself.
        let mut local = Stage::on(&replica);
        let day = stage.days.range().name(0);
        // On a loaded machine the TTL may lapse before the read starts, and then needs to be longer.
        let lapsed = [200, 1000, 5000, 25_000].into_iter().find_map(|milliseconds: u32| {
            stage.restore();
            let (read, answer) = (stage.slow_read(), stage.answer());
            stage.write(|_, client| client.ok(format!("PEXPIRE {day} {milliseconds}")));
            stage.client.ok(FREEZE);
            let is_kept = writer.ok(format!("PERSIST {day}")) == Reply::Integer(1);
            let wait = lines(&format!("DEBUG SLEEP {}", f64::from(milliseconds) / 1000.0));
            let reply = local.interrupt(&read, &wait).receive();
            stage.client.ok("CLIENT UNPAUSE");
            replica.catch_up_with(&primary);
            (is_kept && !agrees(&reply, &answer)).then_some(read)
        });
        let read = lapsed.expect("the read missed part of the key");
        for mode in ["live", "snapshot", "hold"] {
            stage.client.ok(split("CONFIG SET bitmill.long-reads").arg(mode));
            let reply = stage.client.ok(read.clone());
            stage.assert_right(&reply);
        }
    });
}
