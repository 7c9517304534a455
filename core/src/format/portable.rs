//! The portable Roaring formats, which the `roaring` crate reads and writes.
//!
//! The 64-bit format is a count, then a 32-bit prefix and a 32-bit bitmap for each bucket. It is
//! framed here, so that only one bucket is in memory at a time and their order is checked.

use roaring::RoaringBitmap;

use crate::format::container::Container;
use crate::format::sparse::Builder;
use crate::span::Span;
use crate::{Bitmap, Limits, Result, error, refuse};

/// The work of passing one byte through the `roaring` crate.
const WORK_PER_BYTE: u64 = 200;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Roaring32,
    Roaring64,
}

/// Reads a portable bitmap into a sparse value, whose length reaches its highest id.
pub fn import(format: Format, mut input: &[u8], limits: &Limits) -> Result<Vec<u8>> {
    let invalid =
        |why: &dyn std::fmt::Display| error!(Data, "the data is not portable {format:?}: {why}");
    limits.check_work(input.len() as u64 * WORK_PER_BYTE)?;
    let mut builder = Builder::default();
    let (mut length, mut next_prefix) = (0, 0);
    let buckets = match format {
        Format::Roaring32 => 1,
        Format::Roaring64 => {
            u64::from_le_bytes(take(&mut input).ok_or_else(|| invalid(&CUT_SHORT))?)
        }
    };
    for _ in 0..buckets {
        let prefix: u64 = match format {
            Format::Roaring32 => 0,
            Format::Roaring64 => {
                u32::from_le_bytes(take(&mut input).ok_or_else(|| invalid(&CUT_SHORT))?).into()
            }
        };
        if prefix < next_prefix {
            return Err(invalid(&"its buckets are out of order"));
        }
        next_prefix = prefix + 1;
        let bucket = RoaringBitmap::deserialize_from(&mut input).map_err(|why| invalid(&why))?;
        let id = |low: &u32| prefix << 32 | u64::from(*low);
        let mut members = bucket.iter();
        while let Some(run) = members.next_range() {
            builder.push_span(Span { first: id(run.start()), last: id(run.end()) });
            length = id(run.end()) / 8 + 1;
        }
        builder.close();
        Builder::check_size(builder.size() as u128, limits)?;
    }
    if !input.is_empty() {
        return Err(invalid(&format_args!("{} bytes follow its end", input.len())));
    }
    Ok(builder.to_vec(length))
}

const CUT_SHORT: &str = "it is cut short";

fn take<const N: usize>(input: &mut &[u8]) -> Option<[u8; N]> {
    input.split_off(..N)?.try_into().ok()
}

pub fn export(format: Format, bitmap: Bitmap, limits: &Limits) -> Result<Vec<u8>> {
    if let Some(last) = bitmap.last()?.filter(|&id| format == Format::Roaring32 && id >> 32 != 0) {
        refuse!(Data, "id {last} does not fit in 32 bits; export as ROARING64");
    }
    // A container takes two bytes an id at most, and 22 more if it has a bucket to itself.
    let (containers, payload) = match bitmap {
        Bitmap::Plain(bytes) => (bytes.len() as u64 / 8192 + 1, bytes.len() as u64),
        Bitmap::Sparse(sparse) => (sparse.containers(), sparse.packed_size() as u64),
    };
    let payload = payload.min(bitmap.count(Span::ALL)? * 2);
    limits.check_work(containers * 5000 + payload * WORK_PER_BYTE / 4)?;
    limits.check_new_bytes((containers * 22 + payload) as usize)?;

    let mut writer =
        Writer { format, out: Vec::new(), buckets: 0, prefix: 0, bucket: RoaringBitmap::new() };
    if format == Format::Roaring64 {
        writer.out.resize(8, 0);
    }
    bitmap.for_each_chunk(|chunk, container| writer.push(chunk, container))?;
    Ok(writer.finish())
}

struct Writer {
    format: Format,
    out: Vec<u8>,
    buckets: u64,
    prefix: u32,
    bucket: RoaringBitmap,
}

impl Writer {
    fn push(&mut self, chunk: u64, container: Container) {
        let base = Span::of_chunk(chunk).first;
        if (base >> 32) as u32 != self.prefix {
            self.flush();
            self.prefix = (base >> 32) as u32;
        }
        let mut part = RoaringBitmap::new();
        match container {
            Container::Bitset(bytes) => {
                let lowest_first: Vec<u8> = bytes.iter().map(|byte| byte.reverse_bits()).collect();
                part = RoaringBitmap::from_lsb0_bytes(base as u32, &lowest_first);
            }
            Container::Array(_) => container.for_each(|member| {
                part.insert((base + member) as u32);
            }),
            Container::Runs(_) => container.runs().for_each(|run| {
                part.insert_range((base + run.first) as u32..=(base + run.last) as u32);
            }),
        }
        part.optimize();
        self.bucket |= &part;
    }

    /// Writes the current bucket of a 64-bit bitmap.
    fn flush(&mut self) {
        if self.format == Format::Roaring64 && !self.bucket.is_empty() {
            self.out.extend(self.prefix.to_le_bytes());
            self.write_bucket();
            self.buckets += 1;
        }
    }

    fn write_bucket(&mut self) {
        std::mem::take(&mut self.bucket).serialize_into(&mut self.out).expect("a vector grows");
    }

    fn finish(mut self) -> Vec<u8> {
        self.flush();
        match self.format {
            Format::Roaring32 => self.write_bucket(),
            Format::Roaring64 => self.out[..8].copy_from_slice(&self.buckets.to_le_bytes()),
        }
        self.out
    }
}
