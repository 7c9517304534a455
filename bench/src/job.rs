//! Commands that are timed together, and the check of their answer.

use std::collections::BTreeSet;
use std::time::Instant;

use bitmill_harness::{Client, Line, Reply, split};

#[derive(Clone, Copy, PartialEq)]
pub enum Clock {
    /// The time inside the commands, from `INFO commandstats`. That would leave out the gaps
    /// between slices, so a job with a sliced command is timed by [`Clock::Wall`].
    Commands,
    /// All the CPU time of the server's main thread, which also parses requests and sends replies.
    MainThread,
    /// How long the client waits.
    Wall,
}

/// One way to get an answer: commands, and which of their replies make it up.
#[derive(Clone)]
pub struct Job {
    lines: Vec<Line>,
    /// How many times they run in one round, so that a round outlasts the clock's tick.
    repeats: usize,
    clock: Clock,
    /// Settings that hold only while the job runs.
    settings: Vec<(&'static str, &'static str)>,
    /// `None` takes every reply.
    answered_by: Option<&'static str>,
    expected: Option<Vec<i64>>,
}

impl Job {
    pub fn of(lines: impl IntoIterator<Item = impl Into<Line>>) -> Self {
        Self {
            lines: lines.into_iter().map(Into::into).collect(),
            repeats: 1,
            clock: Clock::Commands,
            settings: Vec::new(),
            answered_by: None,
            expected: None,
        }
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

    pub fn stock_union(days: &[String]) -> Self {
        Self::stock([("OR", days.to_vec())])
    }

    /// The union of each seven days in a row.
    pub fn stock_rolling(days: &[String]) -> Self {
        Self::stock(days.windows(7).map(|week| ("OR", week.to_vec())))
    }

    /// Each cohort's size, then its returns on each day from its own.
    pub fn stock_retention(cohorts: &[String], days: &[String]) -> Self {
        Self::stock(cohorts.iter().enumerate().flat_map(|(index, cohort)| {
            let cells = days[index..].iter().map(|day| ("AND", vec![cohort.clone(), day.clone()]));
            [("AND", vec![cohort.clone()])].into_iter().chain(cells)
        }))
    }

    pub fn repeated(self, repeats: usize) -> Self {
        Self { repeats, ..self }
    }

    pub fn by(self, clock: Clock) -> Self {
        Self { clock, ..self }
    }

    pub fn with(mut self, setting: &'static str, value: &'static str) -> Self {
        self.settings.push((setting, value));
        self
    }

    /// Every run must then give these integers.
    pub fn giving(self, expected: impl Into<Vec<i64>>) -> Self {
        Self { expected: Some(expected.into()), ..self }
    }

    pub fn checks_itself(&self) -> bool {
        self.expected.is_some()
    }

    /// The integers of the answer.
    pub fn answer(&self, client: &mut Client) -> Vec<i64> {
        self.run(client).1
    }

    /// Microseconds for one run, and the integers of its answer.
    pub fn run(&self, client: &mut Client) -> (f64, Vec<i64>) {
        let lines: Vec<_> = (0..self.repeats).flat_map(|_| &self.lines).cloned().collect();
        let mut restore = Vec::new();
        for (name, value) in &self.settings {
            let before = client.ok(format!("CONFIG GET {name}")).field(name).text();
            client.ok(format!("CONFIG SET {name} {value}"));
            restore.push(split("CONFIG SET").arg(name).arg(before));
        }
        let (micros, replies) = time_by(self.clock, client, &lines);
        restore.into_iter().for_each(|line| drop(client.ok(line)));
        assert_no_errors(&lines, &replies);

        let counts = |line: &Line| self.answered_by.is_none_or(|name| line.0[0] == name.as_bytes());
        let replies = self.lines.iter().zip(&replies).filter(|(line, _)| counts(line));
        let answer: Vec<_> = replies.flat_map(|(_, reply)| integers(reply)).collect();
        if let Some(expected) = &self.expected {
            self.assert_same(&answer, expected);
        }
        (micros / self.repeats as f64, answer)
    }

    pub fn assert_same(&self, ours: &[i64], expected: &[i64]) {
        let differs = |&index: &usize| ours.get(index) != expected.get(index);
        if let Some(at) = (0..ours.len().max(expected.len())).find(differs) {
            let (line, ours, expected) = (&self.lines[0], ours.get(at), expected.get(at));
            panic!("number {at} of the answer to {line}is {ours:?}, not {expected:?}");
        }
        assert!(!ours.is_empty(), "{}gave no numbers to check", self.lines[0]);
    }
}

/// Every integer in a reply, however deep. Labels are strings, so they are left out.
pub fn integers(reply: &Reply) -> Vec<i64> {
    match reply {
        Reply::Integer(number) => vec![*number],
        Reply::Array(items) => items.iter().flat_map(integers).collect(),
        _ => Vec::new(),
    }
}

/// Runs `lines`, which must succeed. Returns their microseconds by [`Clock::Commands`], and their
/// replies.
pub fn timed(client: &mut Client, lines: &[Line]) -> (f64, Vec<Reply>) {
    let (micros, replies) = time_by(Clock::Commands, client, lines);
    assert_no_errors(lines, &replies);
    (micros, replies)
}

fn assert_no_errors(lines: &[Line], replies: &[Reply]) {
    if let Some(failed) = replies.iter().position(Reply::is_error) {
        panic!("{}gave {}", lines[failed], replies[failed]);
    }
}

/// Runs `lines`, and returns their microseconds and their replies, which may be errors.
pub fn time_by(clock: Clock, client: &mut Client, lines: &[Line]) -> (f64, Vec<Reply>) {
    let info = |client: &mut Client| client.ok("INFO commandstats cpu bitmill").text();
    client.ok("CONFIG RESETSTAT");
    let (before, start) = (info(client), Instant::now());
    let replies: Vec<_> = lines.chunks(200).flat_map(|lines| client.pipeline(lines)).collect();
    let (wall, after) = (start.elapsed().as_secs_f64() * 1e6, info(client).to_lowercase());

    let rise = |name| number_after(&after, name) - number_after(&before, name);
    let micros = match clock {
        Clock::Wall => wall,
        Clock::Commands if rise("sliced_reads:") + rise("sliced_writes:") > 0.0 => wall,
        Clock::MainThread => (rise("user_main_thread:") + rise("sys_main_thread:")) * 1e6,
        Clock::Commands => {
            let names: BTreeSet<_> = lines.iter().map(|line| &line.0[0]).collect();
            let of_command = |name: &Vec<u8>| {
                let name = format!("cmdstat_{}:", name.escape_ascii()).to_lowercase();
                number_after(after.split_once(&name).expect("the command was counted").1, "usec=")
            };
            names.into_iter().map(of_command).sum()
        }
    };
    (micros, replies)
}

/// The number after the first `name` in a reply to `INFO`, or 0 if the server has no such field.
fn number_after(info: &str, name: &str) -> f64 {
    let text = info.split_once(name).and_then(|(_, rest)| rest.split([',', '\r']).next());
    text.map_or(0.0, |text| text.parse().expect("a number"))
}
