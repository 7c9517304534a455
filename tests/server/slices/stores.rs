//! What a store promises when it runs in slices.

use bitmill_harness::{Client, Reply, eventually, module_path, split};

use super::stage::{FREEZE, OPTIONS, OUT, Stage, at_once, lines, on_each_stage};
use crate::durability::assert_same;
use crate::{on_all_servers_at_once, on_each_server};

fn counts(stage: &mut Stage) -> [u64; 3] {
    ["sliced_writes", "restarted_writes", "held_writes"].map(|name| stage.stat(name))
}

#[test]
fn a_sliced_write_leaves_the_bytes_of_a_held_one() {
    on_each_stage(|stage| {
        stage.add_noise("k", 3, 2_000_000);
        stage.client.setup("BM.STORE s1 SPARSE u4(k)=1 k1; BM.STORE s2 SPARSE u4(k)=2 k2");
        for write in [
            "BM.STORE $ atleast(2,k) k[1..3]",
            "BM.STORE $ SNAPSHOT SPARSE a&~b k1 k2",
            "BM.STORE $ PLAIN OR s[1..2]",
            "BM.STORE $ XOR s1 s2 missing",
            "BM.STORE $ a&~b k1 k1",
            "BM.NUMSTORE $ count(k) k[1..2]",
            "BM.NUMSTORE $ SNAPSHOT count(k) k[1..3]",
            "BM.BITOP AND $ k[1..3]",
            "BM.BITOP NOT $ s1",
            "BM.BITOP XOR $ k1 k1",
        ] {
            stage.client.setup("DEL held sliced; RPUSH held x; RPUSH sliced x; EXPIRE sliced 9000");
            let reply = at_once(&mut stage.client, write.replace('$', "held"));
            let (sliced, value) = (stage.stat("sliced_writes"), stage.client.ok("GET held"));
            stage.client.check(write.replace('$', "sliced"), reply);
            assert_eq!(stage.stat("sliced_writes"), sliced + 1, "{write}");
            assert!(stage.client.ok("GET sliced") == value, "{write}");
            assert!(stage.client.ok("TTL sliced").number::<i64>() < 0, "{write}");
        }
    });
}

#[test]
fn a_write_to_a_destination_that_is_also_a_source_is_not_lost() {
    on_each_stage(|stage| {
        let day = stage.days.range().name(0);
        let store = stage.slow_union();
        let write = lines(&format!("BM.ADD {day} 1200000"));
        stage.interrupt(&split(&format!("BM.STORE {day} {store}")), &write).receive();
        stage.client.check(format!("GETBIT {day} 1200000"), 1);
        assert_eq!(counts(stage), [1, 1, 0]);
        stage.client.refuses(format!("BM.STORE {day} SNAPSHOT {store}"), "may not be a source");
    });
}

#[test]
fn snapshot_is_the_name_of_a_key_only_where_it_cannot_be_the_option() {
    on_each_server("", |_, client| {
        client.ok("BM.ADD k 1 2");
        for (rest, count) in
            [("SNAPSHOT ids(1,5)", 5), ("snapshot k", 2), ("SNAPSHOT a k", 2), ("snapshot or", 0)]
        {
            client.check(format!("BM.STORE d {rest}"), count);
        }
    });
}

#[test]
fn a_source_that_appears_midway_is_read() {
    on_each_stage(|stage| {
        let day = stage.days.range().name(4);
        stage.client.ok(format!("DEL {day}"));
        let write = lines(&format!("BITFIELD {day} SET u1 1200000 1"));
        let reply = stage.interrupt(&stage.slow_store(""), &write).receive();
        stage.assert_stored_right(&reply);
    });
}

/// Runs `test` while a client adds a pair of ids to the last day every millisecond. The server has
/// all the writes beforehand, so a loaded machine cannot leave a gap between them.
fn while_today_is_written(stage: &mut Stage, test: impl FnOnce(&mut Stage)) {
    let (day, mut writer) = (stage.days.range().name(8), stage.server.client());
    let id = writer.ok("CLIENT ID");
    let pair = |turn: u32| {
        let (low, high) = (10_000 + turn, 2_000_000 + turn);
        [format!("BITFIELD {day} SET u1 {low} 1 SET u1 {high} 1"), "BLPOP nothing 0.001".into()]
    };
    writer.send_all(&(0..20_000).flat_map(pair).map(Into::into).collect::<Vec<_>>());
    test(stage);
    stage.client.check(format!("CLIENT KILL ID {id}"), 1);
}

#[test]
fn a_store_whose_sources_keep_changing_runs_at_once_unless_it_is_a_snapshot() {
    on_each_stage(|stage| {
        let size = stage.days_now().union(&stage.days.range().names()).len();
        while_today_is_written(stage, |stage| {
            for options in ["SNAPSHOT", ""] {
                assert_eq!(stage.stat("held_writes"), 0);
                let count: usize = stage.client.ok(stage.slow_store(options)).number();
                assert_eq!((count - size) % 2, 0, "half of a write was stored");
                stage.client.check(format!("BM.COUNT OR {OUT}"), count);
            }
            assert_eq!(stage.stat("held_writes"), 1);

            stage.client.setup(&format!("DEL {OUT}; CONFIG SET bitmill.max-work 1mb"));
            stage.client.refuses(stage.slow_store(""), "or store a SNAPSHOT");
            stage.client.ok("CONFIG SET bitmill.job-bytes 1000");
            stage.client.refuses(stage.slow_store("SNAPSHOT"), "bitmill.job-bytes");
            stage.assert_nothing_stored();
        });
    });
}

#[test]
fn a_sliced_write_may_do_more_work_than_a_held_one() {
    on_each_stage(|stage| {
        let store = stage.slow_store("");
        stage.client.ok("CONFIG SET bitmill.max-work 1mb");
        assert!(at_once(&mut stage.client, store.clone()).is_error_about("bitmill.max-work"));
        let reply = stage.client.ok(store.clone());
        stage.assert_stored(&reply, &stage.days.read_back(&mut stage.server.client()).unwrap());
        stage.client.ok("CONFIG SET bitmill.sliced-work-factor 2");
        stage.client.refuses(store, "bitmill.max-work");
    });
}

#[test]
fn a_store_waits_out_a_pause_while_reads_go_on() {
    on_each_stage(|stage| {
        let (mut client, _) = stage.start_frozen(&stage.slow_store(""));
        // Had the store been taking turns with these, it would have ended.
        (0..3).for_each(|_| stage.check_slow_read());
        // Nor may it keep the memory that a read needs.
        stage.client.ok("CONFIG SET bitmill.job-bytes 0");
        stage.check_slow_read();
        stage.client.check(format!("EXISTS {OUT}"), 0);
        stage.client.ok("CLIENT UNPAUSE");
        stage.assert_stored_right(&client.receive());
    });
}

#[test]
fn a_store_happens_though_its_client_leaves_or_is_killed() {
    for options in ["", "--io-threads 3 --io-threads-do-reads yes"] {
        on_all_servers_at_once(|flavor| {
            let server = flavor.start(&format!("{OPTIONS} {options}"));
            let stage = &mut Stage::on(&server);
            for is_killed in [false, true] {
                stage.client.ok(format!("DEL {OUT}"));
                let (client, id) = stage.start_frozen(&stage.slow_store(""));
                if is_killed {
                    stage.client.check(format!("CLIENT KILL ID {id}"), 1);
                }
                drop(client);
                eventually("the client has gone", || stage.client.stat("blocked_clients") == 0);
                stage.client.refuses("MODULE UNLOAD bitmill", "Error unloading");
                stage.client.ok("CLIENT UNPAUSE");
                stage.wait_until("running_writes", 0);
                let reply = stage.client.ok(format!("BM.MEMBERS OR {OUT}"));
                stage.assert_right(&reply);
            }
        });
    }
}

#[test]
fn a_store_that_client_unblock_ends_has_not_happened() {
    on_each_stage(|stage| {
        for how in ["", "ERROR"] {
            let (mut client, id) = stage.start_frozen(&stage.slow_store(""));
            stage.client.setup(&format!("CLIENT UNBLOCK {id} {how}; CLIENT UNPAUSE"));
            let reply = client.receive();
            assert!(reply.is_error_about("UNBLOCKED"), "{reply}");
            stage.assert_nothing_stored();
            assert_eq!(stage.stat("job_bytes"), 0);
        }
    });
}

#[test]
fn a_store_that_is_refused_at_its_commit_has_not_happened() {
    on_each_stage(|stage| {
        for (setting, restored, cause) in [
            ("min-replicas-to-write 1", "min-replicas-to-write 0", "NOREPLICAS"),
            ("maxmemory 1mb", "maxmemory 0", "OOM"),
            ("bitmill.max-new-bytes 1000", "bitmill.max-new-bytes 1gb", "bitmill.max-new-bytes"),
        ] {
            let change = lines(&format!("CONFIG SET {setting}"));
            let reply = stage.interrupt(&stage.slow_store("PLAIN"), &change).receive();
            assert!(reply.is_error_about(cause), "{setting} gave {reply}");
            stage.assert_nothing_stored();
            stage.client.ok(format!("CONFIG SET {restored}"));
        }
    });
}

#[test]
fn no_store_lands_after_a_demotion() {
    on_all_servers_at_once(|flavor| {
        for (is_waited_for, is_read_only) in [(true, "yes"), (false, "yes"), (false, "no")] {
            let old = flavor.start(&format!("{OPTIONS} --replica-read-only {is_read_only}"));
            let (stage, new) = (&mut Stage::on(&old), old.replica(OPTIONS));
            let mut client =
                Some(stage.start_frozen(&stage.slow_store("")).0).filter(|_| is_waited_for);
            eventually("a client that left has gone", || {
                stage.client.stat("blocked_clients") == u64::from(is_waited_for)
            });
            new.client().ok("REPLICAOF NO ONE");
            stage.client.setup(&format!("REPLICAOF 127.0.0.1 {}; CLIENT UNPAUSE", new.port));
            if let Some(reply) = client.as_mut().map(Client::receive) {
                assert!(reply.is_error_about("UNBLOCKED"), "{reply}");
            }
            old.catch_up_with(&new);
            stage.assert_nothing_stored();
        }
    });
}

#[test]
fn replicas_and_the_aof_get_the_value_and_wait_covers_it() {
    on_all_servers_at_once(|flavor| {
        let options = format!("{OPTIONS} --appendonly yes --appendfsync always");
        let mut primary = flavor.start(&options);
        let replica = primary.replica(OPTIONS);
        let (mut stage, mut follower) = (Stage::on(&primary), replica.client());
        replica.catch_up_with(&primary);

        follower.ok(FREEZE);
        let replies = stage.client.pipeline(&[stage.slow_store("EX 9000"), split("WAIT 1 50")]);
        assert_eq!(replies[1], Reply::Integer(0), "WAIT counted a replica that lacks the value");
        follower.ok("CLIENT UNPAUSE");
        stage.client.check("WAIT 1 0", 1);
        assert!((8000..=9000).contains(&follower.ok(format!("TTL {OUT}")).number()));

        stage.add_noise("k", 2, 2_000_000);
        stage.client.setup(
            "BM.BITOP OR both k1 k2; EXPIRE k1 9000; BM.CONVERT k[1..2] SPARSE; SET none 1; \
             BM.STORE none a&~b both both",
        );
        assert_eq!(counts(&mut stage), [4, 0, 0]);
        replica.catch_up_with(&primary);
        assert_eq!(follower.stat("bitmill_bytes_scanned"), 0, "the replica did the work again");
        assert_same(&mut stage.client, &mut follower);

        let before = stage.client.snapshot();
        primary.restart(&format!("--loadmodule \"{}\" {options}", module_path()));
        assert!(primary.client().snapshot() == before);
    });
}

#[test]
fn a_store_is_announced_at_its_commit_as_a_held_one_is() {
    on_each_stage(|stage| {
        stage.client.setup("CONFIG SET notify-keyspace-events KA; SWAPDB 0 3; SELECT 3");
        let [mut listener, mut cacher] = [(); 2].map(|()| stage.server.resp3_client());
        listener.send("PSUBSCRIBE *out");
        listener.receive();
        listener.pushes();
        cacher.setup(&format!("SELECT 3; CLIENT TRACKING ON; GET {OUT}"));
        let (store, mut writer) = (stage.slow_store("EX 9000"), stage.server.client());
        writer.ok("SELECT 3");
        assert!(stage.race(&mut writer, &store, &lines(FREEZE), true));
        stage.client.ok(format!("WATCH {OUT}"));
        assert_eq!([listener.pushes(), cacher.pushes()].concat(), [""; 0]);

        stage.client.ok("CLIENT UNPAUSE");
        assert!(!writer.receive().is_error());
        assert_eq!(stage.client.pipeline(&lines("MULTI; PING; EXEC"))[2], Reply::Nil);
        assert_eq!(cacher.pushes(), [format!("[[\"{OUT}\"]]")]);
        let events = listener.pushes();
        at_once(&mut stage.client, store);
        assert!(events.len() == 2 && events[0].contains("@3__"), "{events:?}");
        assert_eq!(events, listener.pushes());
    });
}

#[test]
fn a_store_needs_the_permissions_of_its_own_command_and_keys_only() {
    on_each_stage(|stage| {
        let mut user = stage.server.client();
        user.setup("ACL SETUSER u on nopass +bm.store %R~{d}*; AUTH u any");
        user.refuses(stage.slow_store(""), "NOPERM");
        stage.client.ok(format!("ACL SETUSER u resetkeys %W~{OUT} %R~*..* %R~{{d}}slow"));
        user.refuses(stage.slow_store(""), "NOPERM");
        stage.assert_nothing_stored();

        stage.client.ok("ACL SETUSER u %R~{d}*");
        let mut admin = stage.server.client();
        admin.ok("ACL SETUSER default -set");
        stage.assert_stored_right(&user.ok(stage.slow_store("")));
        assert_eq!(counts(stage), [1, 0, 0]);
    });
}
