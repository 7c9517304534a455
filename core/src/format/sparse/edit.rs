//! Changes one container of a sparse value in place.

use zerocopy::IntoBytes;
use zerocopy::little_endian::U16;

use super::directory::{Place, insert_bytes, prefetch_all};
use super::encode::{Draft, encode, shape_of};
use super::entry::{Entry, Flavor, WRONG_SHAPE};
use super::renumber::{self, Setting};
use super::shape::{Kind, Shape};
use super::space::Space;
use super::verify::sound_numbers;
use crate::Damage;
use crate::format::buffer::Buffer;
use crate::format::container::{Container, members_from};
use crate::format::plain;
use crate::format::signature::checksum;
use crate::kernels::Op;
use crate::span::{CHUNK_IDS, Span, chunk_of};

/// The header in the buffer is stale until [`Editor::finish`]. Ids can be cleared in any value, but
/// are set only in a bitmap, and numbers only in a number key.
pub struct Editor<'b, B> {
    space: Space<'b, B>,
    /// Where a container is worked out, and then encoded.
    draft: Draft,
    contents: Vec<u8>,
}

impl<'b, B: Buffer> Editor<'b, B> {
    #[inline]
    pub fn open(buffer: &'b mut B) -> Result<Self, Damage> {
        Ok(Self { space: Space::open(buffer)?, draft: Draft::default(), contents: Vec::new() })
    }

    #[inline]
    pub fn finish(self) {
        self.space.finish();
    }

    /// Makes the plain length reach `id`, and tells whether it grew.
    pub fn reach(&mut self, id: u64) -> bool {
        let grows = id / 8 >= self.space.header.length.get();
        if grows {
            self.space.header.length.set(id / 8 + 1);
        }
        grows
    }

    /// Sets or clears one id of a bitmap, and tells whether that changed it.
    pub fn set(&mut self, id: u64, on: bool) -> Result<bool, Damage> {
        let changed = self.set_one(id, on)?;
        if changed {
            self.space.header.restamp(id);
        }
        Ok(changed)
    }

    #[inline]
    fn set_one(&mut self, id: u64, on: bool) -> Result<bool, Damage> {
        let (place, position) = (self.space.locate(chunk_of(id))?, id % CHUNK_IDS);
        let only = [U16::new(position as u16)];
        let Some(entry) = place.entry else {
            if on {
                self.space.store(place, Shape::of_members(1, 1), only.as_bytes())?;
            }
            return Ok(on);
        };
        let container = entry.container(Flavor::Bitmap, self.space.buffer.bytes())?;
        let (index, [before, member, after]) = neighbourhood(container, position);
        if member == on {
            return Ok(false);
        }
        let (old, neighbours) = (entry.shape(Flavor::Bitmap), u32::from(before) + u32::from(after));
        let shape = if on {
            Shape::of_members(old.count + 1, (old.runs + 1).saturating_sub(neighbours))
        } else {
            Shape::of_members(old.count - 1, (old.runs + neighbours).saturating_sub(1))
        };
        match (old.kind(), shape.kind()) {
            (Kind::Array, Kind::Array) if on => {
                insert_bytes(self.space.reshape(place, shape)?, index * 2, only.as_bytes());
            }
            (Kind::Array, Kind::Array) => {
                self.space.reshape(place, shape)?.copy_within(index * 2 + 2.., index * 2);
            }
            (Kind::Bitset, Kind::Bitset) if u64::from(shape.count) < CHUNK_IDS => {
                self.space.reshape(place, shape)?[position as usize / 8] ^= plain::mask(position);
            }
            _ => return self.rewrite(place, Container::Array(&only), on).map(|_| true),
        }
        Ok(true)
    }

    /// Sets or clears `changes` in one chunk, and returns how many ids that changed.
    pub fn change(&mut self, chunk: u64, changes: Container, on: bool) -> Result<u64, Damage> {
        // Moving half an array a few times is cheaper than decoding it once.
        const FEW: u64 = 8;
        if changes.count() <= FEW && self.space.header.flavor() == Flavor::Bitmap {
            let base = Span::of_chunk(chunk).first;
            let mut ids = changes.runs().flat_map(|run| base + run.first..=base + run.last);
            return ids.try_fold(0, |changed, id| Ok(changed + u64::from(self.set(id, on)?)));
        }
        let changed = self.change_many(chunk, changes, on)?;
        if changed > 0 {
            self.space.header.restamp(chunk ^ u64::from(checksum(changes.as_bytes())));
        }
        Ok(changed)
    }

    fn change_many(&mut self, chunk: u64, changes: Container, on: bool) -> Result<u64, Damage> {
        let (place, flavor) = (self.space.locate(chunk)?, self.space.header.flavor());
        let is_bitset = |old: &_| Entry::shape(old, flavor).kind() == Kind::Bitset;
        if let Some(old) = place.entry.filter(|old| flavor == Flavor::Bitmap && is_bitset(old)) {
            if !changes.alters(old.contents(flavor, self.space.buffer.bytes())?, on) {
                return Ok(0);
            }
            let bits = &mut self.space.buffer.bytes_mut()[old.block(flavor).used()];
            changes.paint(Op::setting(on), bits, 0);
            let shape = shape_of(Container::Bitset(bits));
            if shape.kind() == Kind::Bitset {
                self.space.reshape(place, shape)?;
                return Ok(shape.count.abs_diff(old.count()).into());
            }
        }
        self.rewrite(place, changes, on)
    }

    fn rewrite(&mut self, place: Place, changes: Container, on: bool) -> Result<u64, Damage> {
        let (value, old) = (self.space.buffer.bytes(), place.entry.as_ref());
        let count = old.map_or(0, Entry::count);
        self.contents.clear();
        let shape = if self.space.header.flavor() == Flavor::Bitmap {
            let old =
                old.map_or(Ok(Container::EMPTY), |old| old.container(Flavor::Bitmap, value))?;
            encode(self.draft.changed(old, changes, on), &mut self.contents)
        } else {
            assert!(!on, "a member of a number key needs a number");
            let old = sound_numbers(old, value)?;
            renumber::without(old, changes, &mut self.draft, &mut self.contents)
        };
        if shape.count != count {
            self.space.store(place, shape, &self.contents)?;
        }
        Ok(shape.count.abs_diff(count).into())
    }

    /// Makes `settings`, which were planned for one chunk of this value.
    #[inline]
    pub(super) fn set_numbers(&mut self, settings: &[Setting]) -> Result<(), Damage> {
        let place = self.space.locate(chunk_of(settings[0].id))?;
        let old = place.entry.map(|entry| entry.shape(Flavor::Numbers)).unwrap_or_default();
        // Blocks of a forged value may overlap, so that one change alters what the next one finds.
        if !renumber::are_possible(old, settings) {
            return Err(WRONG_SHAPE);
        }
        let new = renumber::shape_after(old, settings);
        for Setting { id, number, .. } in settings {
            self.space.header.restamp(id ^ number.rotate_left(24) as u64);
        }
        if renumber::fits_in_place(old, new, settings) {
            if let Some(entry) = place.entry {
                entry.numbers(self.space.buffer.bytes())?;
            }
            renumber::set_in_place(self.space.reshape(place, new)?, new, settings);
            return Ok(());
        }
        self.contents.clear();
        let old = sound_numbers(place.entry.as_ref(), self.space.buffer.bytes())?;
        renumber::with_settings(old, settings, new, &mut self.contents);
        self.space.store(place, new, &self.contents)
    }
}

/// Whether the position before `position`, itself and the one after are members; and for an
/// array, the index where it belongs.
fn neighbourhood(container: Container, position: u64) -> (usize, [bool; 3]) {
    let Container::Array(members) = container else {
        let before = position > 0 && container.contains(position - 1);
        return (0, [before, container.contains(position), container.contains(position + 1)]);
    };
    prefetch_all(members.as_bytes());
    let index = members.len() - members_from(members, position).len();
    let holds = |at: usize, wanted| members.get(at).is_some_and(|m| u64::from(m.get()) == wanted);
    let member = holds(index, position);
    let before = holds(index.wrapping_sub(1), position.wrapping_sub(1));
    (index, [before, member, holds(index + usize::from(member), position + 1)])
}
