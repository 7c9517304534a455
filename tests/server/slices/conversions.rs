//! `BM.CONVERT` in slices, one key after another.

use bitmill_harness::{Reply, split};

use super::stage::{Stage, at_once, lines, on_each_stage};

const CONVERT: &str = "BM.CONVERT k[1..8] SPARSE";

fn with_large_keys(test: impl Fn(&mut Stage) + Sync) {
    on_each_stage(|stage| {
        stage.add_noise("k", 8, 3_000_000);
        test(stage);
    });
}

fn converted(stage: &mut Stage) -> usize {
    let is_sparse =
        |info: Reply| matches!(info, Reply::Array(_)) && info.field("encoding").text() == "sparse";
    (1..=8).filter(|key| is_sparse(stage.client.run(format!("BM.INFO k{key}")))).count()
}

#[test]
fn no_write_is_lost_and_readers_cannot_tell() {
    with_large_keys(|stage| {
        let (count, add) = ("BM.SERIES k k[1..8]", "BM.ADD k$ 24000000;");
        stage.client.ok("EXPIRE k1 9000");
        let sizes = |series: Reply| -> Vec<u64> {
            series.items().iter().map(|row| row.items()[1].number()).collect()
        };
        let expected: Vec<_> = sizes(stage.client.ok(count)).iter().map(|size| size + 1).collect();
        let writes: String = (1..=8).map(|key| add.replace('$', &key.to_string())).collect();
        let mut client = stage.interrupt(&split(CONVERT), &lines(&format!("{writes} PING")));
        assert_eq!(sizes(stage.client.ok(count)), expected);
        assert_eq!(client.receive().field("keys"), &Reply::Integer(8));
        assert_eq!(sizes(at_once(&mut stage.client, count)), expected);
        assert_eq!(converted(stage), 8);
        assert!(stage.client.ok("TTL k1").number::<i64>() > 0);
    });
}

#[test]
fn a_key_that_would_come_out_the_same_is_not_written() {
    with_large_keys(|stage| {
        for target in ["SPARSE", "PLAIN", "SMALLEST"] {
            let convert = CONVERT.replace("SPARSE", target);
            let size = stage.client.ok(&convert).field("bytes-after").clone();
            let changes = stage.client.stat("rdb_changes_since_last_save");
            let reply = stage.client.ok(&convert);
            assert_eq!([reply.field("bytes-before"), reply.field("bytes-after")], [&size; 2]);
            assert_eq!(reply.field("keys"), &Reply::Integer(8));
            assert_eq!(stage.client.stat("rdb_changes_since_last_save"), changes, "{target}");
        }
        // Only SMALLEST must read a plain key to know that it should stay so.
        assert_eq!(stage.stat("sliced_writes"), 4);
    });
}

#[test]
fn every_key_is_checked_first_and_a_later_error_says_how_far_it_got() {
    with_large_keys(|stage| {
        stage.client.setup("RENAME k8 spare; RPUSH k8 x");
        stage.client.refuses(CONVERT, "WRONGTYPE");
        assert_eq!(converted(stage), 0);

        stage.client.ok("RENAME spare k8");
        let reply = stage.interrupt(&split(CONVERT), &lines("DEL k8; RPUSH k8 x")).receive();
        assert!(reply.to_string().starts_with("(error) WRONGTYPE"), "{reply}");
        assert!(reply.is_error_about("7 key(s) were converted, and 1 from 'k8' on"), "{reply}");
        assert_eq!(converted(stage), 7);
    });
}

#[test]
fn a_key_that_goes_midway_is_not_brought_back() {
    with_large_keys(|stage| {
        let reply = stage.interrupt(&split(CONVERT), &lines("DEL k1 k2 k8")).receive();
        assert!(!reply.is_error(), "{reply}");
        stage.client.check("EXISTS k1 k2 k8", 0);
        assert_eq!(converted(stage), 5);
    });
}

#[test]
fn client_unblock_stops_it_and_says_how_far_it_got() {
    with_large_keys(|stage| {
        stage.client.ok("SET k1 small");
        // The writes go on only for as long as the server takes to end the blocking read.
        let (mut client, id) = stage.start_frozen(&split(CONVERT));
        while converted(stage) == 0 {
            let step = "CLIENT UNPAUSE; XREAD BLOCK 1 STREAMS none $; CLIENT PAUSE 600000 WRITE";
            stage.client.pipeline(&lines(step));
        }
        stage.client.setup(&format!("CLIENT UNBLOCK {id}; CLIENT UNPAUSE"));
        let (reply, done) = (client.receive(), converted(stage));
        let progress =
            format!("{done} key(s) were converted, and {} from 'k{}'", 8 - done, done + 1);
        assert!(reply.is_error_about("UNBLOCKED") && reply.is_error_about(&progress), "{reply}");
        assert_eq!(stage.stat("running_writes"), 0);
    });
}

#[test]
fn many_small_sparse_days_are_stored_and_packed_in_slices() {
    on_each_stage(|stage| {
        stage.client.ok(split("BM.ADD d1").args((0..3000).map(|id| id * 331)));
        let copies: Vec<_> = (2..=730).map(|day| format!("COPY d1 d{day}").into()).collect();
        stage.client.pipeline(&copies);
        stage.client.check("BM.STORE loyal atleast(20,d) d[1..730]", 3000);
        let reply = stage.client.ok("BM.CONVERT d[1..730] PLAIN");
        assert_eq!(reply.field("keys"), &Reply::Integer(730));
        stage.client.ok("BM.CONVERT d[1..730] SMALLEST");
        let changes = stage.client.stat("rdb_changes_since_last_save");
        stage.client.ok("BM.CONVERT d[1..730] SMALLEST");
        assert_eq!(stage.client.stat("rdb_changes_since_last_save"), changes);
        assert_eq!((stage.stat("sliced_writes"), stage.stat("held_writes")), (3, 0));
    });
}
