//! Replaces the settled keys of a union, intersection or parity with results saved earlier.
//!
//! Thirty days of which only today changes are read as two sources: today, and the saved fold of
//! the rest. The keys are also saved in blocks of a few in a row, so a window that has moved on by
//! a day still finds most of its work done. Nothing is saved until a second request wants it.

use std::collections::HashSet;
use std::sync::Arc;

use super::request::Reuse;
use crate::Span;
use crate::engine::fingerprint::Fingerprint;
use crate::engine::kept::{Finding, Kept};
use crate::engine::plan::{Origin, Plan, Program, Reading, SavedFold, Source, Stretch};
use crate::engine::scan::{PlainSink, Scan, Task};
use crate::kernels::Op;
use crate::query::inputs::Key;

/// Reading a saved fold must be this many times cheaper than reading its keys.
const LEAST_GAIN: f64 = 3.0;
const LEAST_KEYS: usize = 4;
const SMALLEST_BLOCK: usize = 4;

/// A fold that a request computes before its own scan.
pub struct Saving {
    pub scan: Scan<PlainSink>,
    pub fold: Arc<SavedFold>,
    /// See [`Kept::Wanted`].
    _claim: Arc<()>,
}

/// Rewrites `program` to read saved folds. Gives those that must be computed first, with at most
/// `allowance` of work, and all that the cache should learn once they are.
pub fn use_saved_folds(
    program: &mut Program,
    allowance: u64,
    keys: &[Key],
    reuse: Reuse,
) -> (Vec<Saving>, Vec<Finding>) {
    let mut finder = FoldFinder {
        keys,
        reuse,
        // A request may not push its own folds out of the cache.
        room: reuse.cache.capacity() as u64 / 2,
        allowance,
        proposed: HashSet::new(),
        savings: Vec::new(),
        findings: Vec::new(),
    };
    program.rewrite(|Stretch { outputs, sources, .. }| {
        outputs.iter_mut().for_each(|plan| finder.visit(plan, sources));
    });
    (finder.savings, finder.findings)
}

struct FoldFinder<'r> {
    keys: &'r [Key<'r>],
    reuse: Reuse<'r>,
    /// The bytes of folds that the request may still use, and the work that it may spend on them.
    room: u64,
    allowance: u64,
    /// The contents of the folds that this request is the first to want.
    proposed: HashSet<u128>,
    savings: Vec<Saving>,
    findings: Vec<Finding>,
}

/// What the cache has for some keys.
enum FoldState {
    Nothing,
    /// A request has asked for their fold, but it is not saved yet, so this one reads the keys.
    Pending,
    Saved(Source),
}

impl FoldFinder<'_> {
    fn visit(&mut self, plan: &mut Plan, sources: &mut Vec<Source>) {
        plan.operands_mut().iter_mut().for_each(|operand| self.visit(operand, sources));
        let Plan::Fold(op @ (Op::Or | Op::And | Op::Xor), operands) = plan else { return };
        let settled_key = |plan: &Plan| match *plan {
            Plan::Source(source) => match sources[source] {
                Source { origin: Origin::Key(key), reading: Reading::Bits } => {
                    self.reuse.versions[key].is_settled.then_some(key)
                }
                _ => None,
            },
            _ => None,
        };
        let settled: Vec<_> = operands.iter().filter_map(settled_key).collect();
        if settled.len() < LEAST_KEYS {
            return;
        }
        let others: Vec<_> =
            operands.iter().filter(|plan| settled_key(plan).is_none()).cloned().collect();
        let replacements = self.sources_for(*op, &settled);
        if replacements.len() < settled.len() {
            let numbers = sources.len()..sources.len() + replacements.len();
            sources.extend(replacements);
            *plan = Plan::fold(*op, numbers.map(Plan::Source).chain(others).collect());
        }
    }

    /// The fewest sources whose fold is that of the `settled` keys.
    fn sources_for(&mut self, op: Op, settled: &[usize]) -> Vec<Source> {
        let source = |&key: &usize| Source { origin: Origin::Key(key), reading: Reading::Bits };
        let sources: Vec<_> = settled.iter().map(source).collect();
        let (length, work) = self.length_and_work(&sources);
        if length == 0 || length as f64 * LEAST_GAIN > work {
            return sources;
        }
        let prints: Vec<_> = settled.iter().map(|&key| self.reuse.of_key(key, self.keys)).collect();
        let whole = Fingerprint::of(("whole", op)).then_all(prints.iter().copied());
        let is_saved = matches!(self.reuse.cache.get(whole), Some(Kept::Fold(_)));
        if !is_saved {
            self.reuse.cache.record(false);
        }
        let parts = if is_saved { sources } else { self.in_blocks(op, &sources, &prints, length) };
        match self.find(op, whole, &parts) {
            FoldState::Saved(fold) => return vec![fold],
            FoldState::Nothing => self.propose(whole),
            FoldState::Pending => {}
        }
        parts
    }

    /// Replaces each run of keys that the cache has as a block, wherever in the list it starts. The
    /// other keys stay as they are, and are proposed as new blocks.
    fn in_blocks(
        &mut self,
        op: Op,
        sources: &[Source],
        prints: &[Fingerprint],
        length: u64,
    ) -> Vec<Source> {
        let (count, mut size) = (sources.len(), SMALLEST_BLOCK);
        while size < count
            && (2 * size * size < count || (count / size + 1) as u64 * length > self.room)
        {
            size *= 2;
        }
        if 2 * size > count {
            return sources.to_vec();
        }
        let (name, windows) =
            (Fingerprint::of(("block", op, size)), Fingerprint::of_windows(prints, size));
        let (mut parts, mut next, mut loose) = (Vec::new(), 0, 0);
        while next < count {
            let block = sources.get(next..next + size);
            let found =
                block.map(|block| self.find(op, name.then(windows[next + size - 1]), block));
            match found.unwrap_or(FoldState::Nothing) {
                FoldState::Saved(fold) => parts.push(fold),
                FoldState::Pending => parts.extend_from_slice(&sources[next..next + size]),
                FoldState::Nothing => {
                    parts.push(sources[next].clone());
                    (next, loose) = (next + 1, (loose + 1) % size);
                    if loose == 0 {
                        self.propose(name.then(windows[next - 1]));
                    }
                    continue;
                }
            }
            (next, loose) = (next + size, 0);
        }
        parts
    }

    fn propose(&mut self, print: Fingerprint) {
        self.proposed.insert(print.content);
        self.findings.push((print, Kept::Wanted(Arc::default())));
    }

    /// The saved fold of `parts`. If an earlier request wanted it too, this one saves it.
    fn find(&mut self, op: Op, print: Fingerprint, parts: &[Source]) -> FoldState {
        let fold = match self.reuse.cache.get(print) {
            Some(Kept::Fold(fold)) => {
                self.reuse.cache.record(true);
                Some(fold)
            }
            // Two references to the claim are the cache's and this one. A third would mean that
            // another request is already computing the fold.
            Some(Kept::Wanted(claim)) if Arc::strong_count(&claim) == 2 => {
                self.save(op, print, parts, claim)
            }
            None if !self.proposed.contains(&print.content) => return FoldState::Nothing,
            _ => None,
        };
        fold.map_or(FoldState::Pending, |fold| {
            self.room = self.room.saturating_sub(fold.length);
            FoldState::Saved(Source { origin: Origin::Saved(fold), reading: Reading::Bits })
        })
    }

    fn save(
        &mut self,
        op: Op,
        print: Fingerprint,
        parts: &[Source],
        claim: Arc<()>,
    ) -> Option<Arc<SavedFold>> {
        let (length, work) = self.length_and_work(parts);
        if length == 0 || length > self.room || length as f64 * 2.0 > work {
            return None;
        }
        let plan = Plan::fold(op, (0..parts.len()).map(Plan::Source).collect());
        let program =
            Program::of_selection(vec![Stretch::new(Span::ALL, parts.to_vec(), vec![plan])]);
        let scan = Scan::new(program, PlainSink::new(length), self.keys);
        self.allowance = self.allowance.checked_sub(scan.estimate().most)?;
        let fold = Arc::new(SavedFold { length, bytes: Default::default() });
        self.findings.push((print, Kept::Fold(fold.clone())));
        self.savings.push(Saving { scan, fold: fold.clone(), _claim: claim });
        Some(fold)
    }

    /// The bytes of the fold of `sources`, and the work of reading them.
    fn length_and_work(&self, sources: &[Source]) -> (u64, f64) {
        sources.iter().map(|source| source.open(self.keys)).fold(
            (0, 0.0),
            |(length, work), source| {
                (length.max(source.length), work + source.size() as f64 * source.work_per_byte())
            },
        )
    }
}
