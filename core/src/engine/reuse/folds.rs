//! Replaces the settled keys of a union, intersection or parity with results saved earlier.
//!
//! Thirty days of which only today changes are read as two sources: today, and the saved fold of
//! the rest. The keys are also saved in blocks of a few in a row, so a window that has moved on by
//! a day still finds most of its work done. Nothing is saved until a second request wants it.

use std::collections::HashSet;
use std::slice::from_ref;
use std::sync::Arc;

use super::request::Reuse;
use super::saving::{DueFold, Saving};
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

/// Rewrites `program` to read saved folds. Gives the task that saves more of them, with at most
/// `allowance` of work, and the folds that this request is the first to want.
pub fn use_saved_folds(
    program: &mut Program,
    allowance: u64,
    keys: &[Key],
    reuse: Reuse,
) -> (Saving, Vec<Finding>) {
    let mut finder = FoldFinder {
        keys,
        reuse,
        // A request may not push its own folds out of the cache.
        room: reuse.cache.capacity() as u64 / 2,
        allowance,
        proposed: HashSet::new(),
        saving: Saving::default(),
        findings: Vec::new(),
    };
    program.rewrite(|Stretch { outputs, sources, .. }| {
        outputs.iter_mut().for_each(|plan| finder.visit(plan, sources));
    });
    (finder.saving, finder.findings)
}

struct FoldFinder<'r> {
    keys: &'r [Key<'r>],
    reuse: Reuse<'r>,
    /// The bytes of folds that the request may still use, and the work that it may spend on them.
    room: u64,
    allowance: u64,
    /// The contents of the folds that this request is the first to want.
    proposed: HashSet<u128>,
    saving: Saving,
    findings: Vec<Finding>,
}

/// What the cache has for some keys.
enum FoldState {
    Nothing,
    /// A request has asked for their fold, but it is not saved yet, so this one reads the keys.
    Pending,
    /// As `Pending`, and this request's [`Saving`] will compute it.
    Due(Source),
    Saved(Source),
}

/// The sources that stand for some keys.
#[derive(Default)]
struct Parts {
    now: Vec<Source>,
    /// With each block that is due in place of its keys.
    after_saving: Vec<Source>,
}

impl Parts {
    fn of_keys(keys: &[Source]) -> Self {
        Self { now: keys.to_vec(), after_saving: keys.to_vec() }
    }

    fn add(&mut self, now: &[Source], after_saving: &[Source]) {
        self.now.extend_from_slice(now);
        self.after_saving.extend_from_slice(after_saving);
    }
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
        let parts = match is_saved {
            true => Parts::of_keys(&sources),
            false => self.in_blocks(op, &sources, &prints, length),
        };
        match self.find(op, whole, &parts.after_saving) {
            FoldState::Saved(fold) => return vec![fold],
            FoldState::Nothing => self.propose(whole),
            FoldState::Pending | FoldState::Due(_) => {}
        }
        parts.now
    }

    /// Replaces each run of keys that the cache has as a block, wherever in the list it starts. The
    /// other keys stay as they are, and are proposed as new blocks.
    fn in_blocks(
        &mut self,
        op: Op,
        sources: &[Source],
        prints: &[Fingerprint],
        length: u64,
    ) -> Parts {
        let (count, mut size) = (sources.len(), SMALLEST_BLOCK);
        while size < count
            && (2 * size * size < count || (count / size + 1) as u64 * length > self.room)
        {
            size *= 2;
        }
        if 2 * size > count {
            return Parts::of_keys(sources);
        }
        let (name, windows) =
            (Fingerprint::of(("block", op, size)), Fingerprint::of_windows(prints, size));
        let (mut parts, mut next, mut loose) = (Parts::default(), 0, 0);
        while next < count {
            let block = &sources[next..count.min(next + size)];
            let found =
                windows.get(next + size - 1).map(|&last| self.find(op, name.then(last), block));
            match found.unwrap_or(FoldState::Nothing) {
                FoldState::Saved(fold) => parts.add(from_ref(&fold), from_ref(&fold)),
                FoldState::Due(fold) => parts.add(block, &[fold]),
                FoldState::Pending => parts.add(block, block),
                FoldState::Nothing => {
                    parts.add(&block[..1], &block[..1]);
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
        match self.reuse.cache.get(print) {
            Some(Kept::Fold(fold)) => {
                self.reuse.cache.record(true);
                FoldState::Saved(self.make_room_for(fold))
            }
            // Two references to the claim are the cache's and this one. A third would mean that
            // another request is already computing the fold.
            Some(Kept::Wanted(claim)) if Arc::strong_count(&claim) == 2 => {
                let fold = self.save(op, print, parts, claim);
                fold.map_or(FoldState::Pending, |fold| FoldState::Due(self.make_room_for(fold)))
            }
            None if !self.proposed.contains(&print.content) => FoldState::Nothing,
            _ => FoldState::Pending,
        }
    }

    fn make_room_for(&mut self, fold: Arc<SavedFold>) -> Source {
        self.room = self.room.saturating_sub(fold.length);
        Source { origin: Origin::Saved(fold), reading: Reading::Bits }
    }

    fn save(
        &mut self,
        op: Op,
        print: Fingerprint,
        parts: &[Source],
        claim: Arc<()>,
    ) -> Option<Arc<SavedFold>> {
        let (length, work) = self.length_and_work(parts);
        let room = self.room.min(self.reuse.saving_bytes);
        if length == 0 || length > room || length as f64 * 2.0 > work {
            return None;
        }
        let plan = Plan::fold(op, (0..parts.len()).map(Plan::Source).collect());
        let program =
            Program::of_selection(vec![Stretch::new(Span::ALL, parts.to_vec(), vec![plan])]);
        let scan = Scan::new(program, PlainSink::new(length), self.keys);
        self.allowance = self.allowance.checked_sub(scan.estimate().most)?;
        self.reuse.saving_bytes -= length;
        let fold = Arc::new(SavedFold { length, bytes: Default::default() });
        self.saving.folds.push(DueFold { scan, fold: fold.clone(), print, _claim: claim });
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
