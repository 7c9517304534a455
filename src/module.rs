//! The module's life: load, serve, report, unload.
//!
//! An unloaded library may stay mapped and be loaded again with its old statics, so loading sets
//! every one of them afresh.

use std::collections::HashSet;
use std::ffi::CStr;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use bitmill_core::engine::{BYTES_SCANNED, THREADED_SCANS, WORK_METERED};
use bitmill_core::kernels::Kernels;

use crate::commands::COMMANDS;
use crate::request::{self, Spelling, describe, dispatch, io_threads};
use crate::server::entry::Module;
use crate::server::{Context, Keyspace, Text, allocated, peak_allocated};
use crate::{jobs, memory, settings, snapshot, workers};

pub struct Bitmill;

const RELEASE: &str = env!("CARGO_PKG_VERSION");

/// A command is registered under one number for each of its spellings.
const SPELLINGS: [Spelling; 3] = [Spelling::Full, Spelling::OneDot, Spelling::Unprefixed];

static HAS_BF_ALIASES: AtomicBool = AtomicBool::new(false);

impl Module for Bitmill {
    const NAME: &'static CStr = c"bitmill";
    const VERSION: i32 = version_part(env!("CARGO_PKG_VERSION_MAJOR")) * 10_000
        + version_part(env!("CARGO_PKG_VERSION_MINOR")) * 100
        + version_part(env!("CARGO_PKG_VERSION_PATCH"));

    fn load(context: &Context) -> Result<(), String> {
        // The default number of threads follows the CPUs allowed, and new threads inherit them.
        let _cpus = context.keep_to_server_cpus();
        BYTES_SCANNED.store(0, Relaxed);
        THREADED_SCANS.store(0, Relaxed);
        WORK_METERED.store(0, Relaxed);
        context.load_settings(settings::ALL)?;
        settings::select_kernels(settings::KERNELS.get())?;
        io_threads::survey(context);
        snapshot::settings_changed(context);
        memory::fit_jobs(context);

        register_all(context, Spelling::Full)?;
        register_all(context, Spelling::OneDot)?;
        let mut has_aliases = settings::BF_ALIASES.get();
        if has_aliases && let Err(why) = register_all(context, Spelling::Unprefixed) {
            context.log(c"notice", &format!("{why}, so Bloom filters answer to BM.BF* only"));
            has_aliases = false;
        }
        HAS_BF_ALIASES.store(has_aliases, Relaxed);

        // Nothing may fail after this, since a failed load is not followed by an unload.
        workers::start(settings::THREADS.get())?;
        let (kernels, threads) = (Kernels::active().level().name(), workers::threads());
        context
            .log(c"notice", &format!("bitmill {RELEASE}: {kernels} kernels, {threads} thread(s)"));
        Ok(())
    }

    fn check_unload(context: &Context) -> Result<(), String> {
        let mut names = HashSet::new();
        for spelling in SPELLINGS {
            if spelling != Spelling::Unprefixed || HAS_BF_ALIASES.load(Relaxed) {
                names.extend(COMMANDS.iter().filter_map(|command| command.spec.spelled(spelling)));
            }
        }
        context.check_unreferenced(|name| names.contains(&name.to_uppercase())).map_err(|why| {
            format!("it is not safe to unload, since {why}; see Upgrading in the manual")
        })
    }

    fn unload() {
        jobs::reset();
        snapshot::reset();
        request::forget_ranges();
        request::formulas::forget();
        workers::stop();
    }

    #[inline]
    fn serve(context: &Context, keyspace: &mut Keyspace, number: usize, arguments: &[Text]) {
        let command = COMMANDS[number / SPELLINGS.len()];
        let spelling = SPELLINGS[number % SPELLINGS.len()];
        dispatch::serve(context, keyspace, command, spelling, arguments, snapshot::before_write);
    }

    fn info() -> Vec<(&'static CStr, String)> {
        let yes_or_no = |flag: bool| if flag { "yes" } else { "no" }.to_string();
        let own = [
            (c"version", RELEASE.into()),
            (c"kernels", Kernels::active().level().name().into()),
            (c"threads", workers::threads().to_string()),
            (c"bytes_scanned", BYTES_SCANNED.load(Relaxed).to_string()),
            (c"threaded_scans", THREADED_SCANS.load(Relaxed).to_string()),
            (c"work_metered", WORK_METERED.load(Relaxed).to_string()),
            (c"bf_aliases", yes_or_no(HAS_BF_ALIASES.load(Relaxed))),
            (c"io_threads_safe", yes_or_no(io_threads::is_safe())),
        ];
        let held = [(c"allocated_bytes", allocated()), (c"peak_allocated_bytes", peak_allocated())];
        let numbers = jobs::info().into_iter().chain(snapshot::info());
        let numbers = numbers.chain(held.map(|(name, bytes)| (name, bytes as u64)));
        own.into_iter().chain(numbers.map(|(name, number)| (name, number.to_string()))).collect()
    }

    fn settings_changed(context: &Context) {
        io_threads::check_again(context);
        snapshot::settings_changed(context);
        memory::fit_jobs(context);
    }
}

fn register_all(context: &Context, spelling: Spelling) -> Result<(), String> {
    for (index, command) in COMMANDS.iter().enumerate() {
        if let Some(description) = describe::description(command, spelling) {
            context
                .register::<Bitmill>(index * SPELLINGS.len() + spelling as usize, &description)?;
        }
    }
    Ok(())
}

const fn version_part(digits: &str) -> i32 {
    match i32::from_str_radix(digits, 10) {
        Ok(part) => part,
        Err(_) => panic!("Cargo's version parts are numbers"),
    }
}
