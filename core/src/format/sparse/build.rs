//! Writes a whole sparse value from members that arrive in ascending order.

use std::mem::take;

use zerocopy::IntoBytes;

use super::block::{Block, HEADER_LEN};
use super::encode::encode;
use super::entry::{ALTERED_ENTRY, Entry, Flavor};
use super::layout::{Header, ITEM_LEN, PAGE_ENTRIES, Page, packed_size};
use super::read::Sparse;
use super::renumber::{self, Setting};
use super::shape::{Kind, Shape};
use super::verify::sound_numbers;
use crate::decimal::Decimals;
use crate::format::container::{Container, Run};
use crate::format::numbers::NumberChunk;
use crate::format::signature::checksum;
use crate::span::{Span, chunk_of};
use crate::{Damage, Limits, Result, refuse};

/// How much of a new value its stamp is made from. Larger values hardly ever share their totals.
const STAMPED_LEN: usize = 16 << 10;

/// The most that a sparse bitmap may take when packed: half of a string, which leaves edits room.
pub(super) fn size_limit(limits: &Limits) -> usize {
    limits.value_len / 2
}

pub(super) fn check_packed_size(size: u128, limits: &Limits) -> Result<()> {
    if size > size_limit(limits) as u128 {
        refuse!(
            Argument,
            "the sparse bitmap would take at least {size} bytes, past its size limit ({}); \
             every stretch of 65,536 ids with a member takes at least 16 bytes, so spread the \
             ids over more keys, or number them more densely",
            size_limit(limits)
        );
    }
    Ok(())
}

#[derive(Default)]
pub struct Builder {
    /// Until the value is written, their offsets count from the start of the first payload.
    entries: Vec<Entry>,
    /// The payloads that precede `payload`. They came from other builders, and are kept apart to
    /// save a copy.
    earlier: Vec<Vec<u8>>,
    earlier_len: usize,
    payload: Vec<u8>,
    count: u64,
    /// The chunk that is still taking spans, and its runs so far.
    open_chunk: u64,
    open_runs: Vec<Run>,
    /// For a number key: its decimals, and the open chunk's members so far.
    decimals: Option<Decimals>,
    open_numbers: Vec<Setting>,
}

impl Builder {
    /// A number key, whose members come from [`Builder::push_number`].
    pub fn of_numbers(decimals: Decimals) -> Self {
        Self::with(Some(decimals))
    }

    /// A number key with these decimals, or without any, a bitmap.
    pub(super) fn with(decimals: Option<Decimals>) -> Self {
        Self { decimals, ..Self::default() }
    }

    /// The same members and numbers, packed tight, and each chunk's numbers as narrow as can be.
    pub fn repack(sparse: Sparse) -> Result<Self, Damage> {
        Self::copy_of(sparse, true)
    }

    /// Whether [`Builder::repack`] would give `sparse` a stamp that it lacks.
    pub fn would_stamp(sparse: Sparse) -> bool {
        sparse.header.lacks_stamp()
    }

    pub(super) fn copy_of(sparse: Sparse, narrows: bool) -> Result<Self, Damage> {
        let (mut builder, cursor) = (Self::with(sparse.decimals()), sparse.cursor());
        builder.reserve(sparse.containers() as usize, sparse.payload_len());
        for slot in sparse.slots() {
            let slot = slot?;
            let (old, first) = (cursor.numbers(slot)?, Span::of_chunk(slot.chunk).first);
            if narrows && renumber::is_too_wide(old, slot.entry.count()) {
                sound_numbers(Some(slot.entry), sparse.bytes)?;
                old.for_each(|position, number| {
                    builder.push_number(first + u64::from(position), number)
                });
                builder.close();
            } else {
                builder.copy(slot.entry, sparse.bytes)?;
            }
        }
        Ok(builder)
    }

    fn flavor(&self) -> Flavor {
        if self.decimals.is_some() { Flavor::Numbers } else { Flavor::Bitmap }
    }

    pub(super) fn reserve(&mut self, containers: usize, payload: usize) {
        self.entries.reserve(containers);
        self.payload.reserve(payload);
    }

    /// Checks a value of `size` packed bytes against the limits.
    pub fn check_size(size: u128, limits: &Limits) -> Result<()> {
        check_packed_size(size, limits)?;
        limits.check_new_bytes(size as usize)
    }

    /// The fewest bytes that the ids of `span` can take.
    pub fn size_of_span(span: Span) -> u128 {
        u128::from(span.chunk_count().saturating_sub(2)) * (ITEM_LEN + size_of::<Run>()) as u128
    }

    pub fn push_span(&mut self, span: Span) {
        for chunk in chunk_of(span.first)..=chunk_of(span.last) {
            if chunk != self.open_chunk {
                self.close();
                self.open_chunk = chunk;
            }
            let part = span.intersect(Span::of_chunk(chunk)).expect("a chunk of the span");
            Run::append(&mut self.open_runs, Run::new(part));
        }
    }

    /// Adds all the members that `chunk` will have.
    pub fn push_container(&mut self, chunk: u64, container: Container) {
        self.close();
        self.push_with(chunk, |out| encode(container, out));
    }

    /// Adds a member of a number key, above all the earlier ones.
    #[inline]
    pub fn push_number(&mut self, id: u64, number: i64) {
        if chunk_of(id) != self.open_chunk {
            self.close();
            self.open_chunk = chunk_of(id);
        }
        self.open_numbers.push(Setting { id, number, index: 0, is_new: true });
    }

    /// Adds a container of `value`, which is of the builder's own flavor, as it is.
    pub(super) fn copy(&mut self, entry: &Entry, value: &[u8]) -> Result<(), Damage> {
        let (chunk, flavor) = (entry.chunk(), self.flavor());
        if entry.is_altered(flavor) {
            return Err(ALTERED_ENTRY);
        }
        let contents = entry.contents(flavor, value)?;
        self.push_with(chunk, |out| {
            out.extend_from_slice(contents);
            entry.shape(flavor)
        });
        Ok(())
    }

    /// Ends the open chunk. Sizes and counts are exact only afterwards.
    pub fn close(&mut self) {
        if !self.open_runs.is_empty() {
            let mut runs = take(&mut self.open_runs);
            self.push_with(self.open_chunk, |out| encode(Container::Runs(&runs), out));
            runs.clear();
            self.open_runs = runs;
        }
        if !self.open_numbers.is_empty() {
            let mut settings = take(&mut self.open_numbers);
            let shape = renumber::shape_after(Shape::default(), &settings);
            self.push_with(self.open_chunk, |out| {
                renumber::with_settings(NumberChunk::EMPTY, &settings, shape, out);
                shape
            });
            settings.clear();
            self.open_numbers = settings;
        }
    }

    /// Makes an entry for the contents that `write` appends.
    pub(super) fn push_with(&mut self, chunk: u64, write: impl FnOnce(&mut Vec<u8>) -> Shape) {
        let start = self.payload.len();
        let shape = write(&mut self.payload);
        assert_eq!(shape.width.is_some(), self.decimals.is_some(), "a value has one flavor");
        self.count += u64::from(shape.count);
        if shape.kind() == Kind::Inline {
            if shape.count > 0 {
                self.entries.push(Entry::inline(chunk, shape, &self.payload[start..]));
            }
            self.payload.truncate(start);
            return;
        }
        let (offset, len) = (self.earlier_len + start, shape.size());
        self.payload.resize(start + len, 0);
        self.entries.push(Entry::stored(chunk, shape, Block { offset, len, room: len }));
    }

    /// Adds the members of `later`, which all lie in later chunks.
    pub fn append(&mut self, mut later: Self) {
        self.close();
        later.close();
        if self.entries.is_empty() {
            *self = Self { decimals: self.decimals.or(later.decimals), ..later };
            return;
        }
        debug_assert!(later.earlier.is_empty(), "parts are appended one by one");
        self.earlier_len = self.payload_len();
        let (flavor, shift) = (self.flavor(), self.earlier_len);
        self.entries.extend(later.entries.iter().map(|entry| shifted(entry, flavor, shift)));
        self.earlier.push(std::mem::replace(&mut self.payload, later.payload));
        self.count += later.count;
    }

    fn payload_len(&self) -> usize {
        self.earlier_len + self.payload.len()
    }

    pub fn count(&self) -> u64 {
        self.count
    }

    /// The size of the value that [`Builder::write`] makes.
    pub fn size(&self) -> usize {
        packed_size(self.entries.len(), self.payload_len())
    }

    /// Fills `out`, of [`Builder::size`] bytes, for a plain string of `length` bytes.
    pub fn write(&self, length: u64, out: &mut [u8]) {
        debug_assert!(
            self.open_runs.is_empty() && self.open_numbers.is_empty(),
            "the builder is closed"
        );
        let payload_offset = out.len() - self.payload_len();
        out[..payload_offset].fill(0);
        let mut rest = &mut out[payload_offset..];
        for part in self.earlier.iter().chain([&self.payload]) {
            rest.split_off_mut(..part.len()).expect("the size leaves room").copy_from_slice(part);
        }

        let (len, flavor) = (self.entries.len().div_ceil(PAGE_ENTRIES) * ITEM_LEN, self.flavor());
        let root = Block { offset: HEADER_LEN, len, room: len };
        let mut offset = root.end();
        for (index, entries) in self.entries.chunks(PAGE_ENTRIES).enumerate() {
            let block = Block { offset, len: size_of_val(entries), room: size_of_val(entries) };
            let page = Page::new(entries[0].chunk(), block, entries.iter().map(Entry::count).sum());
            out[root.offset + index * ITEM_LEN..][..ITEM_LEN].copy_from_slice(page.as_bytes());
            for (entry, place) in entries.iter().zip(out[offset..].chunks_exact_mut(ITEM_LEN)) {
                place.copy_from_slice(shifted(entry, flavor, payload_offset).as_bytes());
            }
            offset += block.room;
        }

        let mut header = Header::new(self.decimals);
        header.set_root(root);
        header.length.set(length);
        header.count.set(self.count);
        header.containers.set(self.entries.len() as u32);
        header.payload.set(self.payload_len() as u32);
        header.restamp(checksum(&out[HEADER_LEN..out.len().min(STAMPED_LEN)]).into());
        header.seal(out);
    }

    pub fn to_vec(&self, length: u64) -> Vec<u8> {
        let mut value = vec![0; self.size()];
        self.write(length, &mut value);
        value
    }
}

/// `entry`, with its payload `shift` bytes further on.
fn shifted(entry: &Entry, flavor: Flavor, shift: usize) -> Entry {
    if entry.shape(flavor).kind() == Kind::Inline {
        return *entry;
    }
    let block = entry.block(flavor);
    Entry::stored(
        entry.chunk(),
        entry.shape(flavor),
        Block { offset: block.offset + shift, ..block },
    )
}
