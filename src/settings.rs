//! The `bitmill.*` settings. `redis.conf.example` explains each to users.

use bitmill_core::kernels::{Kernels, Level};
use bitmill_core::limits::MAX_VALUE_LEN;
use bitmill_core::query::ranges::Zone;
use bitmill_core::{Limits, bloom};

use crate::server::Context;
use crate::server::config::{Choice, Number, Parsed, Setting, StartupSwitch};
use crate::workers;

/// How a write encodes a bitmap that it creates.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum NewKeys {
    Sparse,
    Plain,
    /// Plain while it is small, and sparse after that.
    Auto,
}

/// How a long read shares the server.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum LongReads {
    /// In slices, with the reply of one instant.
    Snapshot,
    /// In slices, with each id judged at an instant of its own.
    Live,
    /// At once, while other clients wait.
    Hold,
}

pub static THREADS: Number =
    Number::new(c"threads", default_threads, 1, 64).applied_by(workers::start);
pub static KERNELS: Choice<Option<Level>> = Choice::new(
    c"kernels",
    &[
        (c"auto", None),
        (c"avx512", Some(Level::Avx512)),
        (c"avx2", Some(Level::Avx2)),
        (c"neon", Some(Level::Neon)),
        (c"words", Some(Level::Words)),
    ],
)
.applied_by(select_kernels);
pub static LONG_READS: Choice<LongReads> = Choice::new(
    c"long-reads",
    &[(c"snapshot", LongReads::Snapshot), (c"live", LongReads::Live), (c"hold", LongReads::Hold)],
);
pub static SLICE_US: Number = Number::new(c"slice-us", || 1000, 1, 1_000_000);
pub static SLICED_WORK_FACTOR: Number = Number::new(c"sliced-work-factor", || 64, 1, 1_000_000);
pub static JOB_BYTES: Number = Number::of_bytes(c"job-bytes", || 512 << 20, 0);
pub static CACHE_BYTES: Number = Number::of_bytes(c"cache-bytes", || 256 << 20, 0);
pub static NEW_KEY_ENCODING: Choice<NewKeys> = Choice::new(
    c"new-key-encoding",
    &[(c"sparse", NewKeys::Sparse), (c"plain", NewKeys::Plain), (c"auto", NewKeys::Auto)],
);
pub static TIMEZONE: Parsed<Zone> =
    Parsed::new(c"timezone", c"UTC", Zone::named, |zone| zone.name().into());
pub static REFUSES_EMPTY_RANGES: Choice<bool> =
    Choice::new(c"empty-ranges", &[(c"allow", false), (c"refuse", true)]);
pub static MAX_KEYS: Number = Number::new(c"max-keys", || 10_000, 1, 100_000);
pub static MAX_WORK: Number = Number::of_bytes(c"max-work", || 16 << 30, 1);
pub static MAX_NEW_BYTES: Number = Number::of_bytes(c"max-new-bytes", || 1 << 30, 1);
pub static MAX_CELLS: Number = Number::new(c"max-cells", || 1_000_000, 1, 100_000_000);
pub static BF_ALIASES: StartupSwitch = StartupSwitch::new(c"bf-aliases");
pub static BF_ERROR_RATE: Parsed<f64> =
    Parsed::new(c"bf-error-rate", c"0.01", parse_rate, f64::to_string);
pub static BF_INITIAL_SIZE: Number =
    Number::new(c"bf-initial-size", || 100, 1, bloom::MAX_CAPACITY);
pub static BF_EXPANSION_FACTOR: Number =
    Number::new(c"bf-expansion-factor", || 2, 0, bloom::MAX_EXPANSION);

pub static ALL: &[&dyn Setting] = &[
    &THREADS,
    &KERNELS,
    &LONG_READS,
    &SLICE_US,
    &SLICED_WORK_FACTOR,
    &JOB_BYTES,
    &CACHE_BYTES,
    &NEW_KEY_ENCODING,
    &TIMEZONE,
    &REFUSES_EMPTY_RANGES,
    &MAX_KEYS,
    &MAX_WORK,
    &MAX_NEW_BYTES,
    &MAX_CELLS,
    &BF_ALIASES,
    &BF_ERROR_RATE,
    &BF_INITIAL_SIZE,
    &BF_EXPANSION_FACTOR,
];

/// Past eight, threads mostly wait for the same memory.
fn default_threads() -> u64 {
    std::thread::available_parallelism().map_or(1, |cores| cores.get().min(8) as u64)
}

fn parse_rate(text: &[u8]) -> Result<f64, String> {
    let rate = str::from_utf8(text).ok().and_then(|text| text.parse::<f64>().ok());
    rate.filter(|rate| (bloom::MIN_ERROR..1.0).contains(rate))
        .ok_or_else(|| format!("the rate must be at least {:e} and below 1", bloom::MIN_ERROR))
}

/// Uses the kernels of `level`, or the best that this CPU has.
pub fn select_kernels(level: Option<Level>) -> Result<(), String> {
    if let Some(level) = level.filter(|level| level.kernels().is_none()) {
        return Err(format!("this CPU cannot run the {} kernels", level.name()));
    }
    Kernels::limit_to(level.unwrap_or(Level::ALL[0]));
    Ok(())
}

/// What a request may cost. A replica never refuses what its primary has done.
#[inline]
pub fn limits(context: &Context, writes: bool) -> Limits {
    if context.is_replaying() {
        return Limits::NONE;
    }
    Limits {
        work: MAX_WORK.get(),
        value_len: context.max_bulk_len().min(MAX_VALUE_LEN),
        new_bytes: MAX_NEW_BYTES.get() as usize,
        room: if writes { room_to_write(context).unwrap_or(usize::MAX) } else { usize::MAX },
        cells: MAX_CELLS.get() as usize,
    }
}

/// How many bytes a write may add under `maxmemory`, if that is set.
#[inline]
fn room_to_write(context: &Context) -> Option<usize> {
    /// Redis's own small writes may pass `maxmemory` by a little, and so may ours.
    const ALWAYS_ROOM: usize = 256 << 10;
    // A server that evicts is always full. It makes room after a write, not before.
    let room = if context.evicts() { context.max_memory() } else { context.room() };
    Some(room?.max(ALWAYS_ROOM))
}
