//! Long stores without pause, while their node fails over and their slot moves. Each store has a
//! key of its own, so at the end it can be seen to have happened just if its client was told so.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, Instant};

use bitmill_harness::{Cluster, Flavor, Reply, eventually};

use crate::slices::stage::{OPTIONS, Stage};

/// Why a node may turn a store away.
const REFUSALS: [&str; 6] = ["MOVED", "ASK", "TRYAGAIN", "UNBLOCKED", "READONLY", "CLUSTERDOWN"];

#[derive(Default)]
struct Progress {
    sent: AtomicUsize,
    stored: AtomicUsize,
    is_done: AtomicBool,
}

/// Stops the writers when the test ends, however it does.
struct Stop<'a>(&'a Progress);

impl Drop for Stop<'_> {
    fn drop(&mut self) {
        self.0.is_done.store(true, Relaxed);
    }
}

/// Gives each destination and its reply. After a refusal it tries the next node.
fn keep_storing(cluster: &Cluster, request: &str, progress: &Progress) -> Vec<(String, Reply)> {
    let mut outcomes = Vec::new();
    for mut client in cluster.nodes.iter().cycle().map(|node| node.client()) {
        loop {
            if progress.is_done.load(Relaxed) {
                return outcomes;
            }
            let dest = format!("{{d}}out:{}", progress.sent.fetch_add(1, Relaxed));
            let reply = client.run(format!("BM.STORE {dest} {request}"));
            outcomes.push((dest, reply.clone()));
            if reply.is_error() {
                assert!(REFUSALS.iter().any(|code| reply.is_error_about(code)), "{reply}");
                break;
            }
            progress.stored.fetch_add(1, Relaxed);
        }
        thread::sleep(Duration::from_millis(20));
    }
    unreachable!("a cluster has nodes")
}

/// Has `replica` take over from `primary`.
fn fail_over(cluster: &Cluster, slot: usize, primary: usize, replica: usize) {
    cluster.nodes[replica].client().ok("CLUSTER FAILOVER");
    cluster.wait_for_owner(slot, replica);
    cluster.nodes[primary].catch_up_with(&cluster.nodes[replica]);
}

/// Goes through at least one round of upheavals, and more until `time` is up.
pub fn run(flavor: Flavor, time: Duration) {
    let options =
        format!("{OPTIONS} --cluster-node-timeout 15000 --propagation-error-behavior panic");
    let mut cluster = Cluster::start_with(flavor, 2, &options);
    let (slot, home) = cluster.home_of("{d}");
    let (standby, away) = (cluster.add_replica(home), 1 - home);
    let mut stage = Stage::on(&cluster.nodes[home]);
    let (union, size) =
        (stage.slow_union(), stage.days_now().union(&stage.days.range().names()).len());
    // A primary votes only for a replica that it knows as one.
    eventually("all know the replica", || {
        cluster.nodes.iter().all(|node| node.client().ok("CLUSTER NODES").text().contains("slave"))
    });

    let (start, progress, cluster) = (Instant::now(), &Progress::default(), &cluster);
    let let_stores_run = |node: usize| {
        let (goal, mut client) = (progress.stored.load(Relaxed) + 2, cluster.nodes[node].client());
        eventually("stores end, and more run", || {
            progress.stored.load(Relaxed) >= goal && client.stat("bitmill_running_writes") > 0
        });
    };
    let (mut owner, mut standby, mut failed_over) = (home, standby, start);
    let outcomes = thread::scope(|scope| {
        let stop = Stop(progress);
        let writers = ["SPARSE", "SPARSE SNAPSHOT"].map(|options| {
            let request = format!("{options} {union}");
            scope.spawn(move || keep_storing(cluster, &request, progress))
        });
        for round in (0..).take_while(|&round| round == 0 || start.elapsed() < time) {
            // A primary votes only once in two node timeouts for the replicas of one primary.
            if round == 0 || failed_over.elapsed() > Duration::from_secs(31) {
                let_stores_run(owner);
                fail_over(cluster, slot, owner, standby);
                (owner, standby, failed_over) = (standby, owner, Instant::now());
            }
            for (from, to) in [(owner, away), (away, owner)] {
                let_stores_run(from);
                if to == away && flavor != Flavor::System {
                    cluster.begin_atomic_migration(slot, from, to);
                } else {
                    cluster.begin_migration(slot, from, to);
                    cluster.finish_migration(slot, from, to);
                }
                cluster.wait_for_owner(slot, to);
            }
        }
        let_stores_run(owner);
        drop(stop);
        writers.map(|writer| writer.join().unwrap()).concat()
    });

    cluster.nodes[standby].catch_up_with(&cluster.nodes[owner]);
    for mut client in [owner, standby].map(|node| cluster.nodes[node].client()) {
        client.ok("READONLY");
        for (dest, reply) in &outcomes {
            assert!(reply.is_error() || reply == &Reply::Integer(size as i64), "{dest}: {reply}");
            client.check(format!("BM.BITCOUNT {dest}"), if reply.is_error() { 0 } else { size });
        }
    }
    cluster.nodes[away].client().check("DBSIZE", 0);
    println!(
        "{flavor:?} in upheaval: {} of {} stores happened",
        progress.stored.load(Relaxed),
        outcomes.len()
    );
}
