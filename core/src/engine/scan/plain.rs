//! The sink that writes a program's only output as a plain string.

use std::ops::ControlFlow;
use std::sync::{Mutex, PoisonError};

use bytes::BytesMut;

use super::piece::for_each_piece;
use super::sink::{Next, Pass, Sink};
use super::tile::Tile;
use crate::{Result, Span};

/// Each part of the scan fills its own share of one allocation, so merging them copies nothing.
pub struct PlainSink {
    length: usize,
    unclaimed: Mutex<BytesMut>,
}

pub struct PlainPart {
    /// The id of the first bit.
    origin: u64,
    /// The part's bytes grow a tile at a time, so that no slice has to touch all the new memory at
    /// once.
    bytes: BytesMut,
    count: u64,
}

impl PlainSink {
    /// For a string of `length` bytes, which is not 0. Ids beyond it are left out.
    pub fn new(length: u64) -> Self {
        Self { length: length as usize, unclaimed: Mutex::default() }
    }
}

impl Sink for PlainSink {
    type Partial = PlainPart;
    /// The string, and its number of ids.
    type Output = (Vec<u8>, u64);

    fn first_pass(&self) -> Pass {
        Pass::Shared(Span::of_bytes(self.length as u64).expect("the string is not empty"))
    }

    fn memory(&self) -> usize {
        self.length
    }

    fn start(&self, part: Span) -> PlainPart {
        let mut unclaimed = self.unclaimed.lock().unwrap_or_else(PoisonError::into_inner);
        if part.first == 0 {
            *unclaimed = BytesMut::with_capacity(self.length);
        }
        let rest = unclaimed.split_off((part.count() / 8) as usize);
        PlainPart { origin: part.first, bytes: std::mem::replace(&mut unclaimed, rest), count: 0 }
    }

    fn visit(&self, tile: &Tile, part: &mut PlainPart) -> Result<ControlFlow<()>> {
        part.bytes.resize(((tile.covers.last - part.origin) / 8 + 1) as usize, 0);
        Ok(for_each_piece(tile, |piece| {
            part.count += piece.count() as u64;
            piece.paint(part.origin, &mut part.bytes);
            ControlFlow::Continue(())
        }))
    }

    fn merge(&self, total: &mut PlainPart, later: PlainPart) -> Result<()> {
        total.bytes.resize((later.origin / 8) as usize, 0);
        total.bytes.unsplit(later.bytes);
        total.count += later.count;
        Ok(())
    }

    fn finish(&mut self, total: Option<PlainPart>) -> Result<Next<Self::Output>> {
        let PlainPart { mut bytes, count, .. } = total.expect("a shared pass has a part");
        // Only the allocation's last owner can have it back as a vector without a copy.
        self.unclaimed = Mutex::default();
        bytes.resize(self.length, 0);
        Ok(Next::Done((bytes.into(), count)))
    }
}
