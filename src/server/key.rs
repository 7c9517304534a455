//! Access to keys. Never write to a key while holding another view of it: the value may move.

use std::marker::PhantomData;
use std::ptr::{null, null_mut};

use bitmill_core::{Buffer, Error, Result};
use libc::{c_char, c_int};
use redis_module::raw::{self, RedisModuleKey, RedisModuleString};

use super::{Context, OK, OwnedText, Text};

const READ: c_int = raw::REDISMODULE_READ as c_int;
const WRITE: c_int = READ | raw::REDISMODULE_WRITE as c_int;

/// Null for a missing key that was opened to read; the API accepts that everywhere we use it.
struct Handle<'c> {
    raw: *mut RedisModuleKey,
    context: PhantomData<&'c Context>,
}

impl<'c> Handle<'c> {
    fn open(context: &'c Context, name: &Text, mode: c_int) -> Self {
        // SAFETY: the context is live, and the handle keeps its own reference to the name.
        let raw = unsafe { api!(RedisModule_OpenKey)(context.raw, name.raw(), mode) };
        Self { raw, context: PhantomData }
    }

    /// Whether the key exists; an error if it has a type other than `wanted`.
    fn holds(&self, wanted: isize) -> Result<bool> {
        // SAFETY: the handle is open or null.
        match unsafe { api!(RedisModule_KeyType)(self.raw) } as isize {
            raw::REDISMODULE_KEYTYPE_EMPTY => Ok(false),
            found if found == wanted => Ok(true),
            _ => Err(Error::WRONG_TYPE),
        }
    }

    /// The bytes of the string that the key holds, until it is resized or closed.
    fn string(&self, mode: c_int) -> Result<Option<*mut [u8]>> {
        Ok(self.holds(raw::REDISMODULE_KEYTYPE_STRING)?.then(|| {
            let mut len = 0;
            // SAFETY: the handle is open, and holds a string.
            let start = unsafe { api!(RedisModule_StringDMA)(self.raw, &mut len, mode) };
            std::ptr::slice_from_raw_parts_mut(start.cast(), len)
        }))
    }
}

impl Drop for Handle<'_> {
    fn drop(&mut self) {
        // SAFETY: the handle is open or null, and is not used again.
        unsafe { api!(RedisModule_CloseKey)(self.raw) }
    }
}

impl Context {
    /// A string's bytes, or `None` for a missing key. Drop them before opening that key to write.
    #[inline]
    pub fn read(&self, name: &Text) -> Result<Option<&[u8]>> {
        // SAFETY: only a write moves or frees the bytes. Reading them again does not, since the
        // first read left them unpacked, and no key expires in the middle of a command.
        Ok(Handle::open(self, name, READ).string(READ)?.map(|bytes| unsafe { &*bytes }))
    }
}

/// A string, or a missing key, open for writing. It changes nothing until it is told to.
pub struct StringKey<'c> {
    value: Option<*mut [u8]>,
    handle: Handle<'c>,
}

impl<'c> StringKey<'c> {
    pub fn open(context: &'c Context, name: &Text) -> Result<Self> {
        let handle = Handle::open(context, name, WRITE);
        Ok(Self { value: handle.string(WRITE)?, handle })
    }

    /// Opens a key of any type, to delete or overwrite it. Another type has no
    /// [`StringKey::value`].
    pub fn open_any(context: &'c Context, name: &Text) -> Self {
        let handle = Handle::open(context, name, WRITE);
        Self { value: handle.string(WRITE).unwrap_or(None), handle }
    }

    pub fn value(&self) -> Option<&[u8]> {
        // SAFETY: the pointer is taken anew after every call that can move the bytes.
        self.value.map(|bytes| unsafe { &*bytes })
    }

    /// Tells whether there was a value.
    pub fn delete(&mut self) -> bool {
        let existed = self.handle.holds(raw::REDISMODULE_KEYTYPE_STRING).unwrap_or(true);
        self.value = None;
        // SAFETY: the handle is open for writing.
        unsafe { api!(RedisModule_DeleteKey)(self.handle.raw) };
        existed
    }

    /// Replaces the value and its TTL with `len` zeros, in an allocation of just that size.
    pub fn create(&mut self, len: usize) -> &mut [u8] {
        self.delete();
        if len == 0 {
            // SAFETY: the handle is open for writing, and the server keeps its own reference.
            unsafe { api!(RedisModule_StringSet)(self.handle.raw, OwnedText::new("").raw()) };
        }
        self.resize(len);
        self.bytes_mut()
    }

    /// As [`StringKey::create`], for a caller that fills every byte: it reuses a value of that
    /// length, whose pages are already mapped.
    pub fn overwrite(&mut self, len: usize) -> &mut [u8] {
        if self.value().is_none_or(|old| old.len() != len) {
            return self.create(len);
        }
        self.set_expiry(None);

        self.bytes_mut()
    }

    /// In milliseconds since 1970.
    pub fn expiry(&self) -> Option<i64> {
        self.value?;
        // SAFETY: the handle is open, and the key exists: Redis 8 does not check that.
        Some(unsafe { api!(RedisModule_GetAbsExpire)(self.handle.raw) }).filter(|&at| at >= 0)
    }

    pub fn set_expiry(&mut self, at: Option<i64>) {
        // SAFETY: the handle is open for writing.
        unsafe {
            api!(RedisModule_SetAbsExpire)(
                self.handle.raw,
                at.unwrap_or(raw::REDISMODULE_NO_EXPIRE.into()),
            )
        };
        // Newer servers keep the TTL inside the object, and may move it to make room.
        self.value = self.handle.string(WRITE).unwrap_or(None);
    }
}

impl Buffer for StringKey<'_> {
    fn bytes(&self) -> &[u8] {
        self.value().unwrap_or_default()
    }

    fn bytes_mut(&mut self) -> &mut [u8] {
        // SAFETY: as in `value`; and the bytes were unshared when they were taken for writing.
        self.value.map_or(&mut [], |bytes| unsafe { &mut *bytes })
    }

    fn resize(&mut self, len: usize) {
        self.value = None;
        // SAFETY: the handle is open for writing.
        let status = unsafe { api!(RedisModule_StringTruncate)(self.handle.raw, len) };
        self.value = self.handle.string(WRITE).unwrap_or(None);
        assert_eq!(status, OK, "a string of {len} bytes was allowed past its limit");
    }
}

/// A hash, or a missing key.
pub struct HashKey<'c> {
    handle: Handle<'c>,
    pub exists: bool,
}

impl<'c> HashKey<'c> {
    pub fn open(context: &'c Context, name: &Text, writable: bool) -> Result<Self> {
        let handle = Handle::open(context, name, if writable { WRITE } else { READ });
        Ok(Self { exists: handle.holds(raw::REDISMODULE_KEYTYPE_HASH)?, handle })
    }

    pub fn get(&self, field: &Text) -> Option<OwnedText> {
        if !self.exists {
            return None;
        }
        let mut value: *mut RedisModuleString = null_mut();
        // SAFETY: the handle is open. It takes pairs of a field and a place for its value, ended by
        // a null, and the value is ours to free.
        unsafe {
            api!(RedisModule_HashGet)(
                self.handle.raw,
                0,
                field.raw(),
                &raw mut value,
                null::<c_char>(),
            );
            OwnedText::adopt(value)
        }
    }

    /// `None` removes the field.
    pub fn set(&mut self, field: &Text, value: Option<&Text>) {
        // The header's REDISMODULE_HASH_DELETE, which the bindings leave out.
        let value = value.map_or(std::ptr::without_provenance_mut(1), Text::raw);
        // SAFETY: it takes pairs of a field and a value, ended by a null, and copies them.
        unsafe {
            api!(RedisModule_HashSet)(self.handle.raw, 0, field.raw(), value, null::<c_char>())
        };
        self.exists = true;
    }
}
