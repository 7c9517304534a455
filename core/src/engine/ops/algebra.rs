//! Set operations on the operands of one tile, each by the cheapest way for their kinds.

use std::rc::Rc;

use smallvec::SmallVec;
use zerocopy::little_endian::U16;

use super::bits::{Bits, Dense, Row, Scratch};
use crate::Span;
use crate::format::container::{Container, Run};
use crate::format::plain;
use crate::kernels::{Kernels, LINE, Op, SIDE, STREAMS};

/// The widest tile. With eight streams, wider ones read no faster, and crowd the cache.
pub const MAX_TILE: usize = 128 << 10;

static ONES: [u8; MAX_TILE] = [0xff; MAX_TILE];

/// Dense operands that wait to be read side by side.
pub type Batch<'a> = SmallVec<[Dense<'a>; STREAMS]>;

/// The operations on sets of one tile's positions.
#[derive(Clone, Copy)]
pub struct Algebra<'a> {
    pub kernels: Kernels,
    pub scratch: &'a Scratch,
    /// The bytes in a row of the tile, which is a whole number of lines.
    pub len: usize,
}

impl<'a> Algebra<'a> {
    pub fn view<'b>(self, bits: &'b Bits) -> Container<'b> {
        match bits {
            Bits::Empty => Container::EMPTY,
            Bits::Full => Container::Bitset(&ONES[..self.len]),
            Bits::Dense(bytes) => Container::Bitset(bytes),
            Bits::Array(members) => Container::Array(members),
            Bits::Runs(runs) => Container::Runs(runs),
        }
    }

    pub fn dense(self, bits: Bits<'a>) -> Dense<'a> {
        match bits {
            Bits::Empty => Dense::Borrowed(&[]),
            Bits::Full => Dense::Borrowed(&ONES[..self.len]),
            Bits::Dense(bytes) => bytes,
            listed => Dense::Computed(Rc::new(self.writable(listed))),
        }
    }

    /// The same set in the form that is quickest to use many times.
    pub fn unpacked(self, bits: Bits<'a>) -> Bits<'a> {
        match bits {
            Bits::Array(_) | Bits::Runs(_) => Bits::Dense(self.dense(bits)),
            _ => bits,
        }
    }

    /// The same set in the form that is quickest to count against many dense rows. Looking up one
    /// member takes about as long as counting a line.
    pub fn for_many_counts(self, bits: Bits<'a>) -> Bits<'a> {
        match &bits {
            Bits::Array(members) if members.len() * LINE < self.len => bits,
            // A key's bytes are not aligned, so each of their lines takes two reads.
            Bits::Dense(Dense::Borrowed(bytes)) => {
                let mut row = self.scratch.row(self.len);
                row[..bytes.len()].copy_from_slice(bytes);
                row[bytes.len()..].fill(0);
                Bits::computed(row, true)
            }
            _ => self.unpacked(bits),
        }
    }

    /// The positions in `span`, which lies inside the tile.
    pub fn of_span(self, span: Span) -> Bits<'a> {
        if span.count() == self.len as u128 * 8 {
            return Bits::Full;
        }
        let mut row = self.scratch.zeroed(self.len);
        plain::paint(&mut row, Op::Or, span);
        Bits::computed(row, true)
    }

    /// Reads stored rows into the cache side by side; one at a time would take twice as long.
    pub fn warm<'r>(self, rows: impl IntoIterator<Item = &'r Bits<'a>>)
    where
        'a: 'r,
    {
        let stored = rows.into_iter().filter_map(|row| match row {
            Bits::Dense(Dense::Borrowed(bytes)) => Some(*bytes),
            _ => None,
        });
        self.kernels.warm(&stored.collect::<SmallVec<[_; STREAMS]>>());
    }

    /// The same rows, taken a few ahead so that they can be [warmed](Algebra::warm) together.
    pub fn warmed(self, rows: impl Iterator<Item = Bits<'a>>) -> impl Iterator<Item = Bits<'a>> {
        let (mut rows, mut ahead) = (rows.fuse(), SmallVec::<[Bits; STREAMS]>::new());
        std::iter::from_fn(move || {
            if ahead.is_empty() {
                ahead.extend(rows.by_ref().take(STREAMS));
                self.warm(&ahead);
                ahead.reverse();
            }
            ahead.pop()
        })
    }

    fn writable(self, bits: Bits<'a>) -> Row<'a> {
        let bits = match bits {
            Bits::Dense(Dense::Computed(row)) => match Rc::try_unwrap(row) {
                Ok(row) => return row,
                Err(shared) => Bits::Dense(Dense::Computed(shared)),
            },
            other => other,
        };
        let mut row = self.scratch.zeroed(self.len);
        match self.view(&bits) {
            Container::Bitset(bytes) => row[..bytes.len()].copy_from_slice(bytes),
            listed => listed.paint(Op::Or, &mut row, 0),
        }
        row
    }

    pub fn count(self, bits: &Bits) -> u64 {
        match bits {
            Bits::Full => self.len as u64 * 8,
            _ => self.view(bits).count(),
        }
    }

    pub fn is_empty(self, bits: &Bits) -> bool {
        match bits {
            Bits::Dense(bytes) => self.kernels.find_other(bytes, 0).is_none(),
            other => matches!(other, Bits::Empty),
        }
    }

    /// Replaces `bits` with `bits op other`, in place if nothing else refers to its row.
    pub fn update(self, op: Op, bits: &mut Bits<'a>, other: Bits<'a>) {
        *bits = self.pair(op, std::mem::replace(bits, Bits::Empty), other);
    }

    /// The size of the intersection.
    pub fn count_both(self, a: &Bits<'a>, b: &Bits<'a>) -> u64 {
        match (a, b) {
            (Bits::Dense(a), Bits::Dense(b)) => self.kernels.count_both(a, b),
            (Bits::Full, other) | (other, Bits::Full) => self.count(other),
            (Bits::Array(members), Bits::Dense(bytes))
            | (Bits::Dense(bytes), Bits::Array(members)) => {
                let bytes = &**bytes;
                members.iter().map(|member| bit_at(bytes, *member) as u64).sum()
            }
            _ => self.count(&self.pair(Op::And, a.clone(), b.clone())),
        }
    }

    /// Gives `found` the index of each of `rows`, that of each of `columns`, and the size of their
    /// intersection.
    #[inline]
    pub fn count_pairs(
        self,
        rows: &[&Bits<'a>],
        columns: &[&Bits<'a>],
        mut found: impl FnMut(usize, usize, u64),
    ) {
        for (top, rows) in (0..).step_by(SIDE).zip(rows.chunks(SIDE)) {
            for (left, columns) in (0..).step_by(SIDE).zip(columns.chunks(SIDE)) {
                let counts = self.count_square(rows, columns);
                for (column, counts) in counts[..columns.len()].iter().enumerate() {
                    (0..rows.len()).for_each(|row| found(top + row, left + column, counts[row]));
                }
            }
        }
    }

    /// For each of up to [`SIDE`] columns, its count with each of as many rows.
    fn count_square(self, rows: &[&Bits<'a>], columns: &[&Bits<'a>]) -> [[u64; SIDE]; SIDE] {
        let dense_rows = all_dense(rows);
        if let Some((rows, columns)) = dense_rows.zip(all_dense(columns)) {
            return self.kernels.count_pairs(rows, columns);
        }
        let mut square = [[0; SIDE]; SIDE];
        for (counts, column) in square.iter_mut().zip(columns) {
            if let (Some(rows), Bits::Dense(column)) = (dense_rows, column) {
                [*counts] = self.kernels.count_pairs(rows, [column]);
            } else {
                counts.iter_mut().zip(rows).for_each(|(n, row)| *n = self.count_both(row, column));
            }
        }
        square
    }

    /// `first op rest[0] op rest[1] ...`. Stops taking operands once they cannot matter.
    pub fn fold(
        self,
        op: Op,
        first: Bits<'a>,
        rest: impl IntoIterator<Item = Bits<'a>>,
    ) -> Bits<'a> {
        let (mut result, mut batch) = (first, Batch::new());
        // A union paints all its arrays and runs at once, at the end.
        let mut listed = Vec::new();
        let mut rest = rest.into_iter();
        loop {
            if let (Op::And | Op::AndNot, Bits::Empty) | (Op::Or, Bits::Full) = (op, &result) {
                return result;
            }
            match rest.next() {
                Some(Bits::Dense(bytes)) if !narrows_array(op, &result) => batch.push(bytes),
                Some(Bits::Empty) if op != Op::And => {}
                Some(other @ (Bits::Array(_) | Bits::Runs(_))) if op == Op::Or => {
                    listed.push(other)
                }
                Some(other) => result = self.pair(op, result, other),
                None => return self.unite(self.absorb(op, result, &batch), listed),
            }
            if batch.len() == STREAMS {
                result = self.absorb(op, result, &batch);
                batch.clear();
            }
        }
    }

    /// The intersection, union or parity of `operands`.
    pub fn combine(self, op: Op, operands: impl IntoIterator<Item = Bits<'a>>) -> Bits<'a> {
        self.fold(op, Bits::uniform(op == Op::And), operands)
    }

    /// Adds arrays and runs to `bits`.
    fn unite(self, bits: Bits<'a>, mut listed: Vec<Bits<'a>>) -> Bits<'a> {
        if listed.len() < 2 {
            return listed.pop().into_iter().fold(bits, |bits, only| self.pair(Op::Or, bits, only));
        }
        let mut row = self.writable(bits);
        let containers: Vec<_> = listed.iter().map(|bits| self.view(bits)).collect();
        Container::paint_union(&containers, &mut row);
        Bits::computed(row, true)
    }

    /// Applies a batch of dense operands to `bits` in one pass.
    fn absorb(self, op: Op, bits: Bits<'a>, batch: &[Dense<'a>]) -> Bits<'a> {
        if batch.is_empty() || narrows_array(op, &bits) {
            return batch
                .iter()
                .fold(bits, |bits, bytes| self.pair(op, bits, Bits::Dense(bytes.clone())));
        }
        let (first, rest) = match (op, bits) {
            (Op::And, Bits::Full) | (Op::Or | Op::Xor, Bits::Empty) => {
                (batch[0].clone(), &batch[1..])
            }
            (_, bits) => (self.dense(bits), batch),
        };
        if rest.is_empty() {
            return Bits::Dense(first);
        }
        let rest: SmallVec<[&[u8]; STREAMS]> = rest.iter().map(|bytes| &**bytes).collect();
        let (mut row, first) = match first {
            Dense::Computed(ref row) if Rc::strong_count(row) == 1 => {
                (self.writable(Bits::Dense(first)), None)
            }
            shared => (self.scratch.row(self.len), Some(shared)),
        };
        let any = self.kernels.fold(op, &mut row, first.as_deref(), &rest);
        Bits::computed(row, any)
    }

    pub fn pair(self, op: Op, a: Bits<'a>, b: Bits<'a>) -> Bits<'a> {
        use Bits::{Array, Empty, Full, Runs};
        use Op::{And, AndNot, Or, Xor};
        match (op, a, b) {
            (And | AndNot, Empty, _) | (And, _, Empty) | (AndNot, _, Full) => Empty,
            (Or, Full, _) | (Or, _, Full) => Full,
            (And, Full, other) | (And, other, Full) => other,
            (Or | Xor, Empty, other) | (Or | Xor | AndNot, other, Empty) => other,
            (And, Array(a), Array(b)) if b.len() < a.len() => self.filter(&b, Array(a), true),
            (And, Array(members), other) | (And, other, Array(members)) => {
                self.filter(&members, other, true)
            }
            (AndNot, Array(members), other) => self.filter(&members, other, false),
            (And, Runs(a), Runs(b)) => Bits::runs(overlaps(&a, &b)),
            (Or | Xor | AndNot, other, listed @ (Array(_) | Runs(_)))
            | (Or | Xor, listed @ (Array(_) | Runs(_)), other) => self.paint(op, other, &listed),
            (_, a, b) => self.absorb(op, a, &[self.dense(b)]),
        }
    }

    fn paint(self, op: Op, onto: Bits<'a>, listed: &Bits) -> Bits<'a> {
        let mut row = self.writable(onto);
        self.view(listed).paint(op, &mut row, 0);
        Bits::computed(row, true)
    }

    /// Keeps the members that are in `other`, or those that are not.
    fn filter(self, members: &[U16], other: Bits<'a>, inside: bool) -> Bits<'a> {
        let listed = self.view(&other);
        if let Container::Array(other) = listed {
            return Bits::array(self.kernels.sift(members, other, inside));
        }
        // A search costs about as much as unpacking 32 bytes, and a row 256 to clear.
        if matches!(other, Bits::Runs(_)) && members.len() * 32 < listed.byte_len() + 256 {
            let kept =
                members.iter().filter(|member| listed.contains(member.get().into()) == inside);
            return Bits::array(kept.copied().collect::<Vec<_>>());
        }
        let bytes = self.dense(other);
        let (bytes, mut kept, mut len) = (&*bytes, members.to_vec(), 0);
        for &member in members {
            kept[len] = member;
            len += bit_at(bytes, member) ^ usize::from(!inside);
        }
        kept.truncate(len);
        Bits::array(kept)
    }
}

/// The bytes of `sets`, if there are [`SIDE`] of them and all are dense.
fn all_dense<'b>(sets: &[&'b Bits]) -> Option<[&'b [u8]; SIDE]> {
    let &[Bits::Dense(a), Bits::Dense(b), Bits::Dense(c), Bits::Dense(d)] = sets else {
        return None;
    };
    Some([a, b, c, d])
}

/// The bit at `position`, as 0 or 1. Callers add it, since a branch on it would be mispredicted
/// half the time.
#[inline]
fn bit_at(bytes: &[u8], position: U16) -> usize {
    let byte = bytes.get(usize::from(position.get() / 8)).copied().unwrap_or(0);
    usize::from(byte >> (7 - position.get() % 8) & 1)
}

/// Probing a dense operand for an array's few members beats reading all of it.
fn narrows_array(op: Op, bits: &Bits) -> bool {
    matches!((op, bits), (Op::And | Op::AndNot, Bits::Array(_)))
}

fn overlaps(a: &[Run], b: &[Run]) -> Vec<Run> {
    let (few, mut many) = if a.len() < b.len() { (a, b) } else { (b, a) };
    let mut both = Vec::new();
    for run in few.iter().map(|run| run.span()) {
        for stride in [32, 4, 1] {
            while many.get(stride - 1).is_some_and(|other| other.span().last < run.first) {
                many = &many[stride..];
            }
        }
        both.extend(many.iter().map_while(|other| run.intersect(other.span())).map(Run::new));
    }
    both
}
