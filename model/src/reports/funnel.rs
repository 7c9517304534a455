//! `BM.FUNNEL`.

use std::fmt;

use super::outcome::Outcome;
use crate::answer::Answer;
use crate::calendar::{Keys, Range};
use crate::keyspace::{Keyspace, Set};
use crate::runs::Order;
use crate::scope::{Scope, Segment};
use crate::words::{flag, joined, option};

#[derive(Clone, Debug)]
pub struct Funnel {
    pub order: Option<Order>,
    pub without: Option<Range>,
    pub times: bool,
    pub scope: Scope,
    pub steps: Vec<Keys>,
}

impl Funnel {
    pub(super) fn within(&self, keys: &Keyspace, segment: Segment) -> Outcome {
        let steps: Vec<_> = self.steps.iter().map(|step| keys.sets(&step.names())).collect();
        let without = self.without.as_ref().map_or(Vec::new(), |range| keys.sets(&range.names()));
        let longest = steps.iter().map(Vec::len).max().expect("a step") - 1;
        let window = self.order.and_then(|order| order.window).unwrap_or(longest);
        let (mut counts, mut times) = (vec![0u64; steps.len()], vec![0; window.min(longest) + 1]);

        for id in self.scope.narrow(keys.union(&self.steps[0].names()), keys, segment) {
            let in_each = |sets: &Vec<&Set>| sets.iter().map(|set| set.contains(&id)).collect();
            let acts: Vec<Vec<bool>> = steps.iter().map(in_each).collect();
            let reached = match self.order {
                None => acts.iter().take_while(|step| step.contains(&true)).count(),
                Some(order) => {
                    let runs = order.runs(&acts, &in_each(&without));
                    let complete = runs.iter().filter(|run| run.steps == steps.len());
                    if let Some(shortest) = complete.map(|run| run.time).min() {
                        times[shortest] += 1;
                    }
                    runs.iter().map(|run| run.steps).max().unwrap_or(0)
                }
            };
            counts[..reached].iter_mut().for_each(|count| *count += 1);
        }
        let (size, counts) = (counts[0].into(), Answer::list(counts));
        let answer = if self.times { Answer::pair(counts, Answer::list(times)) } else { counts };
        Outcome { answer, size }
    }
}

impl fmt::Display for Funnel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(order) = self.order {
            let word = if order.is_strict { "STRICT" } else { "ORDERED" };
            write!(f, "{} {word} ", option("WINDOW", order.window))?;
        }
        let (without, times) =
            (option("WITHOUT", self.without.as_ref()), flag("TIMES", self.times));
        write!(f, "{without} {} {times} KEYS {}", self.scope, joined(&self.steps, " "))
    }
}
