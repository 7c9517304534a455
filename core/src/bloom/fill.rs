//! What a filter's bits show, whatever its header says.

use super::adopted::AdoptedLayer;
use super::block::{BLOCK_BITS, checked_count, checked_total};
use super::filter::Filter;
use super::layer::Layer;
use super::sizing::{items_for_fill, power};
use crate::Damage;
use crate::kernels::Kernels;

#[derive(Clone, Copy, Debug)]
pub struct Fill {
    /// The share of bits that are set.
    pub share: f64,
    pub estimated_items: u64,
    /// The chance that an item never added looks present.
    pub error_rate: f64,
}

impl Filter<'_> {
    /// Reads, and so verifies, every block.
    pub fn fill(&self) -> Result<Fill, Damage> {
        let adopted = self.adopted.iter().flat_map(|adopted| adopted.placed());
        let layers = adopted
            .map(|(layer, blocks)| LayerFill::of_adopted(layer, &self.bytes[blocks]))
            .chain(self.layers.iter().map(|layer| LayerFill::of(layer, &self.bytes[layer.bytes()])))
            .collect::<Result<Vec<_>, _>>()?;
        let total = |part: fn(&LayerFill) -> u64| layers.iter().map(part).sum::<u64>();
        // Logarithms keep the smallest rates, for which 1 - rate would round to 1.
        let all_miss: f64 = layers.iter().map(|layer| f64::ln_1p(-layer.error_rate)).sum();
        Ok(Fill {
            share: total(|layer| layer.set_bits) as f64 / total(|layer| layer.bits) as f64,
            estimated_items: total(|layer| layer.items),
            error_rate: all_miss.exp_m1().abs(),
        })
    }
}

pub struct LayerFill {
    bits: u64,
    pub set_bits: u64,
    items: u64,
    pub error_rate: f64,
}

impl LayerFill {
    /// A fuller block errs far more often, so the rate is taken block by block.
    fn of(layer: &Layer, blocks: &[u8]) -> Result<Self, Damage> {
        let (geometry, kernels) = (layer.geometry(), Kernels::active());
        let (mut set_bits, mut error_rate) = (0, 1.0);
        for line in blocks.as_chunks().0.chunks(geometry.blocks as usize) {
            let mut hits = 0.0;
            for block in line {
                let count = checked_count(block, kernels)?;
                hits += power(count as f64 / BLOCK_BITS as f64, geometry.probes.into());
                set_bits += count;
            }
            error_rate *= hits / geometry.blocks as f64;
        }
        let bits = geometry.total_blocks() * BLOCK_BITS;
        Ok(Self { bits, set_bits, items: items_for_fill(geometry, set_bits), error_rate })
    }

    /// An adopted layer spreads an item's probes over all its bits. Its count of items is final.
    pub fn of_adopted(layer: &AdoptedLayer, blocks: &[u8]) -> Result<Self, Damage> {
        let bits = layer.bits.get();
        let set_bits = checked_total(blocks)?.min(bits);
        let error_rate = power(set_bits as f64 / bits as f64, layer.probes.get().into());
        Ok(Self { bits, set_bits, items: layer.items.get(), error_rate })
    }
}
