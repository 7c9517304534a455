//! Turns Redis's order of bits into Roaring's, which starts from each byte's lowest, and back.

use fearless_simd::{dispatch, prelude::*, u8x64};

use super::level::Kernels;

impl Kernels {
    /// Appends `bytes`, each with its bits reversed.
    pub fn mirror(self, bytes: &[u8], out: &mut Vec<u8>) {
        let start = out.len();
        out.extend_from_slice(bytes);
        dispatch!(self.simd, simd => mirror(simd, &mut out[start..]));
    }
}

#[inline(always)]
fn mirror<S: Simd>(simd: S, bytes: &mut [u8]) {
    let (lines, tail) = bytes.as_chunks_mut();
    for line in lines {
        u8x64::load_array_ref(simd, line).reverse_bits().store_array(line);
    }
    tail.iter_mut().for_each(|byte| *byte = byte.reverse_bits());
}
