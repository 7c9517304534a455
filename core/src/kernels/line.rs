//! One cache line of bits in vector registers.

use fearless_simd::{prelude::*, u8x64, u64x8};

pub const LINE: usize = 64;

/// How many inputs a kernel reads side by side. The hardware prefetcher wants a few long streams:
/// eight read 1.7 times as fast as one, and sixteen are slower again.
pub const STREAMS: usize = 8;

pub(super) type Line<S> = u64x8<S>;

#[inline(always)]
pub(super) fn zeros<S: Simd>(simd: S) -> Line<S> {
    Line::splat(simd, 0)
}

#[inline(always)]
pub(super) fn read<S: Simd>(simd: S, line: &[u8; LINE]) -> Line<S> {
    u8x64::load_array_ref(simd, line).bitcast()
}

#[inline(always)]
pub(super) fn write<S: Simd>(line: &mut [u8; LINE], value: Line<S>) {
    value.to_bytes().store_array(line);
}

/// Reads line number `index` of `bytes`, with zeros past their end.
#[inline(always)]
pub(super) fn load<S: Simd>(simd: S, bytes: &[u8], index: usize) -> Line<S> {
    let (lines, tail) = bytes.as_chunks();
    match lines.get(index) {
        Some(line) => read(simd, line),
        None if index > lines.len() => zeros(simd),
        None => read(simd, &padded(tail)),
    }
}

#[cold]
pub(super) fn padded(tail: &[u8]) -> [u8; LINE] {
    let mut line = [0; LINE];
    line[..tail.len()].copy_from_slice(tail);
    line
}

/// The first `count` lines of `bytes`.
#[inline(always)]
pub(super) fn lines(bytes: &[u8], count: usize) -> &[[u8; LINE]] {
    &bytes.as_chunks().0[..count]
}

#[inline(always)]
pub(super) fn lines_mut(bytes: &mut [u8]) -> &mut [[u8; LINE]] {
    let (lines, tail) = bytes.as_chunks_mut();
    debug_assert!(tail.is_empty(), "outputs are whole lines");
    lines
}

#[inline(always)]
pub(super) fn any<S: Simd>(line: Line<S>) -> bool {
    line.reduce_max() != 0
}
