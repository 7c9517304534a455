//! Time inside the server, memory, and the pause that other clients see.

use std::collections::BTreeSet;
use std::fs;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Instant;

use bitmill_harness::{Client, Line, Reply, Server, split};

use crate::table::Figure;

/// Runs `lines`, and returns the microseconds that `INFO commandstats` gives them, and the replies.
pub fn timed(client: &mut Client, lines: &[Line]) -> (f64, Vec<Reply>) {
    client.ok("CONFIG RESETSTAT");
    let replies: Vec<_> = lines.chunks(200).flat_map(|lines| client.pipeline(lines)).collect();
    if let Some(failed) = replies.iter().position(Reply::is_error) {
        panic!("{}gave {}", lines[failed], replies[failed]);
    }
    let names: BTreeSet<_> = lines.iter().map(|line| line.0[0].to_ascii_lowercase()).collect();
    let stats = client.ok("INFO commandstats").text().to_lowercase();
    let micros = stats.lines().filter_map(|line| {
        let (name, fields) = line.strip_prefix("cmdstat_")?.split_once(':')?;
        let micros = fields.split(',').find_map(|field| field.strip_prefix("usec="))?;
        micros.parse::<f64>().ok().filter(|_| names.contains(name.as_bytes()))
    });
    (micros.sum(), replies)
}

/// One way to get an answer: commands, and which of their replies make it up.
pub struct Job {
    lines: Vec<Line>,
    /// How many times they run in one round, so that a round outlasts the clock's tick.
    repeats: usize,
    /// `None` takes every reply.
    answered_by: Option<&'static str>,
}

impl Job {
    pub fn of(lines: impl IntoIterator<Item = impl Into<Line>>) -> Self {
        Self { lines: lines.into_iter().map(Into::into).collect(), repeats: 1, answered_by: None }
    }

    pub fn one(line: impl Into<Line>) -> Self {
        Self::of([line])
    }

    /// A `BITOP` into a temporary key and its `BITCOUNT`, for each operation.
    pub fn stock(operations: impl IntoIterator<Item = (&'static str, Vec<String>)>) -> Self {
        let steps = |(word, keys): (&str, Vec<String>)| match &keys[..] {
            [only] => vec![split("BITCOUNT").arg(only)],
            _ => vec![split("BITOP").arg(word).arg("tmp").args(keys), split("BITCOUNT tmp")],
        };
        Self { answered_by: Some("BITCOUNT"), ..Self::of(operations.into_iter().flat_map(steps)) }
    }

    pub fn repeated(self, repeats: usize) -> Self {
        Self { repeats, ..self }
    }

    /// Microseconds for one run, and the integers of its answer.
    pub fn run(&self, client: &mut Client) -> (f64, Vec<i64>) {
        let lines: Vec<_> = (0..self.repeats).flat_map(|_| &self.lines).cloned().collect();
        let (micros, replies) = timed(client, &lines);
        let mut answer = Vec::new();
        for (line, reply) in self.lines.iter().zip(&replies) {
            if self.answered_by.is_none_or(|name| line.0[0] == name.as_bytes()) {
                collect_integers(reply, &mut answer);
            }
        }
        (micros / self.repeats as f64, answer)
    }
}

fn collect_integers(reply: &Reply, integers: &mut Vec<i64>) {
    match reply {
        Reply::Integer(number) => integers.push(*number),
        Reply::Array(items) => items.iter().for_each(|item| collect_integers(item, integers)),
        _ => {}
    }
}

/// Runs `round`, which times each contender in turn, 5 to 41 times as two seconds allow.
pub fn medians<const N: usize>(mut round: impl FnMut() -> [f64; N]) -> [Figure; N] {
    let (start, mut rounds) = (Instant::now(), Vec::new());
    while rounds.len() < 5 || (rounds.len() < 41 && start.elapsed().as_secs() < 2) {
        rounds.push(round());
    }
    std::array::from_fn(|index| median(rounds.iter().map(|round| round[index]).collect()))
}

pub fn median(mut micros: Vec<f64>) -> Figure {
    micros.sort_by(f64::total_cmp);
    Figure::Micros(micros[micros.len() / 2])
}

/// The median times of two jobs that take turns, and must agree.
pub fn race(client: &mut Client, ours: &Job, theirs: &Job) -> [Figure; 2] {
    medians(|| {
        let (our_run, their_run) = (ours.run(client), theirs.run(client));
        assert_eq!(our_run.1, their_run.1, "{}", ours.lines[0]);
        [our_run.0, their_run.0]
    })
}

/// As [`race`], but in all the CPU time of the server, which also reads commands and sends replies.
pub fn race_for_cpu(client: &mut Client, ours: &Job, theirs: &Job) -> [Figure; 2] {
    let spent = |client: &mut Client| {
        let info = client.ok("INFO cpu").text();
        let seconds =
            info.lines().filter_map(|line| line.split_once("_main_thread:")?.1.parse::<f64>().ok());
        seconds.sum::<f64>() * 1e6
    };
    medians(|| {
        [ours, theirs].map(|job| {
            let before = spent(client);
            job.run(client);
            (spent(client) - before) / job.repeats as f64
        })
    })
}

/// How much `used_memory` grows by, without clients' buffers.
pub fn memory_kept(client: &mut Client, work: impl FnOnce(&mut Client)) -> f64 {
    let used = |client: &mut Client| {
        // A new connection has small buffers, and the server counts them only now and then.
        client.reconnect();
        client.ok("CONFIG RESETSTAT");
        client.ok("SLOWLOG RESET");
        client.stat("used_memory") as f64
    };
    used(client);
    let before = used(client);
    work(client);
    used(client) - before
}

/// How far the server's resident memory rises during `work`.
pub fn memory_peak(server: &Server, work: impl FnOnce()) -> Figure {
    let file = |name| format!("/proc/{}/{name}", server.pid());
    let peak = || {
        let status = fs::read_to_string(file("status")).expect("the server is running");
        let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:"));
        line.and_then(|line| line.trim_end_matches("kB").trim().parse::<f64>().ok())
            .expect("Linux reports the peak")
    };
    server.client().ok("MEMORY PURGE");
    fs::write(file("clear_refs"), "5").expect("our own child's peak can be reset");
    let before = peak();
    work();
    Figure::Bytes((peak() - before).max(0.0) * 1024.0)
}

/// The longest wait of a client that pings without rest while `job` runs.
pub fn longest_pause(server: &Server, job: &Job) -> f64 {
    let (is_done, mut other, mut client) =
        (AtomicBool::new(false), server.client(), server.client());
    std::thread::scope(|scope| {
        let pinger = scope.spawn(|| {
            let mut longest = 0f64;
            while !is_done.load(Relaxed) {
                let start = Instant::now();
                other.ok("PING");
                longest = longest.max(start.elapsed().as_secs_f64() * 1e6);
            }
            longest
        });
        job.run(&mut client);
        is_done.store(true, Relaxed);
        pinger.join().expect("the server answers")
    })
}
