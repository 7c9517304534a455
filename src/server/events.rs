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
    /// The key has changed, or is about to go.
    fn key_changed(db: c_int, name: &[u8]);

    /// Any key of this database may have changed, or with `None` any key at all.
    fn database_changed(db: Option<c_int>);
}

type Callback = unsafe extern "C" fn(*mut RedisModuleCtx, RedisModuleEvent, u64, *mut c_void);

impl Context {
    /// Starts telling `L` of changes. The subscription lasts until the module is unloaded, and
    /// slows every string write a little.
    pub fn subscribe<L: OnChange>(&self) {
        let mut classes = raw::REDISMODULE_NOTIFY_STRING;
        // On Valkey 9.1, a subscriber to the generic class makes `MOVE` and `COPY` switch their
        // caller's database. The event for a key that goes serves instead, where there is one.
        if !self.subscribe_to(raw::REDISMODULE_EVENT_KEY, Some(on_key_gone::<L>)) {
            classes |= raw::REDISMODULE_NOTIFY_GENERIC
                | raw::REDISMODULE_NOTIFY_EXPIRED
                | raw::REDISMODULE_NOTIFY_EVICTED;
        } else if self.is_cluster() && !product::is_valkey() {
            // Redis's `SFLUSH` removes keys with no event, and `RESTORE` may then bring one back.
            classes |= raw::REDISMODULE_NOTIFY_NEW;
        }
        // SAFETY: the context is live, and the server drops the callback when it unloads us.
        unsafe {
            api!(RedisModule_SubscribeToKeyspaceEvents)(
                self.raw,
                classes,
                Some(on_notification::<L>),
            )
        };

        self.subscribe_to(raw::REDISMODULE_EVENT_LOADING, Some(on_loading::<L>));
        self.subscribe_to(raw::REDISMODULE_EVENT_FLUSHDB, Some(on_flush::<L>));
        self.subscribe_to(raw::REDISMODULE_EVENT_SWAPDB, Some(on_swap::<L>));
        let sweeping = [raw::REDISMODULE_EVENT_REPL_ASYNC_LOAD, SLOT_TRIM_OR_MIGRATION];
        for id in
            sweeping.into_iter().chain((!product::is_valkey()).then_some(SLOT_MIGRATION_OF_REDIS))
        {
            self.subscribe_to(id, Some(on_sweeping_change::<L>));
        }
    }

    /// Tells whether the server has that event. `None` ends the subscription.
    pub(super) fn subscribe_to(&self, id: u64, callback: Option<Callback>) -> bool {
        let event = RedisModuleEvent { id, dataver: 1 };
        // SAFETY: the context is live, and the server drops the callback when it unloads us.
        unsafe { api!(RedisModule_SubscribeToServerEvent)(self.raw, event, callback) == OK }
    }
}

unsafe extern "C" fn on_notification<L: OnChange>(
    raw: *mut RedisModuleCtx,
    class: c_int,
    event: *const c_char,
    key: *mut RedisModuleString,
) -> c_int {
    // SAFETY: the server gives a C string that lasts for this call.
    let is_expiry_time =
        || matches!(unsafe { CStr::from_ptr(event) }.to_bytes(), b"expire" | b"persist");
    if class & raw::REDISMODULE_NOTIFY_STRING != 0 || !is_expiry_time() {
        // SAFETY: the server gives a context in the key's database, and a string, for this call.
        let (db, name) = unsafe { (api!(RedisModule_GetSelectedDb)(raw), Text::borrow(&key)) };
        let _ = contained(|| L::key_changed(db, name.bytes()));
    }
    OK
}

unsafe extern "C" fn on_key_gone<L: OnChange>(
    _: *mut RedisModuleCtx,
    _: RedisModuleEvent,
    _: u64,
    data: *mut c_void,
) {
    // SAFETY: the data of this event holds an open key, which lasts for this call.
    let (db, name) = unsafe {
        let key = (*data.cast::<raw::RedisModuleKeyInfoV1>()).key;
        let name = api!(RedisModule_GetKeyNameFromModuleKey)(key).cast_mut();
        (api!(RedisModule_GetDbIdFromModuleKey)(key), name)
    };
    // SAFETY: as above.
    let _ = contained(|| L::key_changed(db, unsafe { Text::borrow(&name) }.bytes()));
}

/// Stops listening for keys that go while an RDB file loads, since the server crashes if it fires
/// that event for a key that `DEBUG RELOAD MERGE` replaces. No command runs meanwhile, so nothing
/// is missed.
unsafe extern "C" fn on_loading<L: OnChange>(
    raw: *mut RedisModuleCtx,
    _: RedisModuleEvent,
    stage: u64,
    _: *mut c_void,
) {
    let is_listening = stage != raw::REDISMODULE_SUBEVENT_LOADING_RDB_START;
    let callback = is_listening.then_some(on_key_gone::<L> as Callback);
    // SAFETY: the server gives a live context. It is walking its list of listeners, and holds a
    // pointer to the next one. The order in `subscribe` ensures that we never remove that one.
    unsafe { Context::new(raw) }.subscribe_to(raw::REDISMODULE_EVENT_KEY, callback);
    let _ = contained(|| L::database_changed(None));
}

unsafe extern "C" fn on_flush<L: OnChange>(
    _: *mut RedisModuleCtx,
    _: RedisModuleEvent,
    _: u64,
    data: *mut c_void,
) {
    // SAFETY: that is the data of this event. Its number is -1 for all databases.
    let db = unsafe { (*data.cast::<raw::RedisModuleFlushInfoV1>()).dbnum };
    let _ = contained(|| L::database_changed((db >= 0).then_some(db)));
}

unsafe extern "C" fn on_swap<L: OnChange>(
    _: *mut RedisModuleCtx,
    _: RedisModuleEvent,
    _: u64,
    data: *mut c_void,
) {
    // SAFETY: that is the data of this event.
    let swap = unsafe { &*data.cast::<raw::RedisModuleSwapDbInfoV1>() };
    for db in [swap.dbnum_first, swap.dbnum_second] {
        let _ = contained(|| L::database_changed(Some(db)));
    }
}

unsafe extern "C" fn on_sweeping_change<L: OnChange>(
    _: *mut RedisModuleCtx,
    _: RedisModuleEvent,
    _: u64,
    _: *mut c_void,
) {
    let _ = contained(|| L::database_changed(None));
}
