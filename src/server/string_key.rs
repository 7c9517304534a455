//! Writing to a string.

use std::cmp::Ordering;

use bitmill_core::{Buffer, Result};
use redis_module::raw;

use super::api::OK;
use super::context::Context;
use super::handle::{Handle, WRITE};
use super::keyspace::{Keyspace, OpenKey};
use super::text::{OwnedText, Text};

/// A hook that is given the name and the bytes of a string that is about to change.
pub type BeforeWrite = fn(&Context, &Text, &[u8]);

/// A string, or a missing key, that is open for writing. Opening it changes nothing.
pub struct StringKey<'k> {
    value: Option<*mut [u8]>,
    handle: Handle,
    name: &'k Text,
    keyspace: &'k mut Keyspace,
    hook: Option<(&'k Context, BeforeWrite)>,
}

impl<'k> StringKey<'k> {
    #[inline]
    pub fn open(keyspace: &'k mut Keyspace, name: &'k Text) -> Result<Self> {
        // SAFETY: the context outlasts the keyspace, which is held as long as the handle.
        let handle = unsafe { Handle::open(keyspace.raw, name, WRITE) };
        Ok(Self { value: handle.string(WRITE)?, handle, name, keyspace, hook: None })
    }

    /// Opens a key of any type, to delete or overwrite it. A key of another type has no
    /// [`StringKey::value`].
    pub fn open_any(keyspace: &'k mut Keyspace, name: &'k Text) -> Self {
        // SAFETY: as in `open`.
        let handle = unsafe { Handle::open(keyspace.raw, name, WRITE) };
        Self { value: handle.string(WRITE).unwrap_or(None), handle, name, keyspace, hook: None }
    }

    /// Has `hook` called just before the string first changes, if it does.
    #[inline]
    pub fn with_hook(self, context: &'k Context, hook: BeforeWrite) -> Self {
        Self { hook: Some((context, hook)), ..self }
    }

    #[inline]
    fn call_hook(&mut self) {
        if let Some(((context, hook), bytes)) = self.hook.take().zip(self.value()) {
            hook(context, self.name, bytes);
        }
    }

    #[inline]
    pub fn value(&self) -> Option<&[u8]> {
        // SAFETY: the pointer is taken anew after every call that can move the bytes.
        self.value.map(|bytes| unsafe { &*bytes })
    }

    fn exists(&self) -> bool {
        self.handle.holds(raw::REDISMODULE_KEYTYPE_STRING).unwrap_or(true)
    }

    fn find_bytes_again(&mut self) {
        self.value = self.handle.string(WRITE).unwrap_or(None);
    }

    /// Deletes the key, and tells whether it existed.
    pub fn delete(&mut self) -> bool {
        let existed = self.exists();
        self.call_hook();
        self.value = None;
        // SAFETY: the handle is open for writing.
        unsafe { api!(RedisModule_DeleteKey)(self.handle.0) };
        existed
    }

    /// Replaces the value with `len` zeros, in an allocation of about that size, and clears the TTL.
    pub fn create(&mut self, len: usize) -> &mut [u8] {
        if self.value.is_some() {
            // The API's own way to replace a value deletes the key first. That would reset its
            // standing for eviction, and announce it as a new key.
            self.set_expiry(None);
            self.resize(0);
            self.refit(len);
        } else if len == 0 {
            // SAFETY: the handle is open for writing, and the server keeps its own reference.
            unsafe { api!(RedisModule_StringSet)(self.handle.0, OwnedText::new("").raw()) };
            self.find_bytes_again();
        } else {
            // The server sizes a new key exactly.
            self.delete();
            self.resize(len);
        }
        self.bytes_mut()
    }

    /// As [`StringKey::create`], for a caller that fills every byte. It reuses a value of that
    /// length, whose pages are already mapped.
    pub fn overwrite(&mut self, len: usize) -> &mut [u8] {
        if self.value().is_none_or(|old| old.len() != len) {
            return self.create(len);
        }
        self.set_expiry(None);
        self.bytes_mut()
    }

    /// When the key expires, in milliseconds since 1970.
    pub fn expiry(&self) -> Option<i64> {
        self.value?;
        // SAFETY: the handle is open, and the key exists: Redis 8 does not check that.
        Some(unsafe { api!(RedisModule_GetAbsExpire)(self.handle.0) }).filter(|&at| at >= 0)
    }

    pub fn set_expiry(&mut self, at: Option<i64>) {
        let at = at.unwrap_or(raw::REDISMODULE_NO_EXPIRE.into());
        // SAFETY: the handle is open for writing.
        unsafe { api!(RedisModule_SetAbsExpire)(self.handle.0, at) };
        // Newer servers keep the TTL inside the object, and may move it to make room.
        self.find_bytes_again();
    }
}

impl<'k> OpenKey<'k> for StringKey<'k> {
    #[inline]
    fn close(self) -> &'k mut Keyspace {
        self.keyspace
    }
}

impl Buffer for StringKey<'_> {
    #[inline]
    fn bytes(&self) -> &[u8] {
        self.value().unwrap_or_default()
    }

    #[inline]
    fn bytes_mut(&mut self) -> &mut [u8] {
        self.call_hook();
        // SAFETY: as in `value`; and the bytes were unshared when they were taken for writing.
        self.value.map_or(&mut [], |bytes| unsafe { &mut *bytes })
    }

    fn resize(&mut self, len: usize) {
        self.call_hook();
        self.value = None;
        // SAFETY: the handle is open for writing.
        let status = unsafe { api!(RedisModule_StringTruncate)(self.handle.0, len) };
        self.find_bytes_again();
        assert_eq!(status, OK, "a string of {len} bytes was allowed past its limit");
    }

    /// Resizes the string and leaves little spare room, by way of a detour through another length.
    /// When a string outgrows its allocation, the server gives it twice its length, or 1 MB more if
    /// that is less. It frees the spare room only when the string shrinks to under half of that.
    fn refit(&mut self, len: usize) {
        const MOST_SPARE: usize = 1 << 20;
        /// Above this length, growing to twice the size and shrinking again would take too long.
        const LARGE: usize = 8 * MOST_SPARE;
        let old = self.bytes().len();
        let detour = match len.cmp(&old) {
            Ordering::Equal => return,
            // Stopping short leaves just the spare room that the rest needs.
            Ordering::Greater if len > LARGE => len - MOST_SPARE,
            Ordering::Less if len > LARGE => old,
            // These make the allocation over twice `len`, so that the server fits it afterwards.
            Ordering::Greater => 1 + len.max((2 * len).saturating_sub(MOST_SPARE)),
            Ordering::Less => 1 + 2 * len,
        };
        if detour > old {
            self.resize(detour);
        }
        self.resize(len);
    }
}
