//! Mends a sparse value that stock commands wrote to.
//!
//! A stock `SETBIT` either lengthens the string, which leaves the id in plain sight past the
//! recorded end, or flips a bit of the structure. Whatever such a flip puts in doubt is dropped,
//! since a missing container is reported and an invented id would not be.

use zerocopy::{FromBytes, Immutable};

use super::block::HEADER_LEN;
use super::build::Builder;
use super::claims::Claims;
use super::entry::{Entry, Flavor};
use super::layout::{Header, ITEM_LEN, OVERLAP, PAGE_ENTRIES, Page};
use super::read::Sparse;
use super::rewrite::Rewriter;
use super::verify::sound_container;
use crate::format::container::Container;
use crate::format::signature::{Encoding, SPARSE_SIGNATURE};
use crate::span::{CHUNK_BYTES, Span};
use crate::{Damage, Limits, Result, cost};

/// A mended value, packed tight.
pub struct Repair {
    pub builder: Builder,
    /// The length in bytes of the plain string with the same bits.
    pub length: u64,
    /// Ids that came from bits past the recorded end.
    pub added: u64,
    /// Containers that were lost.
    pub dropped: u64,
}

impl Repair {
    /// `None` if the value is sound, or was never sparse.
    pub fn of(value: &[u8], limits: &Limits) -> Result<Option<Self>> {
        if Encoding::of(value) != Encoding::Sparse && !has_lost_its_signature(value) {
            return Ok(None);
        }
        if let Ok(sparse) = Sparse::open(value) {
            limits.check_work(sparse.work_to_verify())?;
            if sparse.verify().is_ok() {
                return Ok(None);
            }
        }
        let header = mended_header(value)?;
        let (stored, stray) = value.split_at(value.len().min(header.size.get() as usize));
        limits.check_work(
            header.packed_size() as u64 * cost::REPAIRED_BYTE
                + stray.len() as u64 * cost::STRAY_BYTE,
        )?;

        let mut builder = Builder::with(header.decimals());
        let kept = sound_entries(&header, stored)?;
        for entry in &kept {
            builder.copy(entry, stored)?;
        }
        let (count, mut length) = (builder.count(), header.length.get());
        // A stray bit has no number, so it cannot become a member of a number key.
        if !stray.is_empty() && header.flavor() == Flavor::Bitmap {
            builder = with_stray_bits(&builder.to_vec(length), value, stored.len())?;
            length = length.max(value.len() as u64);
        }
        // A repair that frees memory is welcome on a full server.
        Builder::check_size(builder.size() as u128, &Limits { room: usize::MAX, ..*limits })?;
        limits.check_new_bytes(builder.size().saturating_sub(value.len()))?;
        let dropped = u64::from(header.containers.get()).saturating_sub(kept.len() as u64);
        Ok(Some(Self { added: builder.count() - count, builder, length, dropped }))
    }
}

/// Stock writes of low ids can alter both halves of the signature, and the value then passes for a
/// plain string. Most of the signature is still there, and the checksum confirms it.
fn has_lost_its_signature(value: &[u8]) -> bool {
    let altered = value.iter().zip(SPARSE_SIGNATURE).map(|(is, was)| (is ^ was).count_ones());
    altered.sum::<u32>() <= 32 && mended_header(value).is_ok()
}

/// The header as it was sealed. The signature is known, and the checksum finds up to two other
/// flipped bits; with more tries, it would too often accept a wrong header.
fn mended_header(value: &[u8]) -> Result<Header, Damage> {
    let mut bytes: [u8; HEADER_LEN] =
        *value.first_chunk().ok_or(Damage("its header is cut short"))?;
    bytes[..SPARSE_SIGNATURE.len()].copy_from_slice(&SPARSE_SIGNATURE);
    let bits = SPARSE_SIGNATURE.len() * 8..HEADER_LEN * 8;
    let flipped = |mut bytes: [u8; HEADER_LEN], bit: usize| {
        bytes[bit / 8] ^= 1 << (bit % 8);
        bytes
    };
    let once = bits.clone().map(|bit| flipped(bytes, bit));
    let twice =
        bits.clone().flat_map(|a| (a + 1..bits.end).map(move |b| flipped(flipped(bytes, a), b)));
    let header = [bytes]
        .into_iter()
        .chain(once)
        .chain(twice)
        .find_map(|bytes| Header::open(&bytes).ok().copied());
    header.filter(Header::has_possible_sizes).ok_or(Damage(
        "its header is beyond repair, or from a newer bitmill; restore the key from a backup",
    ))
}

/// As many of `count` records at `offset` as lie inside `value`.
fn records<T: FromBytes + Immutable>(value: &[u8], offset: usize, count: usize) -> &[T] {
    let bytes = value.get(offset..).filter(|_| offset >= HEADER_LEN).unwrap_or_default();
    let whole = &bytes[..count.min(bytes.len() / ITEM_LEN) * ITEM_LEN];
    <[T]>::ref_from_bytes(whole).expect("whole records")
}

/// The entries whose containers can be trusted, ascending.
fn sound_entries<'a>(header: &Header, value: &'a [u8]) -> Result<Vec<&'a Entry>, Damage> {
    let root: &[Page] = records(value, header.root().offset, header.pages.get() as usize);
    let flavor = header.flavor();
    let is_inside = |id: u64| id / 8 < header.length.get();
    let (mut sound, mut claimed) = (Vec::new(), Claims::new(value.len()));
    let mut contested = Claims::new(value.len());
    // A forged value could have all its entries share one payload. This keeps the work linear.
    let mut budget = 2 * value.len() + PAGE_ENTRIES * CHUNK_BYTES;
    let mut spend = |len| budget.checked_sub(len).map(|left| budget = left).ok_or(OVERLAP);
    for page in root {
        let entries = trusted_entries(page, value, is_inside);
        spend(size_of_val(entries))?;
        // An entry whose count was cut to four or less shows its payload's place as members.
        let adds_up = entries.iter().map(Entry::count).sum::<u32>() == page.count.get();
        for entry in entries.iter().filter(|entry| adds_up || !entry.has_stray_bits(flavor)) {
            // An altered entry may claim any size, and is never read.
            spend(if entry.is_altered(flavor) { 0 } else { entry.block(flavor).len })?;
            let last = sound_container(entry, flavor, value).ok().and_then(Container::last);
            if last.is_some_and(|last| is_inside(Span::of_chunk(entry.chunk()).first + last)) {
                if !claimed.claim(entry.block(flavor).used()) {
                    contested.claim(entry.block(flavor).used());
                }
                sound.push(entry);
            }
        }
    }
    sound.retain(|entry| contested.are_free(entry.block(flavor).used()));
    Ok(surely_in_order(sound))
}

/// The entries of a page whose record may be damaged. The record also holds their first chunk and
/// their total count. One flipped bit leaves at least one of those two right, unless it changed the
/// page's offset, and then none of the entries is kept.
fn trusted_entries<'a>(
    page: &Page,
    value: &'a [u8],
    is_inside: impl Fn(u64) -> bool,
) -> &'a [Entry] {
    let block = page.block();
    let (len, room) = (block.len / ITEM_LEN, block.room / ITEM_LEN);
    let reach: &[Entry] = records(value, block.offset, len.max(room).min(PAGE_ENTRIES));
    let mut totals = reach.iter().scan(0, |total, entry| {
        *total += entry.count();
        Some(*total)
    });
    let counted = totals.position(|total| total == page.count.get()).map(|last| last + 1);
    let starts_right = reach.first().is_some_and(|first| first.chunk() == page.first_chunk());
    match (starts_right, counted) {
        // The spare room may hold removed entries, so the shorter of two lengths is the safe one.
        (true, Some(counted)) if len == 0 || len > room => &reach[..counted],
        (true, _) => &reach[..len.min(counted.unwrap_or(len)).min(reach.len())],
        (false, Some(counted)) if counted == len => {
            // Either the record or the first entry has the wrong chunk. The entry is kept only if
            // the record's chunk is impossible.
            let recorded = page.first_chunk();
            let may_be_right = is_inside(Span::of_chunk(recorded).first)
                && reach[..len].get(1).is_none_or(|second| recorded < second.chunk());
            &reach[usize::from(may_be_right)..len]
        }
        (false, _) => &[],
    }
}

/// The entries that are in every longest ascending subsequence. An entry whose chunk was altered
/// goes, and so does a neighbour if either of the two could be the altered one.
fn surely_in_order(entries: Vec<&Entry>) -> Vec<&Entry> {
    if entries.is_sorted_by(|a, b| a.chunk() < b.chunk()) {
        return entries;
    }
    let ending_at = longest_ascents(entries.iter().map(|entry| entry.chunk()));
    let mut starting_at = longest_ascents(entries.iter().rev().map(|entry| !entry.chunk()));
    starting_at.reverse();
    let longest = ending_at.iter().copied().max().unwrap_or(0);
    let is_on_one = |&index: &usize| ending_at[index] + starting_at[index] - 1 == longest;
    let mut rivals = vec![0u32; longest as usize + 1];
    (0..entries.len()).filter(is_on_one).for_each(|index| rivals[ending_at[index] as usize] += 1);
    let sure =
        (0..entries.len()).filter(is_on_one).filter(|&at| rivals[ending_at[at] as usize] == 1);
    sure.map(|index| entries[index]).collect()
}

/// For each number, the length of the longest ascending subsequence that ends with it.
fn longest_ascents(numbers: impl Iterator<Item = u64>) -> Vec<u32> {
    let mut least_ends: Vec<u64> = Vec::new();
    let length_with = |number| {
        if least_ends.last().is_none_or(|&end| end < number) {
            least_ends.push(number);
            return least_ends.len() as u32;
        }
        let shorter = least_ends.partition_point(|&end| end < number);
        least_ends[shorter] = number;
        shorter as u32 + 1
    };
    numbers.map(length_with).collect()
}

/// The members of `kept`, and the bits of `value` from byte `start` on.
fn with_stray_bits(kept: &[u8], value: &[u8], start: usize) -> Result<Builder, Damage> {
    let mut rewriter = Rewriter::new(Sparse::open(kept)?);
    let mut chunks = (0..).zip(value.chunks(CHUNK_BYTES)).skip(start / CHUNK_BYTES);
    if let Some((chunk, bytes)) = chunks.next() {
        let mut bytes = bytes.to_vec();
        bytes[..start % CHUNK_BYTES].fill(0);
        rewriter.change(chunk, Container::Bitset(&bytes), true)?;
    }
    for (chunk, bytes) in chunks {
        if Container::Bitset(bytes).next_member(0).is_some() {
            rewriter.change(chunk, Container::Bitset(bytes), true)?;
        }
    }
    rewriter.finish()
}
