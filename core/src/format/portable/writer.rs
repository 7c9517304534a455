//! Writes a set in any of the formats, from containers that arrive in ascending order.

use zerocopy::IntoBytes;

use super::names::{Format, LISTED_MAX, clickhouse, doris};
use super::roaring::{
    ARRAY_MAX, BUCKET_CHUNKS, COOKIE_WITH_RUNS, COOKIE_WITHOUT_RUNS, OFFSETS_FROM,
};
use crate::format::container::{Container, UNSORTED_ARRAY, ascends};
use crate::kernels::{Kernels, Op};
use crate::span::{CHUNK_BYTES, Span};
use crate::{Damage, Result};

/// Payloads are kept in pieces of about this size, so that no push copies more.
const PIECE_LEN: usize = 256 << 10;

/// An export in progress. It borrows nothing, so it can wait between slices of work.
#[derive(Default)]
pub struct Writer {
    descriptions: Vec<WrittenContainer>,
    /// The payloads of `descriptions`, in their portable form.
    pieces: Vec<Vec<u8>>,
    count: u64,
    highest: u64,
    /// All the ids, while there are at most [`LISTED_MAX`].
    listed: Vec<u64>,
    damage: Option<Damage>,
}

#[derive(Clone, Copy)]
struct WrittenContainer {
    bucket: u32,
    key: u16,
    last_member: u16,
    is_runs: bool,
    payload_len: u16,
}

impl Writer {
    /// Adds all the members of `chunk`, which comes after every chunk so far. There may be none.
    pub fn push(&mut self, chunk: u64, container: Container) {
        let count = container.count() as usize;
        if count == 0 {
            return;
        }
        if matches!(container, Container::Array(members) if !ascends(members)) {
            self.damage = Some(UNSORTED_ARRAY);
            return;
        }
        let first = Span::of_chunk(chunk).first;
        self.highest = first + container.last().unwrap_or(0);
        self.count += count as u64;
        if self.count <= LISTED_MAX {
            container.for_each(|member| self.listed.push(first + member));
        }

        if self.pieces.last().is_none_or(|piece| piece.len() >= PIECE_LEN) {
            let room = if self.pieces.is_empty() { 0 } else { PIECE_LEN + 2 * CHUNK_BYTES };
            self.pieces.push(Vec::with_capacity(room));
        }
        let piece = self.pieces.last_mut().expect("a piece with room");
        let start = piece.len();
        let is_runs = write_payload(container, count, piece);
        self.descriptions.push(WrittenContainer {
            bucket: (chunk / BUCKET_CHUNKS) as u32,
            key: chunk as u16,
            last_member: (count - 1) as u16,
            is_runs,
            payload_len: (piece.len() - start) as u16,
        });
    }

    /// Writes the form that the other system would itself choose for the set.
    pub fn finish(self, format: Format) -> Result<Vec<u8>> {
        if let Some(damage) = self.damage {
            return Err(damage.into());
        }
        format.check_highest(self.highest)?;
        let (is_narrow, is_listed) = (self.highest >> 32 == 0, self.count <= LISTED_MAX);
        let (buckets, bitmaps_len) = self.buckets().fold((0, 0), |(buckets, len), bucket| {
            (buckets + 1, len + header_len(bucket) + payload_len(bucket))
        });
        let mut out = Vec::with_capacity(16 + buckets * 4 + bitmaps_len);
        let mut body = Body { out: &mut out, piece: &[], pieces: self.pieces.iter() };
        match (format, &self.listed[..]) {
            (Format::Roaring32, _) => body.bitmap(&self.descriptions),
            (Format::Roaring64, _) => {
                body.put((buckets as u64).to_le_bytes()).buckets(self.buckets(), u32::to_le_bytes);
            }
            (Format::Java64, _) => {
                body.put([0]).put((buckets as u32).to_be_bytes());
                body.buckets(self.buckets(), u32::to_be_bytes);
            }
            (Format::ClickHouse32 | Format::ClickHouse64, ids) if is_listed => {
                let width = if format == Format::ClickHouse32 { 4 } else { 8 };
                body.put([clickhouse::LIST]).varint(ids.len());
                out.extend(ids.iter().flat_map(|id| id.to_le_bytes().into_iter().take(width)));
            }
            (Format::ClickHouse32, _) => {
                body.put([clickhouse::ROARING]).varint(bitmaps_len).bitmap(&self.descriptions);
            }
            (Format::ClickHouse64, _) => {
                body.put([clickhouse::ROARING]).varint(8 + buckets * 4 + bitmaps_len);
                body.put((buckets as u64).to_le_bytes()).buckets(self.buckets(), u32::to_le_bytes);
            }
            // Doris and StarRocks differ in their lists, but both read all of these.
            (Format::Doris | Format::StarRocks, ids) => match (self.count, is_narrow) {
                (0, _) => out.push(doris::EMPTY),
                (1, true) => _ = body.put([doris::ONE_32]).put((ids[0] as u32).to_le_bytes()),
                (1, false) => _ = body.put([doris::ONE_64]).put(ids[0].to_le_bytes()),
                (_, true) => body.put([doris::ROARING_32]).bitmap(&self.descriptions),
                (_, false) => {
                    body.put([doris::ROARING_64]).varint(buckets);
                    body.buckets(self.buckets(), u32::to_le_bytes);
                }
            },
        }
        Ok(out)
    }

    fn buckets(&self) -> impl Iterator<Item = &[WrittenContainer]> {
        self.descriptions.chunk_by(|a, b| a.bucket == b.bucket)
    }
}

/// Appends the smallest portable form of `count` members, and tells whether it is runs.
fn write_payload(container: Container, count: usize, out: &mut Vec<u8>) -> bool {
    let runs = container.run_count();
    if 2 + 4 * runs < (2 * count).min(CHUNK_BYTES) {
        out.extend_from_slice(&(runs as u16).to_le_bytes());
        for Span { first, last } in container.runs() {
            out.extend_from_slice([first, last - first].map(|n| (n as u16).to_le()).as_bytes());
        }
        return true;
    }
    if count <= ARRAY_MAX {
        container.write_positions(count, out);
    } else if let Container::Bitset(bytes) = container {
        Kernels::active().mirror(bytes, out);
        out.resize(out.len() + CHUNK_BYTES - bytes.len(), 0);
    } else {
        let mut bytes = vec![0; CHUNK_BYTES];
        container.paint(Op::Or, &mut bytes, 0);
        Kernels::active().mirror(&bytes, out);
    }
    false
}

fn has_runs(bucket: &[WrittenContainer]) -> bool {
    bucket.iter().any(|container| container.is_runs)
}

fn header_len(bucket: &[WrittenContainer]) -> usize {
    match bucket.len() {
        count if !has_runs(bucket) => 8 + 8 * count,
        count if count < OFFSETS_FROM => 4 + count.div_ceil(8) + 4 * count,
        count => 4 + count.div_ceil(8) + 8 * count,
    }
}

fn payload_len(bucket: &[WrittenContainer]) -> usize {
    bucket.iter().map(|container| usize::from(container.payload_len)).sum()
}

/// The output, and the payloads that it has yet to take.
struct Body<'a> {
    out: &'a mut Vec<u8>,
    piece: &'a [u8],
    pieces: std::slice::Iter<'a, Vec<u8>>,
}

impl Body<'_> {
    #[inline]
    fn put<const N: usize>(&mut self, bytes: [u8; N]) -> &mut Self {
        self.out.extend_from_slice(&bytes);
        self
    }

    fn varint(&mut self, mut number: usize) -> &mut Self {
        while number >= 0x80 {
            self.put([number as u8 | 0x80]);
            number >>= 7;
        }
        self.put([number as u8])
    }

    fn buckets<'d>(
        &mut self,
        buckets: impl Iterator<Item = &'d [WrittenContainer]>,
        spell: impl Fn(u32) -> [u8; 4],
    ) {
        buckets.for_each(|bucket| self.put(spell(bucket[0].bucket)).bitmap(bucket));
    }

    /// Writes one 32-bit bitmap.
    #[inline]
    fn bitmap(&mut self, bucket: &[WrittenContainer]) {
        let has_runs = has_runs(bucket);
        if has_runs {
            self.put(COOKIE_WITH_RUNS.to_le_bytes()).put(((bucket.len() - 1) as u16).to_le_bytes());
            let flag =
                |flags, container: &WrittenContainer| flags << 1 | u8::from(container.is_runs);
            self.out.extend(bucket.chunks(8).map(|eight| eight.iter().rfold(0, flag)));
        } else {
            self.put(u32::from(COOKIE_WITHOUT_RUNS).to_le_bytes());
            self.put((bucket.len() as u32).to_le_bytes());
        }
        for container in bucket {
            self.put(container.key.to_le_bytes()).put(container.last_member.to_le_bytes());
        }
        if !has_runs || bucket.len() >= OFFSETS_FROM {
            let mut offset = header_len(bucket) as u32;
            for container in bucket {
                self.put(offset.to_le_bytes());
                offset += u32::from(container.payload_len);
            }
        }
        let mut wanted = payload_len(bucket);
        while wanted > self.piece.len() {
            self.out.extend_from_slice(self.piece);
            wanted -= self.piece.len();
            self.piece = self.pieces.next().expect("a payload for each description");
        }
        self.out.extend_from_slice(self.piece.split_off(..wanted).expect("it is long enough"));
    }
}
