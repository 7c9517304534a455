//! Bit-sliced counters: one small number per bit position, 512 of them added at a time.
//!
//! The counters of each line of positions are `depth` consecutive lines, lowest bit first.

use fearless_simd::{dispatch, prelude::*};

use super::level::Kernels;
use super::line::{LINE, Line, STREAMS, any, lines_mut, load, read, write, zeros};

pub(super) type Planes = [[u8; LINE]];

impl Kernels {
    /// The least depth that [`Kernels::add`] and [`Kernels::histogram`] take.
    pub const MIN_DEPTH: usize = 3;

    /// Adds one to the counter of each bit set in each source. Unused sources are empty.
    pub fn add(self, counters: &mut [u8], depth: usize, sources: &[&[u8]; STREAMS]) {
        dispatch!(self.simd, simd => add(simd, lines_mut(counters), depth, sources));
    }

    /// Adds one where `entering` is set and takes one away where `leaving` is.
    pub fn slide(self, counters: &mut [u8], depth: usize, entering: &[u8], leaving: &[u8]) {
        dispatch!(self.simd, simd => slide(simd, lines_mut(counters), depth, entering, leaving));
    }

    /// Sets the bits whose counters are from `low` to `high`, and tells whether there are any.
    pub fn between(
        self,
        out: &mut [u8],
        counters: &[u8],
        depth: usize,
        low: u64,
        high: u64,
    ) -> bool {
        let counters = counters.as_chunks().0;
        dispatch!(self.simd, simd => between(simd, lines_mut(out), counters, depth, low, high))
    }

    /// Adds to `totals[n]` how many of the counters whose bits are set in `mask` hold `n`.
    pub fn histogram(self, counters: &[u8], depth: usize, mask: &[u8], totals: &mut [u64]) {
        dispatch!(self.simd, simd => histogram(simd, counters.as_chunks().0, depth, mask, totals));
    }
}

/// Bit `plane` of `value`, in every position.
#[inline(always)]
pub(super) fn bit_of<S: Simd>(simd: S, value: u64, plane: usize) -> Line<S> {
    Line::splat(simd, (value >> plane & 1).wrapping_neg())
}

/// The positions whose counters are `low` or more. `low` fits in the planes.
#[inline(always)]
fn at_least<S: Simd>(simd: S, planes: &Planes, low: u64) -> Line<S> {
    let mut so_far = !zeros(simd);
    for (plane, bits) in planes.iter().enumerate() {
        let bits = read(simd, bits);
        so_far = if low >> plane & 1 == 1 { so_far & bits } else { so_far | bits };
    }
    so_far
}

/// A carry-save adder: adds `a` and `b` into `sum` and returns the carry.
#[inline(always)]
pub(super) fn add_two<S: Simd>(sum: &mut Line<S>, a: Line<S>, b: Line<S>) -> Line<S> {
    let partial = *sum ^ a;
    let carry = (*sum & a) | (partial & b);
    *sum = partial ^ b;
    carry
}

/// Harley and Seal's tree: eight inputs cost seven adders and one ripple.
#[inline(always)]
fn add<S: Simd>(simd: S, counters: &mut Planes, depth: usize, sources: &[&[u8]; STREAMS]) {
    for (index, planes) in counters.chunks_exact_mut(depth).enumerate() {
        let ([one, two, four], higher) = planes.split_first_chunk_mut().expect("three planes");
        let (mut ones, mut twos, mut fours) = (read(simd, one), read(simd, two), read(simd, four));
        let mut carries = [zeros(simd); 2];
        for (carry, [a, b, c, d]) in carries.iter_mut().zip(sources.as_chunks().0) {
            let left = add_two(&mut ones, load(simd, a, index), load(simd, b, index));
            let right = add_two(&mut ones, load(simd, c, index), load(simd, d, index));
            *carry = add_two(&mut twos, left, right);
        }
        let mut carry = add_two(&mut fours, carries[0], carries[1]);
        write(one, ones);
        write(two, twos);
        write(four, fours);
        for plane in higher {
            let bits = read(simd, plane);
            write(plane, bits ^ carry);
            carry &= bits;
        }
    }
}

#[inline(always)]
fn slide<S: Simd>(simd: S, counters: &mut Planes, depth: usize, entering: &[u8], leaving: &[u8]) {
    for (index, planes) in counters.chunks_exact_mut(depth).enumerate() {
        let down = load(simd, leaving, index);
        let mut flips = load(simd, entering, index) ^ down;
        for plane in planes {
            let bits = read(simd, plane);
            write(plane, bits ^ flips);
            // A carry passes through ones, a borrow through zeros.
            flips &= bits ^ down;
        }
    }
}

#[inline(always)]
fn between<S: Simd>(
    simd: S,
    out: &mut Planes,
    counters: &Planes,
    depth: usize,
    low: u64,
    high: u64,
) -> bool {
    let most = (1 << depth) - 1;
    let reachable = bit_of(simd, u64::from(low <= most), 0);
    let mut seen = zeros(simd);
    for (line, planes) in out.iter_mut().zip(counters.chunks_exact(depth)) {
        let mut inside = reachable & at_least(simd, planes, low);
        if high < most {
            inside &= !at_least(simd, planes, high + 1);
        }
        write(line, inside);
        seen |= inside;
    }
    any(seen)
}

/// One pass counts eight values: those that share all but their lowest three bits.
#[inline(always)]
fn histogram<S: Simd>(simd: S, counters: &Planes, depth: usize, mask: &[u8], totals: &mut [u64]) {
    for (high_bits, totals) in totals.chunks_mut(8).enumerate() {
        let mut sums = [zeros(simd); 8];
        for (index, planes) in counters.chunks_exact(depth).enumerate() {
            let ([one, two, four], higher) = planes.split_first_chunk().expect("three planes");
            let mut matching = load(simd, mask, index);
            for (plane, bits) in higher.iter().enumerate() {
                matching &= !(read(simd, bits) ^ bit_of(simd, high_bits as u64, plane));
            }
            let low = [read(simd, one), read(simd, two), read(simd, four)];
            for (value, sum) in sums.iter_mut().enumerate() {
                let mut equal = matching;
                for (plane, &bits) in low.iter().enumerate() {
                    equal &= if value >> plane & 1 == 1 { bits } else { !bits };
                }
                *sum += equal.count_ones();
            }
        }
        for (total, sum) in totals.iter_mut().zip(sums) {
            *total += sum.reduce_sum();
        }
    }
}
