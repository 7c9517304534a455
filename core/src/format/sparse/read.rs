//! A checked view of a sparse value, and the questions that one bitmap answers alone.

use super::block::HEADER_LEN;
use super::cursor::{Cursor, Slot};
use super::entry::{Entry, Flavor};
use super::layout::{Header, Page, packed_size};
use super::shape::Kind;
use crate::Damage;
use crate::decimal::Decimals;
use crate::format::signature::WRONG_LENGTH;
use crate::span::{CHUNK_BYTES, CHUNK_IDS, Span, chunk_of};

const MISCOUNTED: Damage = Damage("its counts do not add up");

#[derive(Clone, Copy, Debug)]
pub struct Sparse<'a> {
    pub(super) bytes: &'a [u8],
    pub(super) header: &'a Header,
    pub(super) root: &'a [Page],
}

impl<'a> Sparse<'a> {
    /// Checks the header and the length, in constant time.
    #[inline]
    pub fn open(bytes: &'a [u8]) -> Result<Self, Damage> {
        let header = Header::open(bytes)?;
        if header.size.get() as usize != bytes.len() {
            return Err(WRONG_LENGTH);
        }
        if !header.has_possible_sizes() {
            return Err(Damage("its header holds impossible sizes"));
        }
        Ok(Self { bytes, header, root: header.root().items(bytes)? })
    }

    /// The value of a bitmap with no members and no length.
    pub fn empty() -> [u8; HEADER_LEN] {
        Self::empty_with(None)
    }

    /// The same, or with `decimals`, the value of a number key with no members.
    pub fn empty_with(decimals: Option<Decimals>) -> [u8; HEADER_LEN] {
        let mut value = [0; HEADER_LEN];
        Header::new(decimals).seal(&mut value);
        value
    }

    /// `None` unless it is a number key.
    #[inline]
    pub fn decimals(&self) -> Option<Decimals> {
        self.header.decimals()
    }

    #[inline]
    pub(super) fn flavor(&self) -> Flavor {
        self.header.flavor()
    }

    pub fn as_bytes(&self) -> &'a [u8] {
        self.bytes
    }

    /// The size of the stored value.
    pub fn size(&self) -> usize {
        self.bytes.len()
    }

    pub fn packed_size(&self) -> usize {
        self.header.packed_size()
    }

    /// Bytes in use in all the payloads.
    pub fn payload_len(&self) -> usize {
        self.header.payload.get() as usize
    }

    /// About how many of those say who the members are, which is all of them in a bitmap.
    pub fn members_len(&self) -> usize {
        let most = (self.count() * 2).min(self.containers() * CHUNK_BYTES as u64);
        if self.flavor() == Flavor::Bitmap {
            self.payload_len()
        } else {
            self.payload_len().min(most as usize)
        }
    }

    /// The bytes that reading its members takes: its packed size, without any numbers.
    pub fn packed_members_size(&self) -> usize {
        packed_size(self.containers() as usize, self.members_len())
    }

    /// The pages of the directory.
    pub fn pages(&self) -> usize {
        self.root.len()
    }

    /// The length that the plain string would have.
    pub fn length(&self) -> u64 {
        self.header.length.get()
    }

    pub fn count(&self) -> u64 {
        self.header.count.get()
    }

    pub fn containers(&self) -> u64 {
        self.header.containers.get().into()
    }

    pub(crate) fn cursor(&self) -> Cursor<'a> {
        Cursor::new(self.bytes, self.root, self.flavor())
    }

    /// Chunks that cut the containers into about `parts` equal shares.
    pub(crate) fn quantiles(&self, parts: usize) -> Vec<u64> {
        let pages = self.root.len();
        let quantile = |part: usize| {
            let entries = self.root.get(part * pages / parts)?.entries(self.bytes).ok()?;
            Some(entries[part * pages % parts * entries.len() / parts].chunk())
        };
        (1..parts).filter_map(quantile).collect()
    }

    /// Every container, ascending.
    pub(crate) fn slots(&self) -> impl Iterator<Item = Result<Slot<'a>, Damage>> + use<'a> {
        let (mut cursor, mut next) = (self.cursor(), Some(0));
        std::iter::from_fn(move || {
            let slot = cursor.seek(next.take()?).transpose()?;
            next = slot.as_ref().ok().map(|slot| slot.chunk + 1);
            Some(slot)
        })
    }

    /// How many containers are of one of `kinds`.
    pub fn containers_of(&self, kinds: &[Kind]) -> Result<u64, Damage> {
        let mut matching =
            self.slots().map(|slot| Ok(kinds.contains(&slot?.entry.shape(self.flavor()).kind())));
        matching.try_fold(0, |total, matches: Result<bool, Damage>| Ok(total + u64::from(matches?)))
    }

    pub fn last(&self) -> Result<Option<u64>, Damage> {
        let Some(page) = self.root.last() else { return Ok(None) };
        let entries = page.entries(self.bytes)?;
        let entry = &entries[entries.len() - 1];
        Ok(entry.container(self.flavor(), self.bytes)?.last().map(|last| first_id(entry) + last))
    }

    /// How many members are at most `id`.
    pub fn rank(&self, id: u64) -> Result<u64, Damage> {
        let chunk = chunk_of(id);
        let pages = &self.root[..self.root.partition_point(|page| page.first_chunk() <= chunk)];
        let Some((page, earlier)) = pages.split_last() else { return Ok(0) };
        let mut rank = earlier.iter().map(|page| u64::from(page.count.get())).sum();
        for entry in page.entries(self.bytes)?.iter().take_while(|entry| entry.chunk() <= chunk) {
            rank += if entry.chunk() < chunk {
                entry.count().into()
            } else {
                entry.container(self.flavor(), self.bytes)?.rank(id % CHUNK_IDS)
            };
        }
        Ok(rank)
    }

    /// Member number `n`, counted from 0.
    pub fn select(&self, mut n: u64) -> Result<Option<u64>, Damage> {
        if n >= self.count() {
            return Ok(None);
        }
        let mut holds = |count: u32| n.checked_sub(count.into()).map(|rest| n = rest).is_none();
        let page = self.root.iter().find(|page| holds(page.count.get())).ok_or(MISCOUNTED)?;
        let entries = page.entries(self.bytes)?;
        let entry = entries.iter().find(|entry| holds(entry.count())).ok_or(MISCOUNTED)?;
        Ok(Some(
            first_id(entry)
                + entry.container(self.flavor(), self.bytes)?.select(n).ok_or(MISCOUNTED)?,
        ))
    }

    /// The first id in `span` that is not a member.
    pub fn first_gap(&self, span: Span) -> Result<Option<u64>, Damage> {
        let (mut cursor, mut from) = (self.cursor(), span.first);
        while let Some(slot) = cursor.at(chunk_of(from))? {
            let gap = slot.container.next_gap(from % CHUNK_IDS);
            let Some(next) = first_id(slot.entry).checked_add(gap) else { return Ok(None) };
            from = next;
            if gap < CHUNK_IDS || from > span.last {
                break;
            }
        }
        Ok(span.contains(from).then_some(from))
    }
}

fn first_id(entry: &Entry) -> u64 {
    Span::of_chunk(entry.chunk()).first
}
