//! What a command keeps from the tiles of a scan.

use std::ops::{ControlFlow, RangeInclusive};

use super::tile::Tile;
use crate::engine::kept::Finding;
use crate::{Result, Span};

/// Which ids one pass over a program visits.
pub enum Pass {
    /// All in the span, cut into parts for the threads.
    Shared(Span),
    /// Each of these ascending spans is one part.
    Parts(Vec<Span>),
}

pub enum Next<T> {
    Done(T),
    Again(Pass),
}

/// A scan cuts each pass into parts, and gives each a partial result. A part's tiles arrive in
/// order and on one thread at a time. Parts are started in order, and merged in order.
pub trait Sink: Send + Sync {
    type Partial: Send;
    type Output;

    fn first_pass(&self) -> Pass {
        Pass::Shared(Span::ALL)
    }

    /// The least and the most work that the sink asks for, in passes over all ids.
    fn passes(&self) -> RangeInclusive<u64> {
        1..=1
    }

    /// About the most bytes that its partial results and its output take, if that is much.
    fn memory(&self) -> usize {
        0
    }

    fn start(&self, part: Span) -> Self::Partial;

    /// Adds one tile to a part's result. Returning `Break` skips the rest of that part.
    fn visit(&self, tile: &Tile, partial: &mut Self::Partial) -> Result<ControlFlow<()>>;

    fn merge(&self, total: &mut Self::Partial, later: Self::Partial) -> Result<()>;

    /// Ends a pass, with the output or with another pass to make. `total` is `None` if the pass had
    /// no part.
    fn finish(&mut self, total: Option<Self::Partial>) -> Result<Next<Self::Output>>;

    /// What the cache could keep, once the sink is done.
    fn findings(&mut self) -> Vec<Finding> {
        Vec::new()
    }
}
