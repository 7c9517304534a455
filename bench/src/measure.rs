//! Contenders that take turns, the memory that they need, and their estimated work.

use std::fs;
use std::time::{Duration, Instant};

use bitmill_harness::{Client, Line, Server};

use crate::job::Job;
use crate::table::Figure;

const FEWEST_ROUNDS: usize = 5;
const MOST_ROUNDS: usize = 41;
/// Past the fewest rounds, a row goes on for this long.
const ROW_TIME: Duration = Duration::from_millis(600);
/// A contender that has used this much sits out the other rounds. So long a run varies little.
const SIDE_TIME: Duration = Duration::from_millis(1500);

/// Runs `round`, which times each contender in turn, and gives each one's median.
pub fn medians<const N: usize>(mut round: impl FnMut() -> [f64; N]) -> [Figure; N] {
    let (start, mut rounds) = (Instant::now(), Vec::new());
    while wants_more(rounds.len(), start) {
        rounds.push(round());
    }
    std::array::from_fn(|index| median(rounds.iter().map(|round| round[index]).collect()))
}

fn wants_more(rounds: usize, start: Instant) -> bool {
    rounds < FEWEST_ROUNDS || (rounds < MOST_ROUNDS && start.elapsed() < ROW_TIME)
}

pub fn median(mut micros: Vec<f64>) -> Figure {
    micros.sort_by(f64::total_cmp);
    Figure::Micros(micros[micros.len() / 2])
}

/// As [`medians`], for two contenders that may be slow. `time` runs number 0 or number 1.
pub fn take_turns(mut time: impl FnMut(usize) -> f64) -> [Figure; 2] {
    let (start, mut sides) = (Instant::now(), <[(Duration, Vec<f64>); 2]>::default());
    for _ in (0..).take_while(|&rounds| wants_more(rounds, start)) {
        for (side, (spent, micros)) in sides.iter_mut().enumerate() {
            if *spent < SIDE_TIME {
                let began = Instant::now();
                micros.push(time(side));
                *spent += began.elapsed();
            }
        }
    }
    sides.map(|(_, micros)| median(micros))
}

/// The median times of two jobs, which must give the same answer.
pub fn race(client: &mut Client, ours: &Job, theirs: &Job) -> [Figure; 2] {
    agreeing(ours, |side| [ours, theirs][side].run(client))
}

/// The median times of one job in two servers, which must give the same answer.
pub fn race_servers(clients: [&mut Client; 2], job: &Job) -> [Figure; 2] {
    agreeing(job, |side| job.run(clients[side]))
}

/// The same for any two ways to get the answer of `job`. `run` runs number 0 or number 1.
pub fn agreeing(job: &Job, mut run: impl FnMut(usize) -> (f64, Vec<i64>)) -> [Figure; 2] {
    let mut first = None;
    take_turns(|side| {
        let (micros, answer) = run(side);
        job.assert_same(first.get_or_insert_with(|| answer.clone()), &answer);
        micros
    })
}

/// The median times of two jobs that answer different questions, and so each check themselves.
pub fn beside(client: &mut Client, ours: &Job, yardstick: &Job) -> [Figure; 2] {
    assert!(ours.checks_itself() && yardstick.checks_itself());
    take_turns(|side| [ours, yardstick][side].run(client).0)
}

/// How much the memory of the server and the module grows by, without clients' buffers.
pub fn memory_kept(client: &mut Client, work: impl FnOnce(&mut Client)) -> f64 {
    let used = |client: &mut Client| {
        // A new connection has small buffers, and the server counts them only now and then.
        client.reconnect();
        client.ok("CONFIG RESETSTAT");
        client.ok("SLOWLOG RESET");
        // A peer's server has no such field.
        let of_module = client.info("bitmill_allocated_bytes").parse().unwrap_or(0);
        (client.stat("used_memory") + of_module) as f64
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

/// A request's estimate, which its refusal names when next to no work is allowed.
pub fn estimate(client: &mut Client, request: Line) -> u64 {
    let limit = client.ok("CONFIG GET bitmill.max-work").field("bitmill.max-work").text();
    client.ok("CONFIG SET bitmill.max-work 1");
    let refusal = client.run(request).text();
    client.ok(format!("CONFIG SET bitmill.max-work {limit}"));
    let number = refusal.split_once("estimated at ").and_then(|(_, rest)| rest.split(' ').next());
    number
        .and_then(|number| number.parse().ok())
        .unwrap_or_else(|| panic!("no estimate in {refusal:.200}"))
}
