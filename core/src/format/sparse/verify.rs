//! The full structural check behind `BM.VERIFY`.

use zerocopy::IntoBytes;

use super::block::Block;
use super::claims::Claims;
use super::encode::shape_of;
use super::entry::{Entry, Flavor, WRONG_SHAPE};
use super::layout::{Header, OVERLAP, Page, WRONG_TOTALS};
use super::read::Sparse;
use super::shape::Kind;
use crate::Damage;
use crate::cost;
use crate::format::container::{Container, UNSORTED_ARRAY, ascends};
use crate::format::numbers::NumberChunk;
use crate::format::plain;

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
    /// The entries of the next page that are checked already.
    entries: usize,
}

impl Verifier {
    /// Takes up to `most_steps` more steps, each through a page of the directory or about 1 MiB of
    /// its payloads, and tells whether the whole value is now known to be sound. It starts again if
    /// it is given a value with another header.
    pub fn advance(&mut self, sparse: Sparse, most_steps: usize) -> Result<bool, Damage> {
        let progress = match &mut self.0 {
            Some(progress) if progress.header.as_bytes() == sparse.header.as_bytes() => progress,
            other => other.insert(Checked::new(sparse)?),
        };
        for _ in 0..most_steps {
            let Some(page) = sparse.root.get(progress.pages) else { break };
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
        let mut progress = Self {
            header,
            claims,
            pages: 0,
            count: 0,
            containers: 0,
            payload: 0,
            next_chunk: 0,
            entries: 0,
        };
        progress.claim(header.root()).map(|()| progress)
    }

    fn claim(&mut self, block: Block) -> Result<(), Damage> {
        ensure(self.claims.claim(block.offset..block.end()), OVERLAP)
    }

    fn check_page(&mut self, page: &Page, value: &[u8]) -> Result<(), Damage> {
        let (entries, flavor) = (page.entries(value)?, self.header.flavor());
        if self.entries == 0 {
            self.claim(page.block())?;
        }
        ensure(page.first_chunk() == entries[0].chunk(), Damage("its root misplaces a page"))?;
        let enough = self.payload + (1 << 20);
        for entry in entries.iter().skip(self.entries) {
            if self.payload > enough {
                return Ok(());
            }
            ensure(entry.chunk() >= self.next_chunk, Damage("its directory is out of order"))?;
            self.next_chunk = entry.chunk() + 1;
            sound_container(entry, flavor, value)?;
            ensure(
                !entry.has_stray_bits(flavor),
                Damage("an entry has bits set past its members"),
            )?;
            self.claim(entry.block(flavor))?;
            self.entries += 1;
            self.payload += entry.block(flavor).len;
        }
        let count: u32 = entries.iter().map(Entry::count).sum();
        ensure(page.count.get() == count, Damage("a page does not match its recorded count"))?;
        (self.pages, self.entries) = (self.pages + 1, 0);
        self.count += u64::from(count);
        self.containers += entries.len() as u64;
        Ok(())
    }
}

/// The container of `entry`, if all of it is as the entry records.
#[inline]
pub(super) fn sound_container<'a>(
    entry: &'a Entry,
    flavor: Flavor,
    value: &'a [u8],
) -> Result<Container<'a>, Damage> {
    if flavor == Flavor::Numbers {
        let chunk = sound_numbers(Some(entry), value)?;
        ensure(has_no_stray_numbers(chunk), Damage("an id that is no member has a number"))?;
        return Ok(chunk.container);
    }
    let (container, shape) = (entry.container(flavor, value)?, entry.shape(flavor));
    check_order(container)?;
    ensure(shape.kind() == Kind::Inline || shape_of(container) == shape, WRONG_SHAPE)?;
    Ok(container)
}

/// The chunk of a number key's entry, if its members are as the entry records.
#[inline]
pub(super) fn sound_numbers<'a>(
    entry: Option<&'a Entry>,
    value: &'a [u8],
) -> Result<NumberChunk<'a>, Damage> {
    let Some(entry) = entry else { return Ok(NumberChunk::EMPTY) };
    let chunk = entry.numbers(value)?;
    check_order(chunk.container)?;
    ensure(chunk.container.count() == entry.count().into(), WRONG_SHAPE).map(|()| chunk)
}

#[inline]
fn check_order(container: Container) -> Result<(), Damage> {
    ensure(!matches!(container, Container::Array(members) if !ascends(members)), UNSORTED_ARRAY)
}

/// Packing reads the numbers of a dense chunk without its members, and so relies on the zeros.
fn has_no_stray_numbers(chunk: NumberChunk) -> bool {
    let gaps = || chunk.container.as_bytes().iter().map(|byte| !byte).collect::<Vec<_>>();
    !chunk.by_position || plain::ones(&gaps()).all(|gap| chunk.numbers.get(gap as usize) == Some(0))
}

impl Sparse<'_> {
    /// Checks the whole value at once.
    pub fn verify(&self) -> Result<(), Damage> {
        Verifier::default().advance(*self, usize::MAX).map(drop)
    }

    /// Finds any damage that would stop the value from being copied.
    pub(super) fn check_containers(&self) -> Result<(), Damage> {
        self.slots().try_for_each(|slot| match self.flavor() {
            Flavor::Bitmap => slot.map(drop),
            Flavor::Numbers => sound_numbers(Some(slot?.entry), self.bytes).map(drop),
        })
    }

    pub fn work_to_verify(&self) -> u64 {
        self.containers() * cost::VERIFIED_CONTAINER
            + self.payload_len() as u64 * cost::VERIFIED_BYTE
    }
}
