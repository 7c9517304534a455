//! Replaces the settled keys of a union, intersection or parity with results saved earlier.
//!
//! Thirty days of which only today changes are read as two sources: today, and the saved fold of
//! the rest. The keys are also saved in blocks of a few in a row, so a window that has moved on by
//! a day still finds most of its work done. Nothing is saved until a second request wants it.

use std::sync::Arc;

use super::cache::Kept;
use super::fingerprint::Fingerprint;
use super::request::Reuse;
use super::save::Save;
use crate::Span;
use crate::engine::plan::{Origin, Plan, Program, SavedFold, Source, Stretch};
use crate::engine::scan::Job;
use crate::kernels::Op;
use crate::query::inputs::Key;

/// Reading a saved fold must be this many times cheaper than reading its keys.
const LEAST_GAIN: f64 = 3.0;
const LEAST_KEYS: usize = 4;
const SMALLEST_BLOCK: usize = 4;

/// Rewrites `program`, whose scan is sure to take `work`, and returns the jobs that must run before
/// it. If `only_saves`, the program goes on reading its keys, and the jobs serve later requests.
pub fn use_saved_folds(
    program: &mut Program,
    work: u64,
    keys: &[Key],
    reuse: Reuse,
    only_saves: bool,
) -> Vec<Job<Save>> {
    // A request may not push its own folds out of the cache, nor save keys that it hardly reads.
    let (room, allowance) = (reuse.cache.capacity() as u64 / 2, work as f64 * 3.0);
    let mut rewriter = FoldFinder { keys, reuse, room, allowance, only_saves, jobs: Vec::new() };
    program.rewrite(|Stretch { outputs, sources, .. }| {
        outputs.iter_mut().for_each(|plan| rewriter.visit(plan, sources));
    });
    rewriter.jobs
}

struct FoldFinder<'r> {
    keys: &'r [Key<'r>],
    reuse: Reuse<'r>,
    /// The bytes of folds that the request may still use, and the work that it may spend on them.
    room: u64,
    allowance: f64,
    only_saves: bool,
    jobs: Vec<Job<Save>>,
}

/// What the cache has for some keys.
enum Lookup {
    Nothing,
    /// They are known as a fold, but must be read as they are this time.
    Pending,
    Saved(Source),
}

impl FoldFinder<'_> {
    fn visit(&mut self, plan: &mut Plan, sources: &mut Vec<Source>) {
        plan.operands_mut().iter_mut().for_each(|operand| self.visit(operand, sources));
        let Plan::Fold(op @ (Op::Or | Op::And | Op::Xor), operands) = plan else { return };
        let settled_key = |plan: &Plan| match *plan {
            Plan::Source(source) => match sources[source] {
                Source { origin: Origin::Key(key), test: None } => {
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
        if replacements.len() < settled.len() && !self.only_saves {
            let numbers = sources.len()..sources.len() + replacements.len();
            sources.extend(replacements);
            *plan = Plan::fold(*op, numbers.map(Plan::Source).chain(others).collect());
        }
    }

    /// The fewest sources whose fold is that of the `settled` keys.
    fn sources_for(&mut self, op: Op, settled: &[usize]) -> Vec<Source> {
        let source = |&key: &usize| Source { origin: Origin::Key(key), test: None };
        let sources: Vec<_> = settled.iter().map(source).collect();
        let (length, work) = self.length_and_work(&sources);
        if length == 0 || length as f64 * LEAST_GAIN > work {
            return sources;
        }
        let prints: Vec<_> = settled.iter().map(|&key| self.reuse.of_key(key, self.keys)).collect();
        let whole = Fingerprint::of(("whole", op)).then_all(prints.iter().copied());
        let is_saved = matches!(self.reuse.cache.get(whole), Some(Kept::Fold(fold)) if fold.bytes.get().is_some());
        if !is_saved {
            self.reuse.cache.record(false);
        }
        let parts = if is_saved { sources } else { self.in_blocks(op, &sources, &prints, length) };
        match self.find(op, whole, &parts) {
            Lookup::Saved(fold) => return vec![fold],
            Lookup::Nothing => self.reuse.cache.put(whole, Kept::Wanted(self.reuse.request)),
            Lookup::Pending => {}
        }
        parts
    }

    /// Takes the blocks that the cache knows wherever they lie, and proposes new ones for the rest.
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
            match found.unwrap_or(Lookup::Nothing) {
                Lookup::Saved(fold) => parts.push(fold),
                Lookup::Pending => parts.extend_from_slice(&sources[next..next + size]),
                Lookup::Nothing => {
                    parts.push(sources[next].clone());
                    (next, loose) = (next + 1, (loose + 1) % size);
                    if loose == 0 {
                        self.reuse
                            .cache
                            .put(name.then(windows[next - 1]), Kept::Wanted(self.reuse.request));
                    }
                    continue;
                }
            }
            (next, loose) = (next + size, 0);
        }
        parts
    }

    /// The saved fold of `parts`. If an earlier request wanted it too, this one saves it.
    fn find(&mut self, op: Op, print: Fingerprint, parts: &[Source]) -> Lookup {
        let fold = match self.reuse.cache.get(print) {
            Some(Kept::Fold(fold)) if fold.bytes.get().is_some() => {
                self.reuse.cache.record(true);
                Some(fold)
            }
            // Besides the cache and this function, the job that is still computing it holds it.
            Some(Kept::Fold(fold)) if Arc::strong_count(&fold) > 2 => None,
            Some(Kept::Wanted(request)) if request == self.reuse.request => None,
            Some(_) => self.save(op, print, parts),
            None => return Lookup::Nothing,
        };
        fold.map_or(Lookup::Pending, |fold| {
            self.room = self.room.saturating_sub(fold.length);
            Lookup::Saved(Source { origin: Origin::Saved(fold), test: None })
        })
    }

    fn save(&mut self, op: Op, print: Fingerprint, parts: &[Source]) -> Option<Arc<SavedFold>> {
        let (length, work) = self.length_and_work(parts);
        if length == 0 || length > self.room || work > self.allowance || length as f64 * 2.0 > work
        {
            return None;
        }
        self.allowance -= work;
        let fold = Arc::new(SavedFold { length, bytes: Default::default() });
        self.reuse.cache.put(print, Kept::Fold(fold.clone()));
        let plan = Plan::fold(op, (0..parts.len()).map(Plan::Source).collect());
        let program =
            Program::of_selection(vec![Stretch::new(Span::ALL, parts.to_vec(), vec![plan])]);
        self.jobs.push(Job::new(program, Save(fold.clone()), self.keys));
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
