//! The cache as one request sees it: with the versions of that request's keys.

use super::cache::Cache;
use crate::engine::fingerprint::Fingerprint;
use crate::engine::plan::{Origin, Plan, Reading, Source, Stretch};
use crate::query::inputs::Key;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Version {
    /// No other key, and no other contents of this key, ever have the same stamp.
    pub stamp: u64,
    /// Whether the key is unlikely to change soon. A wrong guess costs only time.
    pub is_settled: bool,
}

#[derive(Clone, Copy)]
pub struct Reuse<'a> {
    pub cache: &'a Cache,
    /// One for each key of the request.
    pub versions: &'a [Version],
    /// The number of the keys' database.
    pub db: i32,
    /// The most bytes of new folds that one request may have saved. Later ones save the rest.
    pub saving_bytes: u64,
}

impl Reuse<'_> {
    pub(crate) fn of_key(&self, index: usize, keys: &[Key]) -> Fingerprint {
        Fingerprint::of_key(self.db, keys[index].name, self.versions[index].stamp)
    }

    /// A fingerprint for each output, over all the stretches. They must not yet use saved folds.
    pub(crate) fn of_outputs(&self, stretches: &[Stretch], keys: &[Key]) -> Vec<Fingerprint> {
        let outputs = stretches.first().map_or(0, |stretch| stretch.outputs.len());
        let mut prints = vec![Fingerprint::of("output"); outputs];
        for Stretch { span, outputs, sources, .. } in stretches {
            let span = Fingerprint::of(span);
            for (print, plan) in prints.iter_mut().zip(outputs) {
                *print = print.then(span).then(self.of_plan(plan, sources, keys));
            }
        }
        prints
    }

    fn of_plan(&self, plan: &Plan, sources: &[Source], keys: &[Key]) -> Fingerprint {
        let operands = plan.operands();
        let operator = match plan {
            Plan::Source(index) => {
                let Source { origin: Origin::Key(key), reading } = sources[*index] else {
                    unreachable!("folds are saved after fingerprints are taken")
                };
                let key = self.of_key(key, keys);
                return match reading {
                    Reading::Bits => key,
                    _ => Fingerprint::of(("reading", reading)).then(key),
                };
            }
            Plan::Constant(value) => Fingerprint::of(("constant", value)),
            Plan::Not(_) => Fingerprint::of("not"),
            Plan::Fold(op, _) => Fingerprint::of(("fold", op)),
            Plan::Between(low, high, _) => Fingerprint::of(("between", low, high)),
            Plan::Streak(length, _) => Fingerprint::of(("streak", length)),
            Plan::Funnel(sequence, _) => Fingerprint::of(("funnel", sequence)),
            Plan::Measure(arithmetic, _) => Fingerprint::of(("measure", arithmetic)),
            Plan::Compare(test, _) => Fingerprint::of(("compare", test)),
        };
        operator.then_all(operands.iter().map(|operand| self.of_plan(operand, sources, keys)))
    }
}
