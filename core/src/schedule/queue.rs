//! The jobs that run, which take turns, and those that wait for memory.

use std::collections::{BTreeMap, VecDeque};

use super::ledger::Ticket;

pub struct Queue<J> {
    /// In the order of their next turns.
    running: VecDeque<(Ticket, J)>,
    /// By their order of arrival.
    waiting: BTreeMap<u64, (Ticket, J)>,
}

impl<J> Default for Queue<J> {
    fn default() -> Self {
        Self { running: VecDeque::new(), waiting: BTreeMap::new() }
    }
}

impl<J> Queue<J> {
    /// Takes a job that is new, or has had its turn.
    pub fn put(&mut self, mut ticket: Ticket, job: J) {
        if ticket.line_up() {
            self.running.push_back((ticket, job));
        } else {
            self.waiting.insert(ticket.arrival, (ticket, job));
        }
    }

    /// The job whose turn it is. There is one unless the queue is empty.
    pub fn take(&mut self) -> Option<(Ticket, J)> {
        while let Some(mut first) = self.waiting.first_entry()
            && first.get_mut().0.admit()
        {
            self.running.push_back(first.remove());
        }
        self.running.pop_front()
    }

    pub fn retain(&mut self, mut keeps: impl FnMut(&J) -> bool) {
        self.running.retain(|(_, job)| keeps(job));
        self.waiting.retain(|_, (_, job)| keeps(job));
    }

    /// Each job, and whether it is running.
    pub fn iter(&self) -> impl Iterator<Item = (&J, bool)> {
        let all = self.running.iter().chain(self.waiting.values());
        all.map(|(ticket, job)| (job, ticket.is_running()))
    }
}
