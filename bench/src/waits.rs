//! How long another client waits while reports run.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, Instant};

use bitmill_harness::{Client, Server};

use crate::job::{Job, integers};
use crate::measure::median;
use crate::table::{Figure, Table, Target};

/// A dashboard asks for its report again and again, until this much time has passed.
const DURATION: Duration = Duration::from_millis(700);

/// One bit of today's key. Its command, `SETBIT` or `BM.SETBIT`, lacks only the bit's value.
pub struct Toggle(pub String);

impl Toggle {
    pub fn set(&self, client: &mut Client, bit: bool) {
        client.ok(format!("{} {}", self.0, u8::from(bit)));
    }

    /// What `job` answers with the bit clear, and with it set.
    pub fn answers(&self, client: &mut Client, job: &Job) -> [Vec<i64>; 2] {
        [false, true].map(|bit| {
            self.set(client, bit);
            job.answer(client)
        })
    }
}

pub struct Waits {
    /// The median time of a report.
    pub report: Figure,
    pub p99: Figure,
    pub worst: Figure,
}

/// Runs `report` from each of `dashboards` clients, while another one flips `toggle` without
/// pause. Only the writes that overlap a report count. `is_right` judges each report's numbers.
pub fn while_writing(
    server: &Server,
    toggle: &Toggle,
    report: &str,
    dashboards: usize,
    is_right: impl Fn(&[i64]) -> bool,
) -> Waits {
    let (is_done, running, start) = (AtomicBool::new(false), AtomicUsize::new(0), Instant::now());
    let write = || {
        let (mut client, mut waits, mut bit) = (server.client(), Vec::new(), false);
        while !is_done.load(Relaxed) {
            let (was_running, sent) = (running.load(Relaxed) > 0, Instant::now());
            bit = !bit;
            toggle.set(&mut client, bit);
            if was_running || running.load(Relaxed) > 0 || sent.elapsed().as_millis() > 0 {
                waits.push(micros_since(sent));
            }
        }
        waits
    };
    let ask = || {
        let (mut client, mut runs) = (server.client(), Vec::new());
        while runs.is_empty() || start.elapsed() < DURATION {
            // The pause lets the writer get going, as it would have long before a real report.
            thread::sleep(Duration::from_millis(5));
            running.fetch_add(1, Relaxed);
            let (sent, reply) = (Instant::now(), client.ok(report));
            running.fetch_sub(1, Relaxed);
            runs.push((micros_since(sent), reply));
        }
        runs
    };
    let (mut waits, runs) = thread::scope(|scope| {
        let writer = scope.spawn(write);
        let askers: Vec<_> = (0..dashboards).map(|_| scope.spawn(ask)).collect();
        let runs: Vec<_> = askers.into_iter().map(|asker| asker.join()).collect();
        is_done.store(true, Relaxed);
        (writer.join().expect("every write succeeds"), runs)
    });
    let runs: Vec<_> = runs.into_iter().flat_map(|runs| runs.expect("reports succeed")).collect();
    assert!(runs.iter().all(|(_, reply)| is_right(&integers(reply))), "{report} answered wrongly");
    waits.sort_by(f64::total_cmp);
    Waits {
        report: median(runs.iter().map(|run| run.0).collect()),
        p99: Figure::Micros(waits[waits.len() * 99 / 100]),
        worst: Figure::Micros(waits[waits.len() - 1]),
    }
}

impl Waits {
    /// Prints both waits against the time of `one_report`. `slack` multiplies what they may be.
    pub fn print(&self, table: &mut Table, case: &str, one_report: Figure, slack: f64) {
        for (which, wait, share) in
            [("99th percentile", self.p99, 20.0), ("worst", self.worst, 4.0)]
        {
            let (case, target) =
                (format!("{case}: a write's wait, {which}"), Target::Gain(share / slack));
            table.row(&case, "One report", target, || [wait, one_report]);
        }
    }
}

/// The longest wait of a client that pings without rest while `job` runs.
pub fn longest_pause(server: &Server, job: &Job) -> f64 {
    let mut client = server.client();
    pings_during(server, || drop(job.run(&mut client))).pop().unwrap_or(0.0)
}

/// Each wait of a client that pings without rest during `work`, in microseconds, ascending.
pub fn pings_during(server: &Server, work: impl FnOnce() + Send) -> Vec<f64> {
    let (mut other, mut waits) = (server.client(), Vec::new());
    thread::scope(|scope| {
        let worker = scope.spawn(work);
        while waits.is_empty() || !worker.is_finished() {
            let sent = Instant::now();
            other.ok("PING");
            waits.push(micros_since(sent));
        }
    });
    waits.sort_by(f64::total_cmp);
    waits
}

fn micros_since(start: Instant) -> f64 {
    start.elapsed().as_secs_f64() * 1e6
}
