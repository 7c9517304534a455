//! Sets or clears many spans of a sparse value: first an estimate that reads all that the change
//! will touch, then the change, which can no longer fail.

use super::build::{Builder, check_packed_size, size_limit};
use super::cursor::Slot;
use super::edit::Editor;
use super::entry::Flavor;
use super::layout::{PAGE_ENTRIES, directory_size};
use super::read::Sparse;
use super::rewrite::Rewriter;
use super::shape::Shape;
use super::space::check_compaction;
use super::verify::sound_numbers;
use crate::format::buffer::Buffer;
use crate::format::container::{Container, Run};
use crate::limits::Cost;
use crate::span::{CHUNK_IDS, Span, chunk_of};
use crate::{Damage, Limits, Result, cost, refuse};

/// Visits each chunk that the normalized `spans` can change, with its container and its share of
/// them. Clearing skips the chunks without a container, so its time follows the data.
fn for_each_chunk<'a>(
    sparse: Sparse<'a>,
    spans: &[Span],
    on: bool,
    mut visit: impl FnMut(u64, Option<Slot<'a>>, &[Run]) -> Result<(), Damage>,
) -> Result<(), Damage> {
    let (mut cursor, mut spans) = (sparse.cursor(), spans);
    let (mut runs, mut chunk) = (Vec::new(), 0);
    while let Some(next) = spans.first() {
        chunk = chunk_of(next.first).max(chunk);
        let slot = cursor.seek(chunk)?;
        if !on {
            let Some(slot) = slot else { break };
            chunk = slot.chunk;
        }
        let ids = Span::of_chunk(chunk);
        runs.clear();
        while let Some(span) = spans.first() {
            runs.extend(span.intersect(ids).map(Run::new));
            if span.last > ids.last {
                break;
            }
            spans = &spans[1..];
        }
        if !runs.is_empty() {
            visit(chunk, slot.filter(|slot| slot.chunk == chunk), &runs)?;
        }
        chunk += 1;
    }
    Ok(())
}

/// Checks the size limit for a change that adds at most `growth` packed bytes.
pub fn growth_for(sparse: Sparse, growth: usize, limits: &Limits) -> Result<usize> {
    if growth > 0 {
        check_packed_size((sparse.packed_size() + growth) as u128, limits)?;
    }
    Ok(growth)
}

/// The cost of a change, and whether it is quicker to write the whole value anew.
pub fn estimate(sparse: Sparse, spans: &[Span], on: bool, limits: &Limits) -> Result<(Cost, bool)> {
    let least_size: u128 = spans.iter().map(|&span| Builder::size_of_span(span)).sum();
    if on && least_size > size_limit(limits) as u128 {
        refuse!(
            Argument,
            "the sparse bitmap would take at least {least_size} bytes, past its size limit ({}); \
             each 65,536 ids of a span take 20 bytes",
            size_limit(limits)
        );
    }
    let (mut touched, mut created, mut emptied, mut growth, mut bytes) = (0, 0, 0, 0, 0);
    let mut copied = 0;
    for_each_chunk(sparse, spans, on, |_, slot, runs| {
        let old = slot.map(|slot| slot.entry.shape(sparse.flavor())).unwrap_or_default();
        let ids = Container::Runs(runs).count() as u32;
        let count = old.count + if on { ids } else { 0 };
        let most = Shape { count, runs: old.runs + runs.len() as u32, ..old };
        touched += 1;
        created += usize::from(slot.is_none());
        emptied += usize::from(!on && (u64::from(ids) == CHUNK_IDS || old.count == 1));
        growth += most.size().saturating_sub(old.size());
        // A few ids are not charged for a whole container: each counts as at most 256 bytes.
        bytes += most.size().min(ids as usize * 256) as u64;
        if sparse.flavor() == Flavor::Numbers {
            sound_numbers(slot.map(|slot| slot.entry), sparse.bytes)?;
            copied += old.size() as u64;
        }
        Ok(())
    })?;
    let growth = growth + directory_size(created);
    // Each entry that is added or removed shifts part of a page. With one for every 256 bytes of
    // the value, copying all of it is quicker.
    let reshaped = created + emptied;
    let rebuilds = reshaped > PAGE_ENTRIES && reshaped * 256 > sparse.size();
    if rebuilds {
        sparse.check_containers()?;
    } else {
        check_compaction(sparse)?;
    }
    let work = touched * cost::BATCH_CONTAINER
        + bytes * cost::BATCH_BYTE
        + copied * cost::RENUMBERED_BYTE
        + spans.len() as u64 * cost::BATCH_SPAN;
    Ok((Cost { work, new_bytes: growth_for(sparse, growth, limits)? }, rebuilds))
}

/// Returns how many ids changed.
pub fn apply(
    buffer: &mut impl Buffer,
    spans: &[Span],
    on: bool,
    rebuilds: bool,
) -> Result<u64, Damage> {
    let sparse = Sparse::open(buffer.bytes())?;
    let highest = spans.last().filter(|_| on).map(|span| span.last);
    if rebuilds {
        let mut rewriter = Rewriter::new(sparse);
        for_each_chunk(sparse, spans, on, |chunk, _, runs| {
            rewriter.change(chunk, Container::Runs(runs), on)
        })?;
        let builder = rewriter.finish()?;
        return replace(buffer, &builder, highest);
    }

    let (mut chunks, mut all_runs) = (Vec::new(), Vec::new());
    for_each_chunk(sparse, spans, on, |chunk, _, runs| {
        chunks.push((chunk, all_runs.len()..all_runs.len() + runs.len()));
        all_runs.extend_from_slice(runs);
        Ok(())
    })?;
    let mut editor = Editor::open(buffer)?;
    let mut changed = 0;
    if let Some(id) = highest {
        editor.reach(id);
    }
    for (chunk, runs) in chunks {
        changed += editor.change(chunk, Container::Runs(&all_runs[runs]), on)?;
    }
    editor.finish();
    Ok(changed)
}

/// Gives a value the members of `builder`, which only adds to them or only removes, and makes it
/// reach `highest`. Returns how many ids changed; if none did, no byte does.
pub(super) fn replace(
    buffer: &mut impl Buffer,
    builder: &Builder,
    highest: Option<u64>,
) -> Result<u64, Damage> {
    let sparse = Sparse::open(buffer.bytes())?;
    let changed = builder.count().abs_diff(sparse.count());
    let length = sparse.length().max(highest.map_or(0, |id| id / 8 + 1));
    if changed > 0 {
        buffer.refit(builder.size());
        builder.write(length, buffer.bytes_mut());
    }
    Ok(changed)
}
