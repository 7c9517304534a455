//! One thread's place in one source.

use std::ops::Range;

use zerocopy::little_endian::U16;

use super::meter::Meter;
use crate::bitmap::fields::{FieldType, for_each_part};
use crate::engine::ops::{Algebra, Bits, Dense, Values};
use crate::engine::plan::{Opened, Reading};
use crate::format::container::{Container, UNSORTED_ARRAY, ascends};
use crate::format::plain;
use crate::format::sparse::Cursor;
use crate::kernels::Op;
use crate::span::{CHUNK_BYTES, CHUNK_IDS, chunk_of};
use crate::{Bitmap, Damage, Span};

const LOST_MEMBER: Damage = Damage("a member has no number");

/// Like a [`Cursor`], a reader never moves back.
pub struct Reader<'a> {
    source: &'a Opened<'a>,
    /// `None` for a plain string.
    cursor: Option<Cursor<'a>>,
    /// A second cursor, for the numbers and fields of gathered ids: `cursor` has moved past those
    /// ids by the time that their tile is read. It is made on first use.
    follower: Option<Box<Cursor<'a>>>,
    usage: Usage<'a>,
    /// Set for a guide.
    pub gathered: Option<Gathered>,
}

/// A guide's members among the ids that are being gathered.
#[derive(Default)]
pub struct Gathered {
    pub positions: Vec<U16>,
    /// Empty unless the guide is read as a number key.
    pub numbers: Vec<i64>,
}

#[derive(Clone, Copy)]
struct Usage<'a> {
    meter: &'a Meter,
    work_per_byte: f64,
}

impl Usage<'_> {
    #[inline]
    fn read(self, bytes: usize) {
        self.meter.read(bytes, self.work_per_byte);
    }
}

impl<'a> Reader<'a> {
    pub fn new(source: &'a Opened<'a>, meter: &'a Meter) -> Self {
        let cursor = match source.bitmap {
            Bitmap::Plain(_) => None,
            Bitmap::Sparse(sparse) => Some(sparse.cursor()),
        };
        let usage = Usage { meter, work_per_byte: source.work_per_byte() };
        Self { source, cursor, follower: None, usage, gathered: None }
    }

    /// The first chunk from `chunk` on that may have members.
    #[inline]
    pub fn seek(&mut self, chunk: u64) -> Result<Option<u64>, Damage> {
        let Some(cursor) = &mut self.cursor else {
            return Ok((chunk <= chunk_of(self.source.ids().last)).then_some(chunk));
        };
        // The fields of one chunk of ids take `width` chunks of bits.
        Ok(match self.source.width() {
            1 => cursor.seek(chunk)?.map(|slot| slot.chunk),
            width => cursor.seek(chunk * width)?.map(|slot| slot.chunk / width),
        })
    }

    /// An upper bound on the number of members in `chunk`.
    #[inline]
    pub fn population(&mut self, chunk: u64) -> Result<u64, Damage> {
        let Some(cursor) = &mut self.cursor else { return Ok(CHUNK_IDS) };
        if self.source.test.is_none() {
            return Ok(cursor.at(chunk)?.map_or(0, |slot| slot.count()));
        }
        let (mut ahead, width) = (*cursor, self.source.width());
        let (mut next, mut bits) = (chunk * width, 0);
        while let Some(slot) = ahead.seek(next)?.filter(|slot| slot.chunk < (chunk + 1) * width) {
            (next, bits) = (slot.chunk + 1, bits + slot.count());
        }
        Ok(bits)
    }

    /// See [`Cursor::end_of_tiny`]. Packed fields are only ever listed a chunk at a time.
    #[inline]
    pub fn end_of_tiny(&self, chunk: u64, end: u64, most: u32) -> u64 {
        let cursor = self.cursor.as_ref().filter(|_| self.source.test.is_none());
        cursor.map_or(chunk, |cursor| cursor.end_of_tiny(chunk, end, most))
    }

    /// Visits the members in `chunks` of a sparse source, with their numbers if it is read for those.
    #[inline]
    pub fn list(
        &mut self,
        chunks: Range<u64>,
        mut visit: impl FnMut(u64, Option<i64>),
    ) -> Result<(), Damage> {
        let Some(cursor) = &mut self.cursor else {
            unreachable!("plain strings are read in windows")
        };
        let Some(test) = self.source.test else {
            let (has_numbers, mut count) = (matches!(self.source.reading, Reading::Numbers(_)), 0);
            cursor.for_each_member_in(chunks, has_numbers, |id, number| {
                count += 1;
                visit(id, has_numbers.then_some(number));
            })?;
            self.usage.read(count * if has_numbers { 4 } else { 2 });
            return Ok(());
        };
        let mut matches = Vec::new();
        for_each_part(*cursor, test.kind, Span::of_chunk(chunks.start), |first, fields| {
            self.usage.read(fields.len());
            matches.resize(fields.len() / test.kind.width as usize, 0);
            test.apply(fields, &mut matches);
            plain::ones(&matches).for_each(|at| visit(first + at, None));
        })
    }

    /// Visits the containers of a sparse source in `chunks`, each with its chunk.
    #[inline]
    pub fn for_each_container(
        &mut self,
        chunks: Range<u64>,
        mut visit: impl FnMut(u64, Container<'a>),
    ) -> Result<(), Damage> {
        let (cursor, mut bytes) = (self.cursor.as_mut().expect("a sparse source has a cursor"), 0);
        cursor.for_each_in(chunks, |slot| {
            bytes += slot.container.byte_len();
            visit(slot.chunk, slot.container);
        })?;
        self.usage.read(bytes);
        Ok(())
    }

    /// The members among the ids that start at byte `start` of a plain string.
    #[inline]
    pub fn window(&mut self, start: u64, algebra: Algebra<'a>) -> Result<Bits<'a>, Damage> {
        let Bitmap::Plain(bytes) = self.source.bitmap else {
            return self.sparse_window(start, algebra);
        };
        let stored = self.stored(bytes, start, algebra);
        let Some(test) = self.source.test.filter(|_| !stored.is_empty()) else {
            return Ok(Bits::borrowed(stored));
        };
        let mut row = algebra.scratch.row(algebra.len);
        test.apply(stored, &mut row);
        Ok(Bits::computed(row, true))
    }

    /// The part of a plain string that holds the ids of a window.
    #[inline]
    fn stored(&self, bytes: &'a [u8], start: u64, algebra: Algebra) -> &'a [u8] {
        let width = self.source.width();
        let rest = bytes.get(start.saturating_mul(width) as usize..).unwrap_or_default();
        let stored = &rest[..rest.len().min(algebra.len * width as usize)];
        self.usage.read(stored.len());
        stored
    }

    fn sparse_window(&mut self, start: u64, algebra: Algebra<'a>) -> Result<Bits<'a>, Damage> {
        let ids = Span { first: start * 8, last: start * 8 + (algebra.len as u64 * 8 - 1) };
        if self.seek(chunk_of(ids.first))?.is_none_or(|chunk| chunk > chunk_of(ids.last)) {
            return Ok(Bits::Empty);
        }
        let cursor = self.cursor.as_mut().expect("a sparse source has a cursor");
        let mut row;
        if let Some(test) = self.source.test {
            row = algebra.scratch.zeroed(algebra.len);
            for_each_part(*cursor, test.kind, ids, |first, fields| {
                self.usage.read(fields.len());
                let matches = &mut row[((first - ids.first) / 8) as usize..];
                test.apply(fields, &mut matches[..fields.len() / test.kind.width as usize]);
            })?;
            return Ok(Bits::computed(row, true));
        }
        if let Some(slot) = cursor.at(chunk_of(ids.first))?.filter(|_| ids.chunk_count() == 1) {
            self.usage.read(slot.container.byte_len() * algebra.len / CHUNK_BYTES);
            match slot.container {
                _ if slot.count() == CHUNK_IDS => return Ok(Bits::Full),
                Container::Bitset(bytes) => {
                    return Ok(Bits::borrowed(
                        &bytes[start as usize % CHUNK_BYTES..][..algebra.len],
                    ));
                }
                listed if algebra.len == CHUNK_BYTES => return Ok(listed.into()),
                _ => {}
            }
        }
        row = algebra.scratch.zeroed(algebra.len);
        cursor.paint(start, &mut row)?;
        self.usage.read(if ids.chunk_count() > 1 { self.bytes_within(ids) } else { 0 });
        Ok(Bits::computed(row, true))
    }

    /// About how many stored bytes hold `ids`, if the source is spread evenly.
    fn bytes_within(&self, ids: Span) -> usize {
        (u128::from(self.source.size()) * ids.count() / self.source.ids().count().max(ids.count()))
            as usize
    }

    /// The packed fields of the ids that start at byte `start` of a plain string.
    pub fn window_fields(&mut self, start: u64, algebra: Algebra<'a>) -> Result<Dense<'a>, Damage> {
        if let Bitmap::Plain(bytes) = self.source.bitmap {
            return Ok(Dense::Borrowed(self.stored(bytes, start, algebra)));
        }
        if start * 8 > self.source.ids().last {
            return Ok(Dense::Borrowed(&[]));
        }
        let width = self.source.width();
        let mut row = algebra.scratch.zeroed(algebra.len * width as usize);
        self.cursor.expect("a sparse source has a cursor").paint(start * width, &mut row)?;
        self.usage.read(row.len());
        Ok(Dense::Computed(row.into()))
    }

    /// The members and numbers among the ids that start at byte `start` of a plain string.
    pub fn window_values(
        &mut self,
        start: u64,
        algebra: Algebra<'a>,
    ) -> Result<Values<'a>, Damage> {
        if let Reading::Fields(kind) = self.source.reading {
            return Ok(Values::nonzero(algebra, kind, self.window_fields(start, algebra)?));
        }
        let Some(cursor) = &mut self.cursor else { return Ok(Values::NONE) };
        let Some(slot) = cursor.at(chunk_of(start * 8))? else { return Ok(Values::NONE) };
        let chunk = cursor.numbers(slot)?;
        let size = chunk.container.byte_len() + chunk.numbers.as_bytes().len();
        self.usage.read(size * algebra.len / CHUNK_BYTES);
        Values::of_chunk(algebra, chunk, start as usize % CHUNK_BYTES)
    }

    /// The members and numbers among `ids`.
    pub fn gathered_values(
        &mut self,
        ids: &[u64],
        algebra: Algebra<'a>,
    ) -> Result<Values<'a>, Damage> {
        let positions = self.among(ids)?;
        if !ascends(&positions) {
            return Err(UNSORTED_ARRAY);
        }
        if let (Some(gathered), Reading::Numbers(_)) = (&self.gathered, self.source.reading) {
            return Ok(Values::of_list(algebra, positions, &gathered.numbers));
        }
        let mut members = positions.iter().map(|at| ids[usize::from(at.get())]).peekable();
        let mut numbers = Vec::with_capacity(positions.len());
        while let Some(id) = members.next() {
            if let Reading::Fields(kind) = self.source.reading {
                numbers.push(kind.value(self.field(kind, id)?));
                continue;
            }
            let cursor = self.follower().expect("a number key is sparse");
            let slot = cursor.at(chunk_of(id))?.ok_or(LOST_MEMBER)?;
            let chunk = cursor.numbers(slot)?;
            let neighbours =
                std::iter::from_fn(|| members.next_if(|&id| chunk_of(id) == slot.chunk));
            let mut finder = chunk.finder();
            for id in std::iter::once(id).chain(neighbours) {
                numbers.push(chunk.numbers.get(finder.find(id % CHUNK_IDS).0).ok_or(LOST_MEMBER)?);
            }
        }
        self.usage.read(numbers.len() * 2);
        Ok(Values::of_list(algebra, positions, &numbers))
    }

    /// `None` for a plain string.
    fn follower(&mut self) -> Option<&mut Cursor<'a>> {
        let Bitmap::Sparse(sparse) = self.source.bitmap else { return None };
        Some(self.follower.get_or_insert_with(|| Box::new(sparse.cursor())))
    }

    /// The bits of the packed field of a gathered id. The ids must ascend from call to call.
    fn field(&mut self, kind: FieldType, id: u64) -> Result<u64, Damage> {
        match (self.follower(), id.checked_mul(kind.width.into())) {
            (Some(cursor), Some(position)) => cursor.read_field(position, kind.width),
            _ => kind.read(self.source.bitmap, id),
        }
    }

    /// The fields of `ids`, packed side by side. The source's test is that they are not 0.
    pub fn gathered_fields(
        &mut self,
        ids: &[u64],
        algebra: Algebra<'a>,
    ) -> Result<Dense<'a>, Damage> {
        let kind = self.source.test.expect("a source of fields").kind;
        let (width, positions) = (u64::from(kind.width), self.among(ids)?);
        let mut row = algebra.scratch.zeroed(algebra.len * width as usize);
        for position in positions.into_iter().map(|position| u64::from(position.get())) {
            let mut bits = self.field(kind, ids[position as usize])?;
            while bits != 0 {
                let bit = (position + 1) * width - 1 - u64::from(bits.trailing_zeros());
                plain::paint(&mut row, Op::Or, Span::single(bit));
                bits &= bits - 1;
            }
        }
        Ok(Dense::Computed(row.into()))
    }

    /// The positions in the gathered `ids` of those that are members.
    pub fn among(&mut self, ids: &[u64]) -> Result<Vec<U16>, Damage> {
        if let Some(gathered) = &self.gathered {
            return Ok(gathered.positions.clone());
        }
        let (mut positions, mut index) = (Vec::new(), 0);
        while let Some(&id) = ids.get(index) {
            let Some(chunk) = self.seek(chunk_of(id))? else { break };
            if chunk > chunk_of(id) {
                index += ids[index..].partition_point(|&id| chunk_of(id) < chunk);
                continue;
            }
            let member = match &mut self.cursor {
                Some(cursor) if self.source.test.is_none() => cursor.contains(id)?,
                _ => self.source.contains(id)?,
            };
            positions.extend(member.then_some(U16::new(index as u16)));
            self.usage.read(1);
            index += 1;
        }
        Ok(positions)
    }
}
