//! Arithmetic on signed numbers that lie side by side, in lanes of 32, 64 or 128 bits.
//!
//! These loops have no branch on their data, so the compiler turns them into each level's vectors.
//! Arithmetic wraps: the caller picks lanes that are wide enough.

use std::ops::{BitAnd, BitOr, Not};

use fearless_simd::{dispatch, prelude::*, u8x64};
use zerocopy::little_endian::U16;
use zerocopy::{FromBytes, Immutable, IntoBytes};

use super::level::Kernels;
use super::unpack::{Packed, Unpacker};
use super::word::word;

pub trait Lane:
    Copy
    + Ord
    + Into<i128>
    + BitAnd<Output = Self>
    + BitOr<Output = Self>
    + Not<Output = Self>
    + FromBytes
    + IntoBytes
    + Immutable
{
    const MIN: Self;
    const MAX: Self;

    /// Keeps the low bits.
    fn of(number: i128) -> Self;
}

macro_rules! lanes {
    ($($lane:ty),*) => {$(
        impl Lane for $lane {
            const MIN: Self = Self::MIN;
            const MAX: Self = Self::MAX;

            #[inline(always)]
            fn of(number: i128) -> Self {
                number as Self
            }
        }
    )*};
}
lanes!(i32, i64, i128);

/// What a new number does to the one that a lane holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LaneOp {
    Add,
    Subtract,
    Min,
    Max,
    Replace,
}

impl LaneOp {
    /// What a lane starts from.
    pub fn neutral<T: Lane>(self) -> T {
        match self {
            Self::Min => T::MAX,
            Self::Max => T::MIN,
            _ => T::of(0),
        }
    }

    #[inline(always)]
    pub fn apply<T: Lane>(self, held: T, new: T) -> T {
        match self {
            Self::Add => T::of(held.into().wrapping_add(new.into())),
            Self::Subtract => T::of(held.into().wrapping_sub(new.into())),
            Self::Min => held.min(new),
            Self::Max => held.max(new),
            Self::Replace => new,
        }
    }
}

/// Calls `$loop` with a constant operation, which keeps the choice out of the loop.
macro_rules! by_op {
    ($op:expr, $loop:ident($($argument:expr),*)) => {
        match $op {
            LaneOp::Add => $loop(LaneOp::Add, $($argument),*),
            LaneOp::Subtract => $loop(LaneOp::Subtract, $($argument),*),
            LaneOp::Min => $loop(LaneOp::Min, $($argument),*),
            LaneOp::Max => $loop(LaneOp::Max, $($argument),*),
            LaneOp::Replace => $loop(LaneOp::Replace, $($argument),*),
        }
    };
}

/// Of some signed numbers. With none, `min` is above `max`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Totals {
    pub count: u64,
    pub sum: i128,
    pub min: i128,
    pub max: i128,
}

impl Totals {
    /// Of one number, so many times.
    #[inline]
    pub fn of_same(number: i128, count: u64) -> Self {
        Self { count, sum: number * i128::from(count), min: number, max: number }
    }
}

impl Kernels {
    /// Copies numbers into lanes that are no narrower.
    pub fn widen<N: Copy, T: Lane>(self, out: &mut [T], numbers: &[N], get: impl Fn(N) -> i128) {
        self.vectorize(
            #[inline(always)]
            || {
                for (lane, &number) in out.iter_mut().zip(numbers) {
                    *lane = T::of(get(number));
                }
            },
        );
    }

    /// Fills `out`, which is whole vectors, with `least` plus each field.
    pub fn unpack<T: Lane>(self, out: &mut [T], fields: Packed, least: i64) {
        if Packed::has_lanes(fields.width) {
            return dispatch!(self.simd, simd => unpack(simd, out, fields, least));
        }
        for (position, lane) in (0..).zip(out) {
            *lane = T::of(i128::from(fields.get(position)) + i128::from(least));
        }
    }

    /// Applies `op` to each lane of `held` whose bit is set in `mask`, with the same lane of `new`.
    pub fn combine<T: Lane>(self, op: LaneOp, held: &mut [T], new: &[T], mask: &[u8]) {
        self.vectorize(
            #[inline(always)]
            || by_op!(op, combine(held, new, mask)),
        );
    }

    /// Applies `op` to the lanes of `held` at `positions`, with each of `new` in turn.
    pub fn scatter<T: Lane>(self, op: LaneOp, held: &mut [T], new: &[T], positions: &[U16]) {
        by_op!(op, scatter(held, new, positions));
    }

    /// Copies the lanes whose bits are set in `mask` to `out`, which has room for just those.
    pub fn pick<T: Lane>(self, out: &mut [T], lanes: &[T], mask: &[u8]) {
        self.vectorize(
            #[inline(always)]
            || pick(out, lanes, mask),
        );
    }

    /// Keeps at the front of `positions` those whose bits are set in `mask`, copies their `lanes`
    /// to `out`, and says how many there are.
    pub fn sift_lanes<T: Lane>(
        self,
        out: &mut [T],
        lanes: &[T],
        positions: &mut [U16],
        mask: &[u8],
    ) -> usize {
        let mut kept = 0;
        for (index, &lane) in lanes.iter().enumerate() {
            let position = positions[index];
            (out[kept], positions[kept]) = (lane, position);
            let byte = mask.get(usize::from(position.get() / 8)).copied().unwrap_or(0);
            kept += usize::from(byte >> (7 - position.get() % 8) & 1);
        }
        kept
    }

    /// Sets the bit of each lane that is from `low` to `high`, and tells whether there are any.
    /// `out` has a word for every 64 lanes or part of them.
    pub fn flag_between<T: Lane>(self, out: &mut [u8], lanes: &[T], low: T, high: T) -> bool {
        dispatch!(self.simd, simd => flag_between(simd, out, lanes, low, high))
    }

    pub fn count_below<T: Lane>(self, lanes: &[T], edge: T) -> u64 {
        self.vectorize(
            #[inline(always)]
            || {
                let mut count = 0u32;
                for &lane in lanes {
                    count += u32::from(lane < edge);
                }
                count.into()
            },
        )
    }

    pub fn totals<T: Lane>(self, lanes: &[T]) -> Totals {
        self.vectorize(
            #[inline(always)]
            || totals(lanes),
        )
    }
}

#[inline(always)]
fn unpack<S: Simd, T: Lane>(simd: S, out: &mut [T], fields: Packed, least: i64) {
    let unpacker = Unpacker::<S, false>::of_words(simd, fields);
    for (index, lanes) in out.as_chunks_mut::<16>().0.iter_mut().enumerate() {
        let words = unpacker.words(index).to_array();
        for (at, lane) in lanes.iter_mut().enumerate() {
            // The unpacker puts each eight fields in reverse.
            *lane = T::of((i64::from(words[at ^ 7]) + least).into());
        }
    }
}

#[inline(always)]
fn combine<T: Lane>(op: LaneOp, held: &mut [T], new: &[T], mask: &[u8]) {
    let eights = held.as_chunks_mut::<8>().0.iter_mut().zip(new.as_chunks::<8>().0);
    for ((held, new), &byte) in eights.zip(mask) {
        let (bits, mut lanes) = (T::of(byte.into()), *held);
        for at in 0..8 {
            let bit = T::of(0x80 >> at);
            let chosen = T::of(-i128::from(bits & bit == bit));
            lanes[at] = op.apply(lanes[at], new[at]) & chosen | lanes[at] & !chosen;
        }
        *held = lanes;
    }
}

#[inline(always)]
fn scatter<T: Lane>(op: LaneOp, held: &mut [T], new: &[T], positions: &[U16]) {
    for (position, &new) in positions.iter().zip(new) {
        if let Some(lane) = held.get_mut(usize::from(position.get())) {
            *lane = op.apply(*lane, new);
        }
    }
}

#[inline(always)]
fn pick<T: Lane>(mut out: &mut [T], lanes: &[T], mask: &[u8]) {
    for (index, lanes) in lanes.as_chunks::<64>().0.iter().enumerate() {
        let mut bits = word(mask, index * 8);
        let picked = out.split_off_mut(..bits.count_ones() as usize).expect("room for each");
        if bits == u64::MAX {
            picked.copy_from_slice(lanes);
            continue;
        }
        for lane in picked.iter_mut().rev() {
            *lane = lanes[63 - bits.trailing_zeros() as usize % 64];
            bits &= bits - 1;
        }
    }
}

#[inline(always)]
fn flag_between<S: Simd, T: Lane>(simd: S, out: &mut [u8], lanes: &[T], low: T, high: T) -> bool {
    let (words, (whole, rest)) = (out.as_chunks_mut::<8>().0, lanes.as_chunks::<64>());
    let mut any = 0;
    for (word, lanes) in words.iter_mut().zip(whole) {
        any |= flag_word(simd, word, lanes, low, high);
    }
    if !rest.is_empty() {
        any |= flag_word(simd, &mut words[whole.len()], rest, low, high);
    }
    any != 0
}

#[inline(always)]
fn flag_word<S: Simd, T: Lane>(simd: S, word: &mut [u8; 8], lanes: &[T], low: T, high: T) -> u64 {
    let mut flags = [0; 64];
    for (flag, &lane) in flags.iter_mut().zip(lanes) {
        *flag = u8::from((low <= lane) & (lane <= high)).wrapping_neg();
    }
    let bits = u8x64::load_array_ref(simd, &flags).simd_eq(0xff).to_bitmask();
    *word = bits.reverse_bits().to_be_bytes();
    bits
}

#[inline(always)]
fn totals<T: Lane>(lanes: &[T]) -> Totals {
    let (mut min, mut max, mut narrow_sum, mut sum) = (T::MAX, T::MIN, 0i64, 0i128);
    for &lane in lanes {
        (min, max) = (min.min(lane), max.max(lane));
        // No tile has enough 32-bit lanes to overflow 64 bits, which vectors can add.
        match size_of::<T>() {
            4 => narrow_sum += lane.into() as i64,
            _ => sum = sum.wrapping_add(lane.into()),
        }
    }
    let (count, sum) = (lanes.len() as u64, sum + i128::from(narrow_sum));
    Totals { count, sum, min: min.into(), max: max.into() }
}
