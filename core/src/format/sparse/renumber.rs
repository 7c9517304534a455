//! Works out the next contents of one chunk of a number key.
//!
//! The numbers between two changes are copied as they are, so a few changes to a large chunk take
//! about as long as copying it. The old chunk must be sound.

use super::encode::{Draft, write_members};
use super::shape::{Kind, Shape};
use crate::format::container::Container;
use crate::format::numbers::{NumberChunk, put, width_of};
use crate::format::plain;
use crate::span::{CHUNK_BYTES, CHUNK_IDS};

/// The number that an id is to have.
#[derive(Clone, Copy, Debug)]
pub struct Setting {
    pub id: u64,
    pub number: i64,
    /// Where its number is in the old chunk, or would go.
    pub index: u32,
    pub is_new: bool,
}

impl Setting {
    pub fn position(&self) -> u16 {
        self.id as u16
    }
}

/// The shape of a chunk after `settings`. Its numbers never get narrower, since only reading them
/// all could tell that they may.
#[inline]
pub fn shape_after(old: Shape, settings: &[Setting]) -> Shape {
    let added = settings.iter().filter(|setting| setting.is_new).count() as u32;
    let widths = settings.iter().map(|setting| width_of(setting.number));
    Shape::of_numbers(old.count + added, widths.fold(old.width.unwrap_or(0), u8::max))
}

/// Whether `settings` could have been found in a chunk of this shape. If not, it is damaged.
#[inline]
pub fn are_possible(old: Shape, settings: &[Setting]) -> bool {
    let added = settings.iter().filter(|setting| setting.is_new).count() as u64;
    let numbers = if old.is_by_position() { CHUNK_IDS as u32 } else { old.count };
    // Indexes ascend, so only the last can be too high.
    let end = settings
        .last()
        .map_or(0, |last| last.index + u32::from(!last.is_new || old.is_by_position()));
    end <= numbers && u64::from(old.count) + added <= CHUNK_IDS
}

/// Whether `settings` can be made in the old payload, which then need not be read whole.
#[inline]
pub fn fits_in_place(old: Shape, new: Shape, settings: &[Setting]) -> bool {
    let form = |shape: Shape| (shape.kind(), shape.width, shape.is_by_position());
    let moves_none = new.count == old.count || new.is_by_position();
    form(old) == form(new) && new.kind() != Kind::Inline && (moves_none || settings.len() == 1)
}

/// Makes `settings` in a payload that has grown to the shape `new`.
#[inline]
pub fn set_in_place(payload: &mut [u8], new: Shape, settings: &[Setting]) {
    let (start, width) = (new.members_len(), new.width.unwrap_or(0));
    for setting in settings {
        let (index, each) = (setting.index as usize, usize::from(width));
        let (at, position) = (start + index * each, setting.position());
        if setting.is_new && new.kind() == Kind::Array {
            // The later numbers move up past a new position and a new number. The later positions
            // and the earlier numbers move up past the position alone.
            payload.copy_within(at - 2..payload.len() - 2 - each, at + each);
            payload.copy_within(index * 2..at - 2, index * 2 + 2);
            payload[index * 2..][..2].copy_from_slice(&position.to_le_bytes());
        } else if setting.is_new {
            payload[usize::from(position / 8)] |= plain::mask(position.into());
            if !new.is_by_position() {
                payload.copy_within(at..payload.len() - each, at + each);
            }
        }
        put(&mut payload[start..], width, index, setting.number);
    }
}

/// Appends the contents of `old` after `settings`, which give it the shape `new`.
pub fn with_settings(old: NumberChunk, settings: &[Setting], new: Shape, out: &mut Vec<u8>) {
    let (start, width) = (out.len(), new.width.unwrap_or(0));
    let additions = settings.iter().filter(|setting| setting.is_new);
    if new.kind() == Kind::Bitset {
        write_members(old.container, new, out);
        for position in additions.map(|setting| u64::from(setting.position())) {
            out[start + position as usize / 8] |= plain::mask(position);
        }
    } else {
        let (members, mut copied) = (old.container.as_bytes(), 0);
        for setting in additions {
            out.extend_from_slice(&members[copied..setting.index as usize * 2]);
            out.extend_from_slice(&setting.position().to_le_bytes());
            copied = setting.index as usize * 2;
        }
        out.extend_from_slice(&members[copied..]);
    }
    out.resize(start + new.contents_len(), 0);
    let numbers = &mut out[start + new.members_len()..];

    if new.is_by_position() {
        if old.by_position {
            old.numbers.copy_to(0..CHUNK_IDS as usize, width, numbers);
        } else {
            old.for_each(|position, number| put(numbers, width, position.into(), number));
        }
        for setting in settings {
            put(numbers, width, setting.position().into(), setting.number);
        }
    } else if width > 0 {
        let (each, mut from, mut to) = (usize::from(width), 0, 0);
        for setting in settings {
            let index = setting.index as usize;
            old.numbers.copy_to(from..index, width, &mut numbers[to * each..]);
            to += index - from;
            put(numbers, width, to, setting.number);
            (from, to) = (index + usize::from(!setting.is_new), to + 1);
        }
        old.numbers.copy_to(from..from + new.count as usize - to, width, &mut numbers[to * each..]);
    }
}

/// Appends the contents of `old` without the members in `holes`, and returns their shape.
pub fn without(old: NumberChunk, holes: Container, draft: &mut Draft, out: &mut Vec<u8>) -> Shape {
    let kept = draft.changed(old.container, holes, false);
    let (start, width) = (out.len(), old.numbers.width());
    let (new, each) = (Shape::of_numbers(kept.count() as u32, width), usize::from(width));
    write_members(kept, new, out);
    let bytes = old.numbers.as_bytes();
    if new.is_by_position() {
        out.extend_from_slice(bytes);
        for hole in holes.runs() {
            let numbers = &mut out[start + CHUNK_BYTES..];
            numbers[hole.first as usize * each..(hole.last as usize + 1) * each].fill(0);
        }
    } else if old.by_position {
        kept.for_each(|position| out.extend_from_slice(&bytes[position as usize * each..][..each]));
    } else {
        let (mut finder, mut from) = (old.finder(), 0);
        for hole in holes.runs() {
            out.extend_from_slice(&bytes[from * each..finder.find(hole.first).0 * each]);
            from = finder.find(hole.last + 1).0;
        }
        out.extend_from_slice(&bytes[from * each..]);
    }
    new
}

/// Whether a narrower width would hold all the numbers of `chunk`, which has `count` members.
pub fn is_too_wide(chunk: NumberChunk, count: u32) -> bool {
    let width = chunk.numbers.width();
    let mut numbers = (0..).map_while(|index| chunk.numbers.get(index));
    match width {
        0 => false,
        // The positions without a member hold 0, so the ones are counted.
        1 => numbers.take_while(|&n| n == 1 || n == 0).sum::<i64>() == count.into(),
        _ => numbers.all(|number| width_of(number) < width),
    }
}
