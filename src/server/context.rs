//! One call from the server: what it says about the caller, and what it can be told.

use std::ffi::CStr;

use libc::c_int;
use redis_module::raw::{self, RedisModuleCtx};
use smallvec::SmallVec;

use super::api::{OK, c_string};
use super::product::MUST_OBEY_CLIENT;
use super::text::Text;

/// The server's context for one call, and only ever borrowed for that long. It gives no access to
/// keys: see `Keyspace`.
pub struct Context {
    pub(super) raw: *mut RedisModuleCtx,
    flags: u32,
}

/// What a command does to a key, which decides the ACL permission that it needs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Access {
    Read,
    Update,
    Overwrite,
}

impl Access {
    pub(super) fn flags(self) -> u32 {
        match self {
            Self::Read => raw::REDISMODULE_CMD_KEY_RO | raw::REDISMODULE_CMD_KEY_ACCESS,
            Self::Update => {
                raw::REDISMODULE_CMD_KEY_RW
                    | raw::REDISMODULE_CMD_KEY_ACCESS
                    | raw::REDISMODULE_CMD_KEY_UPDATE
            }
            Self::Overwrite => raw::REDISMODULE_CMD_KEY_OW | raw::REDISMODULE_CMD_KEY_UPDATE,
        }
    }
}

impl Context {
    /// # Safety
    /// `raw` is a context that outlasts the result.
    #[inline]
    pub(super) unsafe fn new(raw: *mut RedisModuleCtx) -> Self {
        // SAFETY: the caller's promise.
        Self { raw, flags: unsafe { api!(RedisModule_GetContextFlags)(raw) } as u32 }
    }

    #[inline]
    pub(super) fn has_flag(&self, flags: u32) -> bool {
        self.flags & flags != 0
    }

    /// Whether the command comes from a primary, the AOF or a slot's last owner, and so must be
    /// obeyed.
    #[inline]
    pub fn is_replaying(&self) -> bool {
        // SAFETY: the context is live.
        let must_obey = || MUST_OBEY_CLIENT.is_some_and(|ask| unsafe { ask(self.raw) } != 0);
        self.has_flag(raw::REDISMODULE_CTX_FLAGS_REPLICATED | raw::REDISMODULE_CTX_FLAGS_LOADING)
            || (self.is_cluster() && must_obey())
    }

    #[inline]
    pub fn is_cluster(&self) -> bool {
        self.has_flag(raw::REDISMODULE_CTX_FLAGS_CLUSTER)
    }

    pub fn is_replica(&self) -> bool {
        self.has_flag(raw::REDISMODULE_CTX_FLAGS_SLAVE)
    }

    /// Whether `CLIENT PAUSE`, a failover or a migration has stopped all writes for now.
    pub fn are_writes_paused(&self) -> bool {
        // SAFETY: it takes no arguments.
        unsafe { api!(RedisModule_AvoidReplicaTraffic)() != 0 }
    }

    pub fn is_resp3(&self) -> bool {
        self.has_flag(raw::REDISMODULE_CTX_FLAGS_RESP3)
    }

    pub fn is_in_script(&self) -> bool {
        self.has_flag(raw::REDISMODULE_CTX_FLAGS_LUA)
    }

    /// Whether the command is part of a transaction, a script or another module's command.
    pub fn is_nested(&self) -> bool {
        self.has_flag(raw::REDISMODULE_CTX_FLAGS_DENY_BLOCKING)
    }

    /// Whether this is a forked copy of the server, such as the Lua debugger runs in.
    pub fn is_forked(&self) -> bool {
        self.has_flag(raw::REDISMODULE_CTX_FLAGS_IS_CHILD)
    }

    /// The number of the selected database.
    pub fn db(&self) -> c_int {
        // SAFETY: the context is live.
        unsafe { api!(RedisModule_GetSelectedDb)(self.raw) }
    }

    /// The time, in milliseconds since 1970.
    pub fn now(&self) -> i64 {
        // SAFETY: it takes no arguments.
        unsafe { api!(RedisModule_Milliseconds)() }
    }

    pub fn log(&self, level: &CStr, message: &str) {
        let message = c_string(message);
        // SAFETY: the context is live, and the format takes one C string.
        unsafe { api!(RedisModule_Log)(self.raw, level.as_ptr(), c"%s".as_ptr(), message.as_ptr()) }
    }

    pub fn replicate_verbatim(&self) {
        // SAFETY: the context is live.
        unsafe { api!(RedisModule_ReplicateVerbatim)(self.raw) };
    }

    pub fn replicate<'t>(&self, command: &CStr, arguments: impl IntoIterator<Item = &'t Text>) {
        let arguments: SmallVec<[_; 4]> = arguments.into_iter().map(Text::raw).collect();
        // SAFETY: the format "s" takes a live string, and "v" an array of them and its length.
        let status = unsafe {
            let (replicate, raw, name) = (api!(RedisModule_Replicate), self.raw, command.as_ptr());
            match arguments[..] {
                // "v" makes the server reallocate, which is a fair part of a small write's time.
                [key, item] => replicate(raw, name, c"ss".as_ptr(), key, item),
                _ => replicate(raw, name, c"v".as_ptr(), arguments.as_ptr(), arguments.len()),
            }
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

    /// Whether the server is only asking where the command's keys are.
    #[inline]
    pub fn wants_key_positions(&self) -> bool {
        // SAFETY: the context is live.
        unsafe { api!(RedisModule_IsKeysPositionRequest)(self.raw) != 0 }
    }

    pub fn declare_key(&self, position: usize, access: Access) {
        let (position, flags) = (position as c_int, access.flags() as c_int);
        // SAFETY: the context is live.
        unsafe { api!(RedisModule_KeyAtPosWithFlags)(self.raw, position, flags) }
    }
}
