//! Turns containers into bits.

use zerocopy::IntoBytes;
use zerocopy::little_endian::U16;

use super::container::{Container, Run, members_from, runs_from};
use super::plain;
use crate::kernels::{Kernels, Op, prefetch};
use crate::span::{CHUNK_BYTES, Span};

impl Container<'_> {
    /// Sets in `out` the bit of each member of `containers`. With many arrays, that is much faster
    /// than painting each.
    pub fn paint_union(containers: &[Container], out: &mut [u8]) {
        let arrays = containers.iter().filter_map(|container| match container {
            Container::Array(members) => Some(*members),
            _ => None,
        });
        let (kernels, listed) = (Kernels::active(), arrays.clone().map(<[_]>::len).sum::<usize>());
        let chunk = out.first_chunk_mut().filter(|_| listed >= kernels.worth_a_table());
        let arrays_are_done = chunk.map(|chunk| kernels.set_listed(chunk, arrays)).is_some();
        for container in containers {
            if !(arrays_are_done && matches!(container, Container::Array(_))) {
                container.paint(Op::Or, out, 0);
            }
        }
    }

    /// Applies `op` with a one to the bit of each member. `out` stands for the positions from
    /// byte `skipped` on; members outside it are left out.
    pub fn paint(self, op: Op, out: &mut [u8], skipped: usize) {
        // A constant `op` in each call keeps the choice out of the loop.
        match op {
            Op::Or => self.paint_with(Op::Or, out, skipped),
            Op::Xor => self.paint_with(Op::Xor, out, skipped),
            Op::AndNot => self.paint_with(Op::AndNot, out, skipped),
            Op::And => unreachable!("an intersection also changes the bits of non-members"),
        }
    }

    #[inline(always)]
    fn paint_with(self, op: Op, out: &mut [u8], skipped: usize) {
        let origin = skipped as u64 * 8;
        match self {
            Self::Array(members) if skipped == 0 && out.len() >= CHUNK_BYTES => {
                paint_array(op, members, out.first_chunk_mut().expect("a whole chunk"));
            }
            Self::Runs(runs) if skipped == 0 && out.len() >= CHUNK_BYTES => {
                paint_runs(op, runs, out.first_chunk_mut().expect("a whole chunk"));
            }
            Self::Array(members) => {
                for member in members_from(members, origin) {
                    let position = u64::from(member.get());
                    let at = (position as usize / 8).wrapping_sub(skipped);
                    let Some(byte) = out.get_mut(at) else { break };
                    *byte = op.apply(*byte, plain::mask(position));
                }
            }
            Self::Runs(runs) => {
                let Some(window) = Span::of_bytes(out.len() as u64) else { return };
                for run in runs_from(runs, origin) {
                    let Span { first, last } = run.span();
                    let moved = Span { first: first.saturating_sub(origin), last: last - origin };
                    let Some(visible) = moved.intersect(window) else { break };
                    plain::paint(out, op, visible);
                }
            }
            Self::Bitset(bytes) => {
                for (byte, &bits) in out.iter_mut().zip(bytes.get(skipped..).unwrap_or_default()) {
                    *byte = op.apply(*byte, bits);
                }
            }
        }
    }
}

/// Neighbouring members often share a byte, so each write would wait for the one before. Taking
/// members from the array's four quarters in turn keeps four writes in flight.
#[inline(always)]
fn paint_array(op: Op, members: &[U16], out: &mut [u8; CHUNK_BYTES]) {
    let mut paint = |member: &U16| {
        let byte = &mut out[usize::from(member.get()) / 8];
        *byte = op.apply(*byte, plain::mask(member.get().into()));
    };
    let (quarter, bytes) = (members.len() / 4, members.as_bytes());
    let [a, b, c, d] = std::array::from_fn(|part| &members[part * quarter..][..quarter]);
    for index in 0..quarter {
        // The key's next container most likely follows this one.
        prefetch(bytes, bytes.len() + index * 8);
        [&a[index], &b[index], &c[index], &d[index]].into_iter().for_each(&mut paint);
    }
    members[4 * quarter..].iter().for_each(paint);
}

/// Whether a run crosses into the next word is too random to branch on, so both ends are painted
/// either way.
#[inline(always)]
fn paint_runs(op: Op, runs: &[Run], out: &mut [u8; CHUNK_BYTES]) {
    let words: &mut [[u8; 8]] = out.as_chunks_mut().0;
    let paint = |word: &mut [u8; 8], bits: u64| {
        *word = op.apply(u64::from_ne_bytes(*word), bits.to_be()).to_ne_bytes();
    };
    for Span { first, last } in runs.iter().map(|run| run.span()) {
        let (first_word, last_word) = (first as usize / 64, last as usize / 64);
        let (head, tail) = (u64::MAX >> (first % 64), u64::MAX << (63 - last % 64));
        let crosses = u64::from(first_word != last_word).wrapping_neg();
        paint(&mut words[first_word], head & (tail | crosses));
        paint(&mut words[last_word], tail & crosses);
        if last_word > first_word + 1 {
            words[first_word + 1..last_word].iter_mut().for_each(|word| paint(word, u64::MAX));
        }
    }
}
