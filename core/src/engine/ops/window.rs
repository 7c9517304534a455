//! A union, intersection or parity over the latest rows of a sequence.

use std::collections::VecDeque;

use super::algebra::Algebra;
use super::bits::Bits;
use crate::kernels::{Op, STREAMS};
use crate::span::CHUNK_BYTES;

/// Takes one row at a time, and gives `op` over that row and the `width - 1` before it.
///
/// This is van Herk's method. The rows are cut into blocks of `width`, so every window is the tail
/// of one block and the head of the next. Each row then costs three operations, whatever the width.
pub struct Window<'a> {
    op: Op,
    width: usize,
    /// The rows of the block that is being filled.
    block: VecDeque<Bits<'a>>,
    /// The result over those rows.
    head: Bits<'a>,
    /// The results over the tails of the block before, with the longest last.
    tails: Vec<Bits<'a>>,
}

impl<'a> Window<'a> {
    pub fn new(op: Op, width: usize) -> Self {
        let head = Bits::uniform(op == Op::And);
        Self { op, width, block: VecDeque::new(), head, tails: Vec::new() }
    }

    /// The result is empty until there have been `width` rows.
    pub fn push(&mut self, algebra: Algebra<'a>, row: Bits<'a>) -> Bits<'a> {
        // A few dense rows are combined in one pass, which writes a third as much. Narrow tiles
        // may hold arrays, which are cheaper to paint twice than to unpack.
        if self.width <= if algebra.len > CHUNK_BYTES { STREAMS } else { 2 } {
            return self.combine_afresh(algebra, row);
        }
        self.block.push_back(row.clone());
        algebra.update(self.op, &mut self.head, row);
        if self.block.len() < self.width {
            let tail = self.tails.pop();
            return tail.map_or(Bits::Empty, |tail| algebra.pair(self.op, tail, self.head.clone()));
        }
        let mut tail = Bits::uniform(self.op == Op::And);
        for row in self.block.drain(..).skip(1).rev() {
            tail = algebra.pair(self.op, tail, row);
            self.tails.push(tail.clone());
        }
        std::mem::replace(&mut self.head, Bits::uniform(self.op == Op::And))
    }

    fn combine_afresh(&mut self, algebra: Algebra<'a>, row: Bits<'a>) -> Bits<'a> {
        self.block.push_back(row);
        if self.block.len() < self.width {
            return Bits::Empty;
        }
        let result = algebra.combine(self.op, self.block.iter().cloned());
        self.block.pop_front();
        result
    }
}
