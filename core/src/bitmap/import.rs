//! Turns an imported set into a new bitmap, or adds it to one. Like every write, each is first
//! planned, which may refuse it, and then made.

use super::edit::{plain_growth, reach_plain};
use super::read::Bitmap;
use crate::format::container::Container;
use crate::format::portable::{Import, Records};
use crate::format::sparse::{self, Builder, Sparse};
use crate::format::{Buffer, Encoding, plain};
use crate::kernels::{Kernels, Op};
use crate::limits::Cost;
use crate::span::{CHUNK_BYTES, Span};
use crate::{Limits, Result, cost};

/// A new value that holds what was imported.
pub enum Fresh<'a> {
    /// It is written straight from the import.
    Plain(Import<'a>),
    Sparse {
        builder: Builder,
        length: u64,
    },
}

impl<'a> Fresh<'a> {
    pub fn plan(import: Import<'a>, encoding: Encoding, limits: &Limits) -> Result<Self> {
        if encoding == Encoding::Plain {
            return check_plain(&[], &import, limits).map(|()| Self::Plain(import));
        }
        let builder = sparse::rewritten(Sparse::open(&Sparse::empty())?, &import, limits)?;
        Ok(Self::Sparse { builder, length: import.length() })
    }

    /// A number key.
    pub fn of_numbers(records: &Records, limits: &Limits) -> Result<Self> {
        limits.check_work(records.iter().len() as u64 * cost::SET_NUMBER)?;
        let mut builder = Builder::of_numbers(records.decimals());
        records.iter().for_each(|(id, units)| builder.push_number(id, units));
        builder.close();
        Builder::check_size(builder.size() as u128, limits)?;
        let length = records.iter().next_back().map_or(0, |(id, _)| id / 8 + 1);
        Ok(Self::Sparse { builder, length })
    }

    /// The size of the new value.
    pub fn size(&self) -> usize {
        match self {
            Self::Plain(import) => import.length() as usize,
            Self::Sparse { builder, .. } => builder.size(),
        }
    }

    /// Fills `zeros`, of [`Fresh::size`] bytes, and returns the number of members.
    pub fn write(&self, zeros: &mut [u8]) -> u64 {
        match self {
            Self::Plain(import) => paint(import, zeros),
            Self::Sparse { builder, length } => {
                builder.write(*length, zeros);
                builder.count()
            }
        }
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
        bitmap.check_has_no_numbers()?;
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
        let mut adds = false;
        self.import.for_each(|chunk, container| {
            adds = adds || container.alters(&buffer.bytes()[chunk as usize * CHUNK_BYTES..], true);
        });
        Ok(if adds { paint(&self.import, buffer.bytes_mut()) } else { 0 })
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
