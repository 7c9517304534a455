//! The one driver: it splits, threads, slices and merges the scans of every command.

use std::ops::ControlFlow;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::layout::{self, Layout};
use super::meter::{Account, Meter, THREADED_SCANS};
use super::progress::{Part, Progress};
use super::sink::{Next, Pass, Sink};
use super::task::{Budget, Task};
use super::walk::walk;
use super::workers::Workers;
use crate::engine::kept::Finding;
use crate::engine::ops::Scratch;
use crate::engine::plan::{Estimate, Program};
use crate::query::inputs::Key;
use crate::{Result, Span, cost};

/// Each thread gets several parts, in case one is held up.
const PARTS_PER_THREAD: usize = 8;
/// A long pass is cut into more parts than that, so that merging one never takes long.
const MOST_WORK_PER_PART: u64 = 64 << 20;
const MOST_PARTS: usize = 256;

/// The task that runs a program into a sink. It remembers how far it has got, so it can stop
/// between any two tiles.
pub struct Scan<S: Sink> {
    program: Program,
    sink: S,
    /// The most work of one pass over all ids.
    pass_work: u64,
    account: Account,
    /// `None` until the first pass starts.
    progress: Option<Progress<S::Partial>>,
}

impl<S: Sink> Scan<S> {
    pub fn new(program: Program, sink: S, keys: &[Key]) -> Self {
        let (pass, passes) = (layout::estimate(&program, keys), sink.passes());
        let account = Account::new(Estimate {
            least: pass.least.saturating_mul(*passes.start()),
            most: pass.most.saturating_mul(*passes.end()),
        });
        Self { program, sink, pass_work: pass.most, account, progress: None }
    }
}

impl<S: Sink> Task<S::Output> for Scan<S> {
    fn estimate(&self) -> Estimate {
        self.account.estimate
    }

    fn memory(&self) -> usize {
        self.sink.memory()
    }

    fn findings(&mut self) -> Vec<Finding> {
        self.sink.findings()
    }

    fn admit(&mut self, limit: u64) -> Result<()> {
        self.account.admit(limit)
    }

    fn keys(&self) -> Vec<usize> {
        self.program.keys().collect()
    }

    fn rereads(&self) -> bool {
        *self.sink.passes().end() > 1
    }

    fn advance(
        &mut self,
        keys: &[Key],
        workers: &Workers,
        budget: Budget,
    ) -> Result<Option<S::Output>> {
        let layouts = Layout::of_all(&self.program, keys, budget.is_limited());
        let pass_work = self.pass_work;
        let begin = |pass| Progress::new(parts_of(pass, &layouts, pass_work, workers.threads()));
        let mut progress = self.progress.take().unwrap_or_else(|| begin(self.sink.first_pass()));
        loop {
            let slice =
                Slice { layouts: &layouts, sink: &self.sink, account: &self.account, budget };
            slice.share(&mut progress, workers);
            if !progress.is_done()? {
                break;
            }
            progress = match self.sink.finish(progress.into_total())? {
                Next::Done(output) => return Ok(Some(output)),
                Next::Again(pass) => begin(pass),
            };
            if budget.is_spent() {
                break;
            }
        }
        if progress.waiting() > 1 {
            workers.expect_more();
        }
        self.progress = Some(progress);
        Ok(None)
    }
}

fn parts_of(pass: Pass, layouts: &[Layout], work: u64, threads: usize) -> Vec<Span> {
    let span = match pass {
        Pass::Parts(parts) => return parts,
        Pass::Shared(span) if threads == 1 || work < 2 * cost::LEAST_PER_PART => return vec![span],
        Pass::Shared(span) => span,
    };
    let for_balance = ((work / cost::LEAST_PER_PART) as usize).min(threads * PARTS_PER_THREAD);
    let parts = for_balance.max(((work / MOST_WORK_PER_PART) as usize).min(MOST_PARTS));
    let heaviest = layouts.iter().max_by_key(|layout| layout.estimate().most);
    let parts = span.split(heaviest.map_or(Vec::new(), |layout| layout.cuts(parts)));
    THREADED_SCANS.fetch_add(u64::from(parts.len() > 1), Relaxed);
    parts
}

/// What the threads share while the keys are lent.
struct Slice<'s, S> {
    layouts: &'s [Layout<'s>],
    sink: &'s S,
    account: &'s Account,
    budget: Budget<'s>,
}

impl<S: Sink> Slice<'_, S> {
    /// Has each thread take the next part, until none is left or the budget is spent.
    fn share(&self, progress: &mut Progress<S::Partial>, workers: &Workers) {
        let (threads, progress) = (progress.waiting(), Mutex::new(progress));
        let is_first = AtomicBool::new(true);
        workers.run(threads, |scratch| {
            while is_first.swap(false, Relaxed) || !self.budget.is_spent() {
                let Some(part) = lock(&progress).take(self.sink) else { break };
                let part = self.work_on(part, scratch);
                lock(&progress).put_back(self.sink, part);
            }
        });
    }

    fn work_on(&self, mut part: Part<S::Partial>, scratch: &Scratch) -> Result<Part<S::Partial>> {
        let meter = Meter::default();
        for layout in self.layouts {
            let Some(rest) = part.rest else { break };
            let Some(span) = rest.intersect(layout.stretch.span) else { continue };
            let (mut is_satisfied, mut is_paused) = (false, false);
            let unvisited = walk(layout, span, scratch, &meter, |tile| {
                is_satisfied = self.sink.visit(tile, &mut part.partial)?.is_break();
                self.account
                    .settle(&meter)
                    .or_else(|excess| is_satisfied.then_some(()).ok_or(excess))?;
                is_paused = self.budget.is_spent();
                Ok(if is_satisfied || is_paused {
                    ControlFlow::Break(())
                } else {
                    ControlFlow::Continue(())
                })
            })?;
            part.rest = match unvisited {
                _ if is_satisfied => None,
                Some(unvisited) => Some(Span { first: unvisited.first, ..rest }),
                None => rest.after(span.last),
            };
            if is_paused {
                return Ok(part);
            }
        }
        Ok(Part { rest: None, ..part })
    }
}

/// Ignores poisoning, since the panic that caused it reaches the caller once all threads have
/// stopped.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
