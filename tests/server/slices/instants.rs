//! A reply is that of one instant, whatever happens to the keys meanwhile.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use bitmill_harness::{Client, Line, Reply, split};

use super::stage::{Stage, on_each_stage};
use crate::changes::{WAYS, apply};
use crate::model::agrees;

/// Each stage of the way comes in the middle of a read of its own.
fn interrupt_with(stage: &mut Stage, way: &str, is_first_read: bool) {
    stage.restore();
    for commands in stage.days.stages(&mut stage.client, way) {
        let Some(before) = stage.days.read_back(&mut stage.client) else {
            apply(&mut stage.client, &commands);
            continue;
        };
        if is_first_read {
            stage.reload_module();
        }
        stage.restore_ballast();
        let reply = stage.interrupt(&stage.slow_read(), &commands).receive();
        let after = stage.days.read_back(&mut stage.client);
        let is_later = match after {
            Some(after) => agrees(&reply, &stage.answer_on(&after)),
            None => reply.is_error_about("WRONGTYPE"),
        };
        assert!(is_later || agrees(&reply, &stage.answer_on(&before)), "{way} gave {reply}");
    }
}

#[test]
fn under_every_change_to_a_key_that_was_quiet() {
    on_each_stage(|stage| WAYS.iter().for_each(|way| interrupt_with(stage, way, true)));
}

#[test]
fn under_every_change_to_a_key_that_was_just_written() {
    on_each_stage(|stage| {
        // The module watches a key from its first long read on.
        stage.check_slow_read();
        for way in WAYS {
            for day in stage.days.range().names() {
                stage.days.fill(&mut stage.client, &day);
            }
            interrupt_with(stage, way, false);
        }
    });
}

fn at_once(client: &mut Client, read: &Line) -> Reply {
    client.pipeline(&[split("MULTI"), read.clone(), split("EXEC")])[2].items()[0].clone()
}

#[test]
fn every_kind_of_scan_is_sliced_and_sees_one_instant() {
    on_each_stage(|stage| {
        let noise = |stage: &mut Stage| {
            let mut block = vec![0; 100_003];
            stage.days.rng.fill(&mut block);
            block.repeat(120)
        };
        for key in ["k1", "k2"] {
            let bytes = noise(stage);
            stage.client.ok(split("SET").arg(key).arg(bytes));
        }
        stage.client.setup("BM.STORE thin SPARSE u2(k)=1 k1");
        let flip = ["BITOP NOT k1 k1", "BM.ADD thin 0..99 47000000..47000099"].map(split);
        for read in [
            "COUNT XOR k[1..2]",
            "MEMBERS u16(k)=7 k1",
            "SAMPLE 5 1 XOR k[1..2]",
            "COMPARE k1 k2",
            "BITCOUNT k1",
            "BITCOUNT k[1..2] 5 -5",
            "SERIES k k[1..2]",
            "RETENTION KEYS k[1..2] k[1..2]",
            "FUNNEL STRICT TIMES KEYS k[1..2] k[1..2]",
            "HISTOGRAM KEYS k[1..2]",
            "FIELDSTATS u8 k1",
            "FIELDCOUNTS u4 k1",
            "PERCENTILES u32 k1 10,50,99",
            "SPLIT 1 k2 FIELD u2 COUNT OR k1",
            "EXPORT k1 ROARING32",
            "EXPORT thin ROARING64",
            "VERIFY thin",
        ] {
            let read = split(&format!("BM.{read}"));
            let before = at_once(&mut stage.client, &read);
            stage.reload_module();
            let sliced = stage.stat("sliced_reads");
            let reply = stage.follow(&read, &flip).0.receive();
            assert_eq!(stage.stat("sliced_reads"), sliced + 1, "{read}");
            assert!(!reply.is_error(), "{read}gave {reply}");
            assert!(reply == before || reply == at_once(&mut stage.client, &read), "{read}");
            stage.client.ok("BM.REM thin 0..99 47000000..47000099");
        }
    });
}

#[test]
fn a_writer_that_never_pauses_does_not_starve_a_read() {
    on_each_stage(|stage| {
        let (days, is_done) = (stage.days.range().names(), AtomicBool::new(false));
        let size = stage.days.read_back(&mut stage.client).unwrap().union(&days).len();
        let (mut writer, count) =
            (stage.server.client(), format!("BM.COUNT {}", stage.slow_union()));
        let counts = std::thread::scope(|scope| {
            // Each turn adds two ids far apart, to the next day.
            scope.spawn(|| {
                for (turn, day) in (0..).zip(days.iter().cycle()) {
                    let (low, high) = (10_000 + turn, 2_000_000 + turn);
                    writer.ok(format!("BITFIELD {day} SET u1 {low} 1 SET u1 {high} 1"));
                    if is_done.load(Relaxed) || turn == 300_000 {
                        break;
                    }
                }
            });
            let counts = [(); 5].map(|()| stage.client.run(&count));
            is_done.store(true, Relaxed);
            counts.map(|count| count.number::<usize>() - size)
        });
        assert!(counts.is_sorted() && counts.iter().all(|added| added % 2 == 0), "{counts:?}");
        assert!(counts[4] < 600_000, "the reads ended only when the writer did");
    });
}

#[test]
fn a_read_keeps_to_its_own_database() {
    on_each_stage(|stage| {
        let answer = stage.answer();
        stage.client.setup("SWAPDB 0 3");
        let mut reader = stage.server.client();
        let replies = reader.pipeline(&[split("SELECT 3"), stage.slow_read(), split("DBSIZE")]);
        assert!(agrees(&replies[1], &answer), "{}", replies[1]);
        assert_eq!((replies[2].number(), stage.stat("sliced_reads")), (10, 1));
    });
}
