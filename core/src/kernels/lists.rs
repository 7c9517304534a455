//! Ascending lists of 16-bit positions: making them from bits, and looking one up in another.

use fearless_simd::{dispatch, prelude::*, u16x32};
use zerocopy::IntoBytes;
use zerocopy::little_endian::U16;

use super::level::Kernels;
use super::line::{LINE, Line, load, read};

const LISTED_AT_ONCE: usize = 4;
const PER_LINE: usize = LINE / 2;

impl Kernels {
    /// Appends the positions of the `count` bits set in a chunk, as little-endian numbers.
    pub fn list(self, chunk: &[u8], count: usize, out: &mut Vec<u8>) {
        let start = out.len();
        out.resize(start + (count + LISTED_AT_ONCE) * 2, 0);
        dispatch!(self.simd, simd => list(simd, chunk, out[start..].as_chunks_mut().0));
        out.truncate(start + count * 2);
    }

    /// The `members` that are in `other`, or else those that are not. `other` is not empty.
    pub fn sift(self, members: &[U16], other: &[U16], inside: bool) -> Vec<U16> {
        let mut kept = members.to_vec();
        let len = dispatch!(self.simd, simd => sift(simd, members, other, inside, &mut kept));
        kept.truncate(len);
        kept
    }
}

/// Writes `LISTED_AT_ONCE` positions at a time even if a word has fewer, since a branch for each
/// would be mispredicted. The next word overwrites the surplus, and `out` has room for that of the
/// last.
#[inline(always)]
fn list<S: Simd>(simd: S, chunk: &[u8], out: &mut [[u8; 2]]) {
    let mut listed = 0;
    for index in 0..chunk.len().div_ceil(LINE) {
        let line = load(simd, chunk, index).to_bytes().reverse_bits().bitcast::<Line<S>>();
        for (mut word, first) in line.to_array().into_iter().zip((index * 512..).step_by(64)) {
            let end = listed + word.count_ones() as usize;
            loop {
                for place in &mut out[listed..][..LISTED_AT_ONCE] {
                    *place = ((first + word.trailing_zeros() as usize) as u16).to_le_bytes();
                    word &= word.wrapping_sub(1);
                }
                listed += LISTED_AT_ONCE;
                if listed >= end {
                    break;
                }
            }
            listed = end;
        }
    }
}

/// Compares each member with the one line of `other` that could hold it.
#[inline(always)]
fn sift<S: Simd>(simd: S, members: &[U16], other: &[U16], inside: bool, kept: &mut [U16]) -> usize {
    let (whole, rest) = other.as_chunks::<PER_LINE>();
    let mut padded = [other[other.len() - 1]; PER_LINE];
    padded[..rest.len()].copy_from_slice(rest);
    let (mut lines, mut len) = (whole.iter(), 0);
    let mut line = lines.next().unwrap_or(&padded);
    for &member in members {
        while line[PER_LINE - 1].get() < member.get() && !std::ptr::eq(line, &padded) {
            line = lines.next().unwrap_or(&padded);
        }
        let lanes = read(simd, line.as_bytes().first_chunk().expect("a whole line"));
        let is_in = lanes.bitcast::<u16x32<S>>().simd_eq(member.get()).any_true();
        kept[len] = member;
        len += usize::from(is_in == inside);
    }
    len
}
