//! Compares packed fields, giving one bit per field.

use fearless_simd::{dispatch, prelude::*, u8x64, u16x32, u32x16};

use super::level::Kernels;
use super::line::{LINE, Line, lines_mut, load, write};
use super::unpack::{Packed, Unpacker};
use super::word::read_field;

impl Kernels {
    /// Sets bit `n` of `out`, which has any length, if `(field n - low) mod 2^width <= extent`.
    /// The subtraction wraps, so this one test serves every comparison, signed or not.
    pub fn compare(self, out: &mut [u8], fields: &[u8], width: u32, low: u64, extent: u64) {
        let whole = if matches!(width, 1..=8 | 16 | 32) { out.len() / LINE * LINE } else { 0 };
        let (lines, rest) = out.split_at_mut(whole);
        let later = fields.get(whole * width as usize..).unwrap_or_default();
        if whole > 0 {
            dispatch!(self.simd, simd => compare(simd, lines, fields, width, low, extent));
        }
        if width <= WIDEST_IN_A_WORD {
            dispatch!(self.simd, simd => compare_eights(simd, rest, later, width, low, extent));
            return;
        }
        let mask = u64::MAX >> (64 - width);
        for (byte, first) in rest.iter_mut().zip((0..).step_by(8)) {
            *byte = (first..first + 8).fold(0, |bits, field| {
                let value = read_field(later, field * u64::from(width), width);
                bits << 1 | u8::from(value.wrapping_sub(low) & mask <= extent)
            });
        }
    }
}

/// The widest field that always lies within eight bytes, wherever in a byte it starts.
pub const WIDEST_IN_A_WORD: u32 = 57;

/// Eight fields take `width` bytes. Each is shuffled into a word, and compared where it lands.
#[inline(always)]
fn compare_eights<S: Simd>(
    simd: S,
    out: &mut [u8],
    fields: &[u8],
    width: u32,
    low: u64,
    extent: u64,
) {
    // The last field goes in the first lane, whose bit is the lowest of a mask.
    let start = |lane: usize| (7 - lane) as u32 * width;
    let shuffle = u8x64::from_fn(simd, |at| (start(at / 8) / 8) as u8 + 7 - at as u8 % 8);
    let placed =
        |value: u64| std::array::from_fn(|lane| value << (64 - width) >> (start(lane) % 8));
    let [mask, low, extent] = [placed(u64::MAX), placed(low), placed(extent)];
    let (mask, low, extent) =
        (Line::load_array(simd, mask), Line::load_array(simd, low), Line::load_array(simd, extent));
    for (index, byte) in out.iter_mut().enumerate() {
        let bytes = load(simd, fields.get(index * width as usize..).unwrap_or_default(), 0);
        let words = bytes.to_bytes().swizzle_dyn(shuffle).bitcast::<Line<S>>();
        *byte = ((words - low) & mask).simd_le(extent).to_bitmask() as u8;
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
        3 | 5..=7 => {
            let unpacker =
                Unpacker::<S, false>::of_bytes(simd, Packed { bytes: fields, width, flip: 0 });
            for (index, mask) in out.as_chunks_mut().0.iter_mut().enumerate() {
                let distances = (unpacker.bytes(index) - low as u8) & ((1 << width) - 1);
                *mask = distances.simd_le(extent as u8).to_bitmask().to_le_bytes();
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
