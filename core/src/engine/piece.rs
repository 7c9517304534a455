//! Part of a query's result, in the form that the scan produced it.

use std::ops::ControlFlow;

use crate::Span;
use crate::format::container::{Container, members_from};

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
    /// No id of the piece is outside it.
    pub fn span(&self) -> Span {
        match *self {
            Self::Span(span) | Self::Window { span, .. } => span,
            Self::Ids(ids) => Span { first: ids[0], last: ids[ids.len() - 1] },
        }
    }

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

    /// Visits each id in `within`, which lies inside [`Piece::span`].
    #[inline]
    pub fn for_each_within(&self, within: Span, mut visit: impl FnMut(u64)) {
        let (first, positions) = match *self {
            Self::Window { first, positions: Container::Bitset(bytes), .. } => {
                let (from, to) = ((within.first - first) / 8, (within.last - first) / 8 + 1);
                let bytes =
                    bytes.get(from as usize..bytes.len().min(to as usize)).unwrap_or_default();
                (first + from * 8, Container::Bitset(bytes))
            }
            Self::Window { first, positions: Container::Array(members), .. } => {
                let members = members_from(members, within.first - first);
                let beyond = members_from(members, within.last - first + 1).len();
                (first, Container::Array(&members[..members.len() - beyond]))
            }
            _ => {
                let _ = self.try_for_each_span(|span| {
                    span.intersect(within)
                        .into_iter()
                        .flat_map(|ids| ids.first..=ids.last)
                        .for_each(&mut visit);
                    ControlFlow::Continue(())
                });
                return;
            }
        };
        positions.for_each(|position| {
            if within.contains(first + position) {
                visit(first + position);
            }
        });
    }
}
