//! What a measure holds for one tile: its members, and a number for each.
//!
//! Number keys, packed fields and computed measures all take this form, so each statistic is
//! written once, here.

use std::borrow::Cow;

use zerocopy::FromBytes;
use zerocopy::little_endian::U16;

use super::algebra::Algebra;
use super::band::Band;
use super::bits::{Bits, Dense};
use super::counters::Counters;
use super::lanes::{LaneWidth, Lanes, by_width};
use crate::Damage;
use crate::bitmap::fields::FieldType;
use crate::format::container::{Container, UNSORTED_ARRAY, ascends, members_from};
use crate::format::numbers::{NumberChunk, Numbers};
use crate::kernels::{LINE, Lane, NumberTotals, Op, Summary, WIDEST_IN_A_WORD, prefetch};
use crate::span::CHUNK_BYTES;

/// Up to this width, all the values of packed fields are counted side by side.
pub const WIDEST_SLICED: u32 = 6;
/// Up to this many edges, a pass of vectors for each beats a search for each number.
const MOST_COMPARED_EDGES: usize = 32;
/// In lines. The CPU fetches the rest of a longer container ahead by itself.
const MOST_PREFETCHED: usize = 64;

#[derive(Clone)]
pub struct Values<'a> {
    pub members: Bits<'a>,
    pub(super) held: Held<'a>,
}

/// Where a number is held for a position that is no member, it may be anything.
#[derive(Clone)]
pub(super) enum Held<'a> {
    /// Every member has this number.
    Same(i32),
    /// A lane for each member, in their order. The tile is at most one chunk.
    Listed(Lanes<'a>),
    /// A lane for each position.
    Spread(Lanes<'a>),
    /// A field for each position.
    Packed(FieldType, Dense<'a>),
}

impl<'a> Values<'a> {
    pub const NONE: Self = Self::same(Bits::Empty, 0);

    pub const fn same(members: Bits<'a>, number: i32) -> Self {
        Self { members, held: Held::Same(number) }
    }

    pub fn packed(members: Bits<'a>, kind: FieldType, fields: Dense<'a>) -> Self {
        Self { members, held: Held::Packed(kind, fields) }
    }

    /// The fields that are not 0.
    pub fn nonzero(algebra: Algebra<'a>, kind: FieldType, fields: Dense<'a>) -> Self {
        if fields.is_empty() {
            return Self::NONE;
        }
        let mut row = algebra.scratch.row(algebra.len);
        algebra.kernels.compare(&mut row, &fields, kind.width, 1, kind.mask() - 1);
        Self::packed(Bits::computed(row, true), kind, fields)
    }

    /// There is a number for each of the ascending `positions`.
    pub fn of_list(algebra: Algebra<'a>, positions: Vec<U16>, numbers: &[i64]) -> Self {
        let mut lanes = Lanes::new(algebra, LaneWidth::I64, numbers.len());
        lanes.as_mut().copy_from_slice(numbers);
        Self { members: Bits::array(positions), held: Held::Listed(lanes) }
    }

    /// The part of a stored chunk that a tile covers, from the chunk's byte `skipped` on.
    pub fn of_chunk(
        algebra: Algebra<'a>,
        chunk: NumberChunk<'a>,
        skipped: usize,
    ) -> Result<Self, Damage> {
        let (first, end) = (skipped * 8, (skipped + algebra.len) * 8);
        let (members, indexes) = match chunk.container {
            Container::Array(all) if !ascends(all) => return Err(UNSORTED_ARRAY),
            Container::Array(all) if algebra.len == CHUNK_BYTES => {
                // The key's next container most likely follows this one. Many keys are read in
                // turn, which is more streams than the CPU follows by itself.
                let numbers = chunk.numbers.as_bytes();
                let ahead =
                    (0..size_of_val(all) + numbers.len()).step_by(LINE).take(MOST_PREFETCHED);
                ahead.for_each(|offset| prefetch(numbers, numbers.len() + offset));
                (Bits::array(all), 0..all.len())
            }
            Container::Array(all) => {
                let rest = members_from(all, first as u64);
                let own = &rest[..rest.len() - members_from(rest, end as u64).len()];
                let moved = own.iter().map(|at| U16::new(at.get() - first as u16));
                let before = all.len() - rest.len();
                (Bits::array(moved.collect::<Vec<_>>()), before..before + own.len())
            }
            bitset => {
                let (earlier, rest) = bitset.as_bytes().split_at(skipped);
                let count = |bytes| algebra.kernels.count(bytes) as usize;
                let own = &rest[..algebra.len];
                let indexes = match chunk.by_position {
                    true => first..end,
                    false => count(earlier)..count(earlier) + count(own),
                };
                (Bits::borrowed(own), indexes)
            }
        };
        if let Numbers::Ones = chunk.numbers {
            return Ok(Self::same(members, 1));
        }
        let lanes = Lanes::of_stored(algebra, chunk.numbers, indexes)
            .ok_or(Damage("a container has more members than numbers"))?;
        let held = if chunk.by_position { Held::Spread(lanes) } else { Held::Listed(lanes) };
        Ok(Self { members, held })
    }

    /// A quick test that reads no row, so it is false for a dense row of zeros.
    pub fn is_empty(&self) -> bool {
        matches!(self.members, Bits::Empty)
    }

    /// The members, as a list. The tile is at most one chunk.
    pub(super) fn positions(&self, algebra: Algebra) -> Cow<'_, [U16]> {
        match algebra.view(&self.members) {
            Container::Array(positions) => Cow::Borrowed(positions),
            members => {
                let mut bytes = Vec::new();
                members.write_positions(members.count() as usize, &mut bytes);
                Cow::Owned(<[U16]>::ref_from_bytes(&bytes).expect("whole positions").to_vec())
            }
        }
    }

    /// The members' numbers, in their order.
    pub fn listed(&self, algebra: Algebra<'a>) -> Lanes<'a> {
        /// Unpacking so many fields side by side takes as long as reading one by itself.
        const UNPACKED_PER_LONE: usize = 8;
        let count = match &self.held {
            Held::Listed(lanes) => return lanes.clone(),
            _ => algebra.count(&self.members) as usize,
        };
        match &self.held {
            Held::Same(number) => Lanes::filled(algebra, count, *number),
            Held::Packed(kind, bytes) if count * UNPACKED_PER_LONE < algebra.len * 8 => {
                let (mut lanes, fields) =
                    (Lanes::new(algebra, LaneWidth::I64, count), kind.above_min(bytes));
                let mut out = lanes.as_mut::<i64>().iter_mut();
                algebra.view(&self.members).for_each(|position| {
                    let number = kind.min().wrapping_add_unsigned(fields.get(position));
                    *out.next().expect("a lane for each member") = number;
                });
                lanes
            }
            _ if matches!(self.members, Bits::Full) => self.spread(algebra),
            _ => {
                let (all, mask) = (self.spread(algebra), algebra.dense(self.members.clone()));
                let mut lanes =
                    Lanes::new(algebra, all.width, algebra.kernels.count(&mask) as usize);
                by_width!(all.width, T => {
                    algebra.kernels.pick(lanes.as_mut::<T>(), all.as_slice(), &mask)
                });
                lanes
            }
        }
    }

    /// A lane for each position. The numbers must not be [`Held::Listed`].
    pub(super) fn spread(&self, algebra: Algebra<'a>) -> Lanes<'a> {
        let len = algebra.len * 8;
        match &self.held {
            Held::Same(number) => Lanes::filled(algebra, len, *number),
            Held::Spread(lanes) => lanes.clone(),
            Held::Packed(kind, bytes) => {
                let mut lanes = Lanes::new(algebra, LaneWidth::holding(kind.max() as u128), len);
                by_width!(lanes.width, T => {
                    algebra.kernels.unpack(lanes.as_mut::<T>(), kind.above_min(bytes), kind.min())
                });
                lanes
            }
            Held::Listed(_) => unreachable!("listed numbers are scattered instead"),
        }
    }

    /// How many members [`Values::within`] has to test one by one.
    pub fn listed_len(&self) -> u64 {
        if let Held::Listed(lanes) = &self.held { lanes.len as u64 } else { 0 }
    }

    /// Whether [`Values::members_in`] takes its numbers a vector at a time.
    pub fn compares_quickly(&self) -> bool {
        !matches!(self.held, Held::Packed(kind, _) if kind.width > WIDEST_IN_A_WORD)
    }

    /// The same with lanes for the members alone, which take less memory while they are held. The
    /// tile is at most one chunk.
    pub fn compact(self, algebra: Algebra<'a>) -> Self {
        match self.held {
            Held::Spread(_) if !self.is_empty() => {
                Self { held: Held::Listed(self.listed(algebra)), ..self }.for_many_masks(algebra)
            }
            _ => self.for_many_masks(algebra),
        }
    }

    /// The same in the form that is quickest to narrow down many times.
    pub fn for_many_masks(self, algebra: Algebra<'a>) -> Self {
        match (&self.held, &self.members) {
            (Held::Listed(_), Bits::Dense(_)) => {
                Self { members: Bits::array(self.positions(algebra).into_owned()), ..self }
            }
            _ => self,
        }
    }

    /// Only the members that are in `mask`.
    pub fn within(&self, algebra: Algebra<'a>, mask: &Bits<'a>) -> Self {
        match (&self.held, mask) {
            (_, Bits::Full) => self.clone(),
            (_, Bits::Empty) => Self::NONE,
            _ if self.is_empty() => Self::NONE,
            (Held::Listed(all), _) => {
                let (positions, mask) = (self.positions(algebra), algebra.dense(mask.clone()));
                let mut flags = algebra.scratch.row(all.len.div_ceil(64) * 8);
                match algebra.kernels.flag_positions(&mut flags, &positions, &mask) {
                    true => Self::flagged(algebra, &positions, all, &flags),
                    false => Self::NONE,
                }
            }
            (held, _) => {
                let members = algebra.pair(Op::And, self.members.clone(), mask.clone());
                Self { members, held: held.clone() }
            }
        }
    }

    /// The members whose numbers lie in `band`.
    pub fn members_in(&self, algebra: Algebra<'a>, band: Band) -> Bits<'a> {
        let flags = match &self.held {
            _ if self.is_empty() => Bits::Empty,
            Held::Same(number) => Bits::uniform(band.contains((*number).into())),
            Held::Spread(lanes) => flags_of(algebra, lanes, band),
            Held::Packed(kind, fields) => match band.intersect(Band::of_type(*kind)) {
                Some(band) if band != Band::of_type(*kind) => {
                    let mut row = algebra.scratch.row(algebra.len);
                    let (low, extent) = (band.low as u64 & kind.mask(), band.high - band.low);
                    algebra.kernels.compare(&mut row, fields, kind.width, low, extent as u64);
                    Bits::computed(row, true)
                }
                all_or_none => Bits::uniform(all_or_none.is_some()),
            },
            Held::Listed(_) => return self.in_band(algebra, band).members,
        };
        algebra.pair(Op::And, flags, self.members.clone())
    }

    /// Only the members whose numbers lie in `band`.
    pub fn in_band(&self, algebra: Algebra<'a>, band: Band) -> Self {
        let Held::Listed(all) = &self.held else {
            return Self { members: self.members_in(algebra, band), held: self.held.clone() };
        };
        let Bits::Dense(flags) = flags_of(algebra, all, band) else { return Self::NONE };
        Self::flagged(algebra, &self.positions(algebra), all, &flags)
    }

    /// Keeps some listed members and their numbers: `flags` has a bit for each item of the list.
    fn flagged(algebra: Algebra<'a>, positions: &[U16], all: &Lanes, flags: &[u8]) -> Self {
        let mut kept = Lanes::new(algebra, all.width, algebra.kernels.count(flags) as usize);
        let mut members = vec![U16::ZERO; kept.len];
        algebra.kernels.pick(&mut members, positions, flags);
        by_width!(all.width, T => algebra.kernels.pick(kept.as_mut::<T>(), all.as_slice(), flags));
        Self { members: Bits::array(members), held: Held::Listed(kept) }
    }

    /// Visits each member's position and number, ascending.
    #[inline]
    pub fn for_each(&self, algebra: Algebra<'a>, mut visit: impl FnMut(u64, i128)) {
        #[inline(always)]
        fn visit_all<T: Lane>(members: Container, lanes: &[T], visit: &mut impl FnMut(u64, i128)) {
            let mut lanes = lanes.iter();
            members.for_each(|position| {
                if let Some(&lane) = lanes.next() {
                    visit(position, lane.into());
                }
            });
        }
        let (lanes, members) = (self.listed(algebra), algebra.view(&self.members));
        by_width!(lanes.width, T => visit_all(members, lanes.as_slice::<T>(), &mut visit));
    }

    pub fn totals(&self, algebra: Algebra<'a>) -> NumberTotals {
        match (&self.held, &self.members) {
            (Held::Same(number), members) => {
                NumberTotals::of_same((*number).into(), algebra.count(members))
            }
            (
                Held::Packed(kind, bytes),
                members @ (Bits::Full | Bits::Dense(_) | Bits::Runs(_)),
            ) => {
                let (count, least) = (algebra.count(members), i128::from(kind.min()));
                let mask = algebra.dense(members.clone());
                let Summary { sum, min, max } =
                    algebra.kernels.summarise(kind.above_min(bytes), &mask);
                let (min, max) = (least + i128::from(min), least + i128::from(max));
                NumberTotals { count, sum: sum as i128 + least * i128::from(count), min, max }
            }
            _ => self.listed(algebra).totals(algebra),
        }
    }

    /// Adds each number to one of `counts`: that of how many of the ascending `edges` it reaches.
    pub fn count_by_edges(&self, algebra: Algebra<'a>, edges: &[i128], counts: &mut [i128]) {
        let lanes = self.listed(algebra);
        if edges.len() > MOST_COMPARED_EDGES {
            return lanes.for_each(|number| counts[edges.partition_point(|&e| e <= number)] += 1);
        }
        let mut counted = 0;
        for (&edge, count) in edges.iter().zip(&mut *counts) {
            let below = by_width!(lanes.width, T => count_below::<T>(algebra, &lanes, edge));
            *count += i128::from(below - std::mem::replace(&mut counted, below));
        }
        counts[edges.len()] += i128::from(lanes.len as u64 - counted);
    }

    /// Adds each number to its bucket. The first takes the `2^shift` numbers from `low` on, and
    /// the last reaches the highest number. Gives how many it had to take one by one.
    pub fn count_into(
        &self,
        algebra: Algebra<'a>,
        buckets: &mut [u64],
        low: i128,
        shift: u32,
    ) -> u64 {
        if let Held::Packed(kind, bytes) = &self.held
            && kind.width <= WIDEST_SLICED
            && (buckets.len(), low, shift) == (1 << kind.width, kind.min().into(), 0)
        {
            Counters::of_fields(algebra, kind.above_min(bytes)).histogram(&self.members, buckets);
            return 0;
        }
        let lanes = self.listed(algebra);
        match shift {
            0 => lanes.for_each(|number| buckets[(number - low) as usize] += 1),
            _ => lanes.for_each(|number| buckets[((number - low) >> shift) as usize] += 1),
        }
        lanes.len as u64
    }
}

/// A bit for each lane, which is set if its number lies in `band`.
fn flags_of<'a>(algebra: Algebra<'a>, lanes: &Lanes, band: Band) -> Bits<'a> {
    fn flag<T: Lane>(algebra: Algebra, out: &mut [u8], lanes: &[T], band: Band) -> bool {
        let band = band.intersect(Band { low: T::MIN.into(), high: T::MAX.into() });
        band.is_some_and(|band| {
            algebra.kernels.flag_between(out, lanes, T::of(band.low), T::of(band.high))
        })
    }
    let mut row = algebra.scratch.row(lanes.len.div_ceil(64) * 8);
    let any = by_width!(lanes.width, T => flag(algebra, &mut row, lanes.as_slice::<T>(), band));
    Bits::computed(row, any)
}

fn count_below<T: Lane>(algebra: Algebra, lanes: &Lanes, edge: i128) -> u64 {
    match edge > T::MAX.into() {
        true => lanes.len as u64,
        false => algebra.kernels.count_below(lanes.as_slice(), T::of(edge.max(T::MIN.into()))),
    }
}
