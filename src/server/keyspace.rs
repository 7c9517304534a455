//! The right to touch keys.
//!
//! A write can move or free the bytes that a read has lent. So each call from the server has one
//! `Keyspace`: reading borrows it, and whatever can change a key borrows it mutably.

use std::cell::RefCell;
use std::collections::HashMap;
use std::ffi::CStr;

use bitmill_core::Result;
use libc::c_int;
use redis_module::raw::{self, RedisModuleCtx};

use super::handle::{Handle, READ, UNNOTICED};
use super::product;
use super::text::Text;

pub struct Keyspace {
    pub(super) raw: *mut RedisModuleCtx,
    hazard: Option<Hazard>,
}

/// The bytes of a string, or `None` for a missing key.
type Found = Option<*mut [u8]>;

/// A reason why opening a key could free bytes that are in use.
enum Hazard {
    /// The key of this name is open for writing.
    Writing(*const [u8]),
    /// Outside a command the clock runs, so opening a key a second time could expire it. This
    /// holds what each first opening found.
    Expiry(RefCell<HashMap<Box<[u8]>, Found>>),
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
    /// The key's bytes, if it holds a string.
    fn string(&self) -> Option<&[u8]>;

    fn close(self) -> &'k mut Keyspace;
}

impl Keyspace {
    /// # Safety
    /// `raw` is the context of a command that outlasts the result, and has no other keyspace.
    pub(super) unsafe fn of_command(raw: *mut RedisModuleCtx) -> Self {
        Self { raw, hazard: None }
    }

    /// # Safety
    /// `raw` outlasts the result, no other keyspace is in use, and this one is only read.
    pub(super) unsafe fn between_commands(raw: *mut RedisModuleCtx) -> Self {
        Self { raw, hazard: Some(Hazard::Expiry(RefCell::default())) }
    }

    /// # Safety
    /// `written` outlasts the result, which is only read. No other key is written meanwhile.
    pub(super) unsafe fn except(&self, written: &Text) -> Self {
        Self { raw: self.raw, hazard: Some(Hazard::Writing(written.bytes())) }
    }

    /// Lends a string's bytes, or gives `None` for a missing key.
    #[inline]
    pub fn read(&self, name: &Text) -> Result<Option<&[u8]>> {
        let bytes = match &self.hazard {
            None => self.open_string(name, READ),
            Some(hazard) => self.open_string_despite(hazard, name),
        };
        // SAFETY: only a write moves or frees the bytes, and none can start during this borrow.
        // Reading them again does not, since the first read left them unpacked, and no key expires
        // in the middle of a command.
        Ok(bytes?.map(|bytes| unsafe { &*bytes }))
    }

    /// Whether there is a key of this name, of any type.
    pub fn contains(&self, name: &Text) -> bool {
        !matches!(self.read(name), Ok(None))
    }

    #[inline]
    fn open_string(&self, name: &Text, mode: c_int) -> Result<Found> {
        // SAFETY: the context outlasts `self`.
        unsafe { Handle::open(self.raw, name, mode) }.string(READ)
    }

    fn open_string_despite(&self, hazard: &Hazard, name: &Text) -> Result<Found> {
        match hazard {
            Hazard::Writing(written) => {
                // SAFETY: the caller of `except` promised that the name outlasts `self`.
                assert!(unsafe { &**written } != name.bytes(), "a key is read while it is written");
                self.open_string(name, READ)
            }
            // Later servers stop the clock in a timer, as they do in a command.
            Hazard::Expiry(_) if product::is_at_least(7, 2) => {
                self.open_string(name, READ | UNNOTICED)
            }
            Hazard::Expiry(opened) => {
                if let Some(&bytes) = opened.borrow().get(name.bytes()) {
                    return Ok(bytes);
                }
                // The command has opened the key once, and each slice should not count as another use.
                let bytes = self.open_string(name, READ | UNNOTICED)?;
                opened.borrow_mut().insert(name.bytes().into(), bytes);
                Ok(bytes)
            }
        }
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
