//! The union of filters of one shape.

use super::block::{checked_total, seal};
use super::filter::Filter;
use super::parameters::{Parameters, error_of_layer};
use super::sizing::{items_for_fill, planned_items};
use crate::kernels::{Kernels, Op, STREAMS};
use crate::{Error, Limits, Quoted, Result, cost, refuse};

/// Returns the merged value. Its item count is estimated from its bits. `filters` is not empty.
pub fn merge(filters: &[(&[u8], Filter)], limits: &Limits) -> Result<Vec<u8>> {
    if let Some((name, _)) = filters.iter().find(|(_, filter)| filter.adopted.is_some()) {
        refuse!(
            Data,
            "{} was adopted from RedisBloom, so it cannot be merged; look items up in several \
             filters with BM.BFSEEN",
            Quoted(name)
        );
    }
    let (first_name, first) = filters[0];
    let (shape, layer) = (first.parameters(), first.layers[0]);
    for (name, filter) in filters {
        if filter.layer_count() > 1 {
            refuse!(
                Data,
                "{} has grown past its first capacity, so it cannot be merged",
                Quoted(name)
            );
        }
        let other = filter.parameters();
        let difference = match other {
            Parameters { capacity, .. } if capacity != shape.capacity => {
                format!("capacity ({} and {capacity})", shape.capacity)
            }
            Parameters { error, .. } if error != shape.error => {
                format!("error rate ({} and {error})", shape.error)
            }
            _ if other != shape => {
                format!("expansion ({} and {})", shape.expansion, other.expansion)
            }
            _ if filter.layers[0] != layer => "layout".into(),
            _ => continue,
        };
        refuse!(
            Data,
            "{} and {} differ in {difference}, so they cannot be merged",
            Quoted(first_name),
            Quoted(name)
        );
    }
    limits.check_work((first.size() * filters.len()) as u64 * cost::BLOOM_MERGED_BYTE)?;
    limits.check_new_bytes(first.size())?;
    for (name, filter) in filters {
        let blocks = &filter.bytes[layer.bytes()];
        checked_total(blocks).map_err(|damage| Error::from(damage).in_key(name))?;
    }

    let mut value = first.bytes.to_vec();
    let blocks = &mut value[layer.bytes()];
    for group in filters[1..].chunks(STREAMS) {
        let others: Vec<_> = group.iter().map(|(_, filter)| &filter.bytes[layer.bytes()]).collect();
        Kernels::active().fold(Op::Or, blocks, None, &others);
    }
    blocks.as_chunks_mut().0.iter_mut().for_each(seal);
    let counts = || filters.iter().map(|(_, filter)| filter.items());
    let estimate = items_for_fill(layer.geometry(), checked_total(blocks)?);
    let items = estimate.clamp(counts().max().unwrap_or(0), counts().sum());
    // Each layer is sized with a margin, which also covers the noise of the estimate.
    if items > planned_items(shape.capacity, error_of_layer(shape.error, shape.expansion, 0)) {
        refuse!(
            Data,
            "the union holds about {items} items, past the capacity of {}; reserve the filters for \
             the size of their union",
            shape.capacity
        );
    }
    let mut header = *first.header;
    header.items.set(items.min(shape.capacity));
    header.seal(&mut value);
    Ok(value)
}
