//! Connects the settings to `CONFIG GET`, `CONFIG SET` and `redis.conf`.

use std::cell::Cell;
use std::ffi::c_void;

use libc::{c_char, c_int, c_longlong};
use redis_module::raw::{self, RedisModuleCtx, RedisModuleString};

use super::entry::contained;
use super::{Context, ERR, OK, OwnedText, Text, c_string};
use crate::settings::{Kind, Setting};

impl Context {
    /// Registers the settings, then gives each its configured or default value.
    pub fn load_settings(&self, settings: &[&'static Setting]) -> Result<(), String> {
        let registered = settings.iter().all(|setting| self.register_setting(setting) == OK);
        // SAFETY: the context is live.
        if registered && unsafe { api!(RedisModule_LoadConfigs)(self.raw) } == OK {
            Ok(())
        } else {
            Err("the server refused a bitmill setting".into())
        }
    }

    fn register_setting(&self, setting: &'static Setting) -> c_int {
        let (context, name) = (self.raw, setting.name.as_ptr());
        let data = (&raw const *setting).cast_mut().cast();
        let apply = setting.apply.map(|_| apply as _);
        // SAFETY: the server copies the strings and arrays, and hands `data`, which is static and
        // only read, back to the callbacks.
        unsafe {
            match setting.kind {
                Kind::Number { default, least, most, is_bytes } => {
                    let flags = if is_bytes { raw::REDISMODULE_CONFIG_MEMORY } else { 0 };
                    api!(RedisModule_RegisterNumericConfig)(
                        context,
                        name,
                        default() as c_longlong,
                        flags,
                        least as c_longlong,
                        most as c_longlong,
                        Some(get_number),
                        Some(set_number),
                        apply,
                        data,
                    )
                }
                Kind::Choice(choices) => {
                    let mut names: Vec<_> = choices.iter().map(|choice| choice.as_ptr()).collect();
                    let values: Vec<_> = (0..choices.len() as c_int).collect();
                    api!(RedisModule_RegisterEnumConfig)(
                        context,
                        name,
                        0,
                        0,
                        names.as_mut_ptr(),
                        values.as_ptr(),
                        values.len() as c_int,
                        Some(get_small),
                        Some(set_small),
                        apply,
                        data,
                    )
                }
                Kind::StartupSwitch => api!(RedisModule_RegisterBoolConfig)(
                    context,
                    name,
                    1,
                    raw::REDISMODULE_CONFIG_IMMUTABLE,
                    Some(get_small),
                    Some(set_small),
                    apply,
                    data,
                ),
                Kind::Rate { default } => api!(RedisModule_RegisterStringConfig)(
                    context,
                    name,
                    c_string(&default.to_string()).as_ptr(),
                    0,
                    Some(get_rate),
                    Some(set_rate),
                    apply,
                    data,
                ),
            }
        }
    }
}

/// Every callback's `data` is the setting that it was registered with.
fn setting(data: *mut c_void) -> &'static Setting {
    // SAFETY: `register_setting` passes only static settings.
    unsafe { &*data.cast() }
}

fn report(outcome: Result<(), String>, error: *mut *mut RedisModuleString) -> c_int {
    let Err(why) = outcome else { return OK };
    // SAFETY: the server gives a place for the message, and frees it.
    unsafe { error.write(OwnedText::new(why).into_raw()) };
    ERR
}

extern "C" fn get_number(_: *const c_char, data: *mut c_void) -> c_longlong {
    setting(data).get() as c_longlong
}

extern "C" fn set_number(
    _: *const c_char,
    value: c_longlong,
    data: *mut c_void,
    _: *mut *mut RedisModuleString,
) -> c_int {
    setting(data).set(value as u64);
    OK
}

extern "C" fn get_small(_: *const c_char, data: *mut c_void) -> c_int {
    setting(data).get() as c_int
}

extern "C" fn set_small(
    name: *const c_char,
    value: c_int,
    data: *mut c_void,
    error: *mut *mut RedisModuleString,
) -> c_int {
    set_number(name, value.into(), data, error)
}

thread_local! {
    /// The server copies a string setting but does not free it, so we keep the last one.
    static SHOWN_RATE: Cell<*mut RedisModuleString> = const { Cell::new(std::ptr::null_mut()) };
}

pub(super) fn release_shown_rate(next: *mut RedisModuleString) {
    // SAFETY: the cell holds null or a string from `into_raw` that the server is done with.
    drop(unsafe { OwnedText::adopt(SHOWN_RATE.replace(next)) });
}

extern "C" fn get_rate(_: *const c_char, data: *mut c_void) -> *mut RedisModuleString {
    let shown = OwnedText::new(setting(data).rate().to_string()).into_raw();
    release_shown_rate(shown);
    shown
}

extern "C" fn set_rate(
    _: *const c_char,
    value: *mut RedisModuleString,
    data: *mut c_void,
    error: *mut *mut RedisModuleString,
) -> c_int {
    // SAFETY: the server gives a live string, and `Text` is one pointer.
    let text = unsafe { &*(&raw const value).cast::<Text>() };
    report(setting(data).set_rate(text.bytes()), error)
}

extern "C" fn apply(
    _: *mut RedisModuleCtx,
    data: *mut c_void,
    error: *mut *mut RedisModuleString,
) -> c_int {
    report(setting(data).apply.map_or(Ok(()), |apply| contained(apply).flatten()), error)
}
