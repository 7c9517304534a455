//! Reads that go through one key as it is stored, and so need no plan.

use crate::engine::{Answer, Budget, Estimate, Planner, Read, Task, Workers};
use crate::format::container::Container;
use crate::format::plain;
use crate::format::portable::{Format, Text, Writer};
use crate::format::sparse::Verifier;
use crate::query::inputs::Key;
use crate::span::CHUNK_BYTES;
use crate::{Bitmap, Limits, Result, Span};

/// The planner's only key in another system's format, or nil if it is missing.
pub fn export(planner: &Planner, format: Format, text: Text) -> Result<Read> {
    let Some(bitmap) = planner.keys[0].value else { return Ok(Answer::Nil.into()) };
    format.check_highest(bitmap.last()?.unwrap_or(0))?;
    let cost = bitmap.export_cost(text);
    planner.limits.check_new_bytes(cost.new_bytes)?;
    let (mut writer, mut next) = (Writer::default(), 0);
    Ok(guarded(cost.work, move |bitmap| {
        let Some(end) = export_some(bitmap, next, &mut writer)? else {
            return Ok(Some(text.encode(std::mem::take(&mut writer).finish(format)?).into()));
        };
        next = end;
        Ok(None)
    }))
}

/// Writes some containers from the chunk `next` on, and returns where to go on if there may be more.
fn export_some(bitmap: Bitmap, mut next: u64, writer: &mut Writer) -> Result<Option<u64>> {
    const STEP_BYTES: usize = 8 * CHUNK_BYTES;
    const CONTAINER_BYTES: usize = 32;
    let (mut cursor, mut written) = (None, 0);
    while written < STEP_BYTES {
        let found = match bitmap {
            Bitmap::Plain(bytes) => bytes
                .chunks(CHUNK_BYTES)
                .nth(next as usize)
                .map(|bytes| (next, Container::Bitset(bytes))),
            Bitmap::Sparse(sparse) => cursor
                .get_or_insert_with(|| sparse.cursor())
                .seek(next)?
                .map(|slot| (slot.chunk, slot.container)),
        };
        let Some((chunk, container)) = found else { return Ok(None) };
        writer.push(chunk, container);
        (next, written) = (chunk + 1, written + CONTAINER_BYTES + container.byte_len());
    }
    Ok(Some(next))
}

/// Checks every byte of the planner's only key. Any plain string is sound.
pub fn verify(planner: &Planner) -> Read {
    let Bitmap::Sparse(sparse) = planner.keys[0].bitmap() else { return Answer::Ok.into() };
    let mut verifier = Verifier::default();
    guarded(sparse.work_to_verify(), move |bitmap| {
        let Bitmap::Sparse(sparse) = bitmap else { return Ok(Some(Answer::Ok)) };
        Ok(verifier.advance(sparse, 1)?.then_some(Answer::Ok))
    })
}

/// How many members of the planner's only key are at most `last`.
pub fn rank(planner: &Planner, last: u64) -> Read {
    let mut rank = 0;
    in_blocks(planner, Span { first: 0, last }, move |bitmap, block| {
        rank += block.map_or(Ok(0), |block| bitmap.count(block))?;
        Ok(block.is_none().then_some(rank.into()))
    })
}

/// Its member number `n`, counted from 0, or nil.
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
    Box::new(Stepwise { estimate: Estimate { least: 0, most: bitmap.size() as u64 }, step })
}

fn guarded(work: u64, step: impl FnMut(Bitmap) -> Result<Option<Answer>> + 'static) -> Read {
    Box::new(Stepwise { estimate: Estimate::exactly(work), step })
}

/// Repeats a short `step` until it gives the answer.
struct Stepwise<F> {
    estimate: Estimate,
    step: F,
}

impl<F: FnMut(Bitmap) -> Result<Option<Answer>>> Task<Answer> for Stepwise<F> {
    fn estimate(&self) -> Estimate {
        self.estimate
    }

    fn admit(&mut self, limit: u64) -> Result<()> {
        Limits { work: limit, ..Limits::NONE }.check_work(self.estimate.least)
    }

    fn keys(&self) -> Vec<usize> {
        vec![0]
    }

    /// Each step relies on the key's length and header being as they were.
    fn rereads(&self) -> bool {
        true
    }

    fn advance(&mut self, keys: &[Key], _: &Workers, budget: Budget) -> Result<Option<Answer>> {
        loop {
            let answer =
                (self.step)(keys[0].bitmap()).map_err(|error| error.in_key(keys[0].name))?;
            if answer.is_some() || budget.is_spent() {
                return Ok(answer);
            }
        }
    }
}
