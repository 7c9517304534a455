//! Typed settings, which `CONFIG GET`, `CONFIG SET` and `redis.conf` reach.
//!
//! Each is a static. The server calls back with its address to read it, write it or apply it.

use std::cell::Cell;
use std::ffi::{CStr, c_void};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::sync::{PoisonError, RwLock};

use libc::{c_char, c_int, c_longlong};
use redis_module::raw::{self, RedisModuleCtx, RedisModuleString};

use super::api::{ERR, OK, contained};
use super::context::Context;
use super::text::{OwnedText, Text};

type ErrorPlace = *mut *mut RedisModuleString;

/// Makes a new value take effect. If it fails, the server restores the old one.
type Apply<T> = fn(T) -> Result<(), String>;

pub trait Setting: Sync {
    /// Tells whether the server accepted the setting.
    fn register(&'static self, context: &Context) -> bool;
}

impl Context {
    /// Registers the settings, then gives each its configured or default value.
    pub fn load_settings(&self, settings: &[&'static dyn Setting]) -> Result<(), String> {
        let registered = settings.iter().all(|setting| setting.register(self));
        // SAFETY: the context is live.
        if registered && unsafe { api!(RedisModule_LoadConfigs)(self.raw) } == OK {
            Ok(())
        } else {
            Err("the server refused a bitmill setting".into())
        }
    }
}

fn address_of<S>(setting: &'static S) -> *mut c_void {
    (&raw const *setting).cast_mut().cast()
}

/// Every callback is registered together with the address of a setting of its own type.
fn setting_at<S>(address: *mut c_void) -> &'static S {
    // SAFETY: the address came from `address_of::<S>`.
    unsafe { &*address.cast() }
}

fn report(work: impl FnOnce() -> Result<(), String>, error: ErrorPlace) -> c_int {
    let Err(why) = contained(work).flatten() else { return OK };
    // SAFETY: the server gives a place for the message, and frees it.
    unsafe { error.write(OwnedText::new(why).into_raw()) };
    ERR
}

/// A whole number within bounds.
pub struct Number {
    name: &'static CStr,
    default: fn() -> u64,
    bounds: (u64, u64),
    flags: u32,
    apply: Apply<u64>,
    value: AtomicU64,
}

impl Number {
    pub const fn new(name: &'static CStr, default: fn() -> u64, least: u64, most: u64) -> Self {
        let value = AtomicU64::new(0);
        Self { name, default, bounds: (least, most), flags: 0, apply: |_| Ok(()), value }
    }

    /// A number that may be written with a unit, as in `256mb`.
    pub const fn of_bytes(name: &'static CStr, default: fn() -> u64, least: u64) -> Self {
        let flags = raw::REDISMODULE_CONFIG_MEMORY;
        Self { flags, ..Self::new(name, default, least, i64::MAX as u64) }
    }

    pub const fn applied_by(self, apply: Apply<u64>) -> Self {
        Self { apply, ..self }
    }

    #[inline]
    pub fn get(&self) -> u64 {
        self.value.load(Relaxed)
    }
}

impl Setting for Number {
    fn register(&'static self, context: &Context) -> bool {
        extern "C" fn get(_: *const c_char, at: *mut c_void) -> c_longlong {
            setting_at::<Number>(at).get() as c_longlong
        }
        extern "C" fn set(
            _: *const c_char,
            to: c_longlong,
            at: *mut c_void,
            _: ErrorPlace,
        ) -> c_int {
            setting_at::<Number>(at).value.store(to as u64, Relaxed);
            OK
        }
        extern "C" fn apply(_: *mut RedisModuleCtx, at: *mut c_void, error: ErrorPlace) -> c_int {
            let setting = setting_at::<Number>(at);
            report(|| (setting.apply)(setting.get()), error)
        }
        // SAFETY: the context is live, and the server copies the name.
        OK == unsafe {
            api!(RedisModule_RegisterNumericConfig)(
                context.raw,
                self.name.as_ptr(),
                (self.default)() as c_longlong,
                self.flags,
                self.bounds.0 as c_longlong,
                self.bounds.1 as c_longlong,
                Some(get),
                Some(set),
                Some(apply),
                address_of(self),
            )
        }
    }
}

/// One of some words, each of which stands for a value. The first is the default.
pub struct Choice<T: 'static> {
    name: &'static CStr,
    choices: &'static [(&'static CStr, T)],
    apply: Apply<T>,
    index: AtomicUsize,
}

impl<T: Copy> Choice<T> {
    pub const fn new(name: &'static CStr, choices: &'static [(&'static CStr, T)]) -> Self {
        Self { name, choices, apply: |_| Ok(()), index: AtomicUsize::new(0) }
    }

    pub const fn applied_by(self, apply: Apply<T>) -> Self {
        Self { apply, ..self }
    }

    #[inline]
    pub fn get(&self) -> T {
        self.choices[self.index.load(Relaxed)].1
    }

    extern "C" fn on_get(_: *const c_char, at: *mut c_void) -> c_int {
        setting_at::<Self>(at).index.load(Relaxed) as c_int
    }

    extern "C" fn on_set(_: *const c_char, to: c_int, at: *mut c_void, _: ErrorPlace) -> c_int {
        setting_at::<Self>(at).index.store(to as usize, Relaxed);
        OK
    }

    extern "C" fn on_apply(_: *mut RedisModuleCtx, at: *mut c_void, error: ErrorPlace) -> c_int {
        let setting = setting_at::<Self>(at);
        report(|| (setting.apply)(setting.get()), error)
    }
}

impl<T: Copy + Sync> Setting for Choice<T> {
    fn register(&'static self, context: &Context) -> bool {
        let mut words: Vec<_> = self.choices.iter().map(|choice| choice.0.as_ptr()).collect();
        let indexes: Vec<_> = (0..words.len() as c_int).collect();
        // SAFETY: the context is live, and the server copies the strings and the arrays.
        OK == unsafe {
            api!(RedisModule_RegisterEnumConfig)(
                context.raw,
                self.name.as_ptr(),
                0,
                0,
                words.as_mut_ptr(),
                indexes.as_ptr(),
                indexes.len() as c_int,
                Some(Self::on_get),
                Some(Self::on_set),
                Some(Self::on_apply),
                address_of(self),
            )
        }
    }
}

/// Yes or no. It is yes by default, and fixed once the module has loaded.
pub struct StartupSwitch {
    name: &'static CStr,
    value: AtomicBool,
}

impl StartupSwitch {
    pub const fn new(name: &'static CStr) -> Self {
        Self { name, value: AtomicBool::new(true) }
    }

    pub fn get(&self) -> bool {
        self.value.load(Relaxed)
    }
}

impl Setting for StartupSwitch {
    fn register(&'static self, context: &Context) -> bool {
        extern "C" fn get(_: *const c_char, at: *mut c_void) -> c_int {
            setting_at::<StartupSwitch>(at).get().into()
        }
        extern "C" fn set(_: *const c_char, to: c_int, at: *mut c_void, _: ErrorPlace) -> c_int {
            setting_at::<StartupSwitch>(at).value.store(to != 0, Relaxed);
            OK
        }
        // SAFETY: the context is live, and the server copies the name.
        OK == unsafe {
            api!(RedisModule_RegisterBoolConfig)(
                context.raw,
                self.name.as_ptr(),
                1,
                raw::REDISMODULE_CONFIG_IMMUTABLE,
                Some(get),
                Some(set),
                None,
                address_of(self),
            )
        }
    }
}

/// A value with a syntax of its own.
pub struct Parsed<T> {
    name: &'static CStr,
    default: &'static CStr,
    parse: fn(&[u8]) -> Result<T, String>,
    show: fn(&T) -> String,
    value: RwLock<Option<T>>,
}

thread_local! {
    /// The server copies the text of a setting but does not free it, so the last one is kept here.
    static SHOWN: Cell<*mut RedisModuleString> = const { Cell::new(std::ptr::null_mut()) };
}

pub(super) fn release_shown_text() {
    // SAFETY: the cell holds null or a string from `into_raw` that the server is done with.
    drop(unsafe { OwnedText::adopt(SHOWN.take()) });
}

impl<T: Clone + 'static> Parsed<T> {
    pub const fn new(
        name: &'static CStr,
        default: &'static CStr,
        parse: fn(&[u8]) -> Result<T, String>,
        show: fn(&T) -> String,
    ) -> Self {
        Self { name, default, parse, show, value: RwLock::new(None) }
    }

    pub fn get(&self) -> T {
        let value = self.value.read().unwrap_or_else(PoisonError::into_inner);
        value.clone().expect("loading gives every setting a value")
    }

    extern "C" fn on_get(_: *const c_char, at: *mut c_void) -> *mut RedisModuleString {
        let setting = setting_at::<Self>(at);
        let value = setting.value.read().unwrap_or_else(PoisonError::into_inner);
        release_shown_text();
        SHOWN.set(OwnedText::new(value.as_ref().map(setting.show).unwrap_or_default()).into_raw());
        SHOWN.get()
    }

    extern "C" fn on_set(
        _: *const c_char,
        to: *mut RedisModuleString,
        at: *mut c_void,
        error: ErrorPlace,
    ) -> c_int {
        // SAFETY: the server gives a string that lasts for this call.
        let (setting, text) = (setting_at::<Self>(at), unsafe { Text::borrow(&to) });
        let store = |value| {
            *setting.value.write().unwrap_or_else(PoisonError::into_inner) = Some(value);
        };
        report(|| (setting.parse)(text.bytes()).map(store), error)
    }
}

impl<T: Clone + Send + Sync + 'static> Setting for Parsed<T> {
    fn register(&'static self, context: &Context) -> bool {
        // SAFETY: the context is live, and the server copies the strings.
        OK == unsafe {
            api!(RedisModule_RegisterStringConfig)(
                context.raw,
                self.name.as_ptr(),
                self.default.as_ptr(),
                0,
                Some(Self::on_get),
                Some(Self::on_set),
                None,
                address_of(self),
            )
        }
    }
}
