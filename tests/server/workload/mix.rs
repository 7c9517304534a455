//! Picks the steps of a workload.

use super::state::{Step, Workload};
use super::{dictionary, filters, marking, measures, number_keys, reads, writes};

pub fn every_step() -> Vec<Step> {
    [
        writes::STEPS,
        reads::STEPS,
        marking::WRITES,
        marking::READS,
        number_keys::STEPS,
        measures::WRITES,
        measures::READS,
        dictionary::STEPS,
        filters::STEPS,
    ]
    .concat()
}

/// A write to some bitmap.
pub fn random_write(work: &mut Workload) {
    work.rng.choice(writes::STEPS).unwrap()(work);
}

impl Workload {
    /// Writes to bitmaps, number keys, the dictionary and filters.
    pub fn write_at_random(&mut self, count: usize) {
        let steps = [
            writes::STEPS,
            marking::WRITES,
            number_keys::STEPS,
            measures::WRITES,
            dictionary::STEPS,
            filters::STEPS,
        ]
        .concat();
        (0..count).for_each(|_| self.rng.choice(&steps).unwrap()(self));
    }

    pub fn read_at_random(&mut self, count: usize) {
        (0..count).for_each(|_| self.rng.choice(reads::STEPS).unwrap()(self));
    }
}
