//! Adopts a filter from the chunks of RedisBloom's `BF.SCANDUMP`.
//!
//! The first chunk describes the layers. The others hold the layers' bytes in order, and no chunk
//! spans two layers. The value has its final size and layout from the start, and its header says
//! that it is loading until the last byte has come.

use zerocopy::FromBytes;
use zerocopy::little_endian::{F64, U32, U64};

use super::adopted::{Adopted, AdoptedLayer};
use super::block::{ALTERED_BLOCK, BLOCK_BYTES, FilterBlock, is_sound, seal};
use super::fill::LayerFill;
use super::header::{ADOPTED, FilterHeader, MANIFEST_LEN};
use super::layer::write_table;
use super::parameters::{MAX_ERROR, MAX_EXPANSION, MAX_LAYERS, MIN_ERROR};
use crate::{Limits, Result, refuse};

/// Bits of a dump's options. The two lower ones only decided how large its layers were made.
const HASHES_TO_64_BITS: u32 = 4;
const NON_SCALING: u32 = 8;
const KNOWN_OPTIONS: u32 = 15;

/// New items get at least this share of the error rate, since the adopted layers may already have
/// used up the whole rate.
const LEAST_SHARE: f64 = 1.0 / 64.0;

/// What differs in the first chunk between RedisBloom's releases. Its length tells them apart.
#[derive(Clone, Copy)]
struct Dialect {
    has_expansion: bool,
    has_wide_capacity: bool,
}

impl Dialect {
    /// These are releases up to 2.0, the first ones of 2.2, and all since.
    const ALL: [Self; 3] = [
        Self { has_expansion: false, has_wide_capacity: false },
        Self { has_expansion: true, has_wide_capacity: false },
        Self { has_expansion: true, has_wide_capacity: true },
    ];

    /// The length of what follows the options.
    fn len(self, layers: usize) -> usize {
        4 * usize::from(self.has_expansion) + layers * if self.has_wide_capacity { 53 } else { 49 }
    }
}

/// Takes the next field from the front of `rest`, whose length has been checked.
fn take<T: FromBytes>(rest: &mut &[u8]) -> T {
    let field;
    (field, *rest) = T::read_from_prefix(rest).expect("the length was checked");
    field
}

/// A RedisBloom filter as the first chunk of its dump describes it.
pub struct Description {
    layers: Vec<AdoptedLayer>,
    hash_bits: u16,
    expansion: u16,
    /// The error rate that RedisBloom aims at for the whole filter.
    error: f64,
}

impl Description {
    /// Gives `None` if `chunk` does not have the shape of such a description.
    pub fn parse(chunk: &[u8], limits: &Limits) -> Result<Option<Self>> {
        let Some((mut start, mut rest)) = chunk.split_at_checked(16) else { return Ok(None) };
        let items = take::<U64>(&mut start).get();
        let count = take::<U32>(&mut start).get() as usize;
        let options = take::<U32>(&mut start).get();
        let fits = |dialect: &Dialect| count > 0 && dialect.len(count) == rest.len();
        let Some(dialect) = Dialect::ALL.into_iter().find(fits) else { return Ok(None) };
        if count > MAX_LAYERS {
            refuse!(Data, "the filter has {count} sub-filters, and at most {MAX_LAYERS} can load");
        }
        if options & !KNOWN_OPTIONS != 0 {
            refuse!(Data, "received bad data: the RedisBloom dump has unknown options ({options})");
        }
        let expansion = if dialect.has_expansion { take::<U32>(&mut rest).get() } else { 2 };
        let expansion = if options & NON_SCALING == 0 { expansion } else { 0 };
        let (layers, errors): (Vec<_>, Vec<_>) =
            (0..count).map(|_| parse_layer(&mut rest, dialect, limits)).collect::<Result<_>>()?;

        let description = Self {
            layers,
            hash_bits: if options & HASHES_TO_64_BITS == 0 { 32 } else { 64 },
            expansion: u64::from(expansion).min(MAX_EXPANSION) as u16,
            // Each layer has half the rate of the one before, so they add up to twice the first.
            error: (errors[0] * if expansion == 0 { 1.0 } else { 2.0 }).min(1.0),
        };
        if description.adopted().items() != items {
            refuse!(Data, "received bad data: the RedisBloom dump's counts of items disagree");
        }
        check_size((description.size() + MANIFEST_LEN) as u64, limits)?;
        limits.check_new_bytes(description.size())?;
        Ok(Some(description))
    }

    fn adopted(&self) -> Adopted<'_> {
        Adopted { ceiling: self.error, hash_bits: self.hash_bits, layers: &self.layers }
    }

    pub fn size(&self) -> usize {
        self.adopted().end()
    }

    /// `out` is [`Description::size`] zeros.
    pub fn write(&self, out: &mut [u8]) {
        let mut header = FilterHeader::new(ADOPTED);
        header.loading = 1;
        header.items.set(self.adopted().items());
        header.expansion.set(self.expansion);
        self.adopted().write(out);
        write_table(&[], &mut header, out);
        header.seal(out);
    }
}

fn check_size(needed: u64, limits: &Limits) -> Result<()> {
    if needed > limits.value_len as u64 {
        refuse!(
            Data,
            "the filter would take {needed} bytes or more, past the size limit of a string ({})",
            limits.value_len
        );
    }
    Ok(())
}

/// The next layer, and its error rate.
fn parse_layer(rest: &mut &[u8], dialect: Dialect, limits: &Limits) -> Result<(AdoptedLayer, f64)> {
    let [len, bits, items] = take::<[U64; 3]>(rest);
    let [error, _bits_per_item] = take::<[F64; 2]>(rest).map(F64::get);
    let probes = take::<U32>(rest);
    let capacity = if dialect.has_wide_capacity {
        take(rest)
    } else {
        U64::new(take::<U32>(rest).get().into())
    };
    // Older releases round a layer up to a power of two, and record the exponent.
    let bits = match take::<u8>(rest) {
        0 => bits,
        exponent => 1u64.checked_shl(exponent.into()).unwrap_or(0).into(),
    };
    check_size(len.get(), limits)?;
    let layer = AdoptedLayer { len: (len.get() as u32).into(), probes, bits, capacity, items };
    if !(layer.is_possible() && error > 0.0 && error < 1.0) {
        refuse!(Data, "received bad data: the RedisBloom dump has an impossible sub-filter");
    }
    Ok((layer, error))
}

/// Adds the next chunk to a value that is loading, and completes the filter with the last one.
pub fn load(value: &mut [u8], mut header: FilterHeader, chunk: &[u8]) -> Result<()> {
    let adopted = Adopted::open(value)?;
    let (mut at, mut places) = (header.loaded.get() as usize, adopted.placed());
    let (len, blocks) = loop {
        let Some((layer, blocks)) = places.next() else {
            refuse!(Data, "invalid offset - no link found");
        };
        match at.checked_sub(layer.len.get() as usize) {
            Some(beyond) => at = beyond,
            None => break (layer.len.get() as usize, blocks),
        }
    };
    if at + chunk.len() > len {
        refuse!(Data, "invalid chunk - Too big for current filter");
    }
    let is_last = at + chunk.len() == len && places.next().is_none();
    drop(places);

    let touched = at / BLOCK_BYTES..(at + chunk.len()).div_ceil(BLOCK_BYTES);
    let (all_blocks, _) = value[blocks.clone()].as_chunks_mut();
    let first_block = all_blocks[touched.start];
    if !at.is_multiple_of(BLOCK_BYTES) && !is_sound(&first_block) {
        return Err(ALTERED_BLOCK.into());
    }
    copy_into_blocks(&mut all_blocks[touched.clone()], at % BLOCK_BYTES, chunk);
    header.loaded += chunk.len() as u32;
    if is_last && let Err(refusal) = finish(value, &mut header) {
        // A refused chunk must leave no trace, because replicas never see it.
        let written = &mut value[blocks].as_chunks_mut().0[touched];
        written.fill([0; _]);
        written[0] = first_block;
        return Err(refusal);
    }
    header.seal(value);
    Ok(())
}

/// The first `skip` bytes of the first block came with an earlier chunk.
fn copy_into_blocks(blocks: &mut [FilterBlock], mut skip: usize, mut chunk: &[u8]) {
    for block in blocks {
        let piece;
        (piece, chunk) = chunk.split_at(chunk.len().min(BLOCK_BYTES - skip));
        block[skip..][..piece.len()].copy_from_slice(piece);
        seal(block);
        skip = 0;
    }
}

/// Checks the whole filter, and gives new items the part of the error rate that is left.
fn finish(value: &mut [u8], header: &mut FilterHeader) -> Result<()> {
    let adopted = Adopted::open(value)?;
    let mut used = 0.0;
    for (layer, blocks) in adopted.placed() {
        let fill = LayerFill::of_adopted(layer, &value[blocks])?;
        // The dump has no checksum, but each item that it counts must have set a bit.
        if fill.set_bits < layer.items.get() {
            refuse!(
                Data,
                "received bad data: a sub-filter has too few bits set for its {} items; do all \
                 the chunks come from one dump?",
                layer.items
            );
        }
        used += fill.error_rate;
    }
    let (aim, least) = (adopted.ceiling, (adopted.ceiling * LEAST_SHARE).max(MIN_ERROR));
    header.error.set((aim - used).clamp(least, MAX_ERROR));
    (header.loading, header.loaded) = (0, 0.into());
    let (ceiling, layers) = (aim.max(used + least).min(1.0), adopted.layers.to_vec());
    Adopted { ceiling, hash_bits: adopted.hash_bits, layers: &layers }.write(value);
    Ok(())
}
