//! What operators do to a server while long reads run on it.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use bitmill_harness::{Reply, eventually, module_path, split};

use super::stage::{OPTIONS, Stage, on_each_stage};
use crate::model::{agrees, assert_agrees};
use crate::on_all_servers_at_once;

#[test]
fn slowlog_has_a_sliced_read_once_with_the_time_of_all_its_slices() {
    on_each_stage(|stage| {
        stage.client.setup("CONFIG SET slowlog-log-slower-than 0; SLOWLOG RESET");
        // The read is known to outlast the millisecond that the `PING` waits.
        let reply = stage.reply_despite("PING");
        let log = stage.client.ok("SLOWLOG GET -1");
        // The check of permissions is logged too, with other arguments.
        let is_ours = |entry: &&Reply| entry.items()[3].to_string().contains("u11(s)");
        let entries: Vec<_> = log.items().iter().filter(is_ours).collect();
        assert_eq!(entries.len(), 1, "{log}");
        assert!(entries[0].items()[2].number::<u64>() > 1000, "{}", entries[0]);
        assert_eq!(entries[0].items()[3].items().len(), stage.slow_read().0.len());
        stage.assert_right(&reply);
    });
}

#[test]
fn client_pause_loses_no_read() {
    on_each_stage(|stage| {
        stage.check_despite("CLIENT PAUSE 30 ALL");

        // Reads go on, and start, for as long as writes are paused.
        stage.check_despite("CLIENT PAUSE 1000000 WRITE");
        stage.check_slow_read();
        assert_eq!(stage.stat("sliced_reads"), 3);
    });
}

#[test]
fn a_failover_waits_for_no_read_and_leaves_none_behind() {
    on_each_stage(|old| {
        let replica = old.server.replica(OPTIONS);
        let (reader, _) = old.start_endless();
        replica.catch_up_with(old.server);
        let mut new = Stage::on_replica(&replica, old.server);
        let (_survivor, _) = new.start_endless();

        old.client.ok("FAILOVER");
        eventually("the roles swap", || new.client.info("role") == "master");
        old.server.catch_up_with(&replica);
        assert_eq!(new.stat("running_reads"), 1);
        // A server that becomes a replica sends its blocked clients away, or lets readers stay.
        assert_eq!(old.stat("running_reads"), old.client.stat("blocked_clients"));
        drop(reader);
        old.wait_until_running(0);
        old.check_slow_read();
        new.check_slow_read();
    });
}

/// The replica loads slowly, and turns its event loop after each key.
#[test]
fn a_replica_that_resyncs_never_answers_from_half_its_keys() {
    on_each_stage(|first| {
        let other = first.server.flavor.start(OPTIONS);
        let mut second = Stage::on(&other);
        second
            .days
            .range()
            .names()
            .iter()
            .for_each(|day| second.days.fill(&mut second.client, day));
        let (read, answers) = (first.slow_read(), [first.answer(), second.answer()]);
        let slowly = "--key-load-delay 5000 --loading-process-events-interval-bytes 1024";
        let replica = first
            .server
            .replica(&format!("{OPTIONS} {slowly} --rdbcompression no --bitmill.cache-bytes 0"));
        let mut client = replica.client();

        for (load, primary, now) in [("disabled", &other, 1), ("swapdb", first.server, 0)] {
            let is_done = AtomicBool::new(false);
            let keep_reading = || {
                let mut reader = replica.client();
                while !is_done.load(Relaxed) {
                    let reply = reader.run(read.clone());
                    // The server sends its blocked clients away when it takes a new primary.
                    if reply.is_error_about("UNBLOCKED") {
                        reader.reconnect();
                        continue;
                    }
                    let is_whole = answers.iter().any(|answer| agrees(&reply, answer));
                    assert!(is_whole || reply.is_error_about("LOADING"), "{load}: {reply}");
                }
            };
            std::thread::scope(|scope| {
                let _readers = [(); 3].map(|()| scope.spawn(keep_reading));
                eventually("reads run", || client.stat("bitmill_running_reads") > 1);
                client.ok(format!("CONFIG SET repl-diskless-load {load}"));
                client.ok(format!("REPLICAOF 127.0.0.1 {}", primary.port));
                replica.catch_up_with(primary);
                is_done.store(true, Relaxed);
            });
            assert_agrees(&read, &client.ok(read.clone()), &answers[now]);
        }
    });
}

#[test]
fn a_snapshot_is_taken_and_the_server_stops_while_reads_run() {
    on_all_servers_at_once(|flavor| {
        let mut server = flavor.start(OPTIONS);
        let mut stage = Stage::on(&server);
        stage.check_despite("BGSAVE");
        let (mut reader, _) = stage.start_endless();
        stage.client.send("SHUTDOWN NOSAVE");
        assert_eq!(reader.receive_unless_closed(), None);
        assert!(server.has_ended_cleanly(), "{}", server.log());
    });
}

#[test]
fn unloading_is_refused_until_the_reads_are_over() {
    on_each_stage(|stage| {
        let (reader, _) = stage.start_endless();
        stage.client.refuses("MODULE UNLOAD bitmill", "Error unloading module");
        stage.check_slow_read();
        drop(reader);
        stage.wait_until_running(0);
        eventually("the reader has left", || stage.client.stat("connected_clients") == 1);
        stage.client.ok("MODULE UNLOAD bitmill");

        // Nothing of the module may be called for these.
        stage.client.setup("SET k 1; DEL k; SWAPDB 0 1; SWAPDB 0 1; SELECT 1; FLUSHDB; SELECT 0");
        stage.client.ok(split("MODULE LOAD").arg(module_path()));
        stage.client.ok("CONFIG SET bitmill.slice-us 20");
        stage.check_despite(&format!("DEL {}", stage.days.range().name(0)));
    });
}

/// Redis 8.8 and Valkey die if a module listens for the keys that such a load replaces.
#[test]
fn a_snapshot_may_be_merged_into_keys_that_are_watched() {
    on_each_stage(|stage| {
        stage.check_slow_read();
        stage.client.check("DEBUG RELOAD MERGE NOFLUSH", "OK");
        // The module must be listening again.
        let day = stage.days.range().name(0);
        stage.check_despite(&format!("RENAME {} {day}", stage.days.range().name(1)));
        assert_eq!(stage.stat("restarted_reads"), 1);
    });
}
