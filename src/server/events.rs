//! Tells the module of every change to a string, by whichever events each server has for it.

use std::ffi::{CStr, c_char, c_void};

use libc::c_int;
use redis_module::raw::{self, RedisModuleCtx, RedisModuleEvent, RedisModuleString};

use super::api::{OK, contained};
use super::context::Context;
use super::product;
use super::text::Text;

/// Redis trims and imports whole slots with no event for each key. Valkey has an event of the same
/// kind under the second number, and something unrelated under the first.
const SLOT_MIGRATION_OF_REDIS: u64 = 18;
const SLOT_TRIM_OR_MIGRATION: u64 = 19;

/// No event comes from a `BITFIELD` that only grows a string, from `PFCOUNT`, or on Redis 7.0 from
/// another type's `STORE` over the key. A listener must compare types and lengths too.
pub trait OnChange {
    /// A key of this name has changed, or is about to go, in some database.
    fn key_changed(name: &[u8]);

    /// Any key may have changed.
    fn all_changed();

    /// Called about ten times a second.
    fn tick(context: &Context);
}

impl Context {
    /// There is no way back short of unloading, and it slows every string write a little.
    pub fn subscribe<L: OnChange>(&self) {
        let mut classes = raw::REDISMODULE_NOTIFY_STRING;
        // On Valkey 9.1, a subscriber to the generic class makes `MOVE` and `COPY` switch their
        // caller's database. The event for a key that goes serves instead, where there is one.
        if !self.subscribe_to(raw::REDISMODULE_EVENT_KEY, on_key_gone::<L>) {
            classes |= raw::REDISMODULE_NOTIFY_GENERIC
                | raw::REDISMODULE_NOTIFY_EXPIRED
                | raw::REDISMODULE_NOTIFY_EVICTED;
        }
        // SAFETY: the context is live, and the server drops the callback when it unloads us.
        unsafe {
            api!(RedisModule_SubscribeToKeyspaceEvents)(
                self.raw,
                classes,
                Some(on_notification::<L>),
            )
        };

        let sweeping = [
            raw::REDISMODULE_EVENT_FLUSHDB,
            raw::REDISMODULE_EVENT_SWAPDB,
            raw::REDISMODULE_EVENT_LOADING,
            raw::REDISMODULE_EVENT_REPL_ASYNC_LOAD,
            SLOT_TRIM_OR_MIGRATION,
        ];
        for id in
            sweeping.into_iter().chain((!product::is_valkey()).then_some(SLOT_MIGRATION_OF_REDIS))
        {
            self.subscribe_to(id, on_sweeping_change::<L>);
        }
        self.subscribe_to(raw::REDISMODULE_EVENT_CRON_LOOP, on_tick::<L>);
    }

    /// Tells whether the server has that event.
    fn subscribe_to(
        &self,
        id: u64,
        callback: unsafe extern "C" fn(*mut RedisModuleCtx, RedisModuleEvent, u64, *mut c_void),
    ) -> bool {
        let event = RedisModuleEvent { id, dataver: 1 };
        // SAFETY: the context is live, and the server drops the callback when it unloads us.
        unsafe { api!(RedisModule_SubscribeToServerEvent)(self.raw, event, Some(callback)) == OK }
    }
}

unsafe extern "C" fn on_notification<L: OnChange>(
    _: *mut RedisModuleCtx,
    class: c_int,
    event: *const c_char,
    key: *mut RedisModuleString,
) -> c_int {
    // SAFETY: the server gives a C string that lasts for this call.
    let is_expiry_time =
        || matches!(unsafe { CStr::from_ptr(event) }.to_bytes(), b"expire" | b"persist");
    if class & raw::REDISMODULE_NOTIFY_STRING != 0 || !is_expiry_time() {
        // SAFETY: the server gives a string that lasts for this call.
        let _ = contained(|| L::key_changed(unsafe { Text::borrow(&key) }.bytes()));
    }
    OK
}

unsafe extern "C" fn on_key_gone<L: OnChange>(
    _: *mut RedisModuleCtx,
    _: RedisModuleEvent,
    _: u64,
    data: *mut c_void,
) {
    // SAFETY: the data of this event holds an open key, whose name lasts for this call.
    let name = unsafe {
        api!(RedisModule_GetKeyNameFromModuleKey)((*data.cast::<raw::RedisModuleKeyInfoV1>()).key)
            .cast_mut()
    };
    // SAFETY: as above.
    let _ = contained(|| L::key_changed(unsafe { Text::borrow(&name) }.bytes()));
}

unsafe extern "C" fn on_sweeping_change<L: OnChange>(
    _: *mut RedisModuleCtx,
    _: RedisModuleEvent,
    _: u64,
    _: *mut c_void,
) {
    let _ = contained(L::all_changed);
}

unsafe extern "C" fn on_tick<L: OnChange>(
    raw: *mut RedisModuleCtx,
    _: RedisModuleEvent,
    _: u64,
    _: *mut c_void,
) {
    // SAFETY: the server gives a live context.
    let context = unsafe { Context::new(raw) };
    let _ = contained(|| L::tick(&context));
}
