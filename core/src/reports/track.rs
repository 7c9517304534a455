//! A series formula as columns: each part is worked out for all steps of a tile before the next,
//! so that windows can reuse their neighbours' work.

use crate::engine::algebra::Algebra;
use crate::engine::bits::Bits;
use crate::engine::counters::Counters;
use crate::engine::plan::{Operands, Plan};
use crate::engine::scan::Load;
use crate::kernels::Op;

pub enum Track {
    /// The same at every step.
    Fixed(Plan),
    /// A plan for each step.
    Moving(Vec<Plan>),
    /// The step before. The first step has all ids, or none.
    Previous(Box<Track>, bool),
    /// An operation over each step's window.
    Window(Op, Reach, Box<Track>),
    /// The ids in `low` to `high` of the `fixed` plans and the windows' rows.
    Tally { low: u64, high: u64, fixed: Vec<Plan>, windows: Vec<(Reach, Track)> },
    /// A plan whose sources are tracks.
    Formula(Plan, Vec<Track>),
}

/// Which steps a window covers.
#[derive(Clone, Copy)]
pub enum Reach {
    /// The current step and those just before it, this many in all.
    Last(usize),
    /// The current step and all before it.
    All,
}

impl Reach {
    fn width(self, steps: usize) -> usize {
        match self {
            Self::Last(width) => width.min(steps),
            Self::All => steps,
        }
    }
}

impl Track {
    /// Visits each step's row. Rows that need no other are read one at a time, in wide tiles.
    pub fn for_each_row<'a>(
        &self,
        steps: usize,
        tile: &impl Operands<'a>,
        visit: impl FnMut((usize, Bits<'a>)),
    ) {
        match self {
            Self::Moving(plans) => {
                plans.iter().map(|plan| plan.evaluate(tile)).enumerate().for_each(visit)
            }
            _ => self.rows(steps, tile).into_iter().enumerate().for_each(visit),
        }
    }

    /// Of [`Track::for_each_row`].
    pub fn visiting_load(&self, steps: usize) -> Load {
        match self {
            Self::Moving(plans) => Load::in_turn(plans.iter().map(Plan::load)),
            _ => self.load(steps),
        }
    }

    fn rows<'a>(&self, steps: usize, tile: &impl Operands<'a>) -> Vec<Bits<'a>> {
        let algebra = tile.algebra();
        match self {
            Self::Fixed(plan) => vec![algebra.unpacked(plan.evaluate(tile)); steps],
            Self::Moving(plans) => Plan::evaluate_all(plans, tile),
            Self::Previous(track, at_first) => {
                let mut rows = track.rows(steps, tile);
                rows.rotate_right(1);
                rows[0] = Bits::uniform(*at_first);
                rows
            }
            Self::Window(op, Reach::Last(width), track) => {
                algebra.rolling(*op, &track.rows(steps, tile), *width)
            }
            Self::Window(op, Reach::All, track) => algebra.running(*op, &track.rows(steps, tile)),
            Self::Tally { low, high, fixed, windows } => {
                let mut counters = Counters::new(algebra, most(fixed, windows, steps));
                counters.add_all(fixed.iter().map(|plan| plan.evaluate(tile)));
                let windows: Vec<_> = windows
                    .iter()
                    .map(|(reach, track)| (reach.width(steps), track.rows(steps, tile)))
                    .collect();
                let at_step = |step: usize| {
                    for (width, rows) in &windows {
                        let leaving =
                            step.checked_sub(*width).map_or(Bits::Empty, |old| rows[old].clone());
                        counters.slide(rows[step].clone(), leaving);
                    }
                    counters.between(*low, *high)
                };
                (0..steps).map(at_step).collect()
            }
            Self::Formula(plan, tracks) => {
                let columns: Vec<_> = tracks.iter().map(|track| track.rows(steps, tile)).collect();
                (0..steps)
                    .map(|step| plan.evaluate(&Step { algebra, columns: &columns, step }))
                    .collect()
            }
        }
    }

    fn load(&self, steps: usize) -> Load {
        let each_step = |passes: f64| Load { rows: steps, passes: steps as f64 * passes };
        match self {
            Self::Fixed(plan) => plan.load() + Load { rows: 1, passes: 0.0 },
            Self::Moving(plans) => each_step(0.5) + plans.iter().map(Plan::load).sum(),
            Self::Previous(track, _) => track.load(steps),
            Self::Window(_, Reach::Last(_), track) => each_step(3.0) + track.load(steps),
            Self::Window(_, Reach::All, track) => each_step(1.0) + track.load(steps),
            Self::Tally { fixed, windows, .. } => {
                let depth = Counters::depth_for(most(fixed, windows, steps));
                each_step(((windows.len() + 1) * depth) as f64 / 2.0)
                    + fixed.iter().map(Plan::load).sum()
                    + windows.iter().map(|(_, track)| track.load(steps)).sum()
            }
            Self::Formula(plan, tracks) => {
                each_step(plan.load().passes + tracks.len() as f64 / 2.0)
                    + tracks.iter().map(|track| track.load(steps)).sum()
            }
        }
    }
}

/// The highest that a tally can count.
fn most(fixed: &[Plan], windows: &[(Reach, Track)], steps: usize) -> usize {
    fixed.len() + windows.iter().map(|(reach, _)| reach.width(steps)).sum::<usize>()
}

/// One step of several columns.
struct Step<'c, 'a> {
    algebra: Algebra<'a>,
    columns: &'c [Vec<Bits<'a>>],
    step: usize,
}

impl<'a> Operands<'a> for Step<'_, 'a> {
    fn algebra(&self) -> Algebra<'a> {
        self.algebra
    }

    fn get(&self, column: usize) -> Bits<'a> {
        self.columns[column][self.step].clone()
    }
}
