//! Writes a selection out as a plain string or a sparse value.

use std::ops::ControlFlow;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::{Engine, Piece, Selection};
use crate::format::container::Container;
use crate::format::plain;
use crate::format::sparse::Builder;
use crate::kernels::Op;
use crate::span::{CHUNK_BYTES, CHUNK_IDS, chunk_of};
use crate::{Encoding, Result, Span};

/// Turning a bitset into an array or runs costs more than reading it.
const ENCODING_WORK: u64 = 2;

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

impl Selection<'_> {
    /// The length of the plain string that just reaches the highest id.
    /// It first checks that the selection may be rendered as `encoding` at all.
    pub fn reach(&self, encoding: Encoding, engine: &Engine) -> Result<u64> {
        let work = if encoding == Encoding::Sparse { self.work_to_render() } else { self.work() };
        engine.limits.check_work(work)?;
        Ok(self.highest(Span::ALL, 1)?.first().map_or(0, |id| id / 8 + 1))
    }

    /// The selected ids as a bitmap of `length` bytes, which reaches them all.
    pub fn render(&self, encoding: Encoding, length: u64, engine: &Engine) -> Result<Rendered> {
        if encoding == Encoding::Sparse {
            return Ok(Rendered::Sparse { builder: self.build_sparse(engine)?, length });
        }
        self.check_plain(length, engine)?;
        let mut bytes = vec![0; length as usize];
        Ok(Rendered::Plain { count: self.write_plain(engine, &mut bytes)?, bytes })
    }

    pub fn work_to_render(&self) -> u64 {
        self.work().saturating_mul(ENCODING_WORK)
    }

    /// Checks the limits for [`Selection::write_plain`].
    pub fn check_plain(&self, length: u64, engine: &Engine) -> Result<()> {
        engine.limits.check_work(self.work())?;
        engine.limits.check_growth(0, length)
    }

    /// Fills `out` with the selected ids, and counts them. Any beyond it are
    /// left out. Only a damaged sparse source can make this fail.
    pub fn write_plain(&self, engine: &Engine, out: &mut [u8]) -> Result<u64> {
        let Some(all) = Span::of_bytes(out.len() as u64) else { return Ok(0) };
        let work = self.work() + out.len() as u64;
        let spans = self
            .parts(engine.parts_for(work), None)
            .into_iter()
            .map_while(|part| part.intersect(all));
        let mut rest = out;
        let parts = spans.map(|span| {
            (span, rest.split_off_mut(..(span.count() / 8) as usize).expect("whole bytes"))
        });
        let counts = engine.run(parts.collect(), |(span, out)| {
            let mut count = 0;
            out.fill(0);
            self.for_each_piece(span, |piece| {
                count += piece.count() as u64;
                paint(&piece, span.first, out)
            })?;
            Ok(count)
        })?;
        Ok(counts.into_iter().sum())
    }

    fn build_sparse(&self, engine: &Engine) -> Result<Builder> {
        let work = self.work_to_render();
        engine.limits.check_work(work)?;
        Builder::check_size(self.least_sparse_size(), &engine.limits)?;
        let total_size = AtomicUsize::new(0);
        let builders = engine.run(self.parts(engine.parts_for(work), None), |part| {
            let (mut builder, mut counted, mut fits) = (Builder::default(), 0, Ok(()));
            self.for_each_piece(part, |piece| {
                let grown = builder.size() - counted;
                counted += grown;
                let total = total_size.fetch_add(grown, Ordering::Relaxed) + grown;
                let coming =
                    if let Piece::Span(span) = piece { Builder::size_of_span(span) } else { 0 };
                fits = Builder::check_size(total as u128 + coming, &engine.limits);
                if fits.is_ok() { push(&mut builder, &piece) } else { ControlFlow::Break(()) }
            })?;
            fits.map(|()| builder)
        })?;
        let mut whole = Builder::default();
        builders.into_iter().for_each(|builder| whole.append(builder));
        Builder::check_size(whole.size() as u128, &engine.limits)?;
        Ok(whole)
    }

    /// What the spans that are selected whole must take, were every container to empty a chunk.
    fn least_sparse_size(&self) -> u128 {
        let spans: u128 = self.inverted_spans().map(Builder::size_of_span).sum();
        spans.saturating_sub(self.work().into())
    }
}

/// `out` starts at the id `origin`.
fn paint(piece: &Piece, origin: u64, out: &mut [u8]) -> ControlFlow<()> {
    if let Piece::Window { first, positions, span } = *piece {
        let out = &mut out[((first - origin) / 8) as usize..];
        match positions {
            // A window that starts inside a byte shares it with the one before.
            Container::Bitset(bytes) if span.first == first => {
                let len = bytes.len().min(out.len());
                out[..len].copy_from_slice(&bytes[..len]);
            }
            _ => positions.paint(Op::Or, out, 0),
        }
        return ControlFlow::Continue(());
    }
    piece.try_for_each_span(|span| {
        plain::paint(out, Op::Or, Span { first: span.first - origin, last: span.last - origin });
        ControlFlow::Continue(())
    })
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
