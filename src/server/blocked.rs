//! A client that waits for its reply while the server goes on with others.

use std::cell::Cell;
use std::ffi::c_void;

use libc::c_int;
use redis_module::raw::{self, RedisModuleBlockedClient, RedisModuleCtx, RedisModuleString};

use super::api::{OK, contained};
use super::context::Context;

type Sender = Box<dyn Fn(&Context)>;

pub trait OnLeaving {
    /// The client no longer waits. Either it has disconnected, or it `was_answered` with an error:
    /// for `CLIENT UNBLOCK`, a change of role, or a cluster that is down. To tell these apart takes
    /// [`Context::notice_disconnections`].
    fn left(client: ClientId, was_answered: bool);

    /// The error with which `CLIENT UNBLOCK` answers the client.
    fn cancellation(client: ClientId) -> String;
}

thread_local! {
    /// The server announces a disconnection just before it releases the client.
    static LAST_TO_DISCONNECT: Cell<Option<u64>> = const { Cell::new(None) };
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct ClientId(usize);

/// A blocked client. Dropping it releases the client, and until then the server refuses to unload
/// the module.
pub struct Blocked {
    raw: *mut RedisModuleBlockedClient,
    reply: Option<Sender>,
}

impl Context {
    /// Whether the client can wait. It cannot in a transaction or a script, and while a replica
    /// loads in the background, nothing that it would wait for runs.
    pub fn may_block(&self) -> bool {
        !self.has_flag(
            raw::REDISMODULE_CTX_FLAGS_DENY_BLOCKING
                | raw::REDISMODULE_CTX_FLAGS_MULTI
                | raw::REDISMODULE_CTX_FLAGS_LUA
                | raw::REDISMODULE_CTX_FLAGS_ASYNC_LOADING,
        )
    }

    pub fn notice_disconnections(&self) {
        self.subscribe_to(raw::REDISMODULE_EVENT_CLIENT_CHANGE, Some(on_client_change));
    }

    /// Makes the client wait for [`Blocked::reply`]. The command must send no reply of its own.
    pub fn block<L: OnLeaving>(&self) -> Blocked {
        assert!(self.may_block(), "the client cannot wait");
        // SAFETY: the context is that of a command, and its client may block. A timeout of 0 is none.
        unsafe {
            let block = api!(RedisModule_BlockClient);
            let raw = block(self.raw, Some(on_reply), Some(on_unblock::<L>), Some(on_free), 0);
            api!(RedisModule_SetDisconnectCallback)(raw, Some(on_disconnect::<L>));
            Blocked { raw, reply: None }
        }
    }
}

impl Blocked {
    pub fn id(&self) -> ClientId {
        ClientId(self.raw.addr())
    }

    /// Adds the time of `work` to the command's own, in `SLOWLOG` and the statistics.
    pub fn timed<T>(&self, work: impl FnOnce() -> T) -> T {
        // SAFETY: the handle is live until it is dropped.
        unsafe { api!(RedisModule_BlockedClientMeasureTimeStart)(self.raw) };
        let result = work();
        // SAFETY: as above.
        unsafe { api!(RedisModule_BlockedClientMeasureTimeEnd)(self.raw) };
        result
    }

    /// Releases the client. If it is still there, `send` answers it before the server next sleeps.
    pub fn reply(mut self, send: impl Fn(&Context) + 'static) {
        self.reply = Some(Box::new(send));
    }
}

impl Drop for Blocked {
    fn drop(&mut self) {
        let reply = Box::into_raw(Box::new(self.reply.take()));
        // SAFETY: the handle is not used again, and the server passes `reply` to `on_free` once.
        unsafe { api!(RedisModule_UnblockClient)(self.raw, reply.cast()) };
    }
}

unsafe extern "C" fn on_reply(
    raw: *mut RedisModuleCtx,
    _: *mut *mut RedisModuleString,
    _: c_int,
) -> c_int {
    // SAFETY: the server gives a live context, whose private data is what `drop` passed it.
    let (context, reply) = unsafe {
        let reply = api!(RedisModule_GetBlockedClientPrivateData)(raw).cast::<Option<Sender>>();
        (Context::new(raw), &*reply)
    };
    if reply.as_ref().is_none_or(|send| contained(|| send(&context)).is_err()) {
        context.send_error("ERR the reply was lost; this is a bug in bitmill");
    }
    OK
}

unsafe extern "C" fn on_free(_: *mut RedisModuleCtx, reply: *mut c_void) {
    // SAFETY: it is the box that `drop` passed to the server, which does not use it again.
    drop(unsafe { Box::from_raw(reply.cast::<Option<Sender>>()) });
}

/// There is no timeout, so only `CLIENT UNBLOCK` calls this.
unsafe extern "C" fn on_unblock<L: OnLeaving>(
    raw: *mut RedisModuleCtx,
    _: *mut *mut RedisModuleString,
    _: c_int,
) -> c_int {
    // SAFETY: the server gives the live context of a blocked client.
    let (context, handle) =
        unsafe { (Context::new(raw), api!(RedisModule_GetBlockedClientHandle)(raw)) };
    let client = ClientId(handle.addr());
    context.send_error(
        &contained(|| L::cancellation(client)).unwrap_or_else(|why| format!("ERR {why}")),
    );
    let _ = contained(|| L::left(client, true));
    OK
}

/// The server also calls this when it has answered the client itself.
unsafe extern "C" fn on_disconnect<L: OnLeaving>(
    raw: *mut RedisModuleCtx,
    client: *mut RedisModuleBlockedClient,
) {
    // SAFETY: the server gives the context of the client.
    let has_gone = LAST_TO_DISCONNECT.get() == Some(unsafe { api!(RedisModule_GetClientId)(raw) });
    let _ = contained(|| L::left(ClientId(client.addr()), !has_gone));
}

unsafe extern "C" fn on_client_change(
    _: *mut RedisModuleCtx,
    _: raw::RedisModuleEvent,
    change: u64,
    data: *mut c_void,
) {
    if change == raw::REDISMODULE_SUBEVENT_CLIENT_CHANGE_DISCONNECTED {
        // SAFETY: that is the data of this event.
        LAST_TO_DISCONNECT.set(Some(unsafe { (*data.cast::<raw::RedisModuleClientInfoV1>()).id }));
    }
}
