//! Which reads are sliced, and the settings that say how.

use bitmill_harness::{Client, Line, split};

use super::stage::{at_once, on_each_stage};

#[test]
fn transactions_scripts_and_tracking_clients_run_at_once() {
    on_each_stage(|stage| {
        let in_script = |client: &mut Client, line: Line| {
            let script = split("EVAL \"return redis.call(unpack(ARGV))\" 0");
            client.ok(line.0.iter().fold(script, Line::arg))
        };
        for run in [at_once, in_script] {
            let (read, store) = (stage.slow_read(), stage.slow_store("SNAPSHOT"));
            let reply = run(&mut stage.client, read);
            stage.assert_right(&reply);
            let reply = run(&mut stage.client, store);
            stage.assert_stored_right(&reply);
            run(&mut stage.client, split(&format!("BM.CONVERT {} SPARSE", stage.days.range())));
        }

        // Redis 7.0 cannot track a range, so the days are spelled out.
        let (range, mut cacher) = (stage.days.range().clone(), stage.server.resp3_client());
        let listed = stage.slow_union().replace(&range.to_string(), &range.names().join(" "));
        cacher.ok("CLIENT TRACKING ON");
        stage.assert_right(&cacher.ok(format!("BM.MEMBERS {}", listed.replace("days", "days..."))));

        assert_eq!((stage.stat("sliced_reads"), stage.stat("sliced_writes")), (0, 0));
    });
}

#[test]
fn hold_slices_nothing() {
    on_each_stage(|stage| {
        stage.client.ok("CONFIG SET bitmill.long-reads hold");
        stage.check_slow_read();
        assert_eq!(stage.stat("sliced_reads"), 0);
    });
}

#[test]
fn snapshot_starts_again_when_a_quiet_key_is_written() {
    on_each_stage(|stage| {
        let day = stage.days.range().name(3);
        stage.check_despite(&format!("SETBIT {day} 5000 1; SETBIT {day} 2390000 1"));
        let counts = ["sliced_reads", "restarted_reads", "held_reads"].map(|name| stage.stat(name));
        assert_eq!(counts, [1, 1, 0]);
    });
}

#[test]
fn live_never_starts_again_and_judges_each_id_at_one_instant() {
    on_each_stage(|stage| {
        stage.client.ok("CONFIG SET bitmill.long-reads live");
        let (range, moved) = (stage.days.range().clone(), "5000 1200000 2390000");
        let (first, last) = (range.name(0), range.name(8));
        stage.client.ok(format!("BM.ADD {last} {moved}"));
        // The ids are in the union at every instant, though never in the same key for long.
        for commands in [
            format!("BM.ADD {first} {moved}; BM.REM {last} {moved}"),
            format!("BM.CONVERT {range} SPARSE"),
            format!("RENAME {first} spare; RENAME {last} {first}; RENAME spare {last}"),
            format!("BM.CONVERT {range} PLAIN"),
            format!("SETBIT {first} 90000000 0"),
        ] {
            stage.check_despite(&commands);
        }
        let reply = stage.reply_despite(&format!("DEL {first}; RPUSH {first} x"));
        assert!(reply.is_error_about("WRONGTYPE"), "{reply}");
        assert_eq!((stage.stat("restarted_reads"), stage.stat("held_reads")), (0, 0));
    });
}

#[test]
fn a_sliced_read_may_do_more_work_than_a_held_one() {
    on_each_stage(|stage| {
        // An answer from the cache would take no work.
        stage.client.ok("CONFIG SET bitmill.cache-bytes 0");
        let count = format!("BM.COUNT {}", stage.slow_union());
        let (size, explained) = (stage.client.ok(&count), count.replace("COUNT", "EXPLAIN"));
        let work: u64 = stage.client.ok(explained).field("work").number();
        stage.client.ok(format!("CONFIG SET bitmill.max-work {}", work / 8));
        stage.client.check(&count, size);

        let replies = stage.client.pipeline(&["MULTI", &count, "EXEC"].map(split));
        assert!(replies[2].items()[0].is_error_about("bitmill.max-work"), "{}", replies[2]);
        stage.client.ok("CONFIG SET bitmill.long-reads hold");
        stage.client.refuses(&count, "bitmill.max-work");
        stage.client.ok("CONFIG SET bitmill.long-reads snapshot bitmill.sliced-work-factor 2");
        stage.client.refuses(&count, "bitmill.max-work");
    });
}

#[test]
fn settings_may_change_under_a_running_read() {
    on_each_stage(|stage| {
        for setting in
            ["threads 3", "threads 1", "cache-bytes 1mb", "job-bytes 0", "long-reads hold"]
        {
            stage.check_despite(&format!("CONFIG SET bitmill.{setting}"));
        }
    });
}

/// A missing key is the same as any other, so the live read's answer could pass for a later one's.
#[test]
fn what_a_live_read_saw_of_a_passing_key_is_not_kept() {
    on_each_stage(|stage| {
        let (day, count) = (stage.days.range().name(4), format!("BM.COUNT {}", stage.slow_union()));
        stage.client.ok(format!("DEL {day}"));
        let size = stage.client.ok(format!("BM.COUNT {}", stage.slow_union()));
        stage.client.ok("CONFIG SET bitmill.long-reads live");
        let write = split(&format!("SETBIT {day} 2390000 1"));
        assert!(!stage.interrupt(&split(&count), &[write]).receive().is_error());
        stage.client.ok(format!("DEL {day}"));
        for mode in ["live", "snapshot"] {
            stage.client.ok(format!("CONFIG SET bitmill.long-reads {mode}"));
            stage.client.check(&count, &size);
        }
    });
}
