//! Measures bitmill beside its peers, inside real servers, and checks both answers.

mod chart;
mod days;
mod measure;
mod suites;
mod table;

use std::path::PathBuf;

use clap::{Parser, ValueEnum};

use suites::{bloom, dense, density, dictionary, fields, limits, reports, roaring};
use table::Table;

#[derive(Parser)]
#[command(name = "scripts/bench", about)]
struct Arguments {
    /// All of them, if none is named
    suites: Vec<Suite>,
    /// The redis-roaring module
    #[arg(long, value_name = "FILE")]
    roaring: Option<PathBuf>,
    /// The RedisBloom module
    #[arg(long, value_name = "FILE")]
    redisbloom: Option<PathBuf>,
    /// Holds census1881.zip and wikileaks-noquotes.zip, from real-roaring-datasets
    #[arg(long, value_name = "FOLDER")]
    data: Option<PathBuf>,
    /// Draws the headline ratios as SVG
    #[arg(long, value_name = "FILE")]
    chart: Option<PathBuf>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Suite {
    Dense,
    Reports,
    Tenfold,
    Density,
    Roaring,
    Bloom,
    Fields,
    Dictionary,
    Limits,
}

fn main() -> std::io::Result<()> {
    let Arguments { suites, roaring, redisbloom, data, chart } = Arguments::parse();
    let absolute = |path: Option<PathBuf>| path.map(std::fs::canonicalize).transpose();
    let (roaring, redisbloom) = (absolute(roaring)?, absolute(redisbloom)?);
    let mut table = Table::default();
    for suite in if suites.is_empty() { Suite::value_variants() } else { &suites } {
        match (suite, &roaring, &redisbloom) {
            (Suite::Dense, ..) => dense::run(&mut table),
            (Suite::Reports, ..) => reports::run(&mut table),
            (Suite::Tenfold, ..) => reports::run_tenfold(&mut table),
            (Suite::Density, ..) => density::run(&mut table),
            (Suite::Roaring, Some(peer), _) => roaring::run(&mut table, peer, data.as_deref()),
            (Suite::Roaring, None, _) => println!("\nLeft out: sparse bitmaps (--roaring)."),
            (Suite::Bloom, _, Some(peer)) => bloom::run(&mut table, peer),
            (Suite::Bloom, _, None) => println!("\nLeft out: Bloom filters (--redisbloom)."),
            (Suite::Fields, ..) => fields::run(&mut table),
            (Suite::Dictionary, ..) => dictionary::run(&mut table),
            (Suite::Limits, ..) => limits::run(),
        }
    }
    chart.map_or(Ok(()), |path| std::fs::write(path, chart::draw(&table.headlines)))
}
