//! A client that waits for its reply while the server goes on with others.

use std::ffi::c_void;

use libc::c_int;
use redis_module::raw::{self, RedisModuleBlockedClient, RedisModuleCtx, RedisModuleString};

use super::api::{OK, contained};
use super::context::Context;

type Sender = Box<dyn Fn(&Context)>;

/// Told when a client no longer waits: it has gone, or `CLIENT UNBLOCK` has answered it.
pub trait OnLeaving {
    fn left(client: ClientId);
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct ClientId(usize);

/// Dropping it releases the client. Until then, the server refuses to unload the module.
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

    /// The command must send no reply of its own.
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
        context.send_error("ERR the read was lost; this is a bug in bitmill");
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
    unsafe {
        Context::new(raw).send_error("UNBLOCKED the read was cancelled by CLIENT UNBLOCK");
        on_disconnect::<L>(raw, api!(RedisModule_GetBlockedClientHandle)(raw));
    }
    OK
}

unsafe extern "C" fn on_disconnect<L: OnLeaving>(
    _: *mut RedisModuleCtx,
    client: *mut RedisModuleBlockedClient,
) {
    let _ = contained(|| L::left(ClientId(client.addr())));
}
