//! The ids that a query selects, as a stream of pieces that every sink reads.

use std::ops::ControlFlow;

use smallvec::{SmallVec, smallvec};

use super::bits::Bits;
use super::lower::Lowering;
use super::plan::Plan;
use super::scan::{Load, Scan, cuts};
use super::tile::{Frame, Tile};
use super::{Engine, Piece};
use crate::bitmap::fields::FieldType;
use crate::kernels::Op;
use crate::query::formula::{Query, Word};
use crate::query::inputs::{Group, Key};
use crate::{Bitmap, Error, Result, Span};

/// Counting, listing or storing the result.
const SINK: Load = Load { rows: 1, passes: 1.0 };

pub struct Selection<'a> {
    stretches: SmallVec<[Stretch<'a>; 1]>,
}

/// Ids over which every `ids()` of the formula is constant.
struct Stretch<'a> {
    span: Span,
    /// Always false where there is no data.
    plan: Plan,
    /// Whether the result is the ids for which `plan` is false. That is how a span of any size,
    /// less a few ids, takes time for those few alone.
    inverted: bool,
    scan: Scan<'a>,
}

impl<'a> Selection<'a> {
    pub fn new(query: &Query<'a>) -> Result<Self> {
        let mut lowering = Lowering::new(query);
        let mut stretches = SmallVec::new();
        let mut may_be_unbounded = query.formula.root.has_ids();
        for span in lowering.stretches() {
            lowering.at = Some(span.first);
            let plan = lowering.root()?;
            let sources = lowering.sources.take();
            let inverted = plan.background();
            may_be_unbounded |= inverted;
            if plan != Plan::Constant(false) {
                let plan = if inverted { plan.negated() } else { plan };
                let scan = Scan::of_plan(sources, &plan, span, plan.load() + SINK);
                stretches.push(Stretch { span, plan, inverted, scan });
            }
        }
        if may_be_unbounded && is_unbounded(query) {
            return Err(Lowering::unbounded());
        }
        Ok(Self { stretches })
    }

    /// Every id in any of `keys`.
    pub fn union(keys: &'a [Key<'a>]) -> Result<Self> {
        Self::new(&Query::of_word(Word::Or, Group { keys, steps: None, plural: true })?)
    }

    /// Every id of `span`.
    pub(crate) fn of_span(span: Option<Span>) -> Self {
        let Some(span) = span else { return Self { stretches: SmallVec::new() } };
        let scan = Scan::of_all(Vec::new(), span, SINK);
        Self {
            stretches: smallvec![Stretch {
                span,
                plan: Plan::Constant(false),
                inverted: true,
                scan
            }],
        }
    }

    /// An estimate, in bytes read from memory.
    pub fn work(&self) -> u64 {
        self.stretches.iter().fold(0, |work, stretch| work.saturating_add(stretch.scan.work))
    }

    /// No more ids than this are selected.
    pub(crate) fn most_ids(&self) -> f64 {
        let most = |s: &Stretch| if s.inverted { s.span.count() as f64 } else { s.scan.most_ids() };
        self.stretches.iter().map(most).sum()
    }

    /// No selected id is outside it.
    pub(crate) fn extent(&self) -> Option<Span> {
        let mut extents = self
            .stretches
            .iter()
            .filter_map(|s| if s.inverted { Some(s.span) } else { s.scan.extent });
        let lowest = extents.next()?;
        Some(Span { first: lowest.first, last: extents.next_back().unwrap_or(lowest).last })
    }

    /// The spans that are selected whole but for the ids of some data.
    pub(super) fn inverted_spans(&self) -> impl Iterator<Item = Span> {
        self.stretches.iter().filter(|stretch| stretch.inverted).map(|stretch| stretch.span)
    }

    /// All ids, cut on chunk boundaries into about `count` parts of equal work. If the sink reads
    /// `fields`, that is most of the work.
    pub(crate) fn parts(
        &self,
        count: usize,
        fields: Option<(Bitmap, FieldType, Span)>,
    ) -> Vec<Span> {
        let heaviest =
            self.stretches.iter().map(|stretch| &stretch.scan).max_by_key(|scan| scan.work);
        Span::ALL.split(match fields {
            Some((bitmap, kind, ids)) => cuts(bitmap, kind.width.into(), ids, count),
            None => heaviest.map_or(Vec::new(), |scan| scan.cuts(count)),
        })
    }

    /// Visits the selected ids within `span` in ascending pieces, until `visit` breaks.
    pub(crate) fn for_each_piece(
        &self,
        span: Span,
        mut visit: impl FnMut(Piece) -> ControlFlow<()>,
    ) -> Result<()> {
        for stretch in &self.stretches {
            let Some(span) = span.intersect(stretch.span) else { continue };
            let mut pieces = Pieces { stretch, unreported: Some(span), visit: &mut visit };
            if stretch.scan.walk(span, |tile| pieces.of_tile(tile))?.is_break()
                || pieces.finish().is_break()
            {
                break;
            }
        }
        Ok(())
    }

    pub(super) fn count(&self, engine: &Engine) -> Result<u128> {
        let work = self.work();
        engine.limits.check_work(work)?;
        let count = |part| {
            let mut count = 0;
            self.for_each_piece(part, |piece| {
                count += piece.count();
                ControlFlow::Continue(())
            })?;
            Ok(count)
        };
        match engine.parts_for(work) {
            1 => count(Span::ALL),
            parts => Ok(engine.run(self.parts(parts, None), count)?.into_iter().sum()),
        }
    }
}

/// Whether the query is true with every key empty and every `ids()` false.
fn is_unbounded(query: &Query) -> bool {
    Lowering::new(query).root().is_ok_and(|plan| plan.background())
}

/// Whether `query` selects `id`, reading only that id's bits.
pub fn contains(query: &Query, id: u64) -> Result<bool> {
    let mut lowering = Lowering { at: Some(id), ..Lowering::new(query) };
    let plan = lowering.root()?;
    if is_unbounded(query) {
        return Err(Lowering::unbounded());
    }
    let (sources, mut fault) = (lowering.sources.take(), None);
    let value = plan.value(&mut |index| {
        let source = &sources[index];
        source.contains(id).unwrap_or_else(|damage| {
            fault = Some(Error::from(damage).in_key(source.name));
            false
        })
    });
    fault.map_or(Ok(value), Err)
}

/// Turns the tiles of one stretch into pieces.
struct Pieces<'s, V> {
    stretch: &'s Stretch<'s>,
    /// For an inverted stretch, the ids that no piece has covered or excluded yet.
    unreported: Option<Span>,
    visit: V,
}

impl<V: FnMut(Piece) -> ControlFlow<()>> Pieces<'_, V> {
    fn of_tile(&mut self, tile: &Tile) -> ControlFlow<()> {
        let (algebra, inverted) = (tile.algebra, self.stretch.inverted);
        let bits = self.stretch.plan.evaluate(tile);
        match (tile.frame, bits) {
            (_, Bits::Empty) => ControlFlow::Continue(()),
            (Frame::Window { first, wanted }, bits) => {
                if inverted {
                    self.skip(wanted)?;
                }
                match algebra.pair(if inverted { Op::AndNot } else { Op::And }, tile.wanted(), bits)
                {
                    Bits::Empty => ControlFlow::Continue(()),
                    Bits::Full => (self.visit)(Piece::Span(wanted)),
                    bits => (self.visit)(Piece::Window {
                        first,
                        span: wanted,
                        positions: algebra.view(&bits),
                    }),
                }
            }
            (Frame::Gathered(gathered), bits) => {
                let mut ids = Vec::with_capacity(algebra.count(&bits) as usize);
                algebra
                    .view(&bits)
                    .for_each(|position| ids.extend(gathered.get(position as usize)));
                if inverted {
                    ids.iter().try_for_each(|&id| self.skip(Span::single(id)))
                } else if ids.is_empty() {
                    ControlFlow::Continue(())
                } else {
                    (self.visit)(Piece::Ids(&ids))
                }
            }
        }
    }

    /// Reports the unreported ids before `span`, and moves past it.
    fn skip(&mut self, span: Span) -> ControlFlow<()> {
        let Some(rest) = self.unreported else { return ControlFlow::Continue(()) };
        self.unreported = span.last.checked_add(1).and_then(|next| Span::new(next, rest.last));
        match span.first.checked_sub(1).and_then(|last| Span::new(rest.first, last)) {
            Some(gap) => (self.visit)(Piece::Span(gap)),
            None => ControlFlow::Continue(()),
        }
    }

    fn finish(&mut self) -> ControlFlow<()> {
        match self.unreported.filter(|_| self.stretch.inverted) {
            Some(rest) => (self.visit)(Piece::Span(rest)),
            None => ControlFlow::Continue(()),
        }
    }
}
