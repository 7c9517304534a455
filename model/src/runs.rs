//! Follows one id through steps that must come in order.

#[derive(Clone, Copy, Debug, Default)]
pub struct Order {
    /// Whether a step must fall after the one before, and not in the same period.
    pub is_strict: bool,
    pub window: Option<usize>,
}

pub(crate) struct Run {
    pub steps: usize,
    /// The periods from its first step to its last.
    pub time: usize,
}

impl Order {
    /// One run from each period in which the id takes the first step, with every later step taken
    /// as early as it can be. `acts[step][period]` and `barred[period]` say what the id does.
    pub(crate) fn runs(self, acts: &[Vec<bool>], barred: &[bool]) -> Vec<Run> {
        let run_from = |start: usize| {
            let may_end_in = |period: usize| {
                self.window.is_none_or(|window| period - start <= window)
                    && (start..=period).all(|at| barred.get(at) != Some(&true))
            };
            let mut run = Run { steps: 0, time: 0 };
            for step in acts {
                let earliest = start + run.time + usize::from(self.is_strict && run.steps > 0);
                match (earliest..step.len()).find(|&period| step[period]) {
                    Some(period) if may_end_in(period) => {
                        run = Run { steps: run.steps + 1, time: period - start }
                    }
                    _ => break,
                }
            }
            run
        };
        (0..acts[0].len()).filter(|&period| acts[0][period]).map(run_from).collect()
    }
}
