//! The layers that a filter took over from RedisBloom. They are probed as RedisBloom probes them,
//! and never written again.
//!
//! ```text
//! header   summary    entries          zeros        layer 0   layer 1   ...   bitmill's own layers
//! 55       16 bytes   32 bytes each    to a block   blocks    blocks
//! ```
//!
//! A layer's bytes are cut into pieces of 62, and each piece gets a checksum, like any other block.

use std::ops::Range;

use murmur2::{murmur2, murmur64a};
use zerocopy::little_endian::{F64, U16, U32, U64};
use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

use super::block::{BLOCK_BITS, BLOCK_BYTES};
use super::burst::{BURST, Findings, Subset, for_each};
use super::header::HEADER_LEN;
use super::parameters::MAX_LAYERS;
use super::probe::Item;
use crate::Damage;
use crate::format::signature::checksum;
use crate::kernels::LINE;

/// RedisBloom takes a probe for each halving of the error rate, and a double has no more halvings.
const MAX_PROBES: u32 = 1075;
/// No layer that fits in a string comes near this, and below it no sum or product overflows.
const MAX_CAPACITY: u64 = 1 << 40;

#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
struct AdoptedSummary {
    /// It covers the rest of the summary, and the entries.
    checksum: U32,
    layers: U16,
    /// Filters that RedisBloom 1.0 created hash to 32 bits, and later ones to 64.
    hash_bits: U16,
    /// The error rate of the whole filter: these layers, and all that bitmill adds.
    ceiling: F64,
}

#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub struct AdoptedLayer {
    /// How many bytes the layer has in a dump.
    pub len: U32,
    pub probes: U32,
    /// How many of its bits are used. A hash is taken modulo this.
    pub bits: U64,
    pub capacity: U64,
    pub items: U64,
}

impl AdoptedLayer {
    pub fn is_possible(&self) -> bool {
        (1..=u64::from(self.len.get()) * 8).contains(&self.bits.get())
            && (1..=MAX_PROBES).contains(&self.probes.get())
            && (1..=MAX_CAPACITY).contains(&self.capacity.get())
            && self.items.get() <= self.bits.get()
    }

    /// How many bytes its blocks take.
    fn stored_len(&self) -> usize {
        (self.len.get() as usize).div_ceil(BLOCK_BYTES) * LINE
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Adopted<'a> {
    pub ceiling: f64,
    pub hash_bits: u16,
    /// The oldest comes first, and there is at least one.
    pub layers: &'a [AdoptedLayer],
}

impl<'a> Adopted<'a> {
    /// Checks the summary and the entries of a value that has a sound header.
    pub fn open(value: &'a [u8]) -> Result<Self, Damage> {
        let open = || {
            let (summary, rest) = AdoptedSummary::ref_from_prefix(&value[HEADER_LEN..]).ok()?;
            let count = usize::from(summary.layers.get());
            let (layers, _) = <[AdoptedLayer]>::ref_from_prefix_with_elems(rest, count).ok()?;
            let (ceiling, hash_bits) = (summary.ceiling.get(), summary.hash_bits.get());
            let adopted = Self { ceiling, hash_bits, layers };
            let is_sound = checksum(&value[adopted.checked_bytes()]) == summary.checksum.get()
                && (1..=MAX_LAYERS).contains(&count)
                && matches!(hash_bits, 32 | 64)
                && (0.0..=1.0).contains(&ceiling)
                && layers.iter().all(AdoptedLayer::is_possible)
                && adopted.end() <= value.len();
            is_sound.then_some(adopted)
        };
        open().ok_or(Damage("its table of adopted sub-filters was altered"))
    }

    /// Writes the summary and the entries.
    pub fn write(&self, value: &mut [u8]) {
        let summary = AdoptedSummary {
            checksum: 0.into(),
            layers: (self.layers.len() as u16).into(),
            hash_bits: self.hash_bits.into(),
            ceiling: self.ceiling.into(),
        };
        let checked = self.checked_bytes();
        value[HEADER_LEN..checked.end]
            .copy_from_slice(&[summary.as_bytes(), self.layers.as_bytes()].concat());
        let sum = checksum(&value[checked.clone()]);
        value[HEADER_LEN..checked.start].copy_from_slice(&sum.to_le_bytes());
    }

    fn checked_bytes(&self) -> Range<usize> {
        HEADER_LEN + size_of::<U32>()
            ..HEADER_LEN + size_of::<AdoptedSummary>() + size_of_val(self.layers)
    }

    /// Where the first layer's blocks begin in the value.
    fn start(&self) -> usize {
        HEADER_LEN + (size_of::<AdoptedSummary>() + size_of_val(self.layers)).next_multiple_of(LINE)
    }

    /// Where the last layer's blocks end.
    pub fn end(&self) -> usize {
        self.start() + self.layers.iter().map(AdoptedLayer::stored_len).sum::<usize>()
    }

    /// Each layer, and where its blocks are in the value.
    pub fn placed(&self) -> impl Iterator<Item = (&'a AdoptedLayer, Range<usize>)> + use<'a> {
        self.layers.iter().scan(self.start(), |next, layer| {
            let start = std::mem::replace(next, *next + layer.stored_len());
            Some((layer, start..*next))
        })
    }

    pub fn items(&self) -> u64 {
        self.layers.iter().map(|layer| layer.items.get()).sum()
    }

    pub fn capacity(&self) -> u64 {
        self.layers.iter().map(|layer| layer.capacity.get()).sum()
    }

    /// How many more items RedisBloom would have taken before it grew.
    pub fn unused_capacity(&self) -> u64 {
        self.capacity().saturating_sub(self.items())
    }

    /// The most bits that looking up one item can test.
    pub fn probes(&self) -> u64 {
        self.layers.iter().map(|layer| u64::from(layer.probes.get())).sum()
    }

    /// Probe `i` of an item is bit `first + i × step`. The first hash is the second one's seed.
    fn first_and_step(&self, item: &[u8]) -> (u64, u64) {
        if self.hash_bits == 64 {
            let first = murmur64a(item, 0xc6a4_a793_5bd1_e995);
            (first, murmur64a(item, first))
        } else {
            let first = murmur2(item, 0x9747_b28c);
            (first.into(), murmur2(item, first).into())
        }
    }

    /// Looks for the `wanted` items of a burst, unless `findings` has decided them.
    pub fn search(&self, value: &[u8], burst: &[Item], wanted: Subset, findings: &mut Findings) {
        let mut hashes = [(0, 0); BURST];
        for_each(findings.undecided(wanted), |item| {
            hashes[item] = self.first_and_step(burst[item].bytes);
        });
        for (layer, blocks) in self.placed() {
            let mut candidates = findings.undecided(wanted);
            for probe in 0..u64::from(layer.probes.get()) {
                if candidates == 0 {
                    break;
                }
                let bit_of = |item: usize| {
                    let (first, step) = hashes[item];
                    first.wrapping_add(probe.wrapping_mul(step)) % layer.bits.get()
                };
                candidates = findings.sift(
                    value,
                    candidates,
                    |item| blocks.start + (bit_of(item) / BLOCK_BITS) as usize * LINE,
                    |item, block| {
                        // Here the first bit of a byte is its lowest.
                        let position = (bit_of(item) % BLOCK_BITS) as usize;
                        block[position / 8] >> (position % 8) & 1 == 1
                    },
                );
            }
            findings.present |= candidates;
        }
    }
}
