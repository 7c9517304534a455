//! How far one pass has got: the parts that wait, and the merged result of those that are done.

use std::collections::{BTreeMap, VecDeque};

use super::sink::Sink;
use crate::{Error, Result, Span};

pub struct Part<P> {
    pub number: usize,
    /// The ids that it has yet to cover.
    pub rest: Option<Span>,
    pub partial: P,
}

pub struct Progress<P> {
    unstarted: VecDeque<Span>,
    started: usize,
    paused: Vec<Part<P>>,
    /// Parts that are done, and wait for an earlier one before they can be merged.
    early: BTreeMap<usize, P>,
    merged: usize,
    total: Option<P>,
    failure: Option<Error>,
}

impl<P> Progress<P> {
    pub fn new(parts: Vec<Span>) -> Self {
        Self {
            unstarted: parts.into(),
            started: 0,
            paused: Vec::new(),
            early: BTreeMap::new(),
            merged: 0,
            total: None,
            failure: None,
        }
    }

    /// How many parts no thread is working on.
    pub fn waiting(&self) -> usize {
        self.unstarted.len() + self.paused.len()
    }

    /// The earliest part that waits.
    pub fn take(&mut self, sink: &impl Sink<Partial = P>) -> Option<Part<P>> {
        if self.failure.is_some() {
            return None;
        }
        if let Some(earliest) = (0..self.paused.len()).min_by_key(|&at| self.paused[at].number) {
            return Some(self.paused.swap_remove(earliest));
        }
        let span = self.unstarted.pop_front()?;
        self.started += 1;
        Some(Part { number: self.started - 1, rest: Some(span), partial: sink.start(span) })
    }

    /// Takes back a part that a thread has worked on.
    pub fn put_back(&mut self, sink: &impl Sink<Partial = P>, part: Result<Part<P>>) {
        if let Err(error) = part.and_then(|part| self.merge(sink, part)) {
            self.failure.get_or_insert(error);
        }
    }

    fn merge(&mut self, sink: &impl Sink<Partial = P>, part: Part<P>) -> Result<()> {
        if part.rest.is_some() {
            self.paused.push(part);
            return Ok(());
        }
        if part.number > self.merged {
            self.early.insert(part.number, part.partial);
            return Ok(());
        }
        let mut next = Some(part.partial);
        while let Some(partial) = next {
            match &mut self.total {
                Some(total) => sink.merge(total, partial)?,
                None => self.total = Some(partial),
            }
            self.merged += 1;
            next = self.early.remove(&self.merged);
        }
        Ok(())
    }

    /// Whether every part is merged. No thread may be working on one.
    pub fn is_done(&mut self) -> Result<bool> {
        self.failure.take().map_or(Ok(self.waiting() == 0), Err)
    }

    pub fn into_total(self) -> Option<P> {
        self.total
    }
}
