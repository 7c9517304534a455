//! The sink that computes a saved fold.

use std::ops::ControlFlow;
use std::sync::Arc;

use crate::engine::plan::SavedFold;
use crate::engine::scan::{Next, Pass, Sink, Tile, for_each_piece};
use crate::{Result, Span};

pub struct Save(pub(super) Arc<SavedFold>);

/// The bytes of a plain string from the id `origin` on. They grow a tile at a time, so that no
/// slice has to touch all the memory at once.
pub struct Painted {
    origin: u64,
    bytes: Vec<u8>,
}

impl Sink for Save {
    type Partial = Painted;
    type Output = ();

    fn first_pass(&self) -> Pass {
        Pass::Shared(Span::of_bytes(self.0.length).expect("empty keys are not saved"))
    }

    fn start(&self, part: Span) -> Painted {
        // The later parts are appended to the first.
        let room = if part.first == 0 { self.0.length } else { (part.count() / 8) as u64 };
        Painted { origin: part.first, bytes: Vec::with_capacity(room as usize) }
    }

    fn visit(&self, tile: &Tile, part: &mut Painted) -> Result<ControlFlow<()>> {
        Ok(for_each_piece(tile, |piece| {
            part.bytes.resize(((tile.covers.last - part.origin) / 8 + 1) as usize, 0);
            piece.paint(part.origin, &mut part.bytes);
            ControlFlow::Continue(())
        }))
    }

    fn merge(&self, total: &mut Painted, later: Painted) -> Result<()> {
        if !later.bytes.is_empty() {
            total.bytes.resize((later.origin / 8) as usize, 0);
            total.bytes.extend_from_slice(&later.bytes);
        }
        Ok(())
    }

    fn finish(&mut self, total: Option<Painted>) -> Result<Next<()>> {
        self.0.bytes.get_or_init(|| total.map(|total| total.bytes).unwrap_or_default());
        Ok(Next::Done(()))
    }
}
