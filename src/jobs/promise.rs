//! What a job promises when its keys are written meanwhile.

use super::statistics::{Counters, READS, WRITES};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Promise {
    /// A reply that is right for each id at some instant.
    LiveRead,
    /// The reply of one instant.
    SnapshotRead,
    /// The value of one instant, which may be before the commit.
    SnapshotWrite,
    /// The value of the instant of the commit.
    AtomicWrite,
}

impl Promise {
    pub fn writes(self) -> bool {
        matches!(self, Self::SnapshotWrite | Self::AtomicWrite)
    }

    pub fn counters(self) -> &'static Counters {
        if self.writes() { &WRITES } else { &READS }
    }
}
