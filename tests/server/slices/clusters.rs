//! Long jobs in a cluster, whose slots move and whose nodes fail.

use bitmill_harness::{Cluster, Flavor, Reply, eventually};

use super::stage::{OPTIONS, Stage, lines};
use crate::model::agrees;
use crate::on_all_servers_at_once;

fn may_retry(reply: &Reply) -> bool {
    ["TRYAGAIN", "ASK", "MOVED"].iter().any(|code| reply.is_error_about(code))
}

/// A key that has left the node is not an empty one.
#[test]
fn a_slot_that_leaves_key_by_key_gives_no_undercount_and_keeps_no_result() {
    on_all_servers_at_once(|flavor| {
        let cluster = Cluster::start_with(flavor, 2, OPTIONS);
        let (slot, mut from) = cluster.home_of("{d}");
        for (job, moves_all) in [
            ("snapshot", false),
            ("snapshot", true),
            ("live", false),
            ("STORE", false),
            ("STORE", true),
            ("STORE SNAPSHOT", true),
        ] {
            let (mut stage, to) = (Stage::on(&cluster.nodes[from]), &cluster.nodes[1 - from]);
            let (answer, mut keys) = (stage.answer(), stage.days.range().names());
            keys.push("{d}slow".into());
            let (source, target) = (cluster.id(from), cluster.id(1 - from));
            to.client().ok(format!("CLUSTER SETSLOT {slot} IMPORTING {source}"));
            let mut commands = format!(
                "CLUSTER SETSLOT {slot} MIGRATING {target}; MIGRATE 127.0.0.1 {} \"\" 0 50000 KEYS {}",
                to.port,
                keys[..if moves_all { keys.len() } else { 1 }].join(" ")
            );
            if moves_all {
                commands += &format!("; CLUSTER SETSLOT {slot} NODE {target}");
            }
            if let Some(options) = job.strip_prefix("STORE") {
                let reply =
                    stage.interrupt(&stage.slow_store(options), &lines(&commands)).receive();
                assert!(may_retry(&reply), "{job}: {reply}");
                stage.assert_nothing_stored();
            } else {
                stage.client.ok(format!("CONFIG SET bitmill.long-reads {job}"));
                let reply = stage.reply_despite(&commands);
                assert!(may_retry(&reply) || agrees(&reply, &answer), "{job}: {reply}");
            }
            cluster.finish_migration(slot, from, 1 - from);
            from = 1 - from;
            cluster.wait_for_owner(slot, from);
        }
    });
}

#[test]
fn needs_redis8_no_store_lands_in_a_slot_that_has_left_at_once() {
    on_all_servers_at_once(|flavor| {
        if flavor == Flavor::System {
            return;
        }
        let cluster = Cluster::start_with(flavor, 2, OPTIONS);
        let (slot, from) = cluster.home_of("{d}");
        let mut stage = Stage::on(&cluster.nodes[from]);
        let (mut client, _) = stage.start_endless_with("BM.STORE {d}out", "");
        cluster.begin_atomic_migration(slot, from, 1 - from);
        cluster.wait_for_owner(slot, 1 - from);
        let reply = client.receive();
        assert!(may_retry(&reply), "{reply}");
        stage.assert_nothing_stored();
        cluster.nodes[1 - from].client().check("EXISTS {d}slow {d}out", 1);
    });
}

#[test]
fn a_cluster_that_is_down_takes_no_store_and_answers_the_reads_that_it_allows() {
    on_all_servers_at_once(|flavor| {
        let cluster = Cluster::start_with(flavor, 1, OPTIONS);
        let mut stage = Stage::on(&cluster.nodes[0]);
        stage.client.ok("CONFIG SET cluster-allow-reads-when-down yes");
        let (mut client, _) = stage.start_frozen(&stage.slow_store(""));
        stage.client.ok("CLUSTER DELSLOTS 0");
        eventually("the cluster is down", || {
            stage.client.ok("CLUSTER INFO").text().contains("cluster_state:fail")
        });
        stage.client.ok("CLIENT UNPAUSE");
        let reply = client.receive();
        assert!(reply.is_error_about("CLUSTERDOWN"), "{reply}");
        stage.assert_nothing_stored();

        // The server looks for blocked clients to send away this many times a second.
        stage.client.ok("CONFIG SET hz 500");
        (0..3).for_each(|_| stage.check_slow_read());
    });
}

#[test]
fn a_replica_answers_though_a_key_is_deleted_midway() {
    on_all_servers_at_once(|flavor| {
        let mut cluster = Cluster::start_with(flavor, 1, OPTIONS);
        let replica = cluster.add_replica(0);
        let mut stage = Stage::on_replica(&cluster.nodes[replica], &cluster.nodes[0]);
        stage.check_despite(&format!("DEL {}", stage.days.range().name(0)));
        assert_eq!(stage.stat("restarted_reads"), 1);

        stage.client.ok("CONFIG SET bitmill.long-reads live");
        let reply = stage.reply_despite(&format!("DEL {}", stage.days.range().name(1)));
        assert!(!reply.is_error(), "{reply}");
    });
}
