//! Reads what each format puts around its 32-bit bitmaps.

use zerocopy::little_endian::{U16, U32, U64};

use super::input::{CUT_SHORT, Flaw, Input, ensure};
use super::names::{Format, LISTED_MAX, clickhouse, doris};
use super::roaring::{RoaringReader, Visit};
use crate::format::container::Container;
use crate::span::chunk_of;

const UNKNOWN_KIND: Flaw = Flaw::Said("its first byte is not one that the format has");

/// Visits the containers of `bytes` until it meets a flaw. None of them is empty.
pub fn read(format: Format, bytes: &[u8], visit: &mut impl Visit) -> Result<(), Flaw> {
    let mut parser = WrapperParser { input: Input(bytes), reader: RoaringReader::default() };
    match format {
        Format::Roaring32 => parser.bitmap(Bucket::Portable, 0, visit),
        Format::Roaring64 => parser.roaring64(visit),
        Format::ClickHouse32 | Format::ClickHouse64 => parser.clickhouse(format, visit),
        Format::Doris | Format::StarRocks => parser.doris(format, visit),
        Format::Java64 => parser.java(visit),
    }?;
    parser.input.end()
}

/// How the ids that share their high 32 bits are stored.
#[derive(Clone, Copy, PartialEq)]
enum Bucket {
    Portable,
    /// The high bits are big-endian.
    Java,
    /// A byte tells whether a list of ids or a portable bitmap follows.
    Tagged,
}

struct WrapperParser<'a> {
    input: Input<'a>,
    reader: RoaringReader,
}

impl<'a> WrapperParser<'a> {
    fn roaring64(&mut self, visit: &mut impl Visit) -> Result<(), Flaw> {
        let count = self.input.u64()?;
        self.buckets_in_either_order(Bucket::Portable, count, visit)
    }

    fn java(&mut self, visit: &mut impl Visit) -> Result<(), Flaw> {
        let order = self.input.u8()?;
        let count = u32::from_be_bytes(self.input.array()?).into();
        match order {
            0 => self.buckets(Bucket::Java, count, &mut 0, visit),
            1 => self.buckets_in_either_order(Bucket::Java, count, visit),
            _ => Err(UNKNOWN_KIND),
        }
    }

    fn clickhouse(&mut self, format: Format, visit: &mut impl Visit) -> Result<(), Flaw> {
        let is_wide = format == Format::ClickHouse64;
        match self.input.u8()? {
            clickhouse::LIST => {
                let count = self.listed_count(Input::varint)?;
                // The width of the column's type is not recorded.
                let widths: &[usize] = if is_wide { &[8] } else { &[1, 2, 4] };
                let width = widths.iter().find(|&width| width * count == self.input.0.len());
                let width = *width.ok_or(Flaw::Said("its length does not fit its count of ids"))?;
                let ids = std::mem::take(&mut self.input.0).chunks(width);
                let id =
                    |bytes: &[u8]| bytes.iter().rfold(0, |id, &byte| id << 8 | u64::from(byte));
                visit_unsorted(ids.map(id), visit);
                Ok(())
            }
            clickhouse::ROARING => {
                let len = self.input.varint()?;
                let surplus = (self.input.0.len() as u64).checked_sub(len).ok_or(CUT_SHORT)?;
                if surplus > 0 {
                    Err(Flaw::Surplus(surplus as usize))
                } else if is_wide {
                    self.roaring64(visit)
                } else {
                    self.bitmap(Bucket::Portable, 0, visit)
                }
            }
            _ => Err(UNKNOWN_KIND),
        }
    }

    fn doris(&mut self, format: Format, visit: &mut impl Visit) -> Result<(), Flaw> {
        let listed = match self.input.u8()? {
            doris::EMPTY => 0,
            doris::ONE_32 => return self.input.u32().map(|id| visit_ascending([id.into()], visit)),
            doris::ONE_64 => 1,
            doris::SHORT_LIST if format == Format::Doris => {
                self.listed_count(|input| input.u8().map(u64::from))?
            }
            doris::LIST => self.input.u32()? as usize,
            doris::ROARING_32 => return self.bitmap(Bucket::Portable, 0, visit),
            doris::TAGGED_32 => return self.bitmap(Bucket::Tagged, 0, visit),
            code @ (doris::ROARING_64 | doris::TAGGED_64) => {
                let kind = if code == doris::TAGGED_64 { Bucket::Tagged } else { Bucket::Portable };
                let count = self.input.varint()?;
                return self.buckets(kind, count, &mut 0, visit);
            }
            _ => return Err(UNKNOWN_KIND),
        };
        // Both systems turn to Roaring past 32 ids. The limit bounds the time to sort a forged list.
        ensure(listed <= 1 << 16, "it lists more than 65,536 ids")?;
        visit_unsorted(self.input.items::<U64>(listed)?.iter().map(|id| id.get()), visit);
        Ok(())
    }

    fn listed_count(
        &mut self,
        read: fn(&mut Input<'a>) -> Result<u64, Flaw>,
    ) -> Result<usize, Flaw> {
        let count = read(&mut self.input)?;
        ensure(count <= LISTED_MAX, "it lists more than 32 ids").map(|()| count as usize)
    }

    /// Java may sort ids as signed numbers, which puts the highest buckets first. Those are then
    /// skipped, and read again after the others.
    fn buckets_in_either_order(
        &mut self,
        kind: Bucket,
        count: u64,
        visit: &mut impl Visit,
    ) -> Result<(), Flaw> {
        let (start, mut negative) = (self.input, 0);
        while negative < count && (high_bits(&mut self.input.clone(), kind)? as i32) < 0 {
            self.buckets(kind, 1, &mut 0, &mut |_, _: Container| {})?;
            negative += 1;
        }
        let mut least = 0;
        self.buckets(kind, count - negative, &mut least, visit)?;
        let end = std::mem::replace(&mut self.input, start);
        self.buckets(kind, negative, &mut least, visit)?;
        self.input = end;
        Ok(())
    }

    /// `least` is the lowest that the next bucket may be.
    fn buckets(
        &mut self,
        kind: Bucket,
        count: u64,
        least: &mut u64,
        visit: &mut impl Visit,
    ) -> Result<(), Flaw> {
        for _ in 0..count {
            let bucket = high_bits(&mut self.input, kind)?;
            ensure(u64::from(bucket) >= *least, "its buckets are out of order")?;
            *least = u64::from(bucket) + 1;
            self.bitmap(kind, bucket, visit)?;
        }
        Ok(())
    }

    #[inline]
    fn bitmap(&mut self, kind: Bucket, bucket: u32, visit: &mut impl Visit) -> Result<(), Flaw> {
        const LIST: u8 = 1;
        const PORTABLE: u8 = 2;
        match if kind == Bucket::Tagged { self.input.u8()? } else { PORTABLE } {
            PORTABLE => self.reader.read(&mut self.input, bucket, visit),
            LIST => {
                let count = self.input.u32()?;
                let lows: &[U32] = self.input.items(count as usize)?;
                ensure(lows.is_sorted_by(|a, b| a < b), "a list of ids is out of order")?;
                let id = |low: &U32| u64::from(bucket) << 32 | u64::from(low.get());
                visit_ascending(lows.iter().map(id), visit);
                Ok(())
            }
            _ => Err("a bucket is of an unknown kind".into()),
        }
    }
}

#[inline]
fn high_bits(input: &mut Input, kind: Bucket) -> Result<u32, Flaw> {
    input.u32().map(|bits| if kind == Bucket::Java { bits.swap_bytes() } else { bits })
}

fn visit_unsorted(ids: impl Iterator<Item = u64>, visit: &mut impl Visit) {
    let mut ids: Vec<_> = ids.collect();
    ids.sort_unstable();
    ids.dedup();
    visit_ascending(ids, visit);
}

fn visit_ascending(ids: impl IntoIterator<Item = u64>, visit: &mut impl Visit) {
    let (mut ids, mut members) = (ids.into_iter().peekable(), Vec::new());
    while let Some(id) = ids.next() {
        members.push(U16::new(id as u16));
        if ids.peek().is_none_or(|&next| chunk_of(next) != chunk_of(id)) {
            visit(chunk_of(id), Container::Array(&members));
            members.clear();
        }
    }
}
