//! The operations of `BITFIELD`, on either encoding.

use super::kind::FieldType;
use crate::bitmap::edit::{self, Written};
use crate::bitmap::read::Bitmap;
use crate::format::Buffer;
use crate::{Limits, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Overflow {
    Wrap,
    Saturate,
    Fail,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    Get,
    Set(i64, Overflow),
    Increment(i64, Overflow),
}

#[derive(Clone, Copy, Debug)]
pub struct Operation {
    pub kind: FieldType,
    /// The offset of the field's first bit. For a write, that of its last bit must fit in a `u64`
    /// too.
    pub position: u64,
    pub action: Action,
}

impl Operation {
    fn read(&self, bitmap: Bitmap) -> Result<i64> {
        Ok(self.kind.value(bitmap.read_field(self.position, self.kind.width)?))
    }

    /// The field's next value and the reply, or `None` if it overflows and may not.
    fn outcome(&self, old: i64) -> Option<(i64, i64)> {
        let kind = self.kind;
        let (wanted, overflow) = match self.action {
            Action::Get => return Some((old, old)),
            // Redis reads a negative number for an unsigned field as a very large one.
            Action::Set(value, overflow) if !kind.signed => (i128::from(value as u64), overflow),
            Action::Set(value, overflow) => (i128::from(value), overflow),
            Action::Increment(step, overflow) => (i128::from(old) + i128::from(step), overflow),
        };
        let nearest = wanted.clamp(kind.min().into(), kind.max().into());
        let new = match overflow {
            Overflow::Wrap => kind.value(wanted as u64),
            Overflow::Fail if nearest != wanted => return None,
            Overflow::Saturate | Overflow::Fail => nearest as i64,
        };
        Some((new, if matches!(self.action, Action::Set(..)) { old } else { new }))
    }
}

/// The last bit that the operations may write, if they write at all.
pub fn highest_written(operations: &[Operation]) -> Option<u64> {
    let writes = operations.iter().filter(|operation| operation.action != Action::Get);
    writes.map(|write| write.position + u64::from(write.kind.width - 1)).max()
}

/// The present value of each operation's field.
pub fn read(bitmap: Bitmap, operations: &[Operation]) -> Result<Vec<i64>> {
    operations.iter().map(|operation| operation.read(bitmap)).collect()
}

/// Refuses what [`write`] could not finish. Reading every field first brings out any damage.
pub fn check(
    bitmap: Bitmap,
    operations: &[Operation],
    highest: u64,
    limits: &Limits,
) -> Result<()> {
    read(bitmap, operations)?;
    let bits = operations.iter().map(|operation| operation.kind.width as usize).sum();
    edit::check_bits(bitmap, bits, highest, limits)
}

/// Runs the operations in order. Returns their replies, and whether the value changed.
pub fn write(
    buffer: &mut impl Buffer,
    operations: &[Operation],
    highest: u64,
) -> Result<(Vec<Option<i64>>, bool)> {
    let (mut replies, mut changed) = (Vec::with_capacity(operations.len()), false);
    for operation in operations {
        let old = operation.read(Bitmap::open(buffer.bytes())?)?;
        let outcome = operation.outcome(old);
        let new = outcome.map_or(old, |(new, _)| new);
        let width = operation.kind.width;
        let differing = (0..width).filter(|bit| (old ^ new) >> bit & 1 == 1);
        let bits = differing
            .map(|bit| (operation.position + u64::from(width - 1 - bit), new >> bit & 1 == 1));
        let Written { flipped, lengthened } = edit::write_bits(buffer, bits, highest)?;
        changed |= flipped || lengthened;
        replies.push(outcome.map(|(_, reply)| reply));
    }
    Ok((replies, changed))
}
