//! Measures bitmill beside its peers, inside real servers, and checks both answers.

mod answers;
mod chart;
mod days;
mod job;
mod measure;
mod scale;
mod servers;
mod suites;
mod table;
mod waits;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Parser, ValueEnum};

use suites::{
    bloom, clickhouse, cliffs, cost, dense, density, dictionary, fields, growth, limits, live,
    marking, number_keys, previous, reports, reuse, roaring, slices, splits, writes, year,
};
use table::Table;

#[derive(Parser)]
#[command(name = "scripts/bench", about)]
struct Arguments {
    /// All of them, if none is named
    suites: Vec<Suite>,
    /// The redis-roaring module
    #[arg(long, value_name = "FILE", value_parser = existing)]
    roaring: Option<PathBuf>,
    /// The RedisBloom module
    #[arg(long, value_name = "FILE", value_parser = existing)]
    redisbloom: Option<PathBuf>,
    /// An older build of bitmill
    #[arg(long, value_name = "FILE", value_parser = existing)]
    previous: Option<PathBuf>,
    /// Holds census1881.zip and wikileaks-noquotes.zip, from real-roaring-datasets
    #[arg(long, value_name = "FOLDER", value_parser = existing)]
    data: Option<PathBuf>,
    /// Draws the headline ratios as SVG
    #[arg(long, value_name = "FILE")]
    chart: Option<PathBuf>,
    /// Writes the headline rows as a Markdown table
    #[arg(long, value_name = "FILE")]
    headlines: Option<PathBuf>,
    /// Fewer users make a quick trial. The targets are meant for the default
    #[arg(long, value_name = "N", default_value_t = scale::FULL, value_parser = scale::parse)]
    users: usize,
}

/// Servers run in folders of their own, so they need absolute paths.
fn existing(path: &str) -> std::io::Result<PathBuf> {
    std::fs::canonicalize(path)
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Suite {
    /// Queries over plain days, beside stock commands and a bare read
    Dense,
    /// Retention, series, histograms and funnels
    Reports,
    /// The headline questions, beside ClickHouse's bitmaps
    Clickhouse,
    /// How long another client waits during a report
    Slices,
    /// How long other clients wait during stores and conversions
    Writes,
    /// Repeated queries, and what watching keys costs stock writes
    Reuse,
    /// Breakdowns and filters
    Splits,
    /// Packed fields
    Fields,
    /// Bloom filters, beside RedisBloom (needs --redisbloom)
    Bloom,
    /// Reports over a year of sparse days
    Year,
    /// Costs that must not jump with the number or the size of keys
    Cliffs,
    /// Sparse days at each density
    Density,
    /// Sparse bitmaps, beside redis-roaring (needs --roaring)
    Roaring,
    /// Memory of keys that grow id by id (more with --roaring and --previous)
    Live,
    /// The same, with ten times the users
    LiveTenfold,
    /// Writing number keys and counting their members, beside sorted sets and sparse bitmaps
    NumberKeys,
    /// Their days, with ten times the users
    NumberKeysTenfold,
    /// The id dictionary, beside a Lua script
    Dictionary,
    /// Recording events, checking members and paging by name
    Marking,
    /// The same, with ten times the users and names
    MarkingTenfold,
    /// Pauses as one key grows by small writes and merged batches
    Growth,
    /// The headline cases, beside the last release, or the build that --previous gives
    Previous,
    /// Time for each unit of estimated work
    Cost,
    /// The costliest requests that the default limits allow
    Limits,
    /// Ten times as many users
    Tenfold,
}

fn run(suite: Suite, arguments: &Arguments, table: &mut Table) {
    let Arguments { roaring, redisbloom, previous, data, .. } = arguments;
    match suite {
        Suite::Dense => dense::run(table),
        Suite::Reports => reports::run(table),
        Suite::Clickhouse => clickhouse::run(table),
        Suite::Slices => slices::run(table),
        Suite::Writes => writes::run(table),
        Suite::Reuse => reuse::run(table),
        Suite::Splits => splits::run(table),
        Suite::Fields => fields::run(table),
        Suite::Bloom => match redisbloom {
            Some(peer) => bloom::run(table, peer),
            None => table.leave_out("Bloom filters (--redisbloom)"),
        },
        Suite::Year => year::run(table),
        Suite::Cliffs => cliffs::run(table),
        Suite::Density => density::run(table),
        Suite::Roaring => match roaring {
            Some(peer) => roaring::run(table, peer, data.as_deref()),
            None => table.leave_out("sparse bitmaps (--roaring)"),
        },
        Suite::Live => live::run(table, 1, roaring.as_deref(), previous.as_deref()),
        Suite::LiveTenfold => live::run(table, 10, roaring.as_deref(), previous.as_deref()),
        Suite::NumberKeys => number_keys::run(table, 1),
        Suite::NumberKeysTenfold => number_keys::run(table, 10),
        Suite::Dictionary => dictionary::run(table),
        Suite::Marking => marking::run(table, 1),
        Suite::MarkingTenfold => marking::run(table, 10),
        Suite::Growth => growth::run(table),
        Suite::Previous => match previous {
            Some(build) => previous::run(table, build),
            None => table.leave_out("an older build (--previous)"),
        },
        Suite::Cost => cost::run(table),
        Suite::Limits => limits::run(table),
        Suite::Tenfold => reports::run_tenfold(table),
    }
}

/// It fails if a row gave a wrong answer or an error. A missed target is only reported.
fn main() -> std::io::Result<ExitCode> {
    let arguments = Arguments::parse();
    scale::set_users(arguments.users);
    let mut table = Table::default();
    let named = &arguments.suites;
    for &suite in if named.is_empty() { Suite::value_variants() } else { named } {
        table.suite(&format!("{suite:?}").to_lowercase(), |table| run(suite, &arguments, table));
    }
    if let Some(path) = arguments.chart {
        std::fs::write(path, chart::draw(&table.headlines))?;
    }
    if let Some(path) = arguments.headlines {
        std::fs::write(path, chart::tabulate(&table.headlines))?;
    }
    Ok(table.summarize())
}
