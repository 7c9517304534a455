//! Roaring's three kinds of set, as views over borrowed bytes. Members are positions from 0.

use zerocopy::little_endian::U16;
use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

use super::plain;
use crate::Damage;
use crate::kernels::Kernels;
use crate::span::{CHUNK_IDS, Span};

pub(crate) const UNSORTED_ARRAY: Damage = Damage("an array is out of order");

/// Consecutive positions, both ends included.
#[derive(Clone, Copy, Debug, PartialEq, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub struct Run {
    first: U16,
    last: U16,
}

impl Run {
    /// Keeps the low 16 bits of each end: the span's place inside its chunk.
    pub fn new(span: Span) -> Self {
        Self { first: (span.first as u16).into(), last: (span.last as u16).into() }
    }

    #[inline]
    pub fn span(self) -> Span {
        Span { first: self.first.get().into(), last: self.last.get().into() }
    }

    /// How many positions `runs` hold, if they ascend with gaps between them.
    #[inline]
    pub fn total_if_sound(runs: &[Self]) -> Option<u32> {
        // Any overlap makes a difference negative. Collecting their signs needs no branch, so the
        // loop is vectorised.
        let ends = |run: &Self| (i32::from(run.first.get()), i32::from(run.last.get()));
        let (first, last) = ends(runs.first()?);
        let (mut total, mut signs) = (last - first + 1, last - first);
        for (before, run) in runs.iter().zip(&runs[1..]) {
            let (first, last) = ends(run);
            signs |= (last - first) | (first - ends(before).1 - 2);
            // Only runs that overlap can pass the limit of an `i32`.
            total = total.wrapping_add(last - first + 1);
        }
        (signs >= 0).then_some(total as u32)
    }

    /// Adds a run that starts no earlier than the last one, joining the two if they touch.
    pub fn append(runs: &mut Vec<Self>, run: Self) {
        match runs.last_mut() {
            Some(last) if run.span().first <= last.span().last + 1 => {
                last.last = last.last.max(run.last);
            }
            _ => runs.push(run),
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Container<'a> {
    /// Positions that ascend, unless the stored value is damaged.
    Array(&'a [U16]),
    /// Runs that ascend, with a gap between each two.
    Runs(&'a [Run]),
    /// A bit for each position. A stored one is a whole chunk, but others may have any length.
    Bitset(&'a [u8]),
}

impl<'a> Container<'a> {
    pub const EMPTY: Self = Self::Array(&[]);

    pub fn count(self) -> u64 {
        match self {
            Self::Array(members) => members.len() as u64,
            Self::Runs(runs) => runs.iter().map(|run| run.span().count() as u64).sum(),
            Self::Bitset(bytes) => Kernels::active().count(bytes),
        }
    }

    /// How many runs of consecutive members there are.
    #[inline]
    pub fn run_count(self) -> usize {
        match self {
            Self::Array(members) => {
                let joins = |(a, b): (&U16, &U16)| u32::from(a.get()) + 1 == u32::from(b.get());
                members.len()
                    - neighbours(members).map(|pair| u32::from(joins(pair))).sum::<u32>() as usize
            }
            Self::Runs(runs) => runs.len(),
            Self::Bitset(bytes) => Kernels::active().count_runs(bytes) as usize,
        }
    }

    /// Appends the `count` members of a chunk as little-endian 16-bit numbers.
    #[inline]
    pub fn write_positions(self, count: usize, out: &mut Vec<u8>) {
        match self {
            Self::Array(members) => out.extend_from_slice(members.as_bytes()),
            Self::Runs(_) => self.for_each(|member| out.extend((member as u16).to_le_bytes())),
            Self::Bitset(bytes) => Kernels::active().list(bytes, count, out),
        }
    }

    pub fn byte_len(self) -> usize {
        self.as_bytes().len()
    }

    pub fn as_bytes(self) -> &'a [u8] {
        match self {
            Self::Array(members) => members.as_bytes(),
            Self::Runs(runs) => runs.as_bytes(),
            Self::Bitset(bytes) => bytes,
        }
    }

    #[inline]
    pub fn contains(self, position: u64) -> bool {
        match self {
            Self::Bitset(bytes) => plain::get(bytes, position),
            _ => self.next_member(position) == Some(position),
        }
    }

    /// The first member from `from` on.
    #[inline]
    pub fn next_member(self, from: u64) -> Option<u64> {
        match self {
            Self::Array(members) => {
                Some(from.max(members_from(members, from).first()?.get().into()))
            }
            Self::Runs(runs) => Some(from.max(runs_from(runs, from).first()?.span().first)),
            Self::Bitset(bytes) => plain::find(bytes, true, from),
        }
    }

    /// The first position from `from` on that is not a member.
    pub fn next_gap(self, from: u64) -> u64 {
        let rest = match self {
            Self::Array(members) => Self::Array(members_from(members, from)),
            Self::Runs(runs) => Self::Runs(runs_from(runs, from)),
            Self::Bitset(bytes) => {
                return plain::find(bytes, false, from).unwrap_or(from.max(bytes.len() as u64 * 8));
            }
        };
        rest.runs().next().filter(|run| run.contains(from)).map_or(from, |run| run.last + 1)
    }

    pub fn last(self) -> Option<u64> {
        match self {
            Self::Array(members) => Some(members.last()?.get().into()),
            Self::Runs(runs) => Some(runs.last()?.span().last),
            Self::Bitset(bytes) => plain::last_set(bytes),
        }
    }

    /// How many members are at most `position`.
    pub fn rank(self, position: u64) -> u64 {
        let upto = Span { first: 0, last: position };
        match self {
            Self::Array(members) => {
                (members.len() - members_from(members, position + 1).len()) as u64
            }
            Self::Runs(_) => {
                self.runs().map_while(|run| run.intersect(upto)).map(|run| run.count() as u64).sum()
            }
            Self::Bitset(bytes) => plain::count(bytes, upto),
        }
    }

    /// Member number `n`, counted from 0.
    pub fn select(self, mut n: u64) -> Option<u64> {
        match self {
            Self::Array(members) => Some(members.get(n as usize)?.get().into()),
            Self::Runs(_) => self.runs().find_map(|run| {
                let found = (n < run.count() as u64).then_some(run.first + n);
                n = n.saturating_sub(run.count() as u64);
                found
            }),
            Self::Bitset(bytes) => plain::select(bytes, n),
        }
    }

    /// Whether setting its members in `bits`, or clearing them, would change any. Bits past the end
    /// are clear.
    pub fn alters(self, bits: &[u8], on: bool) -> bool {
        match self {
            Self::Array(members) => members.iter().any(|m| plain::get(bits, m.get().into()) != on),
            Self::Runs(_) => self.runs().any(|run| plain::alterations(bits, run, on) > 0),
            Self::Bitset(own) => {
                let settled = if on { 0xff } else { 0 };
                let altered = own.iter().zip(bits).map(|(own, bits)| own & (bits ^ settled));
                altered.fold(0, |any, byte| any | byte) != 0
                    || (on && plain::find(own, true, bits.len() as u64 * 8).is_some())
            }
        }
    }

    /// The members, as maximal runs.
    pub fn runs(self) -> impl Iterator<Item = Span> {
        let mut next = 0;
        std::iter::from_fn(move || match self {
            Self::Array(members) => {
                let mut run = Span::single(members.get(next)?.get().into());
                next += 1;
                while members
                    .get(next)
                    .is_some_and(|member| u64::from(member.get()) == run.last + 1)
                {
                    run.last += 1;
                    next += 1;
                }
                Some(run)
            }
            Self::Runs(runs) => {
                next += 1;
                Some(runs.get(next - 1)?.span())
            }
            Self::Bitset(_) => {
                let first = self.next_member(next as u64)?;
                next = self.next_gap(first) as usize;
                Some(Span { first, last: next as u64 - 1 })
            }
        })
    }

    #[inline]
    pub fn for_each(self, visit: impl FnMut(u64)) {
        match self {
            Self::Array(members) => {
                members.iter().map(|member| member.get().into()).for_each(visit)
            }
            Self::Runs(_) => self.runs().flat_map(|run| run.first..=run.last).for_each(visit),
            Self::Bitset(bytes) => plain::ones(bytes).for_each(visit),
        }
    }
}

fn neighbours(members: &[U16]) -> impl Iterator<Item = (&U16, &U16)> {
    members.iter().zip(members.get(1..).unwrap_or_default())
}

/// Whether each member is above the one before. It has no branch, so that it is vectorised.
#[inline]
pub fn ascends(members: &[U16]) -> bool {
    neighbours(members).fold(true, |ascends, (a, b)| ascends & (a.get() < b.get()))
}

/// The members from `position` on.
#[inline]
pub fn members_from(members: &[U16], position: u64) -> &[U16] {
    if position == 0 {
        return members;
    }
    /// The index is guessed as if the members were spread evenly over the chunk. They often are,
    /// and the guess is then off by at most this.
    const NEAR: usize = 48;
    let is_before = |member: &U16| u64::from(member.get()) < position;
    let guess = (position.min(CHUNK_IDS) * members.len() as u64 / CHUNK_IDS) as usize;
    let near = guess.saturating_sub(NEAR)..members.len().min(guess + NEAR);
    // A search near the guess misses the cache once or twice; a full one misses at each step.
    let is_near = members[..near.start].last().is_none_or(is_before)
        && !members.get(near.end).is_some_and(is_before);
    let searched = if is_near { near } else { 0..members.len() };
    &members[searched.start + members[searched].partition_point(is_before)..]
}

/// The runs that end at or after `position`.
#[inline]
pub(super) fn runs_from(runs: &[Run], position: u64) -> &[Run] {
    &runs[runs.partition_point(|run| run.span().last < position)..]
}
