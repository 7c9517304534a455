//! A key as the engine reads it: its own bits, or one bit for each packed field that passes a test.

use zerocopy::little_endian::U16;

use super::algebra::Algebra;
use super::bits::Bits;
use crate::bitmap::fields::{FieldTest, FieldType, for_each_part};
use crate::format::container::Container;
use crate::format::plain;
use crate::format::sparse::{ARRAY_MAX, Cursor};
use crate::kernels::Kernels;
use crate::span::{CHUNK_BYTES, CHUNK_IDS, chunk_of};
use crate::{Bitmap, Damage, Span};

/// The work of finding a container and starting on it.
const CONTAINER_WORK: f64 = 300.0;

#[derive(Clone, Copy, Debug)]
pub struct Source<'a> {
    pub name: &'a [u8],
    pub bitmap: Bitmap<'a>,
    pub test: Option<FieldTest>,
}

impl Source<'_> {
    /// Bits of the bitmap for each id.
    pub fn width(&self) -> u64 {
        self.test.map_or(1, |test| test.kind.width.into())
    }

    /// No id outside these is a member. Sources are never of length 0.
    pub fn ids(&self) -> Span {
        let last = self.bitmap.length().saturating_sub(1) * 8 + 7;
        Span { first: 0, last: if self.test.is_some() { last / self.width() } else { last } }
    }

    pub fn contains(&self, id: u64) -> Result<bool, Damage> {
        match self.test {
            Some(test) => Ok(test.matches(test.kind.read(self.bitmap, id)?)),
            None => self.bitmap.get(id),
        }
    }

    /// The work of reading the source within `span`.
    pub fn work(&self, span: Span) -> f64 {
        let Some(span) = span.intersect(self.ids()) else { return 0.0 };
        match (self.test, self.bitmap) {
            (Some(FieldTest { kind, .. }), bitmap) => {
                field_work(bitmap, kind, span, Kernels::comparing_work(kind.width))
            }
            (None, Bitmap::Plain(_)) => ((span.last - span.first) / 8) as f64,
            (None, Bitmap::Sparse(sparse)) => {
                let containers = sparse.containers().min(span.chunk_count()) as f64;
                let bytes = (sparse.packed_size() as f64).min(containers * CHUNK_BYTES as f64);
                // Arrays are read an id at a time; bitsets and long runs a line at a time.
                let crowded = sparse.count() > sparse.containers() * u64::from(ARRAY_MAX);
                containers * CONTAINER_WORK + bytes * if crowded { 2.0 } else { 8.0 }
            }
        }
    }
}

/// The work of reading the fields of `ids`, at `per_byte` for each byte of them.
pub fn field_work(bitmap: Bitmap, kind: FieldType, ids: Span, per_byte: f64) -> f64 {
    let all = ids.count() as f64 * f64::from(kind.width) / 8.0 * per_byte;
    let Bitmap::Sparse(sparse) = bitmap else { return all };
    let one_by_one = sparse.count() as f64 * 3000.0;
    let unpacked = sparse.containers() as f64 * CHUNK_BYTES as f64 * (per_byte + 1.0);
    one_by_one.min(unpacked).min(all * 2.0 + (CHUNK_BYTES as f64) * per_byte)
}

/// One thread's place in a source. Like a [`Cursor`], it never moves back.
pub struct Reader<'a> {
    source: &'a Source<'a>,
    /// `None` for a plain string.
    cursor: Option<Cursor<'a>>,
    pub bytes_read: u64,
}

impl<'a> Reader<'a> {
    pub fn new(source: &'a Source<'a>) -> Self {
        let cursor = match source.bitmap {
            Bitmap::Plain(_) => None,
            Bitmap::Sparse(sparse) => Some(sparse.cursor()),
        };
        Self { source, cursor, bytes_read: 0 }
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

    /// At least the number of members in `chunk`.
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

    /// Visits the members in `chunk` of a sparse source, as positions in the chunk.
    #[inline]
    pub fn list(&mut self, chunk: u64, mut visit: impl FnMut(u64)) -> Result<(), Damage> {
        let Some(cursor) = &mut self.cursor else {
            unreachable!("plain strings are read in windows")
        };
        let Some(test) = self.source.test else {
            let container = cursor.at(chunk)?.map_or(Container::EMPTY, |slot| slot.container);
            self.bytes_read += container.byte_len() as u64;
            container.for_each(visit);
            return Ok(());
        };
        let mut matches = Vec::new();
        for_each_part(*cursor, test.kind, Span::of_chunk(chunk), |first, fields| {
            self.bytes_read += fields.len() as u64;
            matches.resize(fields.len() / test.kind.width as usize, 0);
            test.apply(fields, &mut matches);
            plain::ones(&matches).for_each(|at| visit(first % CHUNK_IDS + at));
        })
    }

    /// The members among the ids that start at byte `start` of a plain string.
    #[inline]
    pub fn window(&mut self, start: u64, algebra: Algebra<'a>) -> Result<Bits<'a>, Damage> {
        let width = self.source.width();
        let stored = match self.source.bitmap {
            Bitmap::Plain(bytes) => {
                bytes.get(start.saturating_mul(width) as usize..).unwrap_or_default()
            }
            Bitmap::Sparse(_) => return self.sparse_window(start, algebra),
        };
        let stored = &stored[..stored.len().min(algebra.len * width as usize)];
        self.bytes_read += stored.len() as u64;
        let Some(test) = self.source.test.filter(|_| !stored.is_empty()) else {
            return Ok(Bits::borrowed(stored));
        };
        let mut row = algebra.scratch.row(algebra.len);
        test.apply(stored, &mut row);
        Ok(Bits::computed(row, true))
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
                self.bytes_read += fields.len() as u64;
                let matches = &mut row[((first - ids.first) / 8) as usize..];
                test.apply(fields, &mut matches[..fields.len() / test.kind.width as usize]);
            })?;
            return Ok(Bits::computed(row, true));
        }
        if let Some(slot) = cursor.at(chunk_of(ids.first))?.filter(|_| ids.chunk_count() == 1) {
            self.bytes_read += (slot.container.byte_len() * algebra.len / CHUNK_BYTES) as u64;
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
        Ok(Bits::computed(row, true))
    }

    /// The positions in the ascending `ids` of those that are members.
    pub fn among(&mut self, ids: &[u64]) -> Result<Vec<U16>, Damage> {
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
            self.bytes_read += 1;
            index += 1;
        }
        Ok(positions)
    }
}
