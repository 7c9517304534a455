//! Prints results as Markdown, as they come.

use std::fmt;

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

#[derive(Default)]
pub struct Table {
    /// For the chart: each case, and how many times as fast as its peer it is.
    pub headlines: Vec<(String, f64)>,
    last_gain: f64,
}

impl Table {
    pub fn section(&self, title: &str) {
        println!("\n### {title}\n");
        println!("| Case | bitmill | Compared with | It takes | Gain | Target |");
        println!("|---|--:|---|--:|--:|---|");
    }

    pub fn row(&mut self, case: &str, peer: &str, both: [Figure; 2], target: Target) -> &mut Self {
        let [ours, theirs] = both;
        let gain = theirs.value() / ours.value();
        let verdict = match target {
            Target::None => String::new(),
            Target::Gain(least) => verdict(format!("≥ {least}"), gain >= least),
            Target::Within(most) => verdict(format!("within {most}×"), gain * most >= 1.0),
        };
        println!("| {case} | {ours} | {peer} | {theirs} | {}× | {verdict} |", three_digits(gain));
        self.last_gain = gain;
        self
    }

    /// A figure with no peer, and the most that it may be.
    pub fn bounded(&self, case: &str, ours: Figure, most: Option<Figure>) {
        let judge = |most: Figure| verdict(format!("≤ {most}"), ours.value() <= most.value());
        println!("| {case} | {ours} | | | | {} |", most.map(judge).unwrap_or_default());
    }

    /// Puts the last row in the chart.
    pub fn headline(&mut self, label: &str) {
        self.headlines.push((label.into(), self.last_gain));
    }
}

fn verdict(target: String, is_met: bool) -> String {
    if is_met { target } else { format!("{target}, **missed**") }
}
