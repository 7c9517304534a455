//! Turns an imported set into a new bitmap, or adds it to one. Like every write, each is first
//! planned, which may refuse it, and then made.

use super::edit::{plain_growth, reach_plain};
use super::read::Bitmap;
use crate::format::container::Container;
use crate::format::portable::Import;
use crate::format::sparse::{self, Builder, Sparse};
use crate::format::{Buffer, Encoding, plain};
use crate::kernels::{Kernels, Op};
use crate::limits::Cost;
use crate::span::{CHUNK_BYTES, Span};
use crate::{Limits, Result, cost};

/// A new bitmap that holds an imported set.
pub struct Fresh<'a> {
    import: Import<'a>,
    /// `None` for a plain string, which is written straight from the import.
    builder: Option<Builder>,
}

impl<'a> Fresh<'a> {
    pub fn plan(import: Import<'a>, encoding: Encoding, limits: &Limits) -> Result<Self> {
        if encoding == Encoding::Plain {
            return check_plain(&[], &import, limits).map(|()| Self { import, builder: None });
        }
        let builder = sparse::rewritten(Sparse::open(&Sparse::empty())?, &import, limits)?;
        Ok(Self { import, builder: Some(builder) })
    }

    /// The size of the new value.
    pub fn size(&self) -> usize {
        self.builder.as_ref().map_or(self.import.length() as usize, Builder::size)
    }

    /// Fills `zeros`, of [`Fresh::size`] bytes, and returns the number of members.
    pub fn write(&self, zeros: &mut [u8]) -> u64 {
        let Some(builder) = &self.builder else { return paint(&self.import, zeros) };
        builder.write(self.import.length(), zeros);
        builder.count()
    }
}

/// Adding an imported set to a bitmap.
pub struct Merge<'a> {
    import: Import<'a>,
    /// `None` for a plain string.
    sparse: Option<sparse::MergeMethod>,
    /// Members before the merge.
    pub count: u64,
}

impl<'a> Merge<'a> {
    pub fn plan(import: Import<'a>, bitmap: Bitmap, limits: &Limits) -> Result<Self> {
        let sparse = match bitmap {
            Bitmap::Plain(bytes) => check_plain(bytes, &import, limits).map(|()| None)?,
            Bitmap::Sparse(sparse) => Some(sparse::MergeMethod::plan(sparse, &import, limits)?),
        };
        Ok(Self { import, sparse, count: bitmap.count(Span::ALL)? })
    }

    /// Returns how many ids were new.
    pub fn apply(self, buffer: &mut impl Buffer) -> Result<u64> {
        if let Some(merge) = self.sparse {
            return Ok(merge.apply(&self.import, buffer)?);
        }
        if let Some(id) = self.import.highest() {
            reach_plain(buffer, id);
        }
        Ok(paint(&self.import, buffer.bytes_mut()))
    }
}

fn check_plain(bytes: &[u8], import: &Import, limits: &Limits) -> Result<()> {
    let new_bytes = import.highest().map_or(Ok(0), |id| plain_growth(bytes, id, limits))?;
    let work = import.work() + bytes.len() as u64 + new_bytes as u64 * cost::NEW_BYTE;
    Cost { work, new_bytes }.check(limits)
}

/// Sets the imported ids in `bytes`, which reach them all, and returns how many were new.
fn paint(import: &Import, bytes: &mut [u8]) -> u64 {
    let (kernels, mut added) = (Kernels::active(), 0);
    import.for_each(|chunk, container| {
        let bytes = &mut bytes[chunk as usize * CHUNK_BYTES..];
        let len = bytes.len().min(CHUNK_BYTES);
        let bytes = &mut bytes[..len];
        if let Container::Array(_) = container {
            return container.for_each(|position| {
                let (byte, mask) = (&mut bytes[position as usize / 8], plain::mask(position));
                added += u64::from(*byte & mask == 0);
                *byte |= mask;
            });
        }
        let before = kernels.count(bytes);
        container.paint(Op::Or, bytes, 0);
        added += kernels.count(bytes) - before;
    });
    added
}
