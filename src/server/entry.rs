//! The functions that the server calls. A panic must not unwind into it, so each one catches them.

use std::panic::{AssertUnwindSafe, catch_unwind};

use bitmill_core::error;
use libc::c_int;
use redis_module::raw::{
    self, RedisModuleCmdFunc, RedisModuleCtx, RedisModuleInfoCtx, RedisModuleString,
};
use seq_macro::seq;

use super::{Context, ERR, OK, Text, c_string};
use crate::module;
use crate::reply::Reply;
use crate::table::COMMANDS;

const NO_ARGUMENTS: &str = "bitmill takes no arguments; give its settings as bitmill.NAME, in \
                            redis.conf or to MODULE LOADEX";

/// Runs `work`, and turns a panic into its message.
pub(super) fn contained<T>(work: impl FnOnce() -> T) -> Result<T, String> {
    catch_unwind(AssertUnwindSafe(work)).map_err(|panic| {
        let message = panic.downcast_ref::<String>().map(String::as_str);
        format!(
            "internal error: {}",
            message.or(panic.downcast_ref().copied()).unwrap_or("?").escape_debug()
        )
    })
}

#[unsafe(export_name = "RedisModule_OnLoad")]
unsafe extern "C" fn on_load(
    raw: *mut RedisModuleCtx,
    _: *mut *mut RedisModuleString,
    arguments: c_int,
) -> c_int {
    // SAFETY: the server gives a live context. Init fills in the API, so it comes before all else.
    let context = unsafe {
        let api_version = raw::REDISMODULE_APIVER_1 as c_int;
        if raw::Export_RedisModule_Init(raw, c"bitmill".as_ptr(), module::VERSION, api_version)
            != OK
        {
            return ERR;
        }
        Context::new(raw)
    };
    let load = || {
        // SAFETY: the context is live, and the server drops the callback when it unloads us.
        unsafe {
            if raw::RedisModule_GetServerVersion.is_none_or(|version| version() < 0x07_00_00) {
                return Err("bitmill needs Redis 7.0 or later, or Valkey".into());
            }
            let options = raw::ModuleOptions::NO_IMPLICIT_SIGNAL_MODIFIED
                | raw::ModuleOptions::HANDLE_REPL_ASYNC_LOAD;
            api!(RedisModule_SetModuleOptions)(
                raw,
                options.bits() | super::valkey::module_options(),
            );
            api!(RedisModule_RegisterInfoFunc)(raw, Some(on_info));
        }
        if arguments > 0 {
            return Err(NO_ARGUMENTS.into());
        }
        context.watch_config();
        module::load(&context)
    };
    let outcome = contained(load).flatten();
    outcome.inspect_err(|why| context.log(c"warning", why)).map_or(ERR, |()| OK)
}

#[unsafe(export_name = "RedisModule_OnUnload")]
extern "C" fn on_unload(_: *mut RedisModuleCtx) -> c_int {
    super::config::release_shown_rate(std::ptr::null_mut());
    contained(module::unload).map_or(ERR, |()| OK)
}

unsafe extern "C" fn on_info(info: *mut RedisModuleInfoCtx, _for_crash_report: c_int) {
    let fields = contained(module::info).unwrap_or_default();
    // SAFETY: the server gives a live context, and copies the strings.
    unsafe {
        api!(RedisModule_InfoAddSection)(info, c"".as_ptr());
        for (name, value) in fields {
            api!(RedisModule_InfoAddFieldCString)(info, name.as_ptr(), c_string(&value).as_ptr());
        }
    }
}

/// The server does not say which command it is calling, so each has a function of its own.
pub(super) fn entry_point(index: usize, is_alias: bool) -> RedisModuleCmdFunc {
    const ENTRY_POINTS: [[RedisModuleCmdFunc; 2]; 64] = seq!(INDEX in 0..64 {
        [#([Some(on_command::<INDEX, false>), Some(on_command::<INDEX, true>)],)*]
    });
    const _: () = assert!(COMMANDS.len() <= ENTRY_POINTS.len());
    ENTRY_POINTS[index][usize::from(is_alias)]
}

unsafe extern "C" fn on_command<const INDEX: usize, const IS_ALIAS: bool>(
    raw: *mut RedisModuleCtx,
    arguments: *mut *mut RedisModuleString,
    count: c_int,
) -> c_int {
    // SAFETY: the server gives a live context and `count` live strings, and `Text` is one pointer.
    let (context, arguments) = unsafe {
        (Context::new(raw), std::slice::from_raw_parts(arguments.cast(), count as usize))
    };
    serve(&context, INDEX, IS_ALIAS, arguments);
    OK
}

#[inline(never)]
fn serve(context: &Context, index: usize, is_alias: bool, arguments: &[Text]) {
    if let Err(why) = contained(|| module::serve(context, index, is_alias, arguments)) {
        context.log(c"warning", &format!("{:?}: {why}", COMMANDS[index].name));
        if !context.wants_key_positions() {
            context.send(&Reply::Error(error!(Internal, "{why}; this is a bug in bitmill")));
        }
    }
}
