//! A plan: a tree of operators over numbered sources, with its constants folded away.

use super::threshold::NumberTest;
use crate::engine::ops::{Accumulator, Algebra, Bits, Counters, Sequence, Values, Window};
use crate::kernels::Op;
use crate::query::formula::{Aggregate, Arithmetic};

/// Supplies the numbered sources of a plan for one tile.
pub trait Operands<'a> {
    fn algebra(&self) -> Algebra<'a>;
    fn get(&self, source: usize) -> Bits<'a>;

    /// Asked instead of [`Operands::get`], of a source that is a measure.
    fn values(&self, source: usize) -> Values<'a> {
        Values::same(self.get(source), 1)
    }
}

/// Every plan is a set of ids. A measure is the set of its members, and also gives each a number.
#[derive(Clone, Debug, PartialEq, Hash)]
pub enum Plan {
    Constant(bool),
    Source(usize),
    Not(Box<Plan>),
    /// `first op second op ...`, with two operands or more.
    Fold(Op, Vec<Plan>),
    /// `Between(low, high, operands)`: the ids that are in at least `low` and at most `high` of the
    /// operands.
    Between(u64, u64, Vec<Plan>),
    /// `Streak(length, operands)`: the ids that are in `length` consecutive operands.
    Streak(usize, Vec<Plan>),
    /// The ids that reach the last step.
    Funnel(Sequence, Vec<Plan>),
    /// A measure made of others. A source may be one too, and `Constant(false)` has no members.
    Measure(Arithmetic, Vec<Plan>),
    /// The ids whose number in a measure passes.
    Compare(NumberTest, Box<Plan>),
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

    pub fn any(operands: impl IntoIterator<Item = Self>) -> Self {
        Self::fold(Op::Or, operands.into_iter().collect())
    }

    pub fn all(operands: impl IntoIterator<Item = Self>) -> Self {
        Self::fold(Op::And, operands.into_iter().collect())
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
                parity.negated_if(inverts)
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
            // "At most `high`" holds ids that are in no operand, so it becomes "not more".
            (0, high) => Self::between(high + 1, all, operands).negated(),
            (1, high) if high == all => Self::fold(Op::Or, operands),
            (low, _) if low == all => Self::fold(Op::And, operands),
            (low, high) => Self::Between(low, high, operands),
        }
    }

    /// Combines measures. Nested sums are flattened, so that all their keys are added into one row.
    pub fn measure(arithmetic: Arithmetic, operands: Vec<Self>) -> Self {
        let mut kept = Vec::with_capacity(operands.len());
        for (index, operand) in operands.into_iter().enumerate() {
            match (arithmetic, operand) {
                (Arithmetic::Difference, first) if index == 0 => kept.push(first),
                (_, Self::Constant(false)) => {}
                (Arithmetic::Sum | Arithmetic::Difference, Self::Measure(Arithmetic::Sum, all)) => {
                    kept.extend(all)
                }
                (_, operand) => kept.push(operand),
            }
        }
        match kept.len() {
            0 => Self::Constant(false),
            1 if arithmetic != Arithmetic::Count => kept.remove(0),
            _ => Self::Measure(arithmetic, kept),
        }
    }

    /// The ids whose number in this measure passes `test`.
    pub fn compared(self, test: NumberTest) -> Self {
        match (self, test.counts()) {
            (Self::Constant(_), _) | (Self::Measure(Arithmetic::Count, _), None) => {
                Self::Constant(false)
            }
            (Self::Measure(Arithmetic::Count, sets), Some((low, high))) => {
                Self::between(low, high, sets)
            }
            (measure, _) => Self::Compare(test, Box::new(measure)),
        }
    }

    pub fn negated_if(self, is_negated: bool) -> Self {
        if is_negated { self.negated() } else { self }
    }

    /// The same plan with each source replaced, and any constants that this brings folded away.
    pub fn substitute(&self, replace: &mut impl FnMut(usize) -> Self) -> Self {
        let mut each = |plans: &[Self]| -> Vec<Self> {
            plans.iter().map(|plan| plan.substitute(replace)).collect()
        };
        match self {
            Self::Constant(value) => Self::Constant(*value),
            Self::Source(index) => replace(*index),
            Self::Not(inner) => inner.substitute(replace).negated(),
            Self::Fold(Op::AndNot, plans) => {
                let mut plans = each(plans);
                let first = plans.remove(0);
                Self::all([first].into_iter().chain(plans.into_iter().map(Self::negated)))
            }
            Self::Fold(op, plans) => Self::fold(*op, each(plans)),
            Self::Between(low, high, plans) => Self::between(*low, *high, each(plans)),
            Self::Streak(length, plans) => Self::Streak(*length, each(plans)),
            Self::Funnel(sequence, plans) => Self::Funnel(*sequence, each(plans)),
            Self::Measure(arithmetic, plans) => Self::measure(*arithmetic, each(plans)),
            Self::Compare(test, measure) => measure.substitute(replace).compared(*test),
        }
    }

    pub fn operands_mut(&mut self) -> &mut [Self] {
        match self {
            Self::Constant(_) | Self::Source(_) => &mut [],
            Self::Not(inner) | Self::Compare(_, inner) => std::slice::from_mut(inner),
            Self::Fold(_, operands)
            | Self::Measure(_, operands)
            | Self::Between(.., operands)
            | Self::Streak(_, operands)
            | Self::Funnel(_, operands) => operands,
        }
    }

    pub fn operands(&self) -> &[Self] {
        match self {
            Self::Constant(_) | Self::Source(_) => &[],
            Self::Not(inner) | Self::Compare(_, inner) => std::slice::from_ref(inner),
            Self::Fold(_, operands)
            | Self::Measure(_, operands)
            | Self::Between(.., operands)
            | Self::Streak(_, operands)
            | Self::Funnel(_, operands) => operands,
        }
    }

    /// The plan's value for one id, given its number in each source that holds it.
    pub fn value(&self, source: &mut impl FnMut(usize) -> Option<i64>) -> bool {
        let mut values = |plans: &'_ [Self]| plans.iter().filter(|plan| plan.value(source)).count();
        match self {
            Self::Constant(value) => *value,
            Self::Source(index) => source(*index).is_some(),
            Self::Not(inner) => !inner.value(source),
            Self::Fold(Op::And, plans) => plans.iter().all(|plan| plan.value(source)),
            Self::Fold(Op::Or, plans) | Self::Measure(_, plans) => {
                plans.iter().any(|plan| plan.value(source))
            }
            Self::Compare(test, measure) => measure.number(source).is_some_and(|n| test.matches(n)),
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
            Self::Funnel(sequence, plans) => {
                sequence.is_completed_by(|index| plans[index].value(source))
            }
        }
    }

    /// A measure's number for one id, if that is a member.
    fn number(&self, source: &mut impl FnMut(usize) -> Option<i64>) -> Option<i128> {
        match self {
            Self::Source(index) => source(*index).map(i128::from),
            Self::Measure(Arithmetic::Count, sets) => {
                Some(sets.iter().filter(|set| set.value(source)).count() as i128).filter(|&n| n > 0)
            }
            Self::Measure(arithmetic, measures) => {
                let signed = |(index, measure): (usize, &Self)| {
                    let is_taken_away = *arithmetic == Arithmetic::Difference && index > 0;
                    Some(measure.number(source)? * if is_taken_away { -1 } else { 1 })
                };
                let numbers = measures.iter().enumerate().filter_map(signed);
                numbers.reduce(|held, new| arithmetic.op().apply(held, new))
            }
            _ => None,
        }
    }

    /// The plan's value for an id that is in none of its sources.
    pub fn background(&self) -> bool {
        self.value(&mut |_| None)
    }

    /// Collects sources such that every id of the plan is in at least one of them. Any one operand
    /// of an intersection will do, so it takes the smallest. The background must be false.
    pub fn guides(&self, size: &impl Fn(usize) -> u64, guides: &mut Vec<usize>) {
        match self {
            Self::Fold(Op::And, plans) => {
                let bounded = plans.iter().filter(|plan| !plan.background());
                let smallest = bounded.min_by_key(|plan| plan.sum_over_sources(size));
                smallest.expect("some operand is false").guides(size, guides);
            }
            Self::Fold(Op::AndNot, plans) if !plans[0].background() => {
                plans[0].guides(size, guides)
            }
            Self::Fold(Op::Or, plans) => plans.iter().for_each(|plan| plan.guides(size, guides)),
            _ => self.for_each_source(&mut |source| guides.push(source)),
        }
    }

    pub fn for_each_source(&self, visit: &mut impl FnMut(usize)) {
        match self {
            Self::Source(index) => visit(*index),
            _ => self.operands().iter().for_each(|plan| plan.for_each_source(visit)),
        }
    }

    fn sum_over_sources(&self, size: &impl Fn(usize) -> u64) -> u64 {
        let mut sum = 0;
        self.for_each_source(&mut |source| sum += size(source));
        sum
    }

    /// The plan's ids within one tile.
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
                let mut window = Window::new(Op::And, *length);
                let rows = algebra.warmed(plans.iter().map(evaluate));
                algebra.combine(Op::Or, rows.map(|row| window.push(algebra, row)))
            }
            Self::Funnel(sequence, plans) => {
                let mut followed = sequence.follow(algebra, |index| evaluate(&plans[index]));
                followed.reached.pop().expect("a funnel has a step")
            }
            Self::Measure(_, plans) => algebra.combine(Op::Or, plans.iter().map(evaluate)),
            Self::Compare(test, measure) => test.apply(algebra, &measure.values_or_zeros(operands)),
        }
    }

    /// A measure's members and numbers within one tile.
    pub fn values<'a>(&self, operands: &impl Operands<'a>) -> Values<'a> {
        match self {
            Self::Source(index) => operands.values(*index),
            Self::Measure(arithmetic, plans) => accumulate(*arithmetic, plans, operands).values(),
            _ => Values::NONE,
        }
    }

    /// The same, for a caller to whom a member with 0 is as good as none, which is quicker.
    pub fn values_or_zeros<'a>(&self, operands: &impl Operands<'a>) -> Values<'a> {
        match self {
            Self::Measure(arithmetic, plans) => {
                accumulate(*arithmetic, plans, operands).values_or_zeros()
            }
            _ => self.values(operands),
        }
    }
}

fn accumulate<'a>(
    arithmetic: Arithmetic,
    plans: &[Plan],
    operands: &impl Operands<'a>,
) -> Accumulator<'a> {
    let (algebra, plans) = (operands.algebra(), plans.iter());
    match arithmetic {
        Arithmetic::Count => {
            Accumulator::counting(algebra, plans.map(|set| set.evaluate(operands)))
        }
        _ => Accumulator::of(algebra, arithmetic, plans.map(|plan| plan.values(operands))),
    }
}
