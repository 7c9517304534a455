//! Positions in one bitmap: the rank of an id, the id of a rank, and the first bit of a kind.

use super::stepwise::Stepwise;
use crate::engine::{Answer, Estimate, Planner, Read};
use crate::format::plain;
use crate::{Bitmap, Result, Span};

/// How many members of the planner's only key are at most `last`.
pub fn rank(planner: &Planner, last: u64) -> Read {
    let mut rank = 0;
    in_blocks(planner, Span { first: 0, last }, move |bitmap, block| {
        rank += block.map_or(Ok(0), |block| bitmap.count(block))?;
        Ok(block.is_none().then_some(rank.into()))
    })
}

/// The member of the planner's only key that has `n` members before it, or nil.
pub fn select(planner: &Planner, mut n: u64) -> Read {
    in_blocks(planner, Span::ALL, move |bitmap, block| {
        let Some(block) = block else { return Ok(Some(Answer::Nil)) };
        let Bitmap::Plain(bytes) = bitmap else { return Ok(Some(bitmap.select(n)?.into())) };
        if let Some(rest) = n.checked_sub(bitmap.count(block)?) {
            n = rest;
            return Ok(None);
        }
        Ok(Some(
            plain::select(&bytes[block.first as usize / 8..], n).map(|at| block.first + at).into(),
        ))
    })
}

/// The first id in `span` whose bit is `bit`, or else `otherwise`.
pub fn find(planner: &Planner, bit: bool, span: Span, otherwise: i128) -> Read {
    in_blocks(planner, span, move |bitmap, block| match block {
        Some(block) => Ok(bitmap.find(bit, block)?.map(Answer::from)),
        None => Ok(Some(otherwise.into())),
    })
}

/// Gives `visit` one block of `span` after another, and then `None`, until it has the answer. A
/// sparse key has its counts recorded, and so is one block. Like Redis's own `BITPOS`, such a read
/// is never refused.
fn in_blocks(
    planner: &Planner,
    span: Span,
    mut visit: impl FnMut(Bitmap, Option<Span>) -> Result<Option<Answer>> + 'static,
) -> Read {
    const BLOCK_IDS: u64 = 8 * (256 << 10);
    let bitmap = planner.keys[0].bitmap();
    let mut rest = Span::of_bytes(bitmap.length()).and_then(|all| all.intersect(span));
    let step = move |bitmap: Bitmap| {
        let block = rest.map(|rest| match bitmap {
            Bitmap::Plain(_) => Span { last: rest.last.min(rest.first | (BLOCK_IDS - 1)), ..rest },
            Bitmap::Sparse(_) => rest,
        });
        rest = rest.zip(block).and_then(|(rest, block)| rest.after(block.last));
        visit(bitmap, block)
    };
    Stepwise::read(Estimate { least: 0, most: bitmap.size() as u64 }, 0, step)
}
