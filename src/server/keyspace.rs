//! The right to touch keys.
//!
//! A write can move or free the bytes that a read has lent. So each call from the server has one
//! `Keyspace`: reading borrows it, and whatever can change a key borrows it mutably.

use std::ffi::CStr;

use bitmill_core::Result;
use libc::c_int;
use redis_module::raw::{self, RedisModuleCtx};
use smallvec::SmallVec;

use super::handle::{Handle, READ, UNNOTICED};
use super::text::Text;

pub struct Keyspace {
    pub(super) raw: *mut RedisModuleCtx,
    /// How keys are opened for reading.
    mode: c_int,
}

/// A keyspace event: its class and its name.
#[derive(Clone, Copy, PartialEq, Eq)]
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

/// A key that is open for writing. It holds the keyspace until it is closed.
pub trait OpenKey<'k> {
    fn close(self) -> &'k mut Keyspace;
}

impl Keyspace {
    /// # Safety
    /// `raw` is the context of a command that outlasts the result, and has no other keyspace.
    pub(super) unsafe fn of_command(raw: *mut RedisModuleCtx) -> Self {
        Self { raw, mode: READ }
    }

    /// # Safety
    /// `raw` outlasts the result, and no other keyspace is in use.
    pub(super) unsafe fn between_commands(raw: *mut RedisModuleCtx) -> Self {
        // The command has opened each key once, and a slice should not count as another use.
        Self { raw, mode: READ | UNNOTICED }
    }

    /// Lends a string's bytes, or gives `None` for a missing key. To hold several at once, use
    /// [`Keyspace::read_all`].
    #[inline]
    pub fn read(&self, name: &Text) -> Result<Option<&[u8]>> {
        // SAFETY: only a write moves or frees the bytes, and none of ours can start during this
        // borrow. Reading them again does not, since the first read left them unpacked.
        Ok(self.open_string(name, self.mode)?.map(|bytes| unsafe { &*bytes }))
    }

    /// Lends the bytes of several strings at once.
    ///
    /// Finding a key expired or missing fires events, which another module may answer by writing a
    /// key that was opened just before, and so moving its bytes. So every key before a missing one
    /// is opened again, until a round finds that no further key has gone.
    #[inline]
    pub fn read_all<'n>(
        &self,
        names: impl Iterator<Item = &'n Text> + Clone,
    ) -> Result<SmallVec<[Option<&[u8]>; 8]>> {
        let (mut found, mut doubtful) = (SmallVec::<[_; 8]>::new(), 0);
        for name in names.clone() {
            let bytes = self.open_string(name, self.mode)?;
            doubtful = if bytes.is_none() { found.len() } else { doubtful };
            found.push(bytes);
        }
        let count = found.len();
        while doubtful > 0 {
            let earlier = found[..std::mem::take(&mut doubtful)].iter_mut().zip(names.clone());
            for (bytes, name) in earlier.filter(|(bytes, _)| bytes.is_some()) {
                *bytes = self.open_string(name, READ | UNNOTICED)?;
                doubtful = if bytes.is_none() { count } else { doubtful };
            }
        }
        // SAFETY: as in `read`; and no event has fired since any of them was found.
        Ok(found.into_iter().map(|bytes| bytes.map(|bytes| unsafe { &*bytes })).collect())
    }

    /// Whether there is a key of this name, of any type.
    pub fn contains(&self, name: &Text) -> bool {
        !matches!(self.read(name), Ok(None))
    }

    #[inline]
    fn open_string(&self, name: &Text, mode: c_int) -> Result<Option<*mut [u8]>> {
        // SAFETY: the context outlasts `self`.
        unsafe { Handle::open(self.raw, name, mode) }.string(READ)
    }

    /// Fires `WATCH`, client-side caching and the keyspace event. Another module may answer the
    /// event with a write of its own.
    #[inline]
    pub fn announce(&mut self, key: &Text, Event(class, name): Event) {
        // SAFETY: the context and the strings are live.
        unsafe {
            api!(RedisModule_SignalModifiedKey)(self.raw, key.raw());
            api!(RedisModule_NotifyKeyspaceEvent)(self.raw, class, name.as_ptr(), key.raw());
        }
    }
}
