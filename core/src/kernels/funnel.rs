//! Follows every position through the steps of an ordered funnel, 512 of them at a time.
//!
//! Each step but the last keeps a bit-sliced *stamp* for each position: the latest period in which
//! a run that has reached the step can have started, or 0 if none has. The latest start leaves the
//! most time for the steps to come, so the cost does not depend on the width of the window.

use std::ops::Range;

use fearless_simd::{dispatch, prelude::*};

use super::adders::{Planes, add_two, bit_of};
use super::level::Kernels;
use super::line::{LINE, Line, lines_mut, read, write, zeros};
use super::prefetch::prefetch;

/// All the periods of a call pass over this many lines before any moves on, so that the stamps
/// stay in the nearest cache.
const STRIP: usize = 16;
static NO_LINES: [[u8; LINE]; STRIP] = [[0; LINE]; STRIP];

/// One number for each position of a line, lowest bit first.
type Number<const DEPTH: usize> = [[u8; LINE]; DEPTH];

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
    /// How many bits a stamp has: one of [`Kernels::STAMP_DEPTHS`].
    pub depth: usize,
    /// Whether a step must fall in a later period than the step before it.
    pub is_strict: bool,
    /// For each step, the positions that have reached it.
    pub reached: Vec<&'r mut [u8]>,
    /// For each step but the last, the stamp of each position.
    pub stamps: Vec<&'r mut [u8]>,
    /// If wanted, the length of each position's shortest complete run, with every bit inverted.
    pub shortest: Option<&'r mut [u8]>,
}

impl Kernels {
    /// The kernel is compiled for each, so that its loops over the bits unroll. They are enough
    /// for no window, a month, a year, and the longest range.
    pub const STAMP_DEPTHS: [usize; 4] = [1, 5, 9, 17];

    pub fn follow(self, state: &mut FunnelState, periods: &[FunnelPeriod]) {
        dispatch!(self.simd, simd => match state.depth {
            1 => follow::<_, 1>(simd, state, periods),
            5 => follow::<_, 5>(simd, state, periods),
            9 => follow::<_, 9>(simd, state, periods),
            17 => follow::<_, 17>(simd, state, periods),
            other => unreachable!("no kernel has stamps of {other} bits"),
        });
    }
}

#[inline(always)]
fn follow<S: Simd, const DEPTH: usize>(simd: S, state: &mut FunnelState, periods: &[FunnelPeriod]) {
    let (steps, lines) = (state.reached.len(), state.reached[0].len() / LINE);
    let (mut spare_acts, mut spare_barred) = ([[0; LINE]; STRIP], [[0; LINE]; STRIP]);
    for first in (0..lines).step_by(STRIP) {
        let strip = first..lines.min(first + STRIP);
        for period in periods {
            let barred = lines_of(period.barred, &strip, &mut spare_barred);
            for stamps in state.stamps.iter_mut().filter(|_| barred.is_some()) {
                end_runs::<S, DEPTH>(simd, numbers_of(stamps, &strip), barred.unwrap_or_default());
            }
            for turn in 0..steps {
                // Going from the last step down, no step sees what happened in the same period.
                let step = if state.is_strict { steps - 1 - turn } else { turn };
                let Some(acts) = lines_of(period.acts[step], &strip, &mut spare_acts) else {
                    continue;
                };
                let reached = &mut lines_mut(state.reached[step])[strip.clone()];
                let (earlier, later) = state.stamps.split_at_mut(step);
                let before = earlier.last_mut().map(|stamps| &*numbers_of::<DEPTH>(stamps, &strip));
                let own = later.first_mut().map(|stamps| numbers_of::<DEPTH>(stamps, &strip));
                let step = StepRows { simd, acts, reached };
                match (before, own) {
                    (None, own) => step.start(own, period.stamp, barred.unwrap_or(&NO_LINES)),
                    (Some(before), Some(own)) => step.go_on(before, own, period.oldest),
                    (Some(before), None) => {
                        if let Some(shortest) = &mut state.shortest {
                            step.time(before, numbers_of(shortest, &strip), period);
                        }
                        step.finish(before, period.oldest);
                    }
                }
            }
        }
    }
}

/// The lines of `strip` in `bytes`, if any is there. Those that end early are padded in `spare`.
#[inline(always)]
fn lines_of<'r>(
    bytes: &'r [u8],
    strip: &Range<usize>,
    spare: &'r mut [[u8; LINE]; STRIP],
) -> Option<&'r Planes> {
    let rest = bytes.get(strip.start * LINE..).filter(|rest| !rest.is_empty())?;
    if let Some(lines) = rest.as_chunks().0.get(..strip.len()) {
        return Some(lines);
    }
    *spare = NO_LINES;
    spare.as_flattened_mut()[..rest.len()].copy_from_slice(rest);
    Some(&spare[..strip.len()])
}

#[inline(always)]
fn numbers_of<'r, const DEPTH: usize>(
    planes: &'r mut [u8],
    strip: &Range<usize>,
) -> &'r mut [Number<DEPTH>] {
    &mut lines_mut(planes).as_chunks_mut().0[strip.clone()]
}

/// Each bit of `value`, in every position.
#[inline(always)]
fn bits_of<S: Simd, const DEPTH: usize>(simd: S, value: u64) -> [Line<S>; DEPTH] {
    let mut bits = [zeros(simd); DEPTH];
    for (plane, bit) in bits.iter_mut().enumerate() {
        *bit = bit_of(simd, value, plane);
    }
    bits
}

/// Takes `new` where `mask` is set, and `old` elsewhere.
#[inline(always)]
fn blend<S: Simd>(old: Line<S>, new: Line<S>, mask: Line<S>) -> Line<S> {
    old ^ (old ^ new) & mask
}

/// The positions whose number is at least `low`. The highest bit in which they differ decides.
#[inline(always)]
fn at_least<S: Simd, const DEPTH: usize>(
    simd: S,
    number: &Number<DEPTH>,
    low: &[Line<S>; DEPTH],
) -> Line<S> {
    let mut so_far = !zeros(simd);
    for (plane, &low) in number.iter().zip(low) {
        let bits = read(simd, plane);
        so_far = blend(so_far, bits, bits ^ low);
    }
    so_far
}

#[inline(always)]
fn end_runs<S: Simd, const DEPTH: usize>(simd: S, stamps: &mut [Number<DEPTH>], barred: &Planes) {
    for (stamp, barred) in stamps.iter_mut().zip(barred) {
        let kept = !read(simd, barred);
        for plane in stamp {
            write(plane, read(simd, plane) & kept);
        }
    }
}

/// One step in one period, over one strip.
struct StepRows<'r, S> {
    simd: S,
    acts: &'r Planes,
    reached: &'r mut Planes,
}

impl<S: Simd> StepRows<'_, S> {
    /// Reads a line of acts, and asks for the same line of the next strip.
    #[inline(always)]
    fn acted(&self, index: usize) -> Line<S> {
        prefetch(&self.acts[index], STRIP * LINE);
        read(self.simd, &self.acts[index])
    }

    #[inline(always)]
    fn reach(&mut self, index: usize, arrived: Line<S>) {
        let reached = &mut self.reached[index];
        write(reached, read(self.simd, reached) | arrived);
    }

    /// The first step. It has no stamps if it is the only one.
    #[inline(always)]
    fn start<const DEPTH: usize>(
        mut self,
        mut own: Option<&mut [Number<DEPTH>]>,
        stamp: u64,
        barred: &Planes,
    ) {
        let (simd, stamp) = (self.simd, bits_of::<S, DEPTH>(self.simd, stamp));
        for (index, barred) in barred[..self.acts.len()].iter().enumerate() {
            let started = self.acted(index) & !read(simd, barred);
            self.reach(index, started);
            if let Some(own) = &mut own {
                for (plane, &bit) in own[index].iter_mut().zip(&stamp) {
                    write(plane, blend(read(simd, plane), bit, started));
                }
            }
        }
    }

    /// A step in the middle. A stamp that is too old is copied too, since it stays too old.
    #[inline(always)]
    fn go_on<const DEPTH: usize>(
        mut self,
        before: &[Number<DEPTH>],
        own: &mut [Number<DEPTH>],
        oldest: u64,
    ) {
        let (simd, oldest) = (self.simd, bits_of(self.simd, oldest));
        for (index, (before, own)) in before.iter().zip(own).enumerate() {
            let acted = self.acted(index);
            self.reach(index, acted & at_least(simd, before, &oldest));
            for (from, plane) in before.iter().zip(own) {
                write(plane, blend(read(simd, plane), read(simd, from), acted));
            }
        }
    }

    #[inline(always)]
    fn finish<const DEPTH: usize>(mut self, before: &[Number<DEPTH>], oldest: u64) {
        let oldest = bits_of(self.simd, oldest);
        for (index, before) in before.iter().enumerate() {
            self.reach(index, self.acted(index) & at_least(self.simd, before, &oldest));
        }
    }

    /// Where a run ends now, keeps its length if it is the shortest so far. Inverted, that length
    /// is `start + !now`, and the shortest run has the highest number.
    #[inline(always)]
    fn time<const DEPTH: usize>(
        &self,
        starts: &[Number<DEPTH>],
        best: &mut [Number<DEPTH>],
        period: &FunnelPeriod,
    ) {
        let simd = self.simd;
        let (not_now, oldest) =
            (bits_of::<S, DEPTH>(simd, !period.stamp), bits_of(simd, period.oldest));
        for (index, (start, best)) in starts.iter().zip(best).enumerate() {
            let (mut sum, mut carry) = (not_now, zeros(simd));
            for (bit, plane) in sum.iter_mut().zip(start) {
                carry = add_two(bit, read(simd, plane), carry);
            }
            let is_shorter =
                self.acted(index) & at_least(simd, start, &oldest) & !at_least(simd, best, &sum);
            for (plane, bit) in best.iter_mut().zip(sum) {
                write(plane, blend(read(simd, plane), bit, is_shorter));
            }
        }
    }
}
