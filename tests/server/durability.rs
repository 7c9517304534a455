//! Replicas, the AOF and snapshots hold the same bytes and TTLs as the primary.

use bitmill_harness::{Client, Flavor, eventually, module_path, split};

use crate::on_each_server;
use crate::workload::Workload;

/// Settings under which a server would decide otherwise than the primary, or refuse.
const CONTRARY: &str = "--bitmill.new-key-encoding plain --bitmill.bf-error-rate 0.2 \
    --bitmill.bf-expansion-factor 0 --bitmill.bf-aliases no --bitmill.max-keys 1 \
    --bitmill.max-work 1 --bitmill.max-new-bytes 1 --bitmill.kernels words --bitmill.threads 1";

#[track_caller]
pub fn assert_same(a: &mut Client, b: &mut Client) {
    let (a, b) = (a.snapshot(), b.snapshot());
    let differing =
        a.iter().zip(&b).find(|(a, b)| a != b).map(|(a, _)| a.0.escape_ascii().to_string());
    assert_eq!((differing, a.len()), (None, b.len()));
}

pub fn wait_for_child(client: &mut Client) {
    let jobs = ["aof_rewrite_in_progress", "aof_rewrite_scheduled", "rdb_bgsave_in_progress"];
    eventually("the child ends", || jobs.iter().all(|job| client.stat(job) == 0));
}

fn replicate(rounds: u64) {
    on_each_server("--repl-backlog-size 200mb", |primary, client| {
        let mut workload = Workload::new(primary.client(), "", rounds);
        workload.write_at_random(100);
        let replica = primary.replica(CONTRARY);
        for round in 0..rounds {
            if round % 4 == 1 {
                client.ok("CLIENT KILL TYPE replica");
            }
            workload.write_at_random(60);
            replica.catch_up_with(primary);
            assert_same(client, &mut replica.client());
        }
        assert_eq!(client.stat("sync_full"), 1);
        assert!(client.stat("sync_partial_ok") > 0);
        // Propagating a command that is asked for its keys can crash Redis 8.8: see
        // `commands/replay.rs`. The number writes have movable keys, but are never asked.
        let stats = replica.client().ok("INFO commandstats").text();
        let names =
            stats.lines().filter_map(|line| line.strip_prefix("cmdstat_bm")?.split(':').next());
        for name in names.filter(|name| ![".numincrby", ".numset"].contains(name)) {
            assert!(
                !client.ok(format!("COMMAND INFO BM{name}")).to_string().contains("movablekeys")
            );
        }
        assert!(stats.contains("cmdstat_bm.replay"));

        client.setup("HSET h f v; BM.BITOP NOT h missing");
        replica.catch_up_with(primary);
        replica.client().check("EXISTS h", 0);
    });
}

#[test]
fn replicas_follow_full_and_partial_syncs() {
    replicate(12);
}

#[test]
fn long_replicas_follow_full_and_partial_syncs() {
    replicate(120);
}

fn replay(writes: usize) {
    for flavor in Flavor::installed() {
        for (seed, (preamble, rewrites)) in
            [("yes", false), ("yes", true), ("no", true)].into_iter().enumerate()
        {
            let options = format!(
                "--appendonly yes --appendfsync no --aof-use-rdb-preamble {preamble} \
                 --auto-aof-rewrite-percentage 0"
            );
            let mut server = flavor.start(&options);
            let mut workload = Workload::new(server.client(), "", seed as u64);
            let mut client = server.client();
            client.ok("BM.ADD wide 1 2 5 100 65536 1099511627776");
            workload.write_at_random(writes);
            if rewrites {
                client.ok("BGREWRITEAOF");
                wait_for_child(&mut client);
            }
            workload.write_at_random(writes);
            let before = client.snapshot();
            server.restart(&format!("{options} --loadmodule \"{}\" {CONTRARY}", module_path()));
            let mut client = server.client();
            assert!(client.snapshot() == before, "{flavor:?} {options}");
            client.ok("CONFIG SET bitmill.max-work 1gb");
            client.check("BM.MEMBERS OR wide", "[nil, [1, 2, 5, 100, 65536, 1099511627776]]");
        }
    }
}

#[test]
fn the_aof_replays_after_a_kill() {
    replay(200);
}

#[test]
fn long_the_aof_replays_after_a_kill() {
    replay(4000);
}

#[test]
fn a_snapshot_opens_without_the_module() {
    for flavor in Flavor::installed() {
        let mut server = flavor.start("");
        let mut client = server.client();
        Workload::new(server.client(), "", 0).write_at_random(300);
        client.setup("BM.ADD ids 7 70000; BF.ADD seen x; SAVE");
        let before = client.snapshot();
        server.restart("");
        let mut client = server.client();
        assert!(client.snapshot() == before);
        client.ok(split("MODULE LOAD").arg(module_path()));
        client.check("BM.BITCOUNT ids", 2);
        client.check("BF.EXISTS seen x", 1);
    }
}

#[test]
fn generic_commands_keep_every_encoding() {
    on_each_server("", |server, client| {
        let other = server.flavor.start("");
        for (create, ask, answer) in [
            ("SETBIT k 9 1", "BM.MEMBERS OR k", "[nil, [9]]"),
            ("BM.ADD k 9 1099511627776", "BM.MEMBERS OR k", "[nil, [9, 1099511627776]]"),
            ("BF.ADD k x", "BF.MEXISTS k x y", "[1, 0]"),
            ("BM.DICT.CREATE k; BM.DICT.ASSIGN k x", "BM.DICT.ASSIGN k y x", "[1, 0]"),
        ] {
            client.setup(&format!("FLUSHALL; {create}; COPY k copy; DEL k; RENAME copy k"));
            let dumped = client.ok("DUMP k");
            client.ok(split("RESTORE k 0").arg(dumped.bytes()).arg("REPLACE"));
            client.ok(format!("MIGRATE 127.0.0.1 {} k 0 5000 REPLACE", other.port));
            other.client().check(ask, answer);
        }
    });
}

/// Mixed load, snapshots, defragmentation and reloads, while the memory in use stays flat.
fn churn(rounds: u64) {
    on_each_server("", |server, client| {
        // A server whose allocator cannot defragment refuses this.
        let defrag = client.run(
            "CONFIG SET activedefrag yes active-defrag-ignore-bytes 1 \
            active-defrag-threshold-lower 0",
        );
        println!("active defrag: {defrag}");
        let mut used = Vec::new();
        for round in 0..rounds {
            client.ok("BGSAVE");
            let mut workload = Workload::new(server.client(), "", round % 3);
            workload.write_at_random(100);
            workload.read_at_random(10);
            drop(workload);
            wait_for_child(client);
            client.setup(
                "MODULE UNLOAD bitmill; FLUSHALL; SCRIPT FLUSH; CONFIG RESETSTAT; SLOWLOG RESET",
            );
            client.ok(split("MODULE LOAD").arg(module_path()));
            let all = client.stat("used_memory") + client.stat("bitmill_allocated_bytes");
            used.push(all - client.stat("mem_clients_normal"));
        }
        let (settled, last) =
            (used[3..6].iter().min().unwrap(), used[used.len() - 3..].iter().min().unwrap());
        println!("{} bytes more after {rounds} rounds", *last as i64 - *settled as i64);
        assert!(*last < settled + 100_000 + 1000 * rounds, "{used:?}");
    });
}

#[test]
fn memory_stays_flat() {
    churn(12);
}

#[test]
fn long_memory_stays_flat() {
    churn(150);
}
