//! Appends a layer to a filter that is full, or says why it cannot.

use super::block::seal_empty;
use super::filter::Filter;
use super::header::FilterHeader;
use super::layer::{Layer, write_table};
use super::parameters::{MAX_LAYERS, error_of_layer};
use crate::{Buffer, Error, Excess, Limits, Result, error};

/// The capacity of the next layer, or `None` if the filter does not scale.
///
/// An adopted filter keeps the capacities that it would have had in RedisBloom. Its first layer
/// of bitmill's takes what the adopted ones left unused, and growth goes on from the last of those.
pub fn next_capacity(filter: &Filter) -> Option<u64> {
    let unused = filter.adopted.map_or(0, |adopted| adopted.unused_capacity());
    let last = match (filter.adopted, filter.layers.len()) {
        (_, 0) if unused > 0 => return Some(unused),
        (Some(adopted), own) if own <= usize::from(unused > 0) => {
            adopted.layers.last()?.capacity.get()
        }
        _ => filter.layers.last()?.capacity(),
    };
    Some(last * u64::from(filter.header.expansion.get())).filter(|&capacity| capacity > 0)
}

/// A new layer that has been sized, and that the limits allow.
pub struct Growth {
    header: FilterHeader,
    /// The whole table, with the new layer last.
    table: Vec<Layer>,
    size: usize,
}

impl Growth {
    /// `size_before` is the filter's size when the request began, since it may grow many times.
    pub fn plan(
        filter: &Filter,
        capacity: u64,
        size_before: usize,
        limits: &Limits,
    ) -> Result<Self> {
        let (header, index) = (*filter.header, filter.layers.len());
        if index == MAX_LAYERS {
            return Err(obstacle(format_args!(
                "it has {MAX_LAYERS} sub-filters, which is the most; reserve a new filter with \
                 more capacity or expansion"
            )));
        }
        let error = error_of_layer(header.error.get(), header.expansion.get(), index);
        let offset = filter.size() - size_of_val(filter.layers);
        let layer = Layer::plan(index, offset, capacity, error, limits).ok_or_else(|| {
            obstacle(format_args!(
                "a sub-filter for {capacity} more items would take it past the size limit of a \
                 string ({} bytes); spread the items over several filters",
                limits.value_len
            ))
        })?;
        let table = [filter.layers, &[layer]].concat();
        let size = layer.bytes().end + size_of_val(&table[..]);
        let needed = size - size_before;
        limits.check_new_bytes(needed).map_err(|excess| match excess {
            Error::Exceeds(Excess::NewBytes { most, .. }) => obstacle(format_args!(
                "growing needs {needed} bytes of memory, past bitmill.max-new-bytes ({most})"
            )),
            _ => obstacle(format_args!(
                "growing needs {needed} bytes of memory, more than 'maxmemory' leaves room for"
            )),
        })?;
        Ok(Self { header, table, size })
    }

    pub fn apply(mut self, buffer: &mut impl Buffer) {
        let blocks = self.table.last().expect("the new layer").bytes();
        // The new blocks begin where the old table was.
        buffer.bytes_mut()[blocks.start..].fill(0);
        buffer.refit(self.size);
        let value = buffer.bytes_mut();
        seal_empty(&mut value[blocks]);
        write_table(&self.table, &mut self.header, value);
        self.header.seal(value);
    }
}

/// The message begins with RedisBloom's words for a filter that cannot grow.
fn obstacle(why: std::fmt::Arguments) -> Error {
    error!(Argument, "problem inserting into filter: {why}")
}
