//! The full structural check behind `BM.VERIFY`.

use zerocopy::IntoBytes;

use super::claims::Claims;
use super::encode::shape_of;
use super::layout::{Block, Entry, Header, Kind, OVERLAP, Page, WRONG_TOTALS};
use super::read::Sparse;
use crate::Damage;
use crate::cost;
use crate::format::container::{Container, UNSORTED_ARRAY, ascends};

fn ensure(is_sound: bool, otherwise: Damage) -> Result<(), Damage> {
    if is_sound { Ok(()) } else { Err(otherwise) }
}

/// A check in progress. It borrows nothing, so it can wait between slices of work.
#[derive(Default)]
pub struct Verifier(Option<Checked>);

struct Checked {
    /// The header of the value that is being checked.
    header: Header,
    claims: Claims,
    /// Totals of the pages so far.
    pages: usize,
    count: u64,
    containers: u64,
    payload: usize,
    next_chunk: u64,
}

impl Verifier {
    /// Checks up to `most_pages` more pages of the directory, each of at most 128 containers and
    /// 1 MiB, and tells whether the whole value is now known to be sound. It starts again if it
    /// is given a value with another header.
    pub fn advance(&mut self, sparse: Sparse, most_pages: usize) -> Result<bool, Damage> {
        let progress = match &mut self.0 {
            Some(progress) if progress.header.as_bytes() == sparse.header.as_bytes() => progress,
            other => other.insert(Checked::new(sparse)?),
        };
        for page in sparse.root[progress.pages..].iter().take(most_pages) {
            progress.check_page(page, sparse.bytes)?;
        }
        if progress.pages < sparse.root.len() {
            return Ok(false);
        }
        let recorded = (sparse.count(), sparse.containers(), sparse.payload_len());
        ensure((progress.count, progress.containers, progress.payload) == recorded, WRONG_TOTALS)?;
        let is_inside = sparse.last()?.is_none_or(|last| last / 8 < sparse.length());
        ensure(is_inside, Damage("it holds an id past its recorded length")).map(|()| true)
    }
}

impl Checked {
    fn new(sparse: Sparse) -> Result<Self, Damage> {
        let (header, claims) = (*sparse.header, Claims::new(sparse.size()));
        let mut progress =
            Self { header, claims, pages: 0, count: 0, containers: 0, payload: 0, next_chunk: 0 };
        progress.claim(header.root()).map(|()| progress)
    }

    fn claim(&mut self, block: Block) -> Result<(), Damage> {
        ensure(self.claims.claim(block.offset..block.offset + block.room), OVERLAP)
    }

    fn check_page(&mut self, page: &Page, value: &[u8]) -> Result<(), Damage> {
        let entries = page.entries(value)?;
        self.claim(page.block())?;
        ensure(page.first_chunk() == entries[0].chunk(), Damage("its root misplaces a page"))?;
        let mut count = 0;
        for entry in entries {
            ensure(entry.chunk() >= self.next_chunk, Damage("its directory is out of order"))?;
            self.next_chunk = entry.chunk() + 1;
            sound_container(entry, value)?;
            ensure(!entry.has_stray_bits(), Damage("an entry has bits set past its members"))?;
            self.claim(entry.block())?;
            count += entry.count();
            self.payload += entry.block().len;
        }
        ensure(page.count.get() == count, Damage("a page does not match its recorded count"))?;
        self.pages += 1;
        self.count += u64::from(count);
        self.containers += entries.len() as u64;
        Ok(())
    }
}

/// The container of `entry`, if all of it is as the entry records.
#[inline]
pub(super) fn sound_container<'a>(
    entry: &'a Entry,
    value: &'a [u8],
) -> Result<Container<'a>, Damage> {
    let container = entry.container(value)?;
    if let Container::Array(members) = container {
        ensure(ascends(members), UNSORTED_ARRAY)?;
    }
    let is_as_recorded =
        entry.shape().kind() == Kind::Inline || shape_of(container) == entry.shape();
    ensure(is_as_recorded, Damage("a container does not match its recorded count or runs"))?;
    Ok(container)
}

impl Sparse<'_> {
    /// Checks the whole value at once.
    pub fn verify(&self) -> Result<(), Damage> {
        Verifier::default().advance(*self, usize::MAX).map(drop)
    }

    pub fn work_to_verify(&self) -> u64 {
        self.containers() * cost::VERIFIED_CONTAINER
            + self.payload_len() as u64 * cost::VERIFIED_BYTE
    }
}
