//! A reply is that of one instant, whatever happens to the keys meanwhile.

use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use bitmill_harness::{project_root, split};

use super::stage::{at_once, on_each_stage};
use crate::model::agrees;
use crate::{on_each_server, output_of};

#[test]
fn every_kind_of_scan_is_sliced_and_sees_one_instant() {
    on_each_stage(|stage| {
        stage.add_noise("k", 2, 12_000_000);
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
            // A quick read may end within a millisecond, but not before its first turn.
            let has_raced = [true, false].into_iter().any(|is_late| {
                let (before, mut reader) =
                    (at_once(&mut stage.client, read.clone()), stage.server.client());
                stage.forget_writes();
                let was_running = stage.race(&mut reader, &read, &flip, is_late);
                let reply = reader.receive();
                assert!(!reply.is_error(), "{read}gave {reply}");
                assert!(
                    reply == before || reply == at_once(&mut stage.client, read.clone()),
                    "{read}"
                );
                stage.client.ok("BM.REM thin 0..99 47000000..47000099");
                was_running
            });
            assert!(has_raced, "{read}was not sliced");
        }
    });
}

#[test]
fn a_writer_that_never_pauses_does_not_starve_a_read() {
    on_each_stage(|stage| {
        let (days, is_done) = (stage.days.range().names(), AtomicBool::new(false));
        let size = stage.days_now().union(&days).len();
        let mut writer = stage.server.client();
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
            let counts =
                [(); 5].map(|()| stage.client.run(format!("BM.COUNT {}", stage.slow_union())));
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

#[test]
fn flushing_or_swapping_other_databases_disturbs_neither_a_read_nor_the_cache() {
    on_each_stage(|stage| {
        let count = format!("BM.COUNT OR {}", stage.days.range());
        let size = stage.client.ok(&count);
        stage.check_despite("SELECT 1; SET k 1; FLUSHDB ASYNC; SWAPDB 1 2; FLUSHDB");
        assert_eq!((stage.stat("restarted_reads"), stage.stat("held_reads")), (0, 0));
        let scanned = stage.stat("bytes_scanned");
        stage.client.check(&count, size);
        assert_eq!(stage.stat("bytes_scanned"), scanned);
    });
}

/// The other module replaces `lent` when `brief` is found to have expired, just after `lent` was found.
#[test]
fn a_write_by_another_module_during_an_expiry_frees_no_bytes_that_are_being_read() {
    let folder = tempfile::tempdir().unwrap();
    let (source, library) =
        (project_root().join("tests/modules/meddler.c"), folder.path().join("meddler.so"));
    output_of(Command::new("cc").args(["-shared", "-fPIC", "-o"]).arg(&library).arg(source));
    on_each_server(&format!("--loadmodule \"{}\"", library.display()), |_, client| {
        client.ok("DEBUG SET-ACTIVE-EXPIRE 0");
        for (request, reply) in [("BM.COUNT OR", 3), ("BM.STORE out OR", 3), ("BM.BITOP OR out", 1)]
        {
            client.ok(split("SET lent").arg(vec![0xff; 3_000_000]));
            client.setup("SET brief 1 PX 1; DEBUG SLEEP 0.003");
            client.check(format!("{request} lent brief"), reply);
            client.check("GET lent", "\"a\"");
        }
    });
}
