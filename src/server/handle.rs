//! The server's handle to one open key.

use bitmill_core::{Error, Result};
use libc::c_int;
use redis_module::raw::{self, RedisModuleCtx, RedisModuleKey};

use super::text::Text;

pub const READ: c_int = raw::REDISMODULE_READ as c_int;
/// Leaves the key's age, the statistics and `keymiss` events alone. Redis 7.0 knows only the first.
pub const UNNOTICED: c_int = (raw::REDISMODULE_OPEN_KEY_NOTOUCH
    | raw::REDISMODULE_OPEN_KEY_NONOTIFY
    | raw::REDISMODULE_OPEN_KEY_NOSTATS) as c_int;
pub const WRITE: c_int = READ | raw::REDISMODULE_WRITE as c_int;

/// An open key. The pointer is null for a missing key that was opened to read, which every call
/// that we make accepts.
pub struct Handle(pub *mut RedisModuleKey);

impl Handle {
    /// # Safety
    /// `context` outlasts the handle.
    #[inline]
    pub unsafe fn open(context: *mut RedisModuleCtx, name: &Text, mode: c_int) -> Self {
        // SAFETY: the context is live, and the handle keeps its own reference to the name.
        Self(unsafe { api!(RedisModule_OpenKey)(context, name.raw(), mode) })
    }

    /// Tells whether the key exists, or refuses it if it has a type other than `wanted`.
    #[inline]
    pub fn holds(&self, wanted: isize) -> Result<bool> {
        // SAFETY: the handle is open or null.
        match unsafe { api!(RedisModule_KeyType)(self.0) } as isize {
            raw::REDISMODULE_KEYTYPE_EMPTY => Ok(false),
            found if found == wanted => Ok(true),
            _ => Err(Error::WRONG_TYPE),
        }
    }

    /// The bytes of the string that the key holds. They stay in place until the key is written.
    #[inline]
    pub fn string(&self, mode: c_int) -> Result<Option<*mut [u8]>> {
        Ok(self.holds(raw::REDISMODULE_KEYTYPE_STRING)?.then(|| {
            let mut len = 0;
            // SAFETY: the handle is open, and holds a string.
            let start = unsafe { api!(RedisModule_StringDMA)(self.0, &mut len, mode) };
            std::ptr::slice_from_raw_parts_mut(start.cast(), len)
        }))
    }
}

impl Drop for Handle {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: the handle is open or null, and is not used again.
        unsafe { api!(RedisModule_CloseKey)(self.0) }
    }
}
