//! What every write has in common: creating keys, expiry, and telling replicas.
//!
//! A replica never decides for itself. It gets real key names, and each setting, encoding and
//! expiry time as the primary resolved it.

use std::sync::LazyLock;

use bitmill_core::format::sparse::Sparse;
use bitmill_core::{Bitmap, Buffer, Encoding, Result, refuse};

use super::{Options, Request, number};
use crate::server::{Event, OwnedText, StringKey, Text};
use crate::settings;

/// When a key expires, in milliseconds since 1970.
#[derive(Clone, Copy)]
pub struct Deadline(i64);

/// The value of a bitmap with no ids and no length.
fn empty_bitmap(encoding: Encoding) -> &'static [u8] {
    static SPARSE: LazyLock<[u8; 64]> = LazyLock::new(Sparse::empty);
    if encoding == Encoding::Sparse { &*SPARSE } else { &[] }
}

impl<'a> Request<'a> {
    pub fn deadline_in(&self, seconds: &Text) -> Result<Deadline> {
        let millis = i64::try_from(number::whole(seconds, "EX")?)
            .ok()
            .and_then(|seconds| seconds.checked_mul(1000));
        match millis
            .filter(|&millis| millis > 0)
            .and_then(|millis| millis.checked_add(self.context.now()))
        {
            Some(at) => Ok(Deadline(at)),
            None => {
                refuse!(Argument, "invalid expire time: EX must be a positive number of seconds")
            }
        }
    }

    pub fn deadline(&self, options: &Options) -> Result<Option<Deadline>> {
        options.value("EX").map(|seconds| self.deadline_in(seconds)).transpose()
    }

    /// Gives an existing key a TTL, unless it has one. Call it after replicating the write.
    pub fn expire(&self, name: &Text, deadline: Option<Deadline>) {
        let Some(Deadline(at)) = deadline else { return };
        let mut key = StringKey::open_any(self.context, name);
        if key.expiry().is_none() && key.value().is_some() {
            key.set_expiry(Some(at));
            drop(key);
            self.context.replicate(c"PEXPIREAT", [name, &OwnedText::new(at.to_string())]);
            self.context.announce(name, Event::EXPIRE);
        }
    }

    /// Replicates the command as it was given, but under its `BM.` name and with real key names.
    /// It has no ranges.
    pub fn replicate_as_given(&self) {
        if !self.route.is_alias && self.keys.iter().all(|key| key.expanded.is_empty()) {
            return self.context.replicate_verbatim();
        }
        let real = |(position, text)| {
            self.keys
                .iter()
                .find(|key| key.position == position)
                .map_or(text, |key| key.last_name())
        };
        let arguments = self.arguments.iter().enumerate().skip(1).map(real);
        self.context.replicate(self.route.command.name, arguments);
    }

    /// What a write finds in a key that is missing.
    pub fn new_bitmap(&self) -> Bitmap<'static> {
        Bitmap::open(empty_bitmap(settings::new_key_encoding())).expect("an empty bitmap is sound")
    }

    /// Has replicas start `name` as an empty bitmap, so that the write that follows keeps its
    /// encoding.
    pub fn replicate_creation(&self, name: &Text, encoding: Encoding) {
        self.context.replicate(c"SET", [name, &OwnedText::new(empty_bitmap(encoding))]);
    }

    /// Opens a bitmap for an edit that `plan` accepts, and only then creates it if it is missing.
    /// The edit must lengthen a new key.
    #[inline]
    pub fn open_bitmap<T>(
        &self,
        name: &Text,
        plan: impl FnOnce(Bitmap) -> Result<T>,
    ) -> Result<(StringKey<'a>, T)> {
        let mut key = StringKey::open(self.context, name)?;
        if let Some(bytes) = key.value() {
            let plan = plan(Bitmap::open(bytes)?)?;
            return Ok((key, plan));
        }
        let (plan, encoding) = (plan(self.new_bitmap())?, settings::new_key_encoding());
        let empty = empty_bitmap(encoding);
        key.resize(empty.len());
        key.bytes_mut().copy_from_slice(empty);
        self.replicate_creation(name, encoding);
        Ok((key, plan))
    }
}
