//! What the commands that edit a bitmap in place have in common.

use std::borrow::Cow;
use std::sync::LazyLock;

use bitmill_core::bitmap::edit::write_bits;
use bitmill_core::format::plain;
use bitmill_core::format::sparse::Sparse;
use bitmill_core::{Bitmap, Buffer, Encoding, Result};

use crate::request::{Change, Record, Request};
use crate::server::{Keyspace, StringKey, Text};
use crate::settings::{NEW_KEY_ENCODING, NewKeys};

/// Under `bitmill.new-key-encoding auto`, a key is plain up to this many bytes.
const SMALL_KEY_LEN: u64 = 128;

/// The value of a bitmap with no ids and no length.
pub fn empty_value(encoding: Encoding) -> &'static [u8] {
    static SPARSE: LazyLock<[u8; 64]> = LazyLock::new(Sparse::empty);
    if encoding == Encoding::Sparse { &*SPARSE } else { &[] }
}

/// The encoding of a new key whose plain form would have `length` bytes.
pub fn encoding_of_new(length: u64) -> Encoding {
    match NEW_KEY_ENCODING.get() {
        NewKeys::Plain => Encoding::Plain,
        NewKeys::Auto if length <= SMALL_KEY_LEN => Encoding::Plain,
        NewKeys::Auto | NewKeys::Sparse => Encoding::Sparse,
    }
}

/// What a missing key is read as. Its encoding decides which offsets are valid.
pub fn missing_bitmap<'a>() -> Bitmap<'a> {
    Bitmap::open(empty_value(encoding_of_new(u64::MAX))).expect("an empty bitmap is sound")
}

/// Whether a write that makes `bitmap` reach `length` bytes also makes it sparse.
#[inline]
pub fn outgrows_plain(request: &Request, bitmap: Bitmap, length: u64) -> bool {
    length > SMALL_KEY_LEN
        && matches!(bitmap, Bitmap::Plain(bytes) if bytes.len() as u64 <= SMALL_KEY_LEN)
        && NEW_KEY_ENCODING.get() == NewKeys::Auto
        && !request.context.is_replaying()
}

/// An edit that makes a bitmap reach the id `highest`, and creates it if it is missing.
pub struct Edit<'a> {
    pub request: &'a Request<'a>,
    pub name: &'a Text,
    pub highest: u64,
    /// The encoding that the request asks for, if the key is created.
    pub encoding: Option<Encoding>,
}

impl Edit<'_> {
    /// Shows `plan` the bitmap that the edit would start from, if the key held `value`.
    #[inline]
    pub fn preview<P>(
        &self,
        value: Option<&[u8]>,
        plan: impl FnOnce(Bitmap) -> Result<P>,
    ) -> Result<P> {
        Ok(self.prepare(value, plan)?.0)
    }

    /// Shows the bitmap to `plan`, which may refuse, and then has `apply` carry the plan out.
    #[inline]
    pub fn run<P, T>(
        &self,
        keyspace: &mut Keyspace,
        plan: impl FnOnce(Bitmap) -> Result<P>,
        apply: impl FnOnce(P, &mut StringKey, &mut Record) -> Result<T>,
    ) -> Result<T> {
        let change = Change::of_string(self.request, keyspace, self.name)?;
        let (plan, start) = self.prepare(change.value(), plan)?;
        change.commit(|key, record| {
            if let Some(value) = start {
                key.resize(value.len());
                key.bytes_mut().copy_from_slice(&value);
                record.starts_from(&value);
            }
            apply(plan, key, record)
        })
    }

    #[inline]
    fn prepare<P>(
        &self,
        value: Option<&[u8]>,
        plan: impl FnOnce(Bitmap) -> Result<P>,
    ) -> Result<(P, Option<Cow<'static, [u8]>>)> {
        let existing = value.map(Bitmap::open).transpose()?;
        existing.as_ref().map_or(Ok(()), Bitmap::check_has_no_numbers)?;
        let start = self.starting_value(existing)?;
        let plan = plan(match &start {
            Some(value) => Bitmap::open(value)?,
            None => existing.unwrap_or(Bitmap::EMPTY),
        })?;
        Ok((plan, start))
    }

    /// The value that the key must be given before the edit, if it is new or changes its encoding.
    #[inline]
    fn starting_value(&self, existing: Option<Bitmap>) -> Result<Option<Cow<'static, [u8]>>> {
        let length = self.highest / 8 + 1;
        let Some(bitmap) = existing else {
            let encoding = self.encoding.unwrap_or_else(|| encoding_of_new(length));
            return Ok(Some(empty_value(encoding).into()));
        };
        if self.encoding == Some(Encoding::Plain) || !outgrows_plain(self.request, bitmap, length) {
            return Ok(None);
        }
        let mut sparse = empty_value(Encoding::Sparse).to_vec();
        if let Some(last) = (bitmap.length() * 8).checked_sub(1) {
            write_bits(&mut sparse, plain::ones(bitmap.as_bytes()).map(|id| (id, true)), last)?;
        }
        Ok(Some(sparse.into()))
    }
}
