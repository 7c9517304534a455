//! The short soak and the long one.

use std::collections::BTreeMap;
use std::env;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, Instant};

use super::application::Application;
use super::deployment::Deployment;
use super::upheaval;
use crate::on_all_servers_at_once;

/// Hash tags, one for each application, whose slots are all in the lower half.
const TAGS: [&str; 3] = ["b", "c", "f"];
/// A command has up to three names, and a round may send it only once.
const LEAST_ROUNDS: usize = 3;

/// Tells the other threads to stop when this one fails.
struct Alarm<'a>(&'a AtomicBool);

impl Drop for Alarm<'_> {
    fn drop(&mut self) {
        self.0.fetch_or(thread::panicking(), Relaxed);
    }
}

/// Returns how often each command was sent.
fn drive(deployment: &Deployment, seed: u64, time: Duration) -> BTreeMap<String, u64> {
    let (start, has_failed) = (Instant::now(), AtomicBool::new(false));
    let run = |index: usize| {
        let _alarm = Alarm(&has_failed);
        let mut application = Application::new(deployment, TAGS[index], seed + index as u64);
        let goes_on = |round: &usize| *round < LEAST_ROUNDS || start.elapsed() < time;
        for round in (0..).take_while(|round| goes_on(round) && !has_failed.load(Relaxed)) {
            application.round(round % 12 == 4 * index);
        }
        application.work.sent
    };
    let mut sent = BTreeMap::new();
    thread::scope(|scope| {
        let threads: Vec<_> =
            (0..TAGS.len()).map(|index| scope.spawn(move || run(index))).collect();
        for (name, count) in threads.into_iter().flat_map(|thread| thread.join().unwrap()) {
            *sent.entry(name).or_default() += count;
        }
    });
    sent
}

fn soak(deployment: Deployment, time: Duration) {
    let seed = env::var("BITMILL_SOAK_SEED").map_or(0, |text| text.parse().expect("a seed"));
    let flavor = deployment.primary().flavor;
    let setting = if deployment.stranger().is_some() { "in a cluster" } else { "alone" };
    let sent = drive(&deployment, seed, time);

    let left_out: Vec<_> = sent.iter().filter(|(_, count)| **count == 0).collect();
    assert!(left_out.is_empty(), "the workload has no step for {left_out:?}");
    let mut client = deployment.primary().client();
    let evicted = client.stat("evicted_keys");
    let [reads, writes, restarted, reused] =
        ["sliced_reads", "sliced_writes", "restarted_reads", "cache_hits"]
            .map(|name| client.stat(&format!("bitmill_{name}")));
    let counts = format!(
        "{reads} sliced reads, {writes} sliced writes, {restarted} restarts, {reused} cache hits, \
         {evicted} evictions"
    );
    assert!(![evicted, reads, writes, reused].contains(&0), "{flavor:?} {setting}: {counts}");
    deployment.assert_all_copies_are_equal();
    let (replies, names) = (sent.values().sum::<u64>(), sent.len());
    println!("{flavor:?} {setting}: {replies} replies to {names} commands checked, {counts}");
}

#[test]
fn alone() {
    on_all_servers_at_once(|flavor| soak(Deployment::alone(flavor), Duration::from_secs(3)));
}

#[test]
fn in_a_cluster() {
    on_all_servers_at_once(|flavor| soak(Deployment::cluster(flavor), Duration::from_secs(3)));
}

#[test]
fn through_failovers_and_migrations() {
    on_all_servers_at_once(|flavor| upheaval::run(flavor, Duration::ZERO));
}

/// Each server spends a third of `BITMILL_SOAK_SECONDS` on each of the three.
#[test]
fn long_soak() {
    let seconds =
        env::var("BITMILL_SOAK_SECONDS").map_or(60, |text| text.parse().expect("seconds"));
    on_all_servers_at_once(|flavor| {
        let time = Duration::from_secs(seconds) / 3;
        for start in [Deployment::alone, Deployment::cluster] {
            soak(start(flavor), time);
        }
        upheaval::run(flavor, time);
    });
}
