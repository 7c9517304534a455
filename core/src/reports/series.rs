//! One count for each step of a formula's moving groups.

use super::Label;
use super::track::{Reach, Track};
use crate::engine::Engine;
use crate::engine::algebra::Algebra;
use crate::engine::bits::{Bits, Scratch};
use crate::engine::lower::Lowering;
use crate::engine::plan::{Operands, Plan};
use crate::engine::scan::{Load, Scan};
use crate::kernels::{Kernels, LINE, Op};
use crate::query::formula::{Aggregate, Expr, Name, Query};
use crate::query::periods::{Period, periods};
use crate::query::ranges::Unit;
use crate::{Result, refuse};

pub fn series(query: &Query, by: Option<Unit>, engine: &Engine) -> Result<Vec<(Label, u128)>> {
    let mut compiler = Compiler::new(query, by)?;
    let steps = compiler.steps;
    let shown = compiler.warm_up.min(steps)..steps;
    engine.limits.check_cells(shown.len() as u128)?;
    if backgrounds(&compiler.track(&query.formula.root)?, steps)[shown.clone()].contains(&true) {
        return Err(Lowering::unbounded());
    }

    let mut scans = Vec::new();
    for span in compiler.lowering.stretches() {
        compiler.lowering.sources.take();
        compiler.lowering.at = Some(span.first);
        let track = compiler.track(&query.formula.root)?;
        if !matches!(track, Track::Fixed(Plan::Constant(false))) {
            let load = track.visiting_load(steps) + Load { rows: 1, passes: steps as f64 / 2.0 };
            scans.push((span, track, Scan::of_all(compiler.lowering.sources.take(), span, load)));
        }
    }
    engine
        .limits
        .check_work(scans.iter().fold(0, |work, (.., scan)| work.saturating_add(scan.work)))?;

    let mut counts = vec![0; steps];
    for (span, track, scan) in scans {
        // The last total is the number of ids visited. All others have the step's background.
        let totals = scan.tally(engine, steps + 1, |tile, totals| {
            let wanted = tile.wanted();
            totals[steps] += tile.algebra.count(&wanted);
            track.for_each_row(steps, tile, |(step, row)| {
                if shown.contains(&step) {
                    totals[step] += tile.algebra.count_both(&row, &wanted);
                }
            });
        })?;
        let unvisited = span.count() - u128::from(totals[steps]);
        for (step, background) in backgrounds(&track, steps).into_iter().enumerate() {
            counts[step] += u128::from(totals[step]) + if background { unvisited } else { 0 };
        }
    }
    let labelled = compiler.moving.iter().flatten().next().expect("a moving group");
    Ok(shown.map(|step| (labelled[step].label(), counts[step])).collect())
}

/// The track's value at each step where no source has data.
fn backgrounds(track: &Track, steps: usize) -> Vec<bool> {
    struct Nothing<'a>(Algebra<'a>);
    impl<'a> Operands<'a> for Nothing<'a> {
        fn algebra(&self) -> Algebra<'a> {
            self.0
        }
        fn get(&self, _: usize) -> Bits<'a> {
            Bits::Empty
        }
    }
    let scratch = Scratch::default();
    let algebra = Algebra { kernels: Kernels::active(), scratch: &scratch, len: LINE };
    let mut values = Vec::with_capacity(steps);
    track.for_each_row(steps, &Nothing(algebra), |(_, row)| values.push(algebra.count(&row) > 0));
    values
}

struct Compiler<'q, 'a> {
    lowering: Lowering<'q, 'a>,
    /// For each name that moves, its periods.
    moving: Vec<Option<Vec<Period<'a>>>>,
    by: Option<Unit>,
    steps: usize,
    /// Steps at which some `last` or `prev` reaches outside the range.
    warm_up: usize,
}

impl<'q, 'a> Compiler<'q, 'a> {
    fn new(query: &'q Query<'a>, by: Option<Unit>) -> Result<Self> {
        let moving = query.groups.iter().map(|_| None).collect();
        let mut compiler =
            Self { lowering: Lowering::new(query), moving, by, steps: 0, warm_up: 0 };
        compiler.survey(&query.formula.root)?;
        if compiler.steps == 0 {
            refuse!(
                Report,
                "a series needs a moving group: a range or name... that is not a direct operand of \
                 any() or its kin, as in BM.SERIES day active:[2024-06-01..2024-06-30]"
            );
        }
        Ok(compiler)
    }

    /// The operands of `expr` that can move: a group given directly to an aggregate stays whole.
    fn movable(expr: &Expr) -> impl Iterator<Item = &Expr> {
        let stays_whole =
            move |operand: &Expr| matches!((expr, operand), (Expr::Aggregate(..), Expr::Name(_)));
        expr.operands().iter().filter(move |operand| !stays_whole(operand))
    }

    /// The name that `expr` itself moves.
    fn moved_by(&self, expr: &Expr) -> Option<Name> {
        match *expr {
            Expr::Last(_, name) | Expr::Before(name) | Expr::Prev(name) => Some(name),
            Expr::Name(name) | Expr::Field { name, .. } => {
                self.lowering.query.groups[name].plural.then_some(name)
            }
            _ => None,
        }
    }

    fn moves(&self, expr: &Expr) -> bool {
        self.moved_by(expr).is_some() || Self::movable(expr).any(|operand| self.moves(operand))
    }

    /// Finds the moving groups, and checks that they line up.
    fn survey(&mut self, expr: &Expr) -> Result<()> {
        let Some(name) = self.moved_by(expr) else {
            return Self::movable(expr).try_for_each(|operand| self.survey(operand));
        };
        let (group, spelling) =
            (self.lowering.query.groups[name], self.lowering.query.spelling(name));
        match *expr {
            _ if !group.plural => {
                refuse!(
                    Report,
                    "last(), before() and prev() need a group, and '{spelling}' is one key"
                )
            }
            Expr::Field { .. } if self.by.is_some() => {
                refuse!(Report, "BY cannot merge the packed fields of '{spelling}'")
            }
            Expr::Last(width, _) => self.warm_up = self.warm_up.max(width as usize - 1),
            Expr::Prev(_) => self.warm_up = self.warm_up.max(1),
            _ => {}
        }
        if self.moving[name].is_none() {
            let steps = self.moving[name].insert(periods(group, self.by)?).len();
            if self.steps != 0 && self.steps != steps {
                refuse!(
                    Report,
                    "moving groups need equal lengths, but '{spelling}' has {steps} steps and an \
                     earlier one {}",
                    self.steps
                );
            }
            self.steps = steps;
        }
        Ok(())
    }

    fn track(&mut self, expr: &Expr) -> Result<Track> {
        let mut inputs = Vec::new();
        Ok(match self.plan(expr, &mut inputs)? {
            Plan::Source(only) => inputs.swap_remove(only),
            constant @ Plan::Constant(_) => Track::Fixed(constant),
            plan => Track::Formula(plan, inputs),
        })
    }

    /// A plan for one step, whose sources are the tracks that it adds to `inputs`.
    fn plan(&mut self, expr: &Expr, inputs: &mut Vec<Track>) -> Result<Plan> {
        self.lowering.sources.count_operands(self.steps)?;
        let track = match expr {
            _ if !self.moves(expr) => Track::Fixed(self.lowering.plan(expr)?),
            Expr::Not(inner) => return Ok(self.plan(inner, inputs)?.negated()),
            Expr::Chain(op, operands) => {
                let plans = operands.iter().map(|operand| self.plan(operand, inputs));
                return Ok(Plan::fold(*op, plans.collect::<Result<_>>()?));
            }
            Expr::Aggregate(Aggregate::Fold(op), operands) => {
                let plans =
                    operands.iter().map(|operand| Ok(input(self.folded(*op, operand)?, inputs)));
                return Ok(Plan::fold(*op, plans.collect::<Result<_>>()?));
            }
            Expr::Aggregate(Aggregate::Between(low, high), operands) => {
                self.tally(*low, *high, operands)?
            }
            Expr::Aggregate(Aggregate::Streak(length), operands) => {
                self.streak(*length as usize, operands)?
            }
            Expr::Prev(name) => Track::Previous(Box::new(self.stepping(*name, expr)?), false),
            Expr::Name(name) | Expr::Field { name, .. } => self.stepping(*name, expr)?,
            _ => refuse!(
                Report,
                "last() and before() are groups; write any(last(7, day)), all(...) or atleast(n, \
                 ...)"
            ),
        };
        Ok(input(track, inputs))
    }

    /// The keys of `name` in turn, as `expr` reads each.
    fn stepping(&mut self, name: Name, expr: &Expr) -> Result<Track> {
        self.lowering.sources.count_operands(self.lowering.query.groups[name].keys.len())?;
        let plan = |period: &Period<'a>| match period.keys {
            [key] => self.lowering.leaf(expr, key),
            keys => self.lowering.sources.union(keys),
        };
        Ok(Track::Moving(self.moving[name].iter().flatten().map(plan).collect()))
    }

    /// `op` over the keys that one operand of an aggregate stands for.
    fn folded(&mut self, op: Op, operand: &Expr) -> Result<Track> {
        let window = |reach, track| Track::Window(op, reach, Box::new(track));
        Ok(match *operand {
            Expr::Name(_) => {
                Track::Fixed(Plan::fold(op, self.lowering.spread(std::slice::from_ref(operand))?))
            }
            Expr::Last(width, name) => {
                window(Reach::Last(width as usize), self.stepping(name, operand)?)
            }
            Expr::Before(name) => Track::Previous(
                Box::new(window(Reach::All, self.stepping(name, operand)?)),
                op == Op::And,
            ),
            _ => self.track(operand)?,
        })
    }

    fn tally(&mut self, low: u64, high: u64, operands: &[Expr]) -> Result<Track> {
        let (mut fixed, mut windows) = (Vec::new(), Vec::new());
        for operand in operands {
            match *operand {
                Expr::Last(width, name) => {
                    windows.push((Reach::Last(width as usize), self.stepping(name, operand)?))
                }
                Expr::Before(name) => {
                    windows.push((
                        Reach::All,
                        Track::Previous(Box::new(self.stepping(name, operand)?), false),
                    ));
                }
                _ if matches!(operand, Expr::Name(_)) || !self.moves(operand) => {
                    fixed.append(&mut self.lowering.spread(std::slice::from_ref(operand))?);
                }
                _ => windows.push((Reach::Last(1), self.track(operand)?)),
            }
        }
        Ok(Track::Tally { low, high, fixed, windows })
    }

    /// A streak lies in a window if one ends at a step far enough into it.
    fn streak(&mut self, length: usize, operands: &[Expr]) -> Result<Track> {
        let [operand @ (Expr::Last(_, name) | Expr::Before(name))] = operands else {
            refuse!(Report, "a streak that moves takes one group, as in streak(3, last(7, day))");
        };
        let ending = Box::new(Track::Window(
            Op::And,
            Reach::Last(length),
            Box::new(self.stepping(*name, operand)?),
        ));
        Ok(match *operand {
            Expr::Last(width, _) if (width as usize) < length => {
                Track::Fixed(Plan::Constant(false))
            }
            Expr::Last(width, _) => {
                Track::Window(Op::Or, Reach::Last(width as usize - length + 1), ending)
            }
            _ => Track::Previous(Box::new(Track::Window(Op::Or, Reach::All, ending)), false),
        })
    }
}

/// Makes `track` a source of the plan for one step, unless it is a constant.
fn input(track: Track, inputs: &mut Vec<Track>) -> Plan {
    if let Track::Fixed(constant @ Plan::Constant(_)) = track {
        return constant;
    }
    inputs.push(track);
    Plan::Source(inputs.len() - 1)
}
