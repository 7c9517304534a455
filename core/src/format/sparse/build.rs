//! Writes a whole sparse value from members that arrive in ascending order.

use zerocopy::IntoBytes;

use super::cursor::Slot;
use super::encode::encode;
use super::layout::{
    Block, Entry, HEADER_LEN, Header, ITEM_LEN, Kind, PAGE_ENTRIES, Page, Shape, packed_size, roomy,
};
use super::read::Sparse;
use crate::format::container::{Container, Run};
use crate::format::signature::checksum;
use crate::span::{CHUNK_BYTES, Span, chunk_of};
use crate::{Damage, Limits, Result, refuse};

/// How much of a new value its stamp is made from. Larger values hardly ever share their totals.
const STAMPED_LEN: usize = 16 << 10;

/// The most that a sparse bitmap may take when packed: half of a string, since edits leave a value
/// at up to twice its packed size.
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
    /// Whether to leave room in each block, for a value that is being edited.
    roomy: bool,
}

impl Builder {
    pub(super) fn roomy() -> Self {
        Self { roomy: true, ..Self::default() }
    }

    /// The same members, packed tight.
    pub fn repack(sparse: Sparse) -> Result<Self, Damage> {
        Self::default().copy_all(sparse)
    }

    pub(super) fn copy_all(mut self, sparse: Sparse) -> Result<Self, Damage> {
        self.reserve(sparse.containers() as usize, sparse.payload_len());
        for slot in sparse.slots() {
            self.copy(slot?);
        }
        Ok(self)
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
        let start = self.payload.len();
        let shape = encode(container, &mut self.payload);
        self.record(chunk, shape, start);
    }

    pub(super) fn copy(&mut self, slot: Slot) {
        let start = self.payload.len();
        self.payload.extend_from_slice(slot.container.as_bytes());
        self.record(slot.chunk, slot.entry.shape(), start);
    }

    /// Ends the open chunk. Sizes and counts are exact only afterwards.
    pub fn close(&mut self) {
        if !self.open_runs.is_empty() {
            let start = self.payload.len();
            let shape = encode(Container::Runs(&self.open_runs), &mut self.payload);
            self.open_runs.clear();
            self.record(self.open_chunk, shape, start);
        }
    }

    /// Makes an entry for the payload from `start` on.
    fn record(&mut self, chunk: u64, shape: Shape, start: usize) {
        self.count += u64::from(shape.count);
        if shape.kind() == Kind::Inline {
            if shape.count > 0 {
                self.entries.push(Entry::inline(chunk, &self.payload[start..]));
            }
            self.payload.truncate(start);
            return;
        }
        let len = shape.size();
        let room = if self.roomy { roomy(len, size_of::<Run>(), CHUNK_BYTES) } else { len };
        self.payload.resize(start + room, 0);
        let offset = self.earlier_len + start;
        self.entries.push(Entry::stored(chunk, shape, Block { offset, len, room }));
    }

    /// Adds the members of `later`, which all lie in later chunks.
    pub fn append(&mut self, mut later: Self) {
        self.close();
        later.close();
        if self.entries.is_empty() {
            *self = later;
            return;
        }
        debug_assert!(later.earlier.is_empty(), "parts are appended one by one");
        self.earlier_len = self.payload_len();
        self.entries.extend(later.entries.iter().map(|entry| shifted(entry, self.earlier_len)));
        self.earlier.push(std::mem::replace(&mut self.payload, later.payload));
        self.count += later.count;
    }

    fn payload_len(&self) -> usize {
        self.earlier_len + self.payload.len()
    }

    pub fn count(&self) -> u64 {
        self.count
    }

    /// How many entries each page starts with.
    fn page_fill(&self) -> usize {
        if self.roomy { (PAGE_ENTRIES * 4).div_ceil(5) } else { PAGE_ENTRIES }
    }

    fn room_for(&self, items: usize, most: usize) -> usize {
        if self.roomy { roomy(items * ITEM_LEN, ITEM_LEN, most) } else { items * ITEM_LEN }
    }

    fn page_room(&self, entries: &[Entry]) -> usize {
        self.room_for(entries.len(), PAGE_ENTRIES * ITEM_LEN)
    }

    fn root(&self) -> Block {
        let pages = self.entries.len().div_ceil(self.page_fill());
        Block { offset: HEADER_LEN, len: pages * ITEM_LEN, room: self.room_for(pages, usize::MAX) }
    }

    /// The size of the value that [`Builder::write`] makes.
    pub fn size(&self) -> usize {
        if !self.roomy {
            return packed_size(self.entries.len(), self.payload_len());
        }
        let pages = self.entries.chunks(self.page_fill()).map(|entries| self.page_room(entries));
        HEADER_LEN + self.root().room + pages.sum::<usize>() + self.payload_len()
    }

    /// Fills `out`, of [`Builder::size`] bytes, for a plain string of `length` bytes.
    pub fn write(&self, length: u64, out: &mut [u8]) {
        debug_assert!(self.open_runs.is_empty(), "the builder is closed");
        let payload_offset = out.len() - self.payload_len();
        out[..payload_offset].fill(0);
        let mut rest = &mut out[payload_offset..];
        for part in self.earlier.iter().chain([&self.payload]) {
            rest.split_off_mut(..part.len()).expect("the size leaves room").copy_from_slice(part);
        }

        let root = self.root();
        let mut offset = root.offset + root.room;
        for (index, entries) in self.entries.chunks(self.page_fill()).enumerate() {
            let block = Block { offset, len: size_of_val(entries), room: self.page_room(entries) };
            let page = Page::new(entries[0].chunk(), block, entries.iter().map(Entry::count).sum());
            out[root.offset + index * ITEM_LEN..][..ITEM_LEN].copy_from_slice(page.as_bytes());
            for (entry, place) in entries.iter().zip(out[offset..].chunks_exact_mut(ITEM_LEN)) {
                place.copy_from_slice(shifted(entry, payload_offset).as_bytes());
            }
            offset += block.room;
        }

        let mut header = Header::new();
        header.set_root(root);
        header.length.set(length);
        header.count.set(self.count);
        header.containers.set(self.entries.len() as u32);
        header.payload.set(self.entries.iter().map(|entry| entry.block().len as u32).sum());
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
fn shifted(entry: &Entry, shift: usize) -> Entry {
    if entry.shape().kind() == Kind::Inline {
        return *entry;
    }
    let block = entry.block();
    Entry::stored(entry.chunk(), entry.shape(), Block { offset: block.offset + shift, ..block })
}
