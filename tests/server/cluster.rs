//! Ranges in a cluster: right answers or retryable errors, never an undercount.

use bitmill_harness::{Cluster, Flavor, eventually, split};

#[test]
fn ranges_need_a_hash_tag_and_are_refused_while_it_migrates() {
    for flavor in Flavor::installed() {
        let mut cluster = Cluster::start(flavor, 2);
        let (slot, from) = cluster.home_of("{7}");
        let replica = cluster.add_replica(from);
        let (mut source, mut target) =
            (cluster.nodes[from].client(), cluster.nodes[1 - from].client());
        source.setup("BM.ADD a:{7}:1 1; BM.ADD a:{7}:2 2; BM.ADD a:{7}:3 3; BF.ADD f:{7}:[1..2] x");
        for text in ["a:[1..3]", "a:{[1..3]}", "a:\\[1..3]"] {
            cluster.nodes[cluster.home_of(text).1]
                .client()
                .refuses(format!("BM.COUNT OR {text}"), "CROSSSLOT the keys of");
        }
        source.refuses("BM.COUNT OR a:{7}:[1..3] a:{8}:[1..3]", "CROSSSLOT");
        source.check("BM.COUNT OR a:{7}:[1..3]", 3);
        source.check(
            split("EVAL \"return redis.call('BM.COUNT', 'OR', KEYS[1])\" 1 a:{7}:[1..3]"),
            3,
        );
        source.check("BM.STORE out:{7} EX 500 \"atleast(1, days)\" a:{7}:[1..3]", 3);
        target.refuses("BM.HISTOGRAM KEYS a:{7}:[1..3]", "MOVED");

        cluster.nodes[replica].catch_up_with(&cluster.nodes[from]);
        let mut reader = cluster.nodes[replica].client();
        reader.ok("READONLY");
        reader.check("BM.COUNT \"any(days) & out\" a:{7}:[1..3] out:{7}", 3);
        reader.check("BF.EXISTS f:{7}:[1..2] x", 1);

        // A real key named like the range gets the command past the server's own check.
        source.ok("SET a:{7}:[1..3] decoy");
        cluster.begin_migration(slot, from, 1 - from);
        while cluster.migrate_key(slot, from, 1 - from) {
            for command in [
                "BM.COUNT OR a:{7}:[1..3]",
                "BM.BITCOUNT a:{7}:[1..3]",
                "BM.COUNT OR a:{7}:[1..3] out:{7}",
            ] {
                target.ok("ASKING");
                for reply in
                    [target.run(command), source.run(command)].map(|reply| reply.to_string())
                {
                    assert!(
                        reply == "3" || reply.contains("TRYAGAIN") || reply.contains("ASK "),
                        "{command} gave {reply}"
                    );
                }
            }
        }
        cluster.finish_migration(slot, from, 1 - from);
        target.check("BM.COUNT OR a:{7}:[1..3]", 3);
    }
}

#[test]
fn a_range_of_one_key_waits_for_that_key_to_migrate() {
    for flavor in Flavor::installed() {
        let cluster = Cluster::start(flavor, 2);
        let (slot, from) = cluster.home_of("{7}");
        let (mut source, mut target) =
            (cluster.nodes[from].client(), cluster.nodes[1 - from].client());
        source.ok("BM.ADD a{7}1 1");
        cluster.begin_migration(slot, from, 1 - from);
        let commands = [
            ("BM.GETBIT a{7}[1..1] 1", "1"),
            ("BM.COUNT OR a{7}[1..1]", "1"),
            ("BM.ADD a{7}[1..1] 2", "1"),
            ("BM.MARK 3 KEYS a{7}[1..1]", "[1]"),
        ];
        for (command, _) in commands {
            target.ok("ASKING");
            target.refuses(command, "TRYAGAIN");
        }
        assert!(cluster.migrate_key(slot, from, 1 - from));
        for (command, expected) in commands {
            let reply = source.run(command);
            assert!(reply.is_error_about("ASK ") || reply.is_error_about("TRYAGAIN"), "{reply}");
            target.ok("ASKING");
            target.check(command, expected);
        }
    }
}

#[test]
fn needs_redis8_an_atomic_migration_carries_the_writes_made_during_it() {
    for flavor in Flavor::installed().into_iter().filter(|&flavor| flavor != Flavor::System) {
        let cluster = Cluster::start(flavor, 2);
        let (slot, from) = cluster.home_of("{7}");
        let (mut source, mut target) =
            (cluster.nodes[from].client(), cluster.nodes[1 - from].client());
        // The snapshot is slow, and the target would refuse or misread these writes by itself.
        source.setup("BM.ADD a{7}1 1; BM.ADD a{7}2 2; CONFIG SET rdb-key-save-delay 1000000");
        target
            .ok("CONFIG SET bitmill.max-work 1 bitmill.max-keys 1 bitmill.new-key-encoding plain");
        if flavor == Flavor::Valkey {
            let id = target.ok("CLUSTER MYID").text();
            source.ok(format!("CLUSTER MIGRATESLOTS SLOTSRANGE {slot} {slot} NODE {id}"));
        } else {
            target.ok(format!("CLUSTER MIGRATION IMPORT {slot} {slot}"));
        }
        eventually("the snapshot starts", || source.stat("total_forks") > 0);
        source.setup("BM.ADD a{7}3 3; BM.STORE out{7}\\[1..2] any(days) a{7}[1..3]; BF.ADD f{7} x");
        source.setup("BM.DICTCREATE d{7}; BM.MARK ada DICT d{7} EX 9000 KEYS m{7}[today..] m{7}");
        source.setup("BM.NUMSET n{7} 1 5; BM.NUMINCRBY n{7} DICT d{7} EX 9000 NAMES ada 2");
        source.setup("BM.REM a{7}[1..3] 2; BM.CONVERT a{7}[1..2] PLAIN");
        source.check("BM.COUNT OR a{7}[1..3]", 2);
        let before = source.snapshot();

        eventually("the slot moves", || !target.run("EXISTS a{7}1").is_error());
        assert!(target.snapshot() == before, "{flavor:?}");
    }
}
