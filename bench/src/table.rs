//! Prints results as Markdown, as they come. A row that fails is reported, and the rest go on.

use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::process::ExitCode;
use std::time::Instant;

#[derive(Clone, Copy)]
pub enum Figure {
    Micros(f64),
    Bytes(f64),
}

impl Figure {
    pub fn value(self) -> f64 {
        let (Self::Micros(value) | Self::Bytes(value)) = self;
        value
    }

    /// The share of each of `count` things.
    pub fn per(self, count: usize) -> Self {
        match self {
            Self::Micros(all) => Self::Micros(all / count as f64),
            Self::Bytes(all) => Self::Bytes(all / count as f64),
        }
    }
}

impl fmt::Display for Figure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (mut value, units) = match *self {
            Self::Micros(micros) => (micros * 1000.0, ["ns", "µs", "ms", "s"]),
            Self::Bytes(bytes) => (bytes, ["B", "KB", "MB", "GB"]),
        };
        let mut unit = 0;
        while value >= 999.5 && unit < 3 {
            (value, unit) = (value / 1000.0, unit + 1);
        }
        write!(f, "{} {}", three_digits(value), units[unit])
    }
}

pub fn three_digits(value: f64) -> String {
    let decimals = usize::from(value < 99.95) + usize::from(value < 9.995);
    format!("{value:.decimals$}")
}

#[derive(Clone, Copy)]
pub enum Target {
    None,
    /// The peer takes at least this many times as much.
    Gain(f64),
    /// bitmill takes at most this many times as much.
    Within(f64),
}

pub const NO_WORSE: Target = Target::Gain(1.0);

/// bitmill's figure against the peer's: "3.40× faster".
pub fn ratio([ours, theirs]: [Figure; 2]) -> String {
    let gain = theirs.value() / ours.value();
    let word = match (ours, gain >= 1.0) {
        (Figure::Micros(_), true) => "faster",
        (Figure::Micros(_), false) => "slower",
        (Figure::Bytes(_), true) => "smaller",
        (Figure::Bytes(_), false) => "larger",
    };
    format!("{}× {word}", three_digits(gain.max(gain.recip())))
}

/// A row for the chart and the README.
pub struct Headline {
    pub case: String,
    pub peer: String,
    pub figures: [Figure; 2],
}

#[derive(Default)]
pub struct Table {
    pub headlines: Vec<Headline>,
    last_figures: Option<[Figure; 2]>,
    suite: String,
    met: usize,
    missed: usize,
    failed: Vec<String>,
    left_out: Vec<String>,
}

impl Table {
    /// Runs a suite. Its time goes to the standard error, so that the output stays Markdown.
    pub fn suite(&mut self, name: &str, run: impl FnOnce(&mut Self)) {
        let start = Instant::now();
        self.suite = name.into();
        if catch_unwind(AssertUnwindSafe(|| run(self))).is_err() {
            self.failed.push(format!("{name}: the rest of the suite"));
        }
        eprintln!("({name} took {:.0?})", start.elapsed());
    }

    pub fn section(&self, title: &str) {
        println!("\n### {title}\n");
        println!("| Case | bitmill | Compared with | It takes | Ratio | Target | Result |");
        println!("|---|--:|---|--:|--:|---|---|");
    }

    /// Runs a measurement. If it panics, as it does on a wrong answer, the row is marked as failed.
    pub fn attempt<T>(&mut self, case: &str, measure: impl FnOnce() -> T) -> Option<T> {
        let outcome = catch_unwind(AssertUnwindSafe(measure)).ok();
        if outcome.is_none() {
            println!("| {case} | **failed** |");
            self.failed.push(format!("{}: {case}", self.suite));
        }
        outcome
    }

    /// `measure` gives bitmill's figure and the peer's.
    pub fn row(
        &mut self,
        case: &str,
        peer: &str,
        target: Target,
        measure: impl FnOnce() -> [Figure; 2],
    ) -> &mut Self {
        self.last_figures = None;
        let Some(both @ [ours, theirs]) = self.attempt(case, measure) else { return self };
        let gain = theirs.value() / ours.value();
        let verdict = match target {
            Target::None => "|".into(),
            Target::Gain(least) => self.judge(&format!("≥ {least}×"), gain >= least),
            Target::Within(most) => self.judge(&format!("within {most}×"), gain * most >= 1.0),
        };
        println!("| {case} | {ours} | {peer} | {theirs} | {} | {verdict} |", ratio(both));
        self.last_figures = Some(both);
        self
    }

    /// A figure with no peer, and the most that it may be.
    pub fn bounded(&mut self, case: &str, most: Option<Figure>, measure: impl FnOnce() -> Figure) {
        let Some(ours) = self.attempt(case, measure) else { return };
        let verdict = match most {
            Some(most) => self.judge(&format!("≤ {most}"), ours.value() <= most.value()),
            None => "|".into(),
        };
        println!("| {case} | {ours} | | | | {verdict} |");
    }

    /// Counts a target for the summary, and gives the cells "Target" and "Result".
    pub fn judge(&mut self, target: &str, is_met: bool) -> String {
        if is_met {
            self.met += 1;
            return format!("{target} | met");
        }
        self.missed += 1;
        format!("{target} | **missed**")
    }

    /// Makes a headline of the last row.
    pub fn headline(&mut self, case: &str, peer: &str) {
        let (case, peer) = (case.into(), peer.into());
        self.headlines.extend(self.last_figures.map(|figures| Headline { case, peer, figures }));
    }

    pub fn leave_out(&mut self, what: &str) {
        self.left_out.push(what.into());
    }

    pub fn summarize(&self) -> ExitCode {
        println!("\n### Summary\n\nTargets met: {} of {}.", self.met, self.met + self.missed);
        let lists = [("Failed", &self.failed), ("Left out", &self.left_out)];
        for (title, cases) in lists.into_iter().filter(|(_, cases)| !cases.is_empty()) {
            println!("\n{title}:\n\n- {}", cases.join("\n- "));
        }
        if self.failed.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
    }
}
