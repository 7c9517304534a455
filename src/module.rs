//! The module's life: load, serve, report, unload.
//!
//! An unloaded library may stay mapped and be loaded again with its old statics, so loading sets
//! every one of them afresh.

use std::ffi::CStr;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{PoisonError, RwLock};

use bitmill_core::engine::{BYTES_SCANNED, THREADED_SCANS, Workers};
use bitmill_core::kernels::Kernels;

use crate::request::Route;
use crate::server::{Context, Text};
use crate::syntax::Syntax;
use crate::table::{COMMANDS, Command};
use crate::{request, settings};

/// As `MODULE LIST` shows it: 1.2.3 is 10203.
pub const VERSION: i32 = version_part(env!("CARGO_PKG_VERSION_MAJOR")) * 10_000
    + version_part(env!("CARGO_PKG_VERSION_MINOR")) * 100
    + version_part(env!("CARGO_PKG_VERSION_PATCH"));

const fn version_part(digits: &str) -> i32 {
    match i32::from_str_radix(digits, 10) {
        Ok(part) => part,
        Err(_) => panic!("Cargo's version parts are numbers"),
    }
}

struct Module {
    /// One for each of [`COMMANDS`].
    syntaxes: Vec<Syntax>,
    workers: Workers,
    has_aliases: bool,
}

static MODULE: RwLock<Option<Module>> = RwLock::new(None);

pub fn load(context: &Context) -> Result<(), String> {
    BYTES_SCANNED.store(0, Relaxed);
    THREADED_SCANS.store(0, Relaxed);
    context.load_settings(&settings::ALL)?;
    settings::select_kernels()?;

    let syntaxes: Vec<_> = COMMANDS.iter().map(Syntax::of).collect();
    register_all(context, &syntaxes, false)?;
    let mut has_aliases = settings::BF_ALIASES.get() == 1;
    if has_aliases && let Err(why) = register_all(context, &syntaxes, true) {
        context.log(c"notice", &format!("{why}, so Bloom filters answer to BM.BF.* only"));
        has_aliases = false;
    }

    let workers = start_workers()?;
    let (kernels, threads) = (Kernels::active().level().name(), workers.threads());
    context.log(
        c"notice",
        &format!("bitmill {}: {kernels} kernels, {threads} thread(s)", env!("CARGO_PKG_VERSION")),
    );
    *MODULE.write().unwrap_or_else(PoisonError::into_inner) =
        Some(Module { syntaxes, workers, has_aliases });
    Ok(())
}

fn register_all(context: &Context, syntaxes: &[Syntax], aliases: bool) -> Result<(), String> {
    let mut indexes = (0..COMMANDS.len()).filter(|&index| !aliases || COMMANDS[index].has_alias);
    indexes.try_for_each(|index| context.register(index, aliases, &syntaxes[index]))
}

pub fn unload() {
    *MODULE.write().unwrap_or_else(PoisonError::into_inner) = None;
}

fn start_workers() -> Result<Workers, String> {
    Workers::new(settings::THREADS.get() as usize)
        .map_err(|why| format!("cannot start threads: {why}"))
}

pub fn restart_workers() -> Result<(), String> {
    let workers = start_workers()?;
    if let Some(module) = &mut *MODULE.write().unwrap_or_else(PoisonError::into_inner) {
        module.workers = workers;
    }
    Ok(())
}

fn with_module<T>(work: impl FnOnce(&Module) -> T) -> T {
    work(
        MODULE
            .read()
            .unwrap_or_else(PoisonError::into_inner)
            .as_ref()
            .expect("the module is loaded"),
    )
}

impl Module {
    fn route(&self, index: usize, is_alias: bool) -> Route<'_> {
        Route { command: &COMMANDS[index], syntax: &self.syntaxes[index], is_alias }
    }
}

pub fn serve(context: &Context, index: usize, is_alias: bool, arguments: &[Text]) {
    with_module(|module| {
        request::serve(context, module.route(index, is_alias), &module.workers, arguments);
    });
}

/// Lends `work` the command called `name`, if there is one.
pub fn with_route<T>(name: &Text, work: impl FnOnce(Route) -> T) -> Option<T> {
    let is_named = |command: &Command| command.name.to_bytes().eq_ignore_ascii_case(name.bytes());
    let index = COMMANDS.iter().position(is_named)?;
    Some(with_module(|module| work(module.route(index, false))))
}

/// The fields of `INFO bitmill`.
pub fn info() -> Vec<(&'static CStr, String)> {
    with_module(|module| {
        vec![
            (c"version", env!("CARGO_PKG_VERSION").into()),
            (c"kernels", Kernels::active().level().name().into()),
            (c"threads", module.workers.threads().to_string()),
            (c"bytes_scanned", BYTES_SCANNED.load(Relaxed).to_string()),
            (c"threaded_scans", THREADED_SCANS.load(Relaxed).to_string()),
            (c"bf_aliases", if module.has_aliases { "yes" } else { "no" }.into()),
        ]
    })
}
