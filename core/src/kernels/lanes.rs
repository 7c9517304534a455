//! Arithmetic on signed numbers that lie side by side, in lanes of 32, 64 or 128 bits.
//!
//! These loops have no branch on their data, so the compiler turns them into each level's vectors.
//! Arithmetic wraps: the caller picks lanes that are wide enough.

use std::ops::{BitAnd, BitOr, Not};

use fearless_simd::{dispatch, mask8x64, prelude::*, u8x64};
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

/// The count, sum and extremes of some signed numbers. With none, `min` is above `max`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct NumberTotals {
    pub count: u64,
    pub sum: i128,
    pub min: i128,
    pub max: i128,
}

impl NumberTotals {
    /// The totals of `count` copies of `number`.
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
        dispatch!(self.simd, simd => by_op!(op, combine(simd, held, new, mask)));
    }

    /// Applies `op` to the lanes of `held` at `positions`, with each of `new` in turn.
    pub fn scatter<T: Lane>(self, op: LaneOp, held: &mut [T], new: &[T], positions: &[U16]) {
        by_op!(op, scatter(held, new, positions));
    }

    /// Copies the items whose bits are set in `mask` to `out`, which has room for just those.
    pub fn pick<T: Copy>(self, out: &mut [T], items: &[T], mask: &[u8]) {
        self.vectorize(
            #[inline(always)]
            || pick(out, items, mask),
        );
    }

    /// Sets a bit for each of `positions` whose own bit is set in `mask`, and tells whether there
    /// are any. `out` has a word for every 64 positions or part of them.
    pub fn flag_positions(self, out: &mut [u8], positions: &[U16], mask: &[u8]) -> bool {
        self.vectorize(
            #[inline(always)]
            || flag_positions(out, positions, mask),
        )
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

    pub fn totals<T: Lane>(self, lanes: &[T]) -> NumberTotals {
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
fn combine<S: Simd, T: Lane>(op: LaneOp, simd: S, held: &mut [T], new: &[T], mask: &[u8]) {
    let groups = held.as_chunks_mut::<64>().0.iter_mut().zip(new.as_chunks::<64>().0);
    for (index, (held, new)) in groups.enumerate() {
        let bits = word(mask, index * 8).reverse_bits();
        let flags = mask8x64::from_bitmask(simd, bits).to_vector().to_array();
        for ((held, &new), &flag) in held.iter_mut().zip(new).zip(&flags) {
            let chosen = T::of(flag.into());
            *held = op.apply(*held, new) & chosen | *held & !chosen;
        }
    }
}

#[inline(always)]
fn scatter<T: Lane>(op: LaneOp, held: &mut [T], new: &[T], positions: &[U16]) {
    let mut apply = |position: u16, new: T| {
        if let Some(lane) = held.get_mut(usize::from(position)) {
            *lane = op.apply(*lane, new);
        }
    };
    // Loading four positions at once keeps each load from waiting for the store before it.
    let ((fours, rest), (new_fours, new_rest)) = (positions.as_chunks::<4>(), new.as_chunks::<4>());
    for (four, new) in fours.iter().zip(new_fours) {
        let four = word(four.as_bytes(), 0).swap_bytes();
        for (at, &new) in new.iter().enumerate() {
            apply((four >> (16 * at)) as u16, new);
        }
    }
    rest.iter().zip(new_rest).for_each(|(position, &new)| apply(position.get(), new));
}

#[inline(always)]
fn pick<T: Copy>(mut out: &mut [T], items: &[T], mask: &[u8]) {
    for (index, items) in items.chunks(64).enumerate() {
        let mut bits = word(mask, index * 8);
        let picked = out.split_off_mut(..bits.count_ones() as usize).expect("room for each");
        if bits == u64::MAX {
            picked.copy_from_slice(items);
            continue;
        }
        for item in picked.iter_mut().rev() {
            *item = items[63 - bits.trailing_zeros() as usize];
            bits &= bits - 1;
        }
    }
}

#[inline(always)]
fn flag_positions(out: &mut [u8], positions: &[U16], mask: &[u8]) -> bool {
    let mut any = 0;
    for (word, positions) in out.as_chunks_mut::<8>().0.iter_mut().zip(positions.chunks(64)) {
        let mut bits = 0;
        for position in positions {
            let byte = mask.get(usize::from(position.get() / 8)).copied().unwrap_or(0);
            bits = bits << 1 | u64::from(byte) >> (!position.get() % 8) & 1;
        }
        *word = (bits << (64 - positions.len())).to_be_bytes();
        any |= bits;
    }
    any != 0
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
fn totals<T: Lane>(lanes: &[T]) -> NumberTotals {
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
    NumberTotals { count, sum, min: min.into(), max: max.into() }
}
