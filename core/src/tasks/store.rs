//! Writes a formula's ids out as a plain string or a sparse value.

use std::ops::ControlFlow;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::stepwise::Stepwise;
use crate::engine::plan::{Plan, Program};
use crate::engine::scan::{
    Next, Piece, PlainSink, Scan, Sink, Tile, estimate, extent, for_each_piece,
};
use crate::engine::{Budget, Estimate, Planner, Task, Workers};
use crate::format::container::Container;
use crate::format::sparse::Builder;
use crate::query::formula::Query;
use crate::query::inputs::Key;
use crate::reports::{Listing, program_of};
use crate::span::{CHUNK_BYTES, CHUNK_IDS, chunk_of};
use crate::{Encoding, Limits, Result, Span, cost};

/// A value that is ready to be copied into a key.
pub struct Rendered {
    pub encoding: Encoding,
    pub bytes: Vec<u8>,
    /// The length of the plain string with the same bits.
    pub length: u64,
    pub count: u64,
}

impl Rendered {
    /// `builder` must be closed.
    pub fn sparse(builder: &Builder, length: u64) -> Self {
        let bytes = builder.to_vec(length);
        Self { encoding: Encoding::Sparse, bytes, length, count: builder.count() }
    }

    fn plain((bytes, count): (Vec<u8>, u64)) -> Self {
        Self { encoding: Encoding::Plain, length: bytes.len() as u64, bytes, count }
    }
}

/// Plans a bitmap of the ids that `query` selects. It has `length` bytes as a plain string, or else
/// just reaches the highest id.
pub fn store(
    planner: &Planner,
    query: &Query,
    encoding: Encoding,
    length: Option<u64>,
) -> Result<Box<dyn Task<Rendered>>> {
    let (program, keys, limits) = (program_of(planner, query)?, planner.keys, planner.limits);
    let scan_work = estimate(&program, keys).most;
    let longest =
        length.unwrap_or_else(|| extent(&program, keys).map_or(0, |ids| ids.last / 8 + 1));
    let longest = longest.min(limits.value_len as u64);
    let (work, memory) = if encoding == Encoding::Plain {
        limits.check_growth(0, length.unwrap_or(0))?;
        (scan_work, longest)
    } else {
        // The value is built, and then laid out in a second buffer.
        let sources: usize = keys.iter().map(|key| key.bitmap().size()).sum();
        (scan_work.saturating_mul(cost::ENCODING_FACTOR), 2 * longest.min(sources as u64))
    };
    let estimate = Estimate { least: work, most: work.saturating_add(memory * cost::COPIED_BYTE) };
    let used = program.keys().collect();
    let mut stage = match length {
        Some(length) => StoreStage::Sized(length),
        None => {
            let length: fn(Vec<u64>) -> u64 = |ids| ids.first().map_or(0, |id| id / 8 + 1);
            let highest = Listing::highest(&program, keys, Some(Span::ALL), 1, length);
            StoreStage::Reaching(Box::new(Scan::new(program.clone(), highest, keys)))
        }
    };
    let step = move |keys: &[Key], workers: &Workers, budget: Budget| {
        stage = match &mut stage {
            StoreStage::Reaching(scan) => match scan.advance(keys, workers, budget)? {
                Some(length) => StoreStage::Sized(length),
                None => return Ok(None),
            },
            StoreStage::Sized(0) if encoding == Encoding::Plain => {
                return Ok(Some(Rendered::plain(Default::default())));
            }
            StoreStage::Sized(0) => StoreStage::Built(Builder::default(), 0),
            &mut StoreStage::Sized(length) if encoding == Encoding::Plain => {
                limits.check_growth(0, length)?;
                StoreStage::Painting(Scan::new(program.clone(), PlainSink::new(length), keys))
            }
            &mut StoreStage::Sized(length) => {
                Builder::check_size(least_sparse_size(&program, scan_work), &limits)?;
                let sink = SparseSink { limits, size: AtomicUsize::new(0) };
                StoreStage::Building(Scan::new(program.clone(), sink, keys), length)
            }
            StoreStage::Painting(scan) => {
                return Ok(scan.advance(keys, workers, budget)?.map(Rendered::plain));
            }
            StoreStage::Building(scan, length) => match scan.advance(keys, workers, budget)? {
                Some(builder) => StoreStage::Built(builder, *length),
                None => return Ok(None),
            },
            StoreStage::Built(builder, length) => {
                return Ok(Some(Rendered::sparse(builder, *length)));
            }
        };
        Ok(None)
    };
    Ok(Stepwise::task(estimate, memory as usize, used, step))
}

/// How far a store has got. Each `u64` is the length of the value as a plain string.
enum StoreStage {
    /// Looking for the highest id.
    Reaching(Box<dyn Task<u64>>),
    Sized(u64),
    Painting(Scan<PlainSink>),
    Building(Scan<SparseSink>, u64),
    Built(Builder, u64),
}

/// A lower bound on the size of the sparse result, so that a huge `ids()` span is refused before it
/// is built. A stretch whose background is true is full but for the holes that its keys make, and
/// those can save at most a byte for each unit of `scan_work`.
fn least_sparse_size(program: &Program, scan_work: u64) -> u128 {
    let stretches = program.stretches.iter();
    let nearly_full = stretches.filter(|stretch| stretch.outputs.iter().all(Plan::background));
    let size: u128 = nearly_full.map(|stretch| Builder::size_of_span(stretch.span)).sum();
    size.saturating_sub(scan_work.into())
}

struct SparseSink {
    limits: Limits,
    /// The bytes of all the parts so far, so that a result that is too large is refused before it
    /// is built.
    size: AtomicUsize,
}

impl Sink for SparseSink {
    /// A builder, and how much of its size has been added to the total.
    type Partial = (Builder, usize);
    type Output = Builder;

    fn start(&self, _: Span) -> Self::Partial {
        Default::default()
    }

    fn visit(
        &self,
        tile: &Tile,
        (builder, counted): &mut Self::Partial,
    ) -> Result<ControlFlow<()>> {
        let mut fits = Ok(());
        let flow = for_each_piece(tile, |piece| {
            let grown = builder.size() - std::mem::replace(counted, builder.size());
            let size = self.size.fetch_add(grown, Ordering::Relaxed) + grown;
            let coming =
                if let Piece::Span(span) = piece { Builder::size_of_span(span) } else { 0 };
            fits = Builder::check_size(size as u128 + coming, &self.limits);
            if fits.is_ok() { push(builder, &piece) } else { ControlFlow::Break(()) }
        });
        fits.map(|()| flow)
    }

    fn merge(&self, total: &mut Self::Partial, later: Self::Partial) -> Result<()> {
        total.0.append(later.0);
        Ok(())
    }

    fn finish(&mut self, total: Option<Self::Partial>) -> Result<Next<Builder>> {
        let (mut builder, _) = total.unwrap_or_default();
        builder.close();
        Builder::check_size(builder.size() as u128, &self.limits).map(|()| Next::Done(builder))
    }
}

/// Adds the ids of `piece`. A chunk that a window covers whole is added as one container, and any
/// other as spans, since the next piece may add to it.
fn push(builder: &mut Builder, piece: &Piece) -> ControlFlow<()> {
    let Piece::Window { first, span, positions } = *piece else {
        return piece.try_for_each_span(|span| {
            builder.push_span(span);
            ControlFlow::Continue(())
        });
    };
    for chunk in chunk_of(span.first)..=chunk_of(span.last) {
        let ids = Span::of_chunk(chunk);
        let origin = ids.first.max(first);
        let part = match positions {
            Container::Bitset(bytes) => {
                let bytes = bytes.get(((origin - first) / 8) as usize..).unwrap_or_default();
                Container::Bitset(
                    &bytes[..bytes.len().min(CHUNK_BYTES - (origin % CHUNK_IDS / 8) as usize)],
                )
            }
            listed => listed,
        };
        if span.intersect(ids) == Some(ids) {
            builder.push_container(chunk, part);
        } else {
            part.runs().for_each(|run| {
                builder.push_span(Span { first: origin + run.first, last: origin + run.last })
            });
        }
    }
    ControlFlow::Continue(())
}
