//! Sums and counts of the packed fields of selected ids.

use std::ops::ControlFlow;

use crate::bitmap::fields::{FieldType, for_each_part};
use crate::engine::{Engine, Piece, Selection, field_work};
use crate::format::plain;
use crate::query::inputs::Key;
use crate::{Bitmap, Damage, Result, Span, refuse};

/// The widest type for which every value can have a counter of its own.
pub const MAX_COUNTED_WIDTH: u32 = 16;

/// The work of taking one field out and adding it up.
const FIELD_WORK: f64 = 100.0;

trait Tally: Send {
    fn new(kind: FieldType) -> Self;
    fn add(&mut self, raw: u64, times: u128);
    fn add_each(&mut self, raws: &[u64]);
    fn merge(&mut self, other: Self);
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Stats {
    kind: FieldType,
    pub count: u128,
    /// Exact: a value of 512 MB cannot hold enough large fields to overflow it.
    pub sum: i128,
    /// Meaningful if `count` is not 0.
    pub min: i64,
    pub max: i64,
}

impl Tally for Stats {
    fn new(kind: FieldType) -> Self {
        Self { kind, count: 0, sum: 0, min: i64::MAX, max: i64::MIN }
    }

    #[inline]
    fn add(&mut self, raw: u64, times: u128) {
        let value = self.kind.value(raw);
        let sum = i128::from(value) * times as i128;
        self.merge(Self { kind: self.kind, count: times, sum, min: value, max: value });
    }

    fn add_each(&mut self, raws: &[u64]) {
        let mut batch = Self { count: raws.len() as u128, ..Self::new(self.kind) };
        for value in raws.iter().map(|&raw| self.kind.value(raw)) {
            batch.sum += i128::from(value);
            (batch.min, batch.max) = (batch.min.min(value), batch.max.max(value));
        }
        self.merge(batch);
    }

    fn merge(&mut self, other: Self) {
        self.count += other.count;
        self.sum += other.sum;
        self.min = self.min.min(other.min);
        self.max = self.max.max(other.max);
    }
}

/// Indexed by a field's bits.
struct Counts(Vec<u128>);

impl Tally for Counts {
    fn new(kind: FieldType) -> Self {
        Self(vec![0; 1 << kind.width])
    }

    #[inline]
    fn add(&mut self, raw: u64, times: u128) {
        self.0[raw as usize] += times;
    }

    fn add_each(&mut self, raws: &[u64]) {
        raws.iter().for_each(|&raw| self.add(raw, 1));
    }

    fn merge(&mut self, other: Self) {
        self.0.iter_mut().zip(other.0).for_each(|(count, more)| *count += more);
    }
}

/// Without a selection, covers every whole field.
pub fn stats(kind: FieldType, key: Key, ids: Option<Selection>, engine: &Engine) -> Result<Stats> {
    tally(kind, key, ids, engine)
}

/// Each value that occurs, ascending, and how often.
pub fn counts(
    kind: FieldType,
    key: Key,
    ids: Option<Selection>,
    engine: &Engine,
) -> Result<Vec<(i64, u128)>> {
    if kind.width > MAX_COUNTED_WIDTH {
        refuse!(
            Report,
            "values are counted for types of up to {MAX_COUNTED_WIDTH} bits; for {kind}, use \
             BM.FIELDSTATS or count a comparison such as \"{kind}(a) >= 100\""
        );
    }
    let Counts(counts) = tally(kind, key, ids, engine)?;
    let values = (kind.min()..=kind.max())
        .map(|value| (value, counts[(value as u64 & kind.mask()) as usize]));
    let rows: Vec<_> = values.filter(|&(_, count)| count > 0).collect();
    engine.limits.check_cells(rows.len() as u128)?;
    Ok(rows)
}

fn tally<T: Tally>(
    kind: FieldType,
    key: Key,
    ids: Option<Selection>,
    engine: &Engine,
) -> Result<T> {
    let bitmap = key.bitmap();
    let whole_fields = u128::from(bitmap.length()) * 8 / u128::from(kind.width);
    let whole = whole_fields.checked_sub(1).map(|last| Span { first: 0, last: last as u64 });
    let by_bytes = ids.is_none() && 8 % kind.width == 0;
    let selection = ids.unwrap_or_else(|| Selection::of_span(whole));
    let stored = kind.ids_in(bitmap).zip(selection.extent()).and_then(|(a, b)| a.intersect(b));
    let per_byte = if by_bytes { 12.0 } else { FIELD_WORK * 8.0 / f64::from(kind.width) };
    let reading = stored.map_or(0.0, |ids| field_work(bitmap, kind, ids, per_byte));
    // Only the selected fields are taken apart.
    let unpacking = stored.map_or(0.0, |ids| field_work(bitmap, kind, ids, 1.0));
    let work = selection.work() + reading.min(unpacking + selection.most_ids() * FIELD_WORK) as u64;
    engine.limits.check_work(work)?;

    let parts = selection.parts(engine.parts_for(work), stored.map(|ids| (bitmap, kind, ids)));
    let tallies = engine.run(parts, |part| {
        let mut reader = Reader { kind, bitmap, tally: T::new(kind), zeros: 0 };
        let mut outcome = Ok(());
        selection.for_each_piece(part, |piece| {
            outcome = reader.read(&piece);
            if outcome.is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        })?;
        outcome.map_err(|damage| crate::Error::from(damage).in_key(key.name))?;
        if reader.zeros > 0 {
            reader.tally.add(0, reader.zeros);
        }
        Ok(reader.tally)
    })?;
    let mut total = T::new(kind);
    tallies.into_iter().for_each(|tally| total.merge(tally));
    Ok(total)
}

struct Reader<'a, T> {
    kind: FieldType,
    bitmap: Bitmap<'a>,
    tally: T,
    /// Selected ids with no stored field.
    zeros: u128,
}

impl<T: Tally> Reader<'_, T> {
    fn read(&mut self, piece: &Piece) -> Result<(), Damage> {
        self.zeros += piece.count();
        let stored = self.kind.ids_in(self.bitmap).and_then(|all| all.intersect(piece.span()));
        match (stored, self.bitmap, piece) {
            (None, ..) => {}
            (_, _, Piece::Ids(ids)) => {
                let raws = ids.iter().map(|&id| self.kind.read(self.bitmap, id));
                self.add_each(&raws.collect::<Result<Vec<_>, _>>()?);
            }
            (Some(ids), Bitmap::Plain(bytes), _) => self.read_part(0, bytes, ids, piece),
            (Some(ids), Bitmap::Sparse(sparse), _) => {
                let kind = self.kind;
                for_each_part(sparse.cursor(), kind, ids, |first, bytes| {
                    let last = first + (bytes.len() as u64 * 8 / u64::from(kind.width) - 1);
                    if let Some(ids) = ids.intersect(Span { first, last }) {
                        self.read_part(first, bytes, ids, piece);
                    }
                })?;
            }
        }
        Ok(())
    }

    #[inline]
    fn add(&mut self, raw: u64, times: u64) {
        self.tally.add(raw, times.into());
        self.zeros = self.zeros.saturating_sub(times.into());
    }

    fn add_each(&mut self, raws: &[u64]) {
        self.tally.add_each(raws);
        self.zeros = self.zeros.saturating_sub(raws.len() as u128);
    }

    /// Reads the fields of the piece's ids within `ids`. `bytes` begin with field `first`.
    fn read_part(&mut self, first: u64, bytes: &[u8], ids: Span, piece: &Piece) {
        let width = self.kind.width;
        if !matches!(piece, Piece::Span(_)) || 8 % width != 0 || ids.count() <= 4096 {
            return self.read_fields(first, bytes, ids, piece);
        }
        // Counting bytes, then splitting each of their 256 values, is many times quicker.
        let per_byte = u64::from(8 / width);
        let (from, to) = ((ids.first - first) / per_byte + 1, (ids.last - first) / per_byte);
        for (byte, times) in (0..=255).zip(count_bytes(&bytes[from as usize..to as usize])) {
            for at in (0..8).step_by(width as usize).filter(|_| times > 0) {
                self.add(plain::read_field(&[byte], at, width), times);
            }
        }
        self.read_fields(first, bytes, Span { last: first + from * per_byte - 1, ..ids }, piece);
        self.read_fields(first, bytes, Span { first: first + to * per_byte, ..ids }, piece);
    }

    /// In batches, so that each step is a tight loop of its own.
    fn read_fields(&mut self, first: u64, bytes: &[u8], ids: Span, piece: &Piece) {
        let (mut batch, mut len) = ([0; 256], 0);
        piece.for_each_within(ids, |id| {
            batch[len] = id - first;
            len += 1;
            if len == batch.len() {
                self.read_batch(bytes, &mut batch);
                len = 0;
            }
        });
        self.read_batch(bytes, &mut batch[..len]);
    }

    /// `batch` holds the numbers of fields in `bytes`.
    #[inline(never)]
    fn read_batch(&mut self, bytes: &[u8], batch: &mut [u64]) {
        let width = self.kind.width;
        for field in &mut *batch {
            *field = plain::read_field(bytes, *field * u64::from(width), width);
        }
        self.add_each(batch);
    }
}

fn count_bytes(bytes: &[u8]) -> [u64; 256] {
    // Four tables, so that a repeated byte does not wait for its own last increment.
    let mut tables = [[0u32; 256]; 4];
    let (quads, rest) = bytes.as_chunks::<4>();
    for quad in quads {
        tables.iter_mut().zip(quad).for_each(|(table, &byte)| table[usize::from(byte)] += 1);
    }
    rest.iter().for_each(|&byte| tables[0][usize::from(byte)] += 1);
    std::array::from_fn(|byte| tables.iter().map(|table| u64::from(table[byte])).sum())
}
