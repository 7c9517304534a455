//! Follows every position through the steps of an ordered funnel, 512 of them at a time.
//!
//! Each step but the last keeps a bit-sliced *stamp* for each position: the latest period in which
//! a run that has reached the step can have started, or 0 if none has. The latest start leaves the
//! most time for the steps to come, so the cost does not depend on the width of the window.

use std::ops::Range;

use fearless_simd::{dispatch, prelude::*};

use super::adders::{Planes, at_least, bit_of};
use super::level::Kernels;
use super::line::{LINE, Line, lines_mut, load, read, write, zeros};
use super::prefetch::prefetch;

/// All the periods of a call pass over this many lines before any moves on, so that the stamps
/// stay in the nearest cache.
const STRIP: usize = 16;

/// What the positions did in one period.
pub struct FunnelPeriod<'r> {
    /// The stamp of a run that starts now.
    pub stamp: u64,
    /// The lowest stamp of a run that may still go on. It is at least 1.
    pub oldest: u64,
    /// For each step, the positions that took it.
    pub acts: &'r [&'r [u8]],
    /// The positions whose runs all end here.
    pub barred: &'r [u8],
}

/// What a funnel carries from one period to the next. All of it starts as zeros.
pub struct FunnelState<'r> {
    /// How many bits a stamp has.
    pub depth: usize,
    /// Whether a step must fall in a later period than the step before it.
    pub is_strict: bool,
    /// For each step, the positions that have reached it.
    pub reached: Vec<&'r mut [u8]>,
    /// For each step but the last.
    pub stamps: Vec<&'r mut [u8]>,
    /// If wanted, the length of each position's shortest complete run, with every bit inverted.
    pub shortest: Option<&'r mut [u8]>,
}

impl Kernels {
    pub fn follow(self, state: &mut FunnelState, periods: &[FunnelPeriod]) {
        dispatch!(self.simd, simd => follow(simd, state, periods));
    }
}

#[inline(always)]
fn follow<S: Simd>(simd: S, state: &mut FunnelState, periods: &[FunnelPeriod]) {
    let (steps, lines) = (state.reached.len(), state.reached[0].len() / LINE);
    for first in (0..lines).step_by(STRIP) {
        let strip = first..lines.min(first + STRIP);
        for period in periods {
            if !period.barred.is_empty() {
                end_runs(simd, state, period.barred, strip.clone());
            }
            for turn in 0..steps {
                // Going from the last step down, no step sees what happened in the same period.
                let step = if state.is_strict { steps - 1 - turn } else { turn };
                if !period.acts[step].is_empty() {
                    take_step(simd, state, period, step, strip.clone());
                }
            }
        }
    }
}

/// The numbers of the positions in `strip`, a line of positions at a time.
#[inline(always)]
fn planes_of<'r>(
    numbers: &'r mut [u8],
    depth: usize,
    strip: &Range<usize>,
) -> impl Iterator<Item = &'r mut Planes> {
    lines_mut(numbers)[strip.start * depth..strip.end * depth].chunks_exact_mut(depth)
}

#[inline(always)]
fn end_runs<S: Simd>(simd: S, state: &mut FunnelState, barred: &[u8], strip: Range<usize>) {
    for stamps in &mut state.stamps {
        for (planes, index) in planes_of(stamps, state.depth, &strip).zip(strip.clone()) {
            let kept = !load(simd, barred, index);
            for plane in planes {
                write(plane, read(simd, plane) & kept);
            }
        }
    }
}

#[inline(always)]
fn take_step<S: Simd>(
    simd: S,
    state: &mut FunnelState,
    period: &FunnelPeriod,
    step: usize,
    strip: Range<usize>,
) {
    let (depth, acts) = (state.depth, period.acts[step]);
    let (earlier, later) = state.stamps.split_at_mut(step);
    let reached = lines_mut(state.reached[step])[strip.clone()].iter_mut().zip(strip.clone());
    macro_rules! acted {
        ($index:expr) => {{
            prefetch(acts, ($index + STRIP) * LINE);
            load(simd, acts, $index)
        }};
    }
    match (earlier.last_mut(), later.first_mut()) {
        (None, own) => {
            let mut own = own.map(|stamps| planes_of(stamps, depth, &strip));
            for (reached, index) in reached {
                let started = acted!(index) & !load(simd, period.barred, index);
                write(reached, read(simd, reached) | started);
                let planes = own.as_mut().and_then(Iterator::next).unwrap_or_default();
                for (bit, plane) in planes.iter_mut().enumerate() {
                    let old = read(simd, plane);
                    write(
                        plane,
                        if period.stamp >> bit & 1 == 1 { old | started } else { old & !started },
                    );
                }
            }
        }
        (Some(before), Some(own)) => {
            let planes = planes_of(before, depth, &strip).zip(planes_of(own, depth, &strip));
            for ((reached, index), (before, own)) in reached.zip(planes) {
                let acted = acted!(index);
                write(reached, read(simd, reached) | acted & at_least(simd, before, period.oldest));
                // A stamp that is too old is copied too, since it stays too old.
                for (from, plane) in before.iter().zip(own) {
                    let old = read(simd, plane);
                    write(plane, old ^ (old ^ read(simd, from)) & acted);
                }
            }
        }
        (Some(before), None) => {
            let mut shortest = state.shortest.as_mut().map(|times| planes_of(times, depth, &strip));
            for ((reached, index), before) in reached.zip(planes_of(before, depth, &strip)) {
                let arrived = acted!(index) & at_least(simd, before, period.oldest);
                write(reached, read(simd, reached) | arrived);
                if let Some(shortest) = shortest.as_mut().and_then(Iterator::next) {
                    keep_shorter(simd, shortest, before, period.stamp, arrived);
                }
            }
        }
    }
}

/// Where a run has `arrived`, keeps its length if it is the shortest so far. Inverted, that length
/// is `start + !now`, and the shortest run has the highest number.
#[inline(always)]
fn keep_shorter<S: Simd>(simd: S, best: &mut Planes, start: &Planes, now: u64, arrived: Line<S>) {
    macro_rules! for_each_bit_of_the_sum {
        (|$sum:ident, $plane:ident| $body:expr) => {
            let mut carry = zeros(simd);
            for (bit, (start, $plane)) in start.iter().zip(&mut *best).enumerate() {
                let (a, b) = (read(simd, start), bit_of(simd, !now, bit));
                let $sum = a ^ b ^ carry;
                carry = a & b | carry & (a ^ b);
                $body;
            }
        };
    }
    let mut is_higher = zeros(simd);
    for_each_bit_of_the_sum!(
        |sum, plane| is_higher ^= (sum ^ read(simd, plane)) & (is_higher ^ sum)
    );
    let replaced = is_higher & arrived;
    for_each_bit_of_the_sum!(|sum, plane| {
        let old = read(simd, plane);
        write(plane, old ^ (old ^ sum) & replaced)
    });
}
