//! Reading and writing a hash.

use std::marker::PhantomData;
use std::ops::Deref;
use std::ptr::{null, null_mut};

use bitmill_core::Result;
use libc::{c_char, c_int};
use redis_module::raw::{self, RedisModuleString};

use super::handle::{Handle, READ, WRITE};
use super::keyspace::{Keyspace, OpenKey};
use super::text::{OwnedText, Text};

/// A hash, or a missing key, that can be read.
pub struct HashView<'k> {
    handle: Handle,
    pub exists: bool,
    keyspace: PhantomData<&'k Keyspace>,
}

impl<'k> HashView<'k> {
    pub fn open(keyspace: &'k Keyspace, name: &Text) -> Result<Self> {
        // SAFETY: the keyspace is borrowed as long as the view.
        unsafe { Self::open_as(keyspace, name, READ) }
    }

    /// # Safety
    /// The keyspace stays borrowed for `'k`.
    unsafe fn open_as(keyspace: &Keyspace, name: &Text, mode: c_int) -> Result<Self> {
        // SAFETY: the context outlasts the keyspace.
        let handle = unsafe { Handle::open(keyspace.raw, name, mode) };
        let exists = handle.holds(raw::REDISMODULE_KEYTYPE_HASH)?;
        Ok(Self { handle, exists, keyspace: PhantomData })
    }

    pub fn get(&self, field: &Text) -> Option<OwnedText> {
        if !self.exists {
            return None;
        }
        let (mut value, end) = (null_mut::<RedisModuleString>(), null::<c_char>());
        // SAFETY: the handle is open. It takes pairs of a field and a place for its value, ended by
        // a null, and the value is ours to free.
        unsafe {
            api!(RedisModule_HashGet)(self.handle.0, 0, field.raw(), &raw mut value, end);
            OwnedText::adopt(value)
        }
    }
}

/// A hash, or a missing key, that is open for writing.
pub struct HashKey<'k> {
    view: HashView<'k>,
    keyspace: &'k mut Keyspace,
}

impl<'k> HashKey<'k> {
    pub fn open(keyspace: &'k mut Keyspace, name: &Text) -> Result<Self> {
        // SAFETY: the keyspace is held beside the view.
        Ok(Self { view: unsafe { HashView::open_as(keyspace, name, WRITE) }?, keyspace })
    }

    /// Sets a field, or removes it if `value` is `None`.
    pub fn set(&mut self, field: &Text, value: Option<&Text>) {
        // This is the header's REDISMODULE_HASH_DELETE, which the bindings leave out.
        let value = value.map_or(std::ptr::without_provenance_mut(1), Text::raw);
        // SAFETY: it takes pairs of a field and a value, ended by a null, and copies them.
        unsafe {
            api!(RedisModule_HashSet)(self.view.handle.0, 0, field.raw(), value, null::<c_char>())
        };
        self.view.exists = true;
    }
}

impl<'k> Deref for HashKey<'k> {
    type Target = HashView<'k>;

    fn deref(&self) -> &HashView<'k> {
        &self.view
    }
}

impl<'k> OpenKey<'k> for HashKey<'k> {
    fn close(self) -> &'k mut Keyspace {
        self.keyspace
    }
}
