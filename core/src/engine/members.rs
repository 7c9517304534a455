//! Lists a selection's ids from either end, scanning no further than the page needs.

use std::ops::ControlFlow;

use super::Selection;
use crate::{Result, Span};

impl Selection<'_> {
    /// The lowest `limit` ids within `span`, ascending.
    pub fn lowest(&self, span: Span, limit: usize) -> Result<Vec<u64>> {
        let mut ids = Vec::new();
        self.for_each_piece(span, |piece| {
            piece.try_for_each_span(|run| {
                ids.extend((run.first..=run.last).take(limit - ids.len()));
                if ids.len() < limit { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
            })
        })?;
        Ok(ids)
    }

    /// The highest `limit` ids within `span`, descending.
    ///
    /// Scans only run upwards, so this tries ever wider windows from the top. Once one holds more
    /// than enough, all below the ids just seen is ruled out, and the rest is halved instead.
    pub fn highest(&self, span: Span, limit: usize) -> Result<Vec<u64>> {
        let mut ids = Vec::new();
        let mut unseen = self.extent().and_then(|extent| extent.intersect(span));
        let mut widening = Some(limit as u64 + 255);
        while let Some(Span { first, last }) = unseen.filter(|_| ids.len() < limit) {
            let (missing, reach) = (limit - ids.len(), widening.unwrap_or((last - first) / 2));
            let window = Span { first: first.max(last.saturating_sub(reach)), last };
            let too_many = missing * 2 + 256;
            let found = self.lowest(window, too_many)?;
            if found.len() == too_many {
                // Only the order of a damaged array could fail to raise the floor.
                let floor = found[too_many - missing].max(window.first.saturating_add(1));
                (unseen, widening) = (Span::new(floor, last).filter(|_| window.first < last), None);
            } else {
                ids.extend(found.iter().rev().take(missing));
                unseen = window.first.checked_sub(1).and_then(|below| Span::new(first, below));
                widening = widening.map(|reach| reach.saturating_mul(4));
            }
        }
        Ok(ids)
    }
}
