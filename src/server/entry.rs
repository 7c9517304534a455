//! The functions that the server calls. Each catches panics, and passes the call to a [`Module`].

use std::ffi::{CStr, c_void};

use libc::c_int;
use redis_module::raw::{
    self, RedisModuleCmdFunc, RedisModuleCtx, RedisModuleInfoCtx, RedisModuleString,
};
use seq_macro::seq;

use super::api::{ERR, OK, c_string, contained};
use super::context::Context;
use super::keyspace::Keyspace;
use super::text::Text;
use super::{config, memory, product};

/// What the server asks of a module. [`export_module`] connects one.
pub trait Module {
    const NAME: &'static CStr;
    /// As `MODULE LIST` shows it: 1.2.3 is 10203.
    const VERSION: i32;

    fn load(context: &Context) -> Result<(), String>;

    /// Refuses to be unloaded, if that would harm the server.
    fn check_unload(context: &Context) -> Result<(), String>;

    fn unload();

    /// Answers the command that was registered under `number`. `arguments` begin with its name.
    fn serve(context: &Context, keyspace: &mut Keyspace, number: usize, arguments: &[Text]);

    /// The fields of the module's section of `INFO`.
    fn info() -> Vec<(&'static CStr, String)>;

    /// Called after each `CONFIG SET`.
    fn settings_changed(context: &Context);
}

/// Defines the two symbols by which the server finds a [`Module`] in the library.
macro_rules! export_module {
    ($module:ty) => {
        #[allow(unsafe_code)]
        #[unsafe(export_name = "RedisModule_OnLoad")]
        unsafe extern "C" fn on_load(
            raw: *mut redis_module::raw::RedisModuleCtx,
            _: *mut *mut redis_module::raw::RedisModuleString,
            arguments: libc::c_int,
        ) -> libc::c_int {
            // SAFETY: the server gives a live context.
            unsafe { $crate::server::entry::on_load::<$module>(raw, arguments) }
        }

        #[allow(unsafe_code)]
        #[unsafe(export_name = "RedisModule_OnUnload")]
        unsafe extern "C" fn on_unload(raw: *mut redis_module::raw::RedisModuleCtx) -> libc::c_int {
            // SAFETY: the server gives a live context.
            unsafe { $crate::server::entry::on_unload::<$module>(raw) }
        }
    };
}
pub(crate) use export_module;

const NO_ARGUMENTS: &str = "bitmill takes no arguments; give its settings as bitmill.NAME, in \
                            redis.conf or to MODULE LOADEX";

/// # Safety
/// `raw` is the context that the server passed to `RedisModule_OnLoad`.
pub unsafe fn on_load<M: Module>(raw: *mut RedisModuleCtx, arguments: c_int) -> c_int {
    let api_version = raw::REDISMODULE_APIVER_1 as c_int;
    // SAFETY: the context is live. Init fills in the API, so it comes before all else.
    let context = unsafe {
        if raw::Export_RedisModule_Init(raw, M::NAME.as_ptr(), M::VERSION, api_version) != OK {
            return ERR;
        }
        Context::new(raw)
    };
    let load = || {
        // SAFETY: the API is filled in only by the call above.
        let newest_needed =
            unsafe { (raw::RedisModule_GetAbsExpire, raw::RedisModule_LoadConfigs) };
        if !matches!(newest_needed, (Some(_), Some(_))) {
            return Err("bitmill needs Redis 7.0.5 or later, or Valkey".into());
        }
        if arguments > 0 {
            return Err(NO_ARGUMENTS.into());
        }
        let options = raw::ModuleOptions::NO_IMPLICIT_SIGNAL_MODIFIED
            | raw::ModuleOptions::HANDLE_REPL_ASYNC_LOAD;
        // SAFETY: the context is live.
        unsafe {
            api!(RedisModule_SetModuleOptions)(raw, options.bits() | product::module_options())
        };
        memory::forget_limits();
        M::load(&context)?;

        // These come last, because Redis 7.0 keeps the subscriptions of a module whose load failed,
        // and later calls into the library that it has closed.
        let event = raw::RedisModuleEvent { id: raw::REDISMODULE_EVENT_CONFIG, dataver: 1 };
        // SAFETY: the context is live, and the server drops the callbacks when it unloads us.
        unsafe {
            api!(RedisModule_RegisterInfoFunc)(raw, Some(on_info::<M>));
            api!(RedisModule_SubscribeToServerEvent)(raw, event, Some(on_config_set::<M>));
        }
        Ok(())
    };
    let outcome = contained(load).flatten();
    outcome.inspect_err(|why| context.log(c"warning", why)).map_or(ERR, |()| OK)
}

/// # Safety
/// `raw` is the context that the server passed to `RedisModule_OnUnload`.
pub unsafe fn on_unload<M: Module>(raw: *mut RedisModuleCtx) -> c_int {
    // SAFETY: the caller's promise.
    let context = unsafe { Context::new(raw) };
    if let Err(why) = contained(|| M::check_unload(&context)).flatten() {
        context.log(c"warning", &why);
        return ERR;
    }
    config::release_shown_text();
    contained(M::unload).map_or(ERR, |()| OK)
}

unsafe extern "C" fn on_config_set<M: Module>(
    raw: *mut RedisModuleCtx,
    _: raw::RedisModuleEvent,
    _: u64,
    _: *mut c_void,
) {
    memory::forget_limits();
    // SAFETY: the server gives a live context.
    let context = unsafe { Context::new(raw) };
    if let Err(why) = contained(|| M::settings_changed(&context)) {
        context.log(c"warning", &why);
    }
}

unsafe extern "C" fn on_info<M: Module>(info: *mut RedisModuleInfoCtx, _for_crash_report: c_int) {
    let fields = contained(M::info).unwrap_or_default();
    // SAFETY: the server gives a live context, and copies the strings.
    unsafe {
        api!(RedisModule_InfoAddSection)(info, c"".as_ptr());
        for (name, value) in fields {
            api!(RedisModule_InfoAddFieldCString)(info, name.as_ptr(), c_string(&value).as_ptr());
        }
    }
}

/// The server does not say which command it is calling, so each name has a function of its own.
pub(super) fn entry_point<M: Module>(number: usize) -> RedisModuleCmdFunc {
    let functions: [RedisModuleCmdFunc; 256] =
        seq!(NUMBER in 0..256 { [#(Some(on_command::<M, NUMBER>),)*] });
    functions[number]
}

unsafe extern "C" fn on_command<M: Module, const NUMBER: usize>(
    raw: *mut RedisModuleCtx,
    arguments: *mut *mut RedisModuleString,
    count: c_int,
) -> c_int {
    // SAFETY: the server gives a live context and `count` live strings, and `Text` is one pointer.
    unsafe { serve::<M>(raw, NUMBER, std::slice::from_raw_parts(arguments.cast(), count as usize)) }
    OK
}

/// # Safety
/// `raw` is the context of the command that the server is calling.
#[inline(never)]
unsafe fn serve<M: Module>(raw: *mut RedisModuleCtx, number: usize, arguments: &[Text]) {
    // SAFETY: the caller's promise.
    let (context, mut keyspace) = unsafe { (Context::new(raw), Keyspace::of_command(raw)) };
    if let Err(why) = contained(|| M::serve(&context, &mut keyspace, number, arguments)) {
        context.log(c"warning", &format!("{}: {why}", arguments[0].bytes().escape_ascii()));
        if !context.wants_key_positions() {
            context.send_error(&format!("ERR {why}; this is a bug in bitmill"));
        }
    }
}
