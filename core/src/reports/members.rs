//! Lists a formula's ids from either end, and scans no further than the page needs.

use std::ops::{ControlFlow, RangeInclusive};

use super::selection::program_of;
use crate::engine::plan::Program;
use crate::engine::scan::{Next, Pass, Sink, Tile, extent, for_each_piece};
use crate::engine::{Answer, Planner, Read};
use crate::query::formula::Query;
use crate::query::inputs::Key;
use crate::{Result, Span};

#[derive(Clone, Copy, Debug)]
pub struct MemberPage {
    /// The cursor: only ids that come after it in the page's order are listed.
    pub after: Option<u64>,
    pub limit: usize,
    pub is_descending: bool,
    pub as_strings: bool,
}

impl MemberPage {
    /// The answer is the cursor for the next page, or nil, and the ids.
    pub fn plan(self, planner: &Planner, query: &Query) -> Result<Read> {
        planner.limits.check_cells(self.limit as u128)?;
        let program = program_of(planner, query)?;
        let span = match self.after {
            Some(after) if self.is_descending => Span::ALL.before(after),
            Some(after) => Span::ALL.after(after),
            None => Some(Span::ALL),
        };
        // One id more than the page tells whether there is another.
        let (limit, shape) = (self.limit + 1, move |ids| self.answer(ids));
        let sink = match self.is_descending {
            true => Listing::highest(&program, planner.keys, span, limit, shape),
            false => Listing::lowest(span, limit, shape),
        };
        Ok(planner.read(program, sink))
    }

    /// The cursor and the ids in the answer of a page that is not `as_strings`.
    pub fn parts(answer: &Answer) -> (Option<u64>, Vec<u64>) {
        let id = |answer: &Answer| match *answer {
            Answer::Integer(id) => Some(id as u64),
            _ => None,
        };
        let Answer::List(parts) = answer else { unreachable!("a page is a list") };
        let [next, Answer::List(ids)] = &parts[..] else { unreachable!("a page has two parts") };
        (id(next), ids.iter().filter_map(id).collect())
    }

    fn answer(self, mut ids: Vec<u64>) -> Answer {
        let next = (ids.len() > self.limit).then(|| ids[self.limit - 1]);
        ids.truncate(self.limit);
        let show =
            |id: u64| if self.as_strings { Answer::Text(id.to_string().into()) } else { id.into() };
        Answer::pair(next.map(show), Answer::list(ids.into_iter().map(show)))
    }
}

/// Finds up to `limit` ids, and gives them to `shape` in the order of their page.
///
/// Scans only run upwards, so a descending page scans a window at the top of the ids, and then ever
/// wider windows below it until the page is full. If a window holds far more ids than the page
/// needs, the page lies in its upper part, which is then searched by halving.
pub(crate) struct Listing<F> {
    limit: usize,
    is_descending: bool,
    ids: Vec<u64>,
    /// The ids that may still belong to the page.
    unseen: Option<Span>,
    /// How far below the top of `unseen` the next window starts, until it is time to halve.
    reach: Option<u64>,
    shape: F,
}

impl<F> Listing<F> {
    pub fn lowest(span: Option<Span>, limit: usize, shape: F) -> Self {
        Self {
            limit,
            is_descending: false,
            ids: Vec::new(),
            unseen: span,
            reach: Some(u64::MAX),
            shape,
        }
    }

    pub fn highest(
        program: &Program,
        keys: &[Key],
        span: Option<Span>,
        limit: usize,
        shape: F,
    ) -> Self {
        let unseen = span.and_then(|span| span.intersect(extent(program, keys)?));
        Self {
            is_descending: true,
            reach: Some(limit as u64 + 255),
            ..Self::lowest(unseen, limit, shape)
        }
    }

    fn window(&self) -> Option<Span> {
        let Span { first, last } = self.unseen?;
        let reach = self.reach.unwrap_or((last - first) / 2);
        Some(Span { first: first.max(last.saturating_sub(reach)), last })
    }

    fn missing(&self) -> usize {
        self.limit - self.ids.len()
    }

    /// How many ids of a window are worth listing.
    fn enough(&self) -> usize {
        if self.is_descending { self.missing() * 2 + 256 } else { self.limit }
    }

    /// Takes what a descending pass `found`, which is the lowest ids of `window`. If that is all of
    /// them, they join the page. Otherwise the search moves up within the window.
    fn descend(&mut self, window: Span, found: &[u64]) {
        let missing = self.missing();
        if found.len() == self.enough() {
            // The floor must rise for the search to end. It does by itself, unless a damaged array
            // is out of order.
            let floor = found[found.len() - missing].max(window.first.saturating_add(1));
            (self.unseen, self.reach) =
                (Span::new(floor, window.last).filter(|_| window.first < window.last), None);
        } else {
            self.ids.extend(found.iter().rev().take(missing));
            self.unseen = self.unseen.and_then(|unseen| unseen.before(window.first));
            self.reach = self.reach.map(|reach| reach.saturating_mul(4));
        }
    }
}

impl<T, F: Fn(Vec<u64>) -> T + Send + Sync> Sink for Listing<F> {
    type Partial = Vec<u64>;
    type Output = T;

    fn first_pass(&self) -> Pass {
        Pass::Parts(self.window().into_iter().collect())
    }

    fn passes(&self) -> RangeInclusive<u64> {
        0..=1
    }

    fn start(&self, _: Span) -> Vec<u64> {
        Vec::new()
    }

    fn visit(&self, tile: &Tile, ids: &mut Vec<u64>) -> Result<ControlFlow<()>> {
        let enough = self.enough();
        Ok(for_each_piece(tile, |piece| {
            piece.try_for_each_span(|run| {
                ids.extend((run.first..=run.last).take(enough - ids.len()));
                if ids.len() < enough { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
            })
        }))
    }

    fn merge(&self, _: &mut Vec<u64>, _: Vec<u64>) -> Result<()> {
        unreachable!("each pass has one part")
    }

    fn finish(&mut self, found: Option<Vec<u64>>) -> Result<Next<T>> {
        let found = found.unwrap_or_default();
        let Some(window) = self.window().filter(|_| self.is_descending) else {
            return Ok(Next::Done((self.shape)(found)));
        };
        self.descend(window, &found);
        Ok(match self.unseen.filter(|_| self.missing() > 0) {
            Some(_) => Next::Again(self.first_pass()),
            None => Next::Done((self.shape)(std::mem::take(&mut self.ids))),
        })
    }
}
