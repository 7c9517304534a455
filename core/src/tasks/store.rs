//! Writes a formula's ids out as a plain string or a sparse value.

use std::ops::ControlFlow;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, PoisonError};

use crate::engine::plan::{Plan, Program};
use crate::engine::scan::{Job, Next, Pass, Piece, Sink, Tile, estimate, for_each_piece};
use crate::engine::{Budget, Engine, Planner, Task, Workers};
use crate::format::container::Container;
use crate::format::sparse::Builder;
use crate::query::formula::{Query, Word};
use crate::query::inputs::{Group, Key};
use crate::reports::{Listing, program_of};
use crate::span::{CHUNK_BYTES, CHUNK_IDS, chunk_of};
use crate::{Encoding, Limits, Result, Span, cost};

/// A result that is ready to be copied into a key.
pub enum Rendered {
    Plain { bytes: Vec<u8>, count: u64 },
    Sparse { builder: Builder, length: u64 },
}

impl Rendered {
    pub fn encoding(&self) -> Encoding {
        match self {
            Self::Plain { .. } => Encoding::Plain,
            Self::Sparse { .. } => Encoding::Sparse,
        }
    }

    pub fn count(&self) -> u64 {
        match self {
            Self::Plain { count, .. } => *count,
            Self::Sparse { builder, .. } => builder.count(),
        }
    }

    pub fn size(&self) -> usize {
        match self {
            Self::Plain { bytes, .. } => bytes.len(),
            Self::Sparse { builder, .. } => builder.size(),
        }
    }

    /// `out` has [`Rendered::size`] bytes.
    pub fn write(&self, out: &mut [u8]) {
        match self {
            Self::Plain { bytes, .. } => out.copy_from_slice(bytes),
            Self::Sparse { builder, length } => builder.write(*length, out),
        }
    }

    pub fn into_vec(self) -> Vec<u8> {
        match self {
            Self::Plain { bytes, .. } => bytes,
            Self::Sparse { builder, length } => builder.to_vec(length),
        }
    }
}

/// The ids that a write will store. A write runs at once, and never takes anything from the cache,
/// since a replica must reach the same bytes.
pub struct Selection<'a> {
    keys: &'a [Key<'a>],
    program: Program,
    work: u64,
}

impl<'a> Selection<'a> {
    /// The groups of `query` are parts of `keys`.
    pub fn new(query: &Query, keys: &'a [Key<'a>]) -> Result<Self> {
        let program = program_of(&Planner::new(keys, Limits::NONE), query)?;
        Ok(Self { keys, work: estimate(&program, keys).most, program })
    }

    /// Every id in any of `keys`.
    pub fn union(keys: &'a [Key<'a>]) -> Result<Self> {
        Self::new(&Query::of_word(Word::Or, Group::new(keys, None, true))?, keys)
    }

    /// The length of the plain string that just reaches the highest id.
    /// It first checks that the selection may be rendered as `encoding` at all.
    pub fn reach(&self, encoding: Encoding, engine: &Engine) -> Result<u64> {
        let work = if encoding == Encoding::Sparse { self.work_to_render() } else { self.work };
        engine.limits.check_work(work)?;
        let length = |ids: Vec<u64>| ids.first().map_or(0, |id| id / 8 + 1);
        let highest = Listing::highest(&self.program, self.keys, Some(Span::ALL), 1, length);
        self.run(highest, engine.workers)
    }

    /// The lowest `limit` ids within a short `span`.
    pub fn lowest(&self, span: Span, limit: usize) -> Result<Vec<u64>> {
        self.run(Listing::lowest(Some(span), limit, |ids| ids), &Workers::default())
    }

    /// The selected ids as a bitmap of `length` bytes, which reaches them all.
    pub fn render(&self, encoding: Encoding, length: u64, engine: &Engine) -> Result<Rendered> {
        if encoding == Encoding::Sparse {
            engine.limits.check_work(self.work_to_render())?;
            Builder::check_size(self.least_sparse_size(), &engine.limits)?;
            let sink = SparseSink { limits: engine.limits, size: AtomicUsize::new(0) };
            return Ok(Rendered::Sparse { builder: self.run(sink, engine.workers)?, length });
        }
        self.check_plain(length, engine)?;
        let mut bytes = vec![0; length as usize];
        Ok(Rendered::Plain { count: self.write_plain(engine, &mut bytes)?, bytes })
    }

    pub fn work_to_render(&self) -> u64 {
        self.work.saturating_mul(cost::ENCODING_FACTOR)
    }

    /// Checks the limits for [`Selection::write_plain`].
    pub fn check_plain(&self, length: u64, engine: &Engine) -> Result<()> {
        engine.limits.check_work(self.work)?;
        engine.limits.check_growth(0, length)
    }

    /// Fills `out` with the selected ids, and counts them. Any beyond it are
    /// left out. Only a damaged sparse source can make this fail.
    pub fn write_plain(&self, engine: &Engine, out: &mut [u8]) -> Result<u64> {
        let Some(ids) = Span::of_bytes(out.len() as u64) else { return Ok(0) };
        self.run(PlainSink { ids, unclaimed: Mutex::new(out) }, engine.workers)
    }

    /// The caller has checked the work.
    fn run<S: Sink>(&self, sink: S, workers: &Workers) -> Result<S::Output> {
        let mut job = Job::new(self.program.clone(), sink, self.keys);
        let output = job.advance(self.keys, workers, Budget::UNLIMITED)?;
        Ok(output.expect("an unlimited budget is never spent"))
    }

    /// What the spans that are selected but for some holes must take, even if each container of
    /// the sources were to empty a whole chunk.
    fn least_sparse_size(&self) -> u128 {
        let stretches = self.program.stretches.iter();
        let nearly_full = stretches.filter(|stretch| stretch.outputs.iter().all(Plan::background));
        let size: u128 = nearly_full.map(|stretch| Builder::size_of_span(stretch.span)).sum();
        size.saturating_sub(self.work.into())
    }
}

/// Gives each part its own share of the destination.
struct PlainSink<'o> {
    ids: Span,
    unclaimed: Mutex<&'o mut [u8]>,
}

struct PlainPart<'o> {
    origin: u64,
    out: &'o mut [u8],
    /// The old bytes are cleared just ahead of each tile, while they will stay in the cache.
    cleared: usize,
    count: u64,
}

impl PlainPart<'_> {
    fn clear_up_to(&mut self, end: usize) {
        self.out[self.cleared..end].fill(0);
        self.cleared = end;
    }
}

impl<'o> Sink for PlainSink<'o> {
    type Partial = PlainPart<'o>;
    type Output = u64;

    fn first_pass(&self) -> Pass {
        Pass::Shared(self.ids)
    }

    fn start(&self, part: Span) -> PlainPart<'o> {
        let mut unclaimed = self.unclaimed.lock().unwrap_or_else(PoisonError::into_inner);
        let out = unclaimed.split_off_mut(..(part.count() / 8) as usize).expect("whole bytes");
        PlainPart { origin: part.first, out, cleared: 0, count: 0 }
    }

    fn visit(&self, tile: &Tile, part: &mut PlainPart) -> Result<ControlFlow<()>> {
        Ok(for_each_piece(tile, |piece| {
            part.clear_up_to(((tile.covers.last - part.origin) / 8 + 1) as usize);
            part.count += piece.count() as u64;
            piece.paint(part.origin, part.out);
            ControlFlow::Continue(())
        }))
    }

    fn merge(&self, total: &mut PlainPart, mut later: PlainPart) -> Result<()> {
        later.clear_up_to(later.out.len());
        total.count += later.count;
        Ok(())
    }

    fn finish(&mut self, total: Option<PlainPart>) -> Result<Next<u64>> {
        let mut total = total.expect("a shared pass has a part");
        total.clear_up_to(total.out.len());
        Ok(Next::Done(total.count))
    }
}

struct SparseSink {
    limits: Limits,
    /// Of all the parts so far, so that a result that is too large is refused before it is built.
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
