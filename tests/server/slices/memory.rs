//! Jobs share one bound of memory, in their order of arrival, and never cost the server a key.

use bitmill_harness::{Line, Reply, split};

use super::stage::{Stage, at_once, lines, on_each_stage};
use crate::changes::LEN;

/// A job copies a key before it starts, if that was read and then written.
fn make_hot(stage: &mut Stage, keys: &[String]) {
    stage.client.ok(split("BM.COUNT XOR").args(keys));
    for key in keys {
        stage.client.ok(format!("BITFIELD {key} INCRBY u8 0 1"));
    }
}

/// Sets `maxmemory` to what the server holds and `room`. A key of 60 MB leaves jobs their share.
fn leave_room(stage: &mut Stage, room: u64, policy: &str) {
    stage.client.ok("SETRANGE padding 60000000 x");
    let most = stage.client.stat("used_memory") + room;
    stage.client.ok(format!("CONFIG SET maxmemory {most} maxmemory-policy {policy}"));
}

#[test]
fn two_reads_whose_copies_do_not_fit_together_both_end() {
    on_each_stage(|stage| {
        stage.add_noise("a", 1, 8_000_000);
        stage.add_noise("b", 1, 4_000_000);
        let reads = lines("BM.PERCENTILES u32 a1 50; BM.PERCENTILES u16 b1 50");
        stage.client.ok("CONFIG SET bitmill.job-bytes 10000000");
        make_hot(stage, &["a1".into(), "b1".into()]);
        let reply = stage.interrupt(&reads[0], &reads[1..]).receive();
        assert_eq!(stage.stat("held_reads"), 0);
        stage.forget_writes();
        assert_eq!(reply, at_once(&mut stage.client, reads[0].clone()));
        assert_eq!(stage.stat("job_bytes"), 0);
    });
}

#[test]
fn a_large_job_is_not_passed_by_small_ones_that_would_fit() {
    on_each_stage(|stage| {
        stage.add_noise("k", 1, 8_000_000);
        let (first, _) = stage.start_endless();
        stage.client.ok("CONFIG SET bitmill.job-bytes 4mb");
        // The store needs 8 MB, so it may run only alone.
        let (mut large, _) = stage.start("BM.BITOP NOT out k1");
        let _later = [(); 15].map(|()| stage.start_endless());
        assert_eq!((stage.stat("waiting_writes"), stage.stat("waiting_reads")), (1, 15));
        drop(first);
        assert_eq!(large.receive(), Reply::Integer(8_000_000));
    });
}

#[test]
fn copies_cost_no_write_on_a_server_that_is_nearly_full() {
    on_each_stage(|stage| {
        let (days, room) = (stage.days.range().clone(), 1_500_000);
        let _readers = [(); 10].map(|()| stage.start_endless_with("BM.COUNT", &days.to_string()));
        // The readers' own memory is to be no limit here.
        stage.client.ok("SETRANGE more 300000000 x");
        leave_room(stage, room, "noeviction");
        for day in days.names() {
            stage.client.check(format!("BM.SETBIT {day} 1200000 1"), 0);
        }
        assert_eq!(stage.stat("copied_bytes"), 9 * LEN, "the readers share one copy of each day");
        stage.client.check("SETBIT new 4000000 1", 0);
        assert_eq!(stage.stat("restarted_reads"), 0);
    });
}

#[test]
fn reads_of_many_operands_wait_for_room_and_evict_nothing() {
    on_each_stage(|stage| {
        let keys = vec![stage.days.range().to_string(); 300].join(" ");
        let start = |stage: &mut Stage| stage.start_endless_with("BM.COUNT", &keys).0;
        let mut readers = vec![start(stage)];
        let (bound, one) = (stage.stat("job_bytes") * 3 / 2, stage.stat("allocated_bytes"));
        stage.client.ok(format!("CONFIG SET bitmill.job-bytes {bound}"));
        leave_room(stage, 5_000_000, "allkeys-lru");
        readers.extend((0..9).map(|_| start(stage)));
        assert_eq!((stage.stat("running_reads"), stage.stat("waiting_reads")), (1, 9));
        assert!(stage.stat("allocated_bytes") < 3 * one, "a read that waits holds its plan");
        assert_eq!(stage.client.stat("evicted_keys"), 0);
    });
}

#[test]
fn the_replies_of_many_exports_keep_to_the_bound() {
    const KEY: u64 = 2_000_000;
    on_each_stage(|stage| {
        stage.add_noise("k", 1, KEY as usize);
        stage.client.ok("CONFIG SET bitmill.job-bytes 0");
        let (first, _) = stage.start_endless();
        let clients = [(); 20].map(|()| stage.start("BM.EXPORT k1 ROARING32").0);
        assert_eq!(stage.stat("waiting_reads"), 20);
        stage.client.ok(format!("CONFIG SET bitmill.job-bytes {}", 5 * KEY));
        let before = stage.stat("peak_allocated_bytes");
        drop(first);
        let replies = clients.map(|mut client| client.receive());
        assert!(replies.iter().all(|reply| reply.bytes() == replies[0].bytes()));
        assert!(stage.stat("peak_allocated_bytes") <= before + 6 * KEY);
        assert_eq!(stage.stat("job_bytes_limit"), 5 * KEY);
    });
}

#[test]
fn a_key_that_is_named_twice_is_copied_once() {
    on_each_stage(|stage| {
        stage.add_noise("k", 12, 1_000_000);
        let read = split("BM.RETENTION KEYS k[1..12] k[1..12]");
        let before = at_once(&mut stage.client, read.clone());
        stage
            .client
            .ok("CONFIG SET bitmill.job-bytes 20000000 bitmill.max-work 1mb bitmill.cache-bytes 0");
        // The first change makes it start again, with every key to copy.
        let change: Vec<_> = (1..=12).map(|key| format!("SETRANGE k{key} 0 abc").into()).collect();
        let mut client = stage.server.client();
        assert!(stage.race(&mut client, &read, &change, false));
        let reply = client.receive();
        assert_eq!(stage.stat("restarted_reads"), 1);
        stage.client.ok("CONFIG SET bitmill.max-work 16gb");
        assert!(reply != before && reply == at_once(&mut stage.client, read), "{reply}");
    });
}

#[test]
fn a_write_that_changes_nothing_makes_no_copy() {
    on_each_stage(|stage| {
        stage.client.setup(
            "BM.ADD plain PLAIN 7 70000; BM.ADD sparse SPARSE 7 70000; BM.NUMSET amounts 7 5 70000 5",
        );
        let ids = stage.client.ok("BM.EXPORT plain ROARING32");
        let _reader = stage.start_endless_with("BM.COUNT", "plain sparse amounts");
        let mut check = |write: Line| {
            stage.client.ok(write.clone());
            assert_eq!(stage.stat("copied_bytes"), 0, "{write}");
        };
        for key in ["plain", "sparse"] {
            let writes = "BM.SETBIT $ 5 0; BM.SETBIT $ 7 1; BM.ADD $ 7 70000; BM.REM $ 5 100..200; \
                BM.MARK 7 KEYS $; BM.BITFIELD $ SET u8 0 1 INCRBY u8 8 0";
            lines(&writes.replace('$', key)).into_iter().for_each(&mut check);
            check(split(&format!("BM.IMPORT {key} MERGE ROARING32")).arg(ids.bytes()));
        }
        let writes = "BM.NUMSET amounts 7 5; BM.NUMINCRBY amounts 7 0; BM.REM amounts 8; BM.CONVERT plain PLAIN";
        lines(writes).into_iter().for_each(check);

        stage.client.check("BM.SETBIT plain 5 1", 0);
        assert_eq!(stage.stat("copied_bytes"), 70_000 / 8 + 1);
    });
}
