//! A small number for each position of a tile, held in bit slices: one row for each bit of it.

use super::algebra::{Algebra, Batch};
use super::bits::{Bits, Row};
use crate::format::plain;
use crate::kernels::{Kernels, LINE, Packed, STREAMS};

pub struct Counters<'a> {
    algebra: Algebra<'a>,
    planes: Row<'a>,
    depth: usize,
}

impl<'a> Counters<'a> {
    /// How many rows counters that reach `most` take.
    pub fn depth_for(most: usize) -> usize {
        ((usize::BITS - most.leading_zeros()) as usize).max(Kernels::MIN_DEPTH)
    }

    /// All zero, and able to reach `most`.
    pub fn new(algebra: Algebra<'a>, most: usize) -> Self {
        let depth = Self::depth_for(most);
        Self { algebra, planes: algebra.scratch.zeroed(depth * algebra.len), depth }
    }

    /// The numbers that are packed in `fields` of up to 8 bits.
    pub fn of_fields(algebra: Algebra<'a>, fields: Packed) -> Self {
        let depth = (fields.width as usize).max(Kernels::MIN_DEPTH);
        let mut planes = algebra.scratch.row(depth * algebra.len);
        algebra.kernels.slice(&mut planes, depth, fields);
        Self { algebra, planes, depth }
    }

    /// The numbers that a kernel has written to `planes`.
    pub(super) fn of_planes(algebra: Algebra<'a>, planes: Row<'a>) -> Self {
        Self { algebra, depth: planes.len() / algebra.len, planes }
    }

    /// Adds one at each position of each operand.
    pub fn add_all(&mut self, operands: impl IntoIterator<Item = Bits<'a>>) {
        let mut batch = Batch::new();
        for operand in operands {
            match operand {
                Bits::Empty => {}
                // One increment costs about as much as unpacking and adding two lines.
                Bits::Array(members) if members.len() * 2 * LINE < self.algebra.len => {
                    members.iter().for_each(|member| self.increment(member.get().into()));
                }
                other => batch.push(self.algebra.dense(other)),
            }
            if batch.len() == STREAMS {
                self.add_batch(&mut batch);
            }
        }
        if !batch.is_empty() {
            self.add_batch(&mut batch);
        }
    }

    fn add_batch(&mut self, batch: &mut Batch) {
        let sources = std::array::from_fn(|index| batch.get(index).map_or(&[][..], |bytes| bytes));
        self.algebra.kernels.add(&mut self.planes, self.depth, &sources);
        batch.clear();
    }

    fn increment(&mut self, position: u64) {
        let (byte, mask) = (position as usize / 8, plain::mask(position));
        let planes = &mut self.planes[byte / LINE * LINE * self.depth..][..LINE * self.depth];
        for plane in planes.chunks_exact_mut(LINE) {
            plane[byte % LINE] ^= mask;
            if plane[byte % LINE] & mask != 0 {
                break;
            }
        }
    }

    /// Adds one where `entering` is set, and takes one away where `leaving` is.
    pub fn slide(&mut self, entering: Bits<'a>, leaving: Bits<'a>) {
        let (entering, leaving) = (self.algebra.dense(entering), self.algebra.dense(leaving));
        self.algebra.kernels.slide(&mut self.planes, self.depth, &entering, &leaving);
    }

    /// The positions whose number is from `low` to `high`.
    pub fn between(&self, low: u64, high: u64) -> Bits<'a> {
        let mut row = self.algebra.scratch.row(self.algebra.len);
        let any = self.algebra.kernels.between(&mut row, &self.planes, self.depth, low, high);
        Bits::computed(row, any)
    }

    /// For each bit of the numbers, lowest first, the positions that have it set.
    pub fn planes(&self) -> impl Iterator<Item = Bits<'a>> {
        (0..self.depth).map(|plane| {
            let mut row = self.algebra.scratch.row(self.algebra.len);
            let lines = self.planes.chunks_exact(LINE).skip(plane).step_by(self.depth);
            row.chunks_exact_mut(LINE).zip(lines).for_each(|(out, line)| out.copy_from_slice(line));
            let any = self.algebra.kernels.find_other(&row, 0).is_some();
            Bits::computed(row, any)
        })
    }

    /// Adds to `totals[n]` how many positions of `mask` have the number `n`.
    pub fn histogram(&self, mask: &Bits<'a>, totals: &mut [u64]) {
        // The kernel reads all the planes again for every eight totals, so give it strips that stay
        // in the nearest cache.
        const STRIP: usize = 64 * LINE;
        let mask = self.algebra.dense(mask.clone());
        for (planes, mask) in self.planes.chunks(self.depth * STRIP).zip(mask.chunks(STRIP)) {
            self.algebra.kernels.histogram(planes, self.depth, mask, totals);
        }
    }
}
