//! A program: all the plans of one request. It borrows nothing.

use super::estimate::Load;
use super::operator::Plan;
use super::source::{Origin, Source};
use crate::Span;

#[derive(Clone)]
pub struct Program {
    /// They ascend and do not overlap. No id outside them matters.
    pub stretches: Vec<Stretch>,
    /// The `bound` and `sink` given to [`Program::new`]. Each stretch's own bound and load are
    /// worked out from them again after a rewrite.
    bound: Plan,
    sink: Load,
}

/// The plans for a span of ids over which every `ids()` of the request has one value.
#[derive(Clone)]
pub struct Stretch {
    pub span: Span,
    /// A key that is used twice is two sources, so that a tile is asked for each only once.
    pub sources: Vec<Source>,
    /// The sets that the sink asks a tile for, by number.
    pub outputs: Vec<Plan>,
    /// Holds every id that can change the result. It is never evaluated: it only picks the guides.
    pub bound: Plan,
    pub load: Load,
}

impl Stretch {
    pub fn new(span: Span, sources: Vec<Source>, outputs: Vec<Plan>) -> Self {
        Self { span, sources, outputs, bound: Plan::Constant(true), load: Load::default() }
    }

    fn prepare(&mut self, bound: &Plan, sink: Load) {
        self.drop_unused_sources();
        self.bound = bound.substitute(&mut |output| self.outputs[output].clone());
        self.load = Load::in_turn(self.outputs.iter().map(Load::of_plan)) + sink;
    }

    fn drop_unused_sources(&mut self) {
        let mut used = 0;
        self.outputs.iter().for_each(|plan| plan.for_each_source(&mut |_| used += 1));
        if used == self.sources.len() {
            return;
        }
        let all = std::mem::take(&mut self.sources);
        for output in &mut self.outputs {
            *output = output.substitute(&mut |source| {
                self.sources.push(all[source].clone());
                Plan::Source(self.sources.len() - 1)
            });
        }
    }
}

impl Program {
    /// `bound` holds every id that can change the result. Its sources are the stretches' outputs.
    /// `sink` is what is done with those outputs.
    pub fn new(stretches: Vec<Stretch>, bound: Plan, sink: Load) -> Self {
        let mut program = Self { stretches, bound, sink };
        program.rewrite(|_| {});
        program
    }

    /// A program whose sink takes the ids of one output, as they are.
    pub fn of_selection(stretches: Vec<Stretch>) -> Self {
        Self::new(stretches, Plan::Source(0), Load::new(1, 1))
    }

    /// Lets `change` alter the outputs and sources of each stretch, and then drops the stretches in
    /// which no id can change the result.
    pub fn rewrite(&mut self, mut change: impl FnMut(&mut Stretch)) {
        self.stretches.retain_mut(|stretch| {
            change(stretch);
            stretch.prepare(&self.bound, self.sink);
            stretch.bound != Plan::Constant(false)
        });
    }

    /// The indexes of the keys that it reads, some of them more than once.
    pub fn keys(&self) -> impl Iterator<Item = usize> {
        let sources = self.stretches.iter().flat_map(|stretch| &stretch.sources);
        sources.filter_map(|source| match source.origin {
            Origin::Key(index) => Some(index),
            Origin::Saved(_) => None,
        })
    }
}
