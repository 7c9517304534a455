//! What to compute for each tile: a formula over numbered sources, with its constants folded away.

use super::algebra::Algebra;
use super::bits::Bits;
use super::counters::Counters;
use super::scan::Load;
use crate::kernels::{Op, STREAMS};
use crate::query::formula::Aggregate;

/// Where a plan's numbered sources come from. Each is asked for at most once per tile.
pub trait Operands<'a> {
    fn algebra(&self) -> Algebra<'a>;
    fn get(&self, source: usize) -> Bits<'a>;
}

#[derive(Clone, Debug, PartialEq)]
pub enum Plan {
    Constant(bool),
    Source(usize),
    Not(Box<Plan>),
    /// `first op second op ...`, with two operands or more.
    Fold(Op, Vec<Plan>),
    Between(u64, u64, Vec<Plan>),
    Streak(usize, Vec<Plan>),
}

impl Plan {
    pub fn negated(self) -> Self {
        match self {
            Self::Constant(value) => Self::Constant(!value),
            Self::Not(inner) => *inner,
            other => Self::Not(Box::new(other)),
        }
    }

    pub fn aggregate(aggregate: Aggregate, operands: Vec<Self>) -> Self {
        match aggregate {
            Aggregate::Fold(op) => Self::fold(op, operands),
            Aggregate::Between(low, high) => Self::between(low, high, operands),
            Aggregate::Streak(length) if length > operands.len() as u64 => Self::Constant(false),
            Aggregate::Streak(length) => Self::Streak(length as usize, operands),
        }
    }

    /// The intersection, union or parity. Negations move outwards, so that `a & ~b` becomes a
    /// difference and no tile is ever inverted just to be intersected.
    pub fn fold(op: Op, mut operands: Vec<Self>) -> Self {
        let is_plain = |plan: &Self| !matches!(plan, Self::Constant(_) | Self::Not(_));
        if operands.iter().all(is_plain) {
            return match operands.len() {
                0 => Self::Constant(op == Op::And),
                1 => operands.remove(0),
                _ => Self::Fold(op, operands),
            };
        }
        let (mut positive, mut negative) = (Vec::new(), Vec::new());
        let (mut any_false, mut trues) = (false, 0);
        for operand in operands {
            match operand {
                Self::Constant(false) => any_false = true,
                Self::Constant(true) => trues += 1,
                Self::Not(inner) => negative.push(*inner),
                other => positive.push(other),
            }
        }
        match op {
            Op::And if any_false => Self::Constant(false),
            Op::And => Self::all_but(positive, negative),
            Op::Or if trues > 0 => Self::Constant(true),
            Op::Or => Self::all_but(negative, positive).negated(),
            _ => {
                let inverts = (trues + negative.len()) % 2 == 1;
                positive.append(&mut negative);
                let parity = Self::fold(Op::Xor, positive);
                if inverts { parity.negated() } else { parity }
            }
        }
    }

    /// The ids in all of `wanted` and in none of `unwanted`.
    fn all_but(wanted: Vec<Self>, mut unwanted: Vec<Self>) -> Self {
        if wanted.is_empty() {
            return Self::fold(Op::Or, unwanted).negated();
        }
        unwanted.insert(0, Self::fold(Op::And, wanted));
        Self::fold(Op::AndNot, unwanted)
    }

    fn between(low: u64, high: u64, mut operands: Vec<Self>) -> Self {
        let trues = operands.iter().filter(|plan| **plan == Self::Constant(true)).count() as u64;
        operands.retain(|plan| !matches!(plan, Self::Constant(_)));
        let all = operands.len() as u64;
        let Some(high) = high.checked_sub(trues) else { return Self::Constant(false) };
        match (low.saturating_sub(trues), high.min(all)) {
            (low, high) if low > high => Self::Constant(false),
            (0, high) => Self::between(high + 1, all, operands).negated(),
            (1, high) if high == all => Self::fold(Op::Or, operands),
            (low, _) if low == all => Self::fold(Op::And, operands),
            (low, high) => Self::Between(low, high, operands),
        }
    }

    fn operands(&self) -> &[Self] {
        match self {
            Self::Constant(_) | Self::Source(_) => &[],
            Self::Not(inner) => std::slice::from_ref(inner),
            Self::Fold(_, operands) | Self::Between(.., operands) | Self::Streak(_, operands) => {
                operands
            }
        }
    }

    /// The plan's value for one id, given each source's.
    pub fn value(&self, source: &mut impl FnMut(usize) -> bool) -> bool {
        let mut values = |plans: &'_ [Self]| plans.iter().filter(|plan| plan.value(source)).count();
        match self {
            Self::Constant(value) => *value,
            Self::Source(index) => source(*index),
            Self::Not(inner) => !inner.value(source),
            Self::Fold(Op::And, plans) => plans.iter().all(|plan| plan.value(source)),
            Self::Fold(Op::Or, plans) => plans.iter().any(|plan| plan.value(source)),
            Self::Fold(Op::Xor, plans) => values(plans) % 2 == 1,
            Self::Fold(Op::AndNot, plans) => values(&plans[..1]) == 1 && values(&plans[1..]) == 0,
            Self::Between(low, high, plans) => (*low..=*high).contains(&(values(plans) as u64)),
            Self::Streak(length, plans) => {
                let mut streak = 0;
                plans.iter().any(|plan| {
                    streak = if plan.value(source) { streak + 1 } else { 0 };
                    streak == *length
                })
            }
        }
    }

    /// The plan's value where no source has data.
    pub fn background(&self) -> bool {
        self.value(&mut |_| false)
    }

    /// Collects sources of which one has data wherever the plan is true, choosing the cheapest for
    /// an intersection. The plan's background is false.
    pub fn drivers(&self, cost: &impl Fn(usize) -> usize, drivers: &mut Vec<usize>) {
        match self {
            Self::Fold(Op::And, plans) => {
                let bounded = plans.iter().filter(|plan| !plan.background());
                let cheapest = bounded.min_by_key(|plan| plan.sum_over_sources(cost));
                cheapest.expect("some operand is false").drivers(cost, drivers);
            }
            Self::Fold(Op::AndNot, plans) if !plans[0].background() => {
                plans[0].drivers(cost, drivers)
            }
            Self::Fold(Op::Or, plans) => plans.iter().for_each(|plan| plan.drivers(cost, drivers)),
            _ => self.for_each_source(&mut |source| drivers.push(source)),
        }
    }

    pub fn for_each_source(&self, visit: &mut impl FnMut(usize)) {
        match self {
            Self::Source(index) => visit(*index),
            _ => self.operands().iter().for_each(|plan| plan.for_each_source(visit)),
        }
    }

    fn sum_over_sources(&self, cost: &impl Fn(usize) -> usize) -> usize {
        let mut sum = 0;
        self.for_each_source(&mut |source| sum += cost(source));
        sum
    }

    pub fn load(&self) -> Load {
        let operands = self.operands();
        let (count, depth) = (operands.len(), Counters::depth_for(operands.len()));
        let waiting =
            operands.iter().filter(|plan| !matches!(plan, Self::Source(_))).count().min(STREAMS);
        let (rows, passes) = match self {
            Self::Constant(_) | Self::Source(_) => return Load::default(),
            Self::Not(_) | Self::Fold(..) => (1 + waiting, 1),
            Self::Between(..) => (1 + depth + waiting, 2 * depth),
            Self::Streak(..) => (2 * count, 4 * count),
        };
        Load::in_turn(operands.iter().map(Self::load)) + Load { rows, passes: passes as f64 }
    }

    pub fn evaluate<'a>(&self, operands: &impl Operands<'a>) -> Bits<'a> {
        let algebra = operands.algebra();
        let evaluate = |plan: &Self| match plan {
            Self::Source(index) => operands.get(*index),
            _ => plan.evaluate(operands),
        };
        match self {
            Self::Constant(value) => Bits::uniform(*value),
            Self::Source(_) => evaluate(self),
            Self::Not(inner) => algebra.pair(Op::AndNot, Bits::Full, evaluate(inner)),
            Self::Fold(op, plans) => {
                algebra.fold(*op, evaluate(&plans[0]), plans[1..].iter().map(evaluate))
            }
            Self::Between(low, high, plans) => {
                let mut counters = Counters::new(algebra, plans.len());
                counters.add_all(plans.iter().map(evaluate));
                counters.between(*low, *high)
            }
            Self::Streak(length, plans) => {
                let rows = Self::evaluate_all(plans, operands);
                algebra.combine(Op::Or, algebra.rolling(Op::And, &rows, *length))
            }
        }
    }

    /// One row for each plan, ready to be used several times.
    pub fn evaluate_all<'a>(plans: &[Self], operands: &impl Operands<'a>) -> Vec<Bits<'a>> {
        let algebra = operands.algebra();
        let rows: Vec<_> =
            plans.iter().map(|plan| algebra.unpacked(plan.evaluate(operands))).collect();
        algebra.warm(&rows);
        rows
    }
}
