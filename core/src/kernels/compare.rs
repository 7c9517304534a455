//! Compares packed fields, giving one bit per field.

use fearless_simd::{dispatch, prelude::*, u8x64, u16x32, u32x16};

use super::Kernels;
use super::line::{LINE, lines_mut, load, write};
use crate::plain;

impl Kernels {
    /// Whether [`Kernels::compare`] takes fields of this width a vector at a time.
    pub fn is_vector_width(width: u32) -> bool {
        matches!(width, 1 | 2 | 4 | 8 | 16 | 32)
    }

    /// Sets bit `n` of `out`, which has any length, if `(field n - low) mod 2^width <= extent`.
    /// Every comparison, signed or not, is such an interval around the circle.
    pub fn compare(self, out: &mut [u8], fields: &[u8], width: u32, low: u64, extent: u64) {
        let whole = if Self::is_vector_width(width) { out.len() / LINE * LINE } else { 0 };
        let (lines, rest) = out.split_at_mut(whole);
        if whole > 0 {
            dispatch!(self.simd, simd => compare(simd, lines, fields, width, low, extent));
        }
        let mask = u64::MAX >> (64 - width);
        for (byte, first) in rest.iter_mut().zip((whole as u64 * 8..).step_by(8)) {
            *byte = (first..first + 8).fold(0, |bits, field| {
                let value = plain::read_field(fields, field * u64::from(width), width);
                bits << 1 | u8::from(value.wrapping_sub(low) & mask <= extent)
            });
        }
    }
}

#[inline(always)]
fn compare<S: Simd>(simd: S, out: &mut [u8], fields: &[u8], width: u32, low: u64, extent: u64) {
    // Fields narrower than a byte are compared in its top bits, where they wrap as a byte does.
    let shift = 8u32.saturating_sub(width);
    let (low8, extent8) = ((low << shift) as u8, (extent << shift) as u8 | ((1 << shift) - 1));
    let low8 = u8x64::splat(simd, low8);
    let top = u8x64::splat(simd, 0xff << shift);
    macro_rules! matches_of {
        ($bytes:expr) => {
            (($bytes & top) - low8).simd_le(extent8).to_bitmask().to_le_bytes()
        };
    }
    match width {
        1 => {
            let spread =
                |value: u64| u64::from(value.wrapping_sub(low) & 1 <= extent).wrapping_neg();
            for (index, line) in lines_mut(out).iter_mut().enumerate() {
                let bits = load(simd, fields, index);
                write(line, (bits & spread(1)) | (!bits & spread(0)));
            }
            return;
        }
        2 => {
            for (index, masks) in out.as_chunks_mut().0.as_chunks_mut().0.iter_mut().enumerate() {
                let bytes = load(simd, fields, index).to_bytes();
                let (front, back) = bytes.interleave(bytes << 4);
                let ((a, b), (c, d)) = (front.interleave(front << 2), back.interleave(back << 2));
                *masks = [matches_of!(a), matches_of!(b), matches_of!(c), matches_of!(d)];
            }
        }
        4 => {
            for (index, masks) in out.as_chunks_mut().0.as_chunks_mut().0.iter_mut().enumerate() {
                let bytes = load(simd, fields, index).to_bytes();
                let (front, back) = bytes.interleave(bytes << 4);
                *masks = [matches_of!(front), matches_of!(back)];
            }
        }
        8 => {
            for (index, mask) in out.as_chunks_mut().0.iter_mut().enumerate() {
                *mask = matches_of!(load(simd, fields, index).to_bytes());
            }
        }
        16 => {
            for (index, mask) in out.as_chunks_mut().0.iter_mut().enumerate() {
                let values = load(simd, fields, index).bitcast::<u16x32<S>>().swap_bytes();
                let matches = (values - low as u16).simd_le(extent as u16);
                *mask = (matches.to_bitmask() as u32).to_le_bytes();
            }
        }
        _ => {
            for (index, mask) in out.as_chunks_mut().0.iter_mut().enumerate() {
                let values = load(simd, fields, index).bitcast::<u32x16<S>>().swap_bytes();
                let matches = (values - low as u32).simd_le(extent as u32);
                *mask = (matches.to_bitmask() as u16).to_le_bytes();
            }
        }
    }
    // A mask has its first lane in the lowest bit; Redis has it in the highest.
    for line in lines_mut(out) {
        u8x64::load_array_ref(simd, line).reverse_bits().store_array(line);
    }
}
