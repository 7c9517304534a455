//! How long reads share the server, and what happens when their clients go.

use bitmill_harness::{Reply, eventually, split};

use super::stage::on_each_stage;

/// The most reads that run at a time.
const PLACES: u64 = 64;

#[test]
fn a_client_that_leaves_or_is_killed_cancels_its_read() {
    on_each_stage(|stage| {
        let ((leaver, _), (mut victim, id)) = (stage.start_endless(), stage.start_endless());
        stage.wait_until_running(2);
        drop(leaver);
        stage.wait_until_running(1);
        stage.client.check(format!("CLIENT KILL ID {id}"), 1);
        assert_eq!(victim.receive_unless_closed(), None);
        stage.wait_until_running(0);
        assert_eq!(stage.client.stat("blocked_clients"), 0);
    });
}

#[test]
fn client_unblock_ends_a_read_with_an_error() {
    on_each_stage(|stage| {
        for how in ["", "TIMEOUT", "ERROR"] {
            let (mut reader, id) = stage.start_endless();
            stage.client.check(format!("CLIENT UNBLOCK {id} {how}"), 1);
            let reply = reader.receive();
            assert!(reply.is_error_about("UNBLOCKED"), "{reply}");
            stage.wait_until_running(0);
            stage.assert_right(&reader.run(stage.slow_read()));
        }
    });
}

#[test]
fn shorter_reads_pass_longer_ones() {
    on_each_stage(|stage| {
        let _endless = [(); 3].map(|()| stage.start_endless());
        stage.client.check("BM.ADD small 1 2", 2);
        stage.client.check("BM.COUNT OR small", 2);
        assert_eq!(stage.stat("sliced_reads"), 3);

        stage.check_slow_read();
        assert_eq!((stage.stat("sliced_reads"), stage.stat("running_reads")), (4, 3));
    });
}

#[test]
fn reads_past_the_bound_wait_for_a_place_but_short_ones_do_not() {
    on_each_stage(|stage| {
        let mut endless: Vec<_> = (0..PLACES).map(|_| stage.start_endless()).collect();
        let (quitter, mut waiter) = (stage.start_endless(), stage.server.client());
        waiter.send(stage.slow_read());
        eventually("two reads wait", || stage.client.stat("blocked_clients") == PLACES + 2);
        assert_eq!(stage.stat("running_reads"), PLACES);
        stage.client.check("BM.ADD small 1 2", 2);
        stage.client.check("BM.COUNT OR small", 2);

        // A read that waits is cancelled like any other, and one that starts late sees later writes.
        drop(quitter);
        stage.days.fill(&mut stage.client, &stage.days.range().name(0));
        endless.truncate(2);
        stage.assert_right(&waiter.receive());
        stage.wait_until_running(2);
    });
}

#[test]
fn memory_comes_back_when_reads_end() {
    on_each_stage(|stage| {
        let mut cancel_some = || {
            let readers = [(); 2].map(|()| stage.start_endless());
            let commands = format!("SETBIT {} 5 1", stage.days.range().name(8));
            assert!(!stage.reply_despite(&commands).is_error());
            drop(readers);
            stage.wait_until_running(0);
            assert_eq!((stage.stat("job_bytes"), stage.stat("copied_bytes")), (0, 0));
            stage.client.stat("used_memory") + stage.stat("allocated_bytes")
                - stage.stat("cache_bytes")
        };
        let used = [(); 6].map(|()| cancel_some());
        assert!(used[5] < used[1] + 1_000_000, "{used:?}");
    });
}

#[test]
fn a_pipeline_keeps_its_order() {
    on_each_stage(|stage| {
        let count = split(&format!("BM.COUNT {}", stage.slow_union()));
        let write = split(&format!("SETBIT {} 1000000 1", stage.days.range().name(0)));
        let replies = stage.client.pipeline(&[count.clone(), write, count, split("PING")]);
        assert_eq!(replies[1..3], [0, replies[0].number::<i64>() + 1].map(Reply::Integer));
        assert_eq!((replies[3].text(), stage.stat("sliced_reads")), ("PONG".into(), 2));
    });
}

#[test]
fn a_sliced_reply_is_in_the_protocol_of_its_client() {
    on_each_stage(|stage| {
        let read = format!("BM.FIELDSTATS u8 {{d}}slow {}", stage.slow_union());
        let reply = stage.server.resp3_client().ok(read);
        assert!(matches!(reply, Reply::Map(_)), "{reply}");
        assert_eq!((reply.field("mean"), stage.stat("sliced_reads")), (&Reply::Double(85.0), 1));
    });
}
