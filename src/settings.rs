//! The `bitmill.*` settings. `redis.conf.example` explains each to users.

use std::ffi::CStr;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use bitmill_core::kernels::{Kernels, Level};
use bitmill_core::limits::MAX_VALUE_LEN;
use bitmill_core::{Encoding, Limits, bloom};

use crate::module;
use crate::server::Context;

pub struct Setting {
    pub name: &'static CStr,
    pub kind: Kind,
    /// Makes a new value take effect. If it fails, the server restores the old one.
    pub apply: Option<fn() -> Result<(), String>>,
    value: AtomicU64,
}

pub enum Kind {
    Number {
        default: fn() -> u64,
        least: u64,
        most: u64,
        is_bytes: bool,
    },
    /// The first is the default.
    Choice(&'static [&'static CStr]),
    /// On by default, and fixed once the module has loaded.
    StartupSwitch,
    Rate {
        default: f64,
    },
}

const fn setting(name: &'static CStr, kind: Kind) -> Setting {
    Setting { name, kind, apply: None, value: AtomicU64::new(0) }
}

const fn number(default: fn() -> u64, least: u64, most: u64) -> Kind {
    Kind::Number { default, least, most, is_bytes: false }
}

const fn bytes(default: fn() -> u64) -> Kind {
    Kind::Number { default, least: 1, most: i64::MAX as u64, is_bytes: true }
}

/// Past eight, threads mostly wait for the same memory.
fn default_threads() -> u64 {
    std::thread::available_parallelism().map_or(1, |cores| cores.get().min(8) as u64)
}

pub static THREADS: Setting = Setting {
    apply: Some(module::restart_workers),
    ..setting(c"threads", number(default_threads, 1, 64))
};
pub static KERNELS: Setting = Setting {
    apply: Some(select_kernels),
    ..setting(c"kernels", Kind::Choice(&[c"auto", c"avx512", c"avx2", c"neon", c"words"]))
};
pub static NEW_KEY_ENCODING: Setting =
    setting(c"new-key-encoding", Kind::Choice(&[c"sparse", c"plain"]));
pub static MAX_KEYS: Setting = setting(c"max-keys", number(|| 10_000, 1, 100_000));
pub static MAX_WORK: Setting = setting(c"max-work", bytes(|| 16 << 30));
pub static MAX_NEW_BYTES: Setting = setting(c"max-new-bytes", bytes(|| 1 << 30));
pub static MAX_CELLS: Setting = setting(c"max-cells", number(|| 1_000_000, 1, 100_000_000));
pub static BF_ALIASES: Setting = setting(c"bf-aliases", Kind::StartupSwitch);
pub static BF_ERROR_RATE: Setting = setting(c"bf-error-rate", Kind::Rate { default: 0.01 });
pub static BF_INITIAL_SIZE: Setting =
    setting(c"bf-initial-size", number(|| 100, 1, bloom::MAX_CAPACITY));
pub static BF_EXPANSION_FACTOR: Setting =
    setting(c"bf-expansion-factor", number(|| 2, 0, bloom::MAX_EXPANSION));

pub static ALL: [&Setting; 11] = [
    &THREADS,
    &KERNELS,
    &NEW_KEY_ENCODING,
    &MAX_KEYS,
    &MAX_WORK,
    &MAX_NEW_BYTES,
    &MAX_CELLS,
    &BF_ALIASES,
    &BF_ERROR_RATE,
    &BF_INITIAL_SIZE,
    &BF_EXPANSION_FACTOR,
];

impl Setting {
    pub fn get(&self) -> u64 {
        self.value.load(Relaxed)
    }

    pub fn set(&self, value: u64) {
        self.value.store(value, Relaxed);
    }

    pub fn rate(&self) -> f64 {
        f64::from_bits(self.get())
    }

    pub fn set_rate(&self, text: &[u8]) -> Result<(), String> {
        let rate = str::from_utf8(text).ok().and_then(|text| text.parse::<f64>().ok());
        let rate = rate.filter(|rate| (bloom::MIN_ERROR..1.0).contains(rate));
        rate.map(|rate| self.set(rate.to_bits()))
            .ok_or_else(|| format!("the rate must be at least {:e} and below 1", bloom::MIN_ERROR))
    }
}

pub fn select_kernels() -> Result<(), String> {
    let Some(level) = KERNELS.get().checked_sub(1).map(|index| Level::ALL[index as usize]) else {
        Kernels::limit_to(Level::ALL[0]);
        return Ok(());
    };
    level.kernels().ok_or_else(|| format!("this CPU cannot run the {} kernels", level.name()))?;
    Kernels::limit_to(level);
    Ok(())
}

pub fn new_key_encoding() -> Encoding {
    [Encoding::Sparse, Encoding::Plain][NEW_KEY_ENCODING.get() as usize]
}

/// What a request may cost. A replica never refuses what its primary has done.
pub fn limits(context: &Context, writes: bool) -> Limits {
    /// A server that evicts always has next to no room, yet takes small writes, as Redis's own do.
    const ALWAYS_ROOM: usize = 256 << 10;
    if context.is_replaying() {
        return Limits::NONE;
    }
    let room = if writes { context.room() } else { None };
    Limits {
        work: MAX_WORK.get(),
        value_len: context.max_bulk_len().min(MAX_VALUE_LEN),
        new_bytes: MAX_NEW_BYTES.get() as usize,
        room: room.map_or(usize::MAX, |room| room.max(ALWAYS_ROOM)),
        cells: MAX_CELLS.get() as usize,
    }
}
