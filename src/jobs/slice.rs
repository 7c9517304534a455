//! What a job may use during one turn.

use std::time::{Duration, Instant};

use bitmill_core::engine::Workers;
use bitmill_core::schedule::Ticket;

use crate::server::Context;
use crate::snapshot::KeyList;

const LEAST_TIME_PER_KEY: Duration = Duration::from_nanos(600);

pub struct Slice<'s> {
    pub context: &'s Context,
    pub workers: &'s Workers,
    pub ticket: &'s mut Ticket,
    pub deadline: Instant,
}

impl Slice<'_> {
    /// When to stop reading keys that have just been opened. With very many, opening them would
    /// otherwise leave no time for that.
    pub fn deadline_with(&self, keys: &KeyList) -> Instant {
        self.deadline.max(Instant::now() + LEAST_TIME_PER_KEY * keys.indexes().len() as u32)
    }
}
