//! The ids that a formula selects, in the form in which a tile holds them.

use std::ops::ControlFlow;

use super::tile::{Ids, Tile};
use crate::Span;
use crate::engine::ops::Bits;
use crate::format::container::Container;
use crate::format::plain;
use crate::kernels::Op;

pub enum Piece<'t> {
    Span(Span),
    /// Ascending, and never empty.
    Ids(&'t [u64]),
    /// The ids `first + position`. They are all that the result has within `span`.
    Window {
        first: u64,
        span: Span,
        positions: Container<'t>,
    },
}

impl Piece<'_> {
    pub fn count(&self) -> u128 {
        match self {
            Self::Span(span) => span.count(),
            Self::Ids(ids) => ids.len() as u128,
            Self::Window { positions, .. } => positions.count().into(),
        }
    }

    /// Visits the ids as ascending spans.
    pub fn try_for_each_span(
        &self,
        mut visit: impl FnMut(Span) -> ControlFlow<()>,
    ) -> ControlFlow<()> {
        match *self {
            Self::Span(span) => visit(span),
            Self::Ids(ids) => ids.iter().try_for_each(|&id| visit(Span::single(id))),
            Self::Window { first, positions, .. } => positions.runs().try_for_each(|run| {
                visit(Span { first: first + run.first, last: first + run.last })
            }),
        }
    }

    /// Sets the piece's bits in `out`, which starts at the id `origin` and reaches them all.
    pub fn paint(&self, origin: u64, out: &mut [u8]) {
        let Self::Window { first, positions, span } = *self else {
            let _ = self.try_for_each_span(|Span { first, last }| {
                plain::paint(out, Op::Or, Span { first: first - origin, last: last - origin });
                ControlFlow::Continue(())
            });
            return;
        };
        let out = &mut out[((first - origin) / 8) as usize..];
        match positions {
            // Copying is quickest, but only a window that is wanted from its first id may do it.
            // Any other shares bytes with the tile before, whose bits must stay.
            Container::Bitset(bytes) if span.first == first => {
                let len = bytes.len().min(out.len());
                out[..len].copy_from_slice(&bytes[..len]);
            }
            _ => positions.paint(Op::Or, out, 0),
        }
    }
}

/// Visits the ids that `tile` covers of a program's only output, in ascending pieces.
pub fn for_each_piece(
    tile: &Tile,
    mut visit: impl FnMut(Piece) -> ControlFlow<()>,
) -> ControlFlow<()> {
    let (algebra, bits) = (tile.algebra, tile.output(0));
    match tile.ids {
        Ids::Window { first, wanted } => {
            if let Some(skipped) =
                tile.covers.before(wanted.first).filter(|_| tile.skipped_ids_matter)
            {
                visit(Piece::Span(skipped))?;
            }
            if matches!(bits, Bits::Empty) {
                return ControlFlow::Continue(());
            }
            match algebra.pair(Op::And, tile.wanted(), bits) {
                Bits::Empty => ControlFlow::Continue(()),
                Bits::Full => visit(Piece::Span(wanted)),
                bits => {
                    visit(Piece::Window { first, span: wanted, positions: algebra.view(&bits) })
                }
            }
        }
        Ids::Gathered(gathered) if tile.skipped_ids_matter => {
            // The result is all that the tile covers, but for a few holes.
            let holes = algebra.pair(Op::AndNot, tile.wanted(), bits);
            let mut rest = Some(tile.covers);
            for hole in ids_at(gathered, algebra.view(&holes)) {
                if let Some(span) = rest.and_then(|rest| rest.before(hole)) {
                    visit(Piece::Span(span))?;
                }
                rest = rest.and_then(|rest| rest.after(hole));
            }
            rest.map_or(ControlFlow::Continue(()), |rest| visit(Piece::Span(rest)))
        }
        Ids::Gathered(gathered) => match ids_at(gathered, algebra.view(&bits)).as_slice() {
            [] => ControlFlow::Continue(()),
            ids => visit(Piece::Ids(ids)),
        },
    }
}

fn ids_at(gathered: &[u64], positions: Container) -> Vec<u64> {
    let mut ids = Vec::with_capacity(positions.count() as usize);
    positions.for_each(|position| ids.extend(gathered.get(position as usize)));
    ids
}
