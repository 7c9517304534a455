//! One call from the server: what it tells us, and what we tell it.

use std::ffi::CStr;
use std::io;

use libc::c_int;
use redis_module::raw::{self, RedisModuleCtx};
use smallvec::SmallVec;

use super::{OK, Text, c_string};
use crate::syntax::Access;

/// Only ever borrowed, for the length of the server's call.
pub struct Context {
    pub(super) raw: *mut RedisModuleCtx,
    flags: u32,
}

/// A keyspace event: its class and its name.
#[derive(Clone, Copy)]
pub struct Event(c_int, &'static CStr);

impl Event {
    pub const SET: Self = Self::string(c"set");
    pub const SETBIT: Self = Self::string(c"setbit");
    pub const DEL: Self = Self(raw::REDISMODULE_NOTIFY_GENERIC, c"del");
    pub const EXPIRE: Self = Self(raw::REDISMODULE_NOTIFY_GENERIC, c"expire");
    pub const HSET: Self = Self(raw::REDISMODULE_NOTIFY_HASH, c"hset");
    pub const HDEL: Self = Self(raw::REDISMODULE_NOTIFY_HASH, c"hdel");

    pub const fn string(name: &'static CStr) -> Self {
        Self(raw::REDISMODULE_NOTIFY_STRING, name)
    }
}

/// Why the server would not run a command for the current user.
pub enum Refusal {
    Acl,
    NotServedHere,
    ClusterDown,
    Other(String),
}

impl Context {
    /// # Safety
    /// `raw` is the context of a call from the server that outlasts the result.
    pub(super) unsafe fn new(raw: *mut RedisModuleCtx) -> Self {
        // SAFETY: the caller's promise.
        Self { raw, flags: unsafe { api!(RedisModule_GetContextFlags)(raw) } as u32 }
    }

    /// Whether the command comes from a primary, the AOF or a slot's last owner, and so must be
    /// obeyed.
    pub fn is_replaying(&self) -> bool {
        let replayed = raw::REDISMODULE_CTX_FLAGS_REPLICATED | raw::REDISMODULE_CTX_FLAGS_LOADING;
        self.flags & replayed != 0 || (self.is_cluster() && self.must_obey_client())
    }

    pub fn is_cluster(&self) -> bool {
        self.flags & raw::REDISMODULE_CTX_FLAGS_CLUSTER != 0
    }

    pub fn is_resp3(&self) -> bool {
        self.flags & raw::REDISMODULE_CTX_FLAGS_RESP3 != 0
    }

    /// Before Redis 7.2, keys that a module reads through a call are not tracked for client caches.
    pub fn has_untrackable_client(&self) -> bool {
        // SAFETY: the context is live, and all zeros is a valid client record.
        unsafe {
            if api!(RedisModule_GetServerVersion)() >= 0x07_02_00 {
                return false;
            }
            let mut client = raw::RedisModuleClientInfo { version: 1, ..std::mem::zeroed() };
            let id = api!(RedisModule_GetClientId)(self.raw);
            api!(RedisModule_GetClientInfoById)((&raw mut client).cast(), id) == OK
                && client.flags & u64::from(raw::REDISMODULE_CLIENTINFO_FLAG_TRACKING) != 0
        }
    }

    /// In milliseconds since 1970.
    pub fn now(&self) -> i64 {
        // SAFETY: it takes no arguments.
        unsafe { api!(RedisModule_Milliseconds)() }
    }

    pub fn log(&self, level: &CStr, message: &str) {
        // SAFETY: the context is live, and the format takes one C string.
        unsafe {
            api!(RedisModule_Log)(
                self.raw,
                level.as_ptr(),
                c"%s".as_ptr(),
                c_string(message).as_ptr(),
            )
        }
    }

    /// Fires `WATCH`, client-side caching and the keyspace event. Close the key first.
    pub fn announce(&self, key: &Text, Event(class, name): Event) {
        // SAFETY: the context and the strings are live.
        unsafe {
            api!(RedisModule_SignalModifiedKey)(self.raw, key.raw());
            api!(RedisModule_NotifyKeyspaceEvent)(self.raw, class, name.as_ptr(), key.raw());
        }
    }

    pub fn replicate_verbatim(&self) {
        // SAFETY: the context is live.
        unsafe { api!(RedisModule_ReplicateVerbatim)(self.raw) };
    }

    pub fn replicate<'t>(&self, command: &CStr, arguments: impl IntoIterator<Item = &'t Text>) {
        let arguments: SmallVec<[_; 4]> = arguments.into_iter().map(Text::raw).collect();
        // SAFETY: the format "v" takes an array of live strings and its length.
        let status = unsafe {
            api!(RedisModule_Replicate)(
                self.raw,
                command.as_ptr(),
                c"v".as_ptr(),
                arguments.as_ptr(),
                arguments.len(),
            )
        };
        if status != OK {
            self.log(
                c"warning",
                &format!(
                    "cannot replicate {command:?}; was it renamed? Replicas and the AOF now differ"
                ),
            );
        }
    }

    /// Runs a command as the current user, through the server's ACL and cluster checks.
    pub fn call_as_user<'t>(
        &self,
        command: &CStr,
        arguments: impl IntoIterator<Item = &'t Text>,
    ) -> Result<(), Refusal> {
        let arguments: Vec<_> = arguments.into_iter().map(Text::raw).collect();
        // SAFETY: the format "v" takes an array of live strings and its length. The reply is not
        // used after it is freed.
        unsafe {
            let reply = api!(RedisModule_Call)(
                self.raw,
                command.as_ptr(),
                c"vCE".as_ptr(),
                arguments.as_ptr(),
                arguments.len(),
            );
            let cause = io::Error::last_os_error();
            let failed = reply.is_null()
                || api!(RedisModule_CallReplyType)(reply) == raw::REDISMODULE_REPLY_ERROR as c_int;
            if !reply.is_null() {
                api!(RedisModule_FreeCallReply)(reply);
            }
            match cause.raw_os_error() {
                _ if !failed => Ok(()),
                Some(libc::EACCES) => Err(Refusal::Acl),
                Some(libc::EPERM) => Err(Refusal::NotServedHere),
                Some(libc::ENETDOWN | libc::EROFS) => Err(Refusal::ClusterDown),
                _ => Err(Refusal::Other(cause.to_string())),
            }
        }
    }

    /// Whether the server is only asking where the command's keys are.
    pub fn wants_key_positions(&self) -> bool {
        // SAFETY: the context is live.
        unsafe { api!(RedisModule_IsKeysPositionRequest)(self.raw) != 0 }
    }

    pub fn declare_key(&self, position: usize, access: Access) {
        // SAFETY: the context is live.
        unsafe {
            api!(RedisModule_KeyAtPosWithFlags)(
                self.raw,
                position as c_int,
                key_flags(access) as c_int,
            )
        }
    }
}

pub(super) fn key_flags(access: Access) -> u32 {
    match access {
        Access::Read => raw::REDISMODULE_CMD_KEY_RO | raw::REDISMODULE_CMD_KEY_ACCESS,
        Access::Update => {
            raw::REDISMODULE_CMD_KEY_RW
                | raw::REDISMODULE_CMD_KEY_ACCESS
                | raw::REDISMODULE_CMD_KEY_UPDATE
        }
        Access::Overwrite => raw::REDISMODULE_CMD_KEY_OW | raw::REDISMODULE_CMD_KEY_UPDATE,
    }
}
