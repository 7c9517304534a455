//! Sizes an empty filter, so that it can be refused before anything is allocated.

use super::block::seal_empty;
use super::header::{FilterHeader, HEADER_LEN, NATIVE};
use super::layer::{Layer, write_table};
use super::parameters::{MAX_ERROR, Parameters, error_of_layer};
use crate::{Limits, Result, refuse};

#[derive(Clone, Copy, Debug)]
pub struct Blueprint {
    header: FilterHeader,
    layer: Layer,
}

impl Blueprint {
    pub fn new(parameters: Parameters, limits: &Limits) -> Result<Self> {
        let (error, expansion) = (parameters.error.min(MAX_ERROR), parameters.expansion);
        let first_error = error_of_layer(error, expansion, 0);
        let plan = |capacity| Layer::plan(0, HEADER_LEN, capacity, first_error, limits);
        let Some(layer) = plan(parameters.capacity) else {
            // The largest capacity that fits is found a bit at a time, from the highest.
            let widen = |fits: u64, bit: u64| plan(fits + bit).map_or(fits, |_| fits + bit);
            refuse!(
                Argument,
                "the filter would pass the size limit of {} bytes; at this error rate a capacity \
                 of {} would fit",
                limits.value_len,
                (0..31).rev().map(|bit| 1 << bit).fold(0, widen)
            );
        };
        let mut header = FilterHeader::new(NATIVE);
        header.error.set(error);
        header.expansion.set(expansion);
        let blueprint = Self { header, layer };
        limits.check_new_bytes(blueprint.size())?;
        Ok(blueprint)
    }

    pub fn size(&self) -> usize {
        self.layer.bytes().end + size_of::<Layer>()
    }

    /// `out` is [`Blueprint::size`] zeros.
    pub fn write(mut self, out: &mut [u8]) {
        seal_empty(&mut out[self.layer.bytes()]);
        write_table(&[self.layer], &mut self.header, out);
        self.header.seal(out);
    }
}
