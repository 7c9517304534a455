//! Combines measures within one tile, id by id.

use std::collections::VecDeque;

use super::algebra::Algebra;
use super::bits::Bits;
use super::counters::Counters;
use super::lanes::{LaneWidth, Lanes, by_width};
use super::values::{Held, Values};
use super::window::Window;
use crate::kernels::{LaneOp, Op};
use crate::query::formula::Arithmetic;

/// Members are united so many operands at a time, which is faster than one by one.
const MOST_WAITING: usize = 64;

/// A lane for each position, which grows wider whenever a result might not fit.
pub struct Accumulator<'a> {
    algebra: Algebra<'a>,
    op: LaneOp,
    state: Accumulated<'a>,
    /// A bound on the size of any lane's sum, which says how wide the lanes must be.
    magnitude: u128,
    /// The members of the operands so far. Their union is taken only when it is needed.
    members: Vec<Bits<'a>>,
}

enum Accumulated<'a> {
    Nothing,
    /// A first operand needs no lanes until a second comes.
    One(Values<'a>),
    /// A position that is no member has the operation's neutral number.
    Lanes(Lanes<'a>),
}

impl<'a> Accumulator<'a> {
    pub fn new(algebra: Algebra<'a>, op: LaneOp) -> Self {
        Self { algebra, op, state: Accumulated::Nothing, magnitude: 0, members: Vec::new() }
    }

    /// Combines `operands`. For a count, they must give each of their members the number 1.
    pub fn of(
        algebra: Algebra<'a>,
        arithmetic: Arithmetic,
        operands: impl IntoIterator<Item = Values<'a>>,
    ) -> Self {
        let mut all = Self::new(algebra, arithmetic.op());
        for (index, operand) in operands.into_iter().enumerate() {
            match arithmetic {
                Arithmetic::Difference if index > 0 => all.subtract(&operand),
                _ => all.take(operand),
            }
        }
        all
    }

    /// How many of the `sets` hold each position. They are first counted in bit slices.
    pub fn counting(algebra: Algebra<'a>, sets: impl ExactSizeIterator<Item = Bits<'a>>) -> Self {
        let mut counters = Counters::new(algebra, sets.len());
        counters.add_all(sets);
        let planes = counters.planes().zip(0..).map(|(plane, bit)| Values::same(plane, 1 << bit));
        Self::of(algebra, Arithmetic::Sum, planes)
    }

    pub fn take(&mut self, operand: Values<'a>) {
        match self.state {
            Accumulated::Nothing if !operand.is_empty() => self.state = Accumulated::One(operand),
            _ => self.apply(self.op, &operand),
        }
    }

    /// Only for a sum.
    pub fn subtract(&mut self, operand: &Values<'a>) {
        self.apply(LaneOp::Subtract, operand);
    }

    fn apply(&mut self, op: LaneOp, operand: &Values<'a>) {
        if operand.is_empty() {
            return;
        }
        self.leave_first();
        let algebra = self.algebra;
        let is_listed = matches!(
            (&operand.held, &operand.members),
            (Held::Listed(_), _) | (Held::Same(_), Bits::Array(_))
        );
        let mut new = if is_listed { operand.listed(algebra) } else { operand.spread(algebra) };
        if self.op == LaneOp::Add && new.len > 0 {
            let totals = new.totals(algebra);
            let magnitude = totals.min.unsigned_abs().max(totals.max.unsigned_abs());
            self.magnitude = self.magnitude.saturating_add(magnitude);
        }
        let mut held = self.writable(new.width.max(LaneWidth::holding(self.magnitude)));
        if new.width < held.width {
            new = new.copied(algebra, held.width);
        }
        by_width!(held.width, T => {
            let (held, new, kernels) = (held.as_mut::<T>(), new.as_slice(), algebra.kernels);
            match is_listed {
                true => kernels.scatter(op, held, new, &operand.positions(algebra)),
                false => kernels.combine(op, held, new, &algebra.dense(operand.members.clone())),
            }
        });
        self.state = Accumulated::Lanes(held);
        self.members.push(operand.members.clone());
        if self.members.len() == MOST_WAITING {
            self.unite_members();
        }
    }

    /// Puts a first operand into lanes.
    fn leave_first(&mut self) {
        match std::mem::replace(&mut self.state, Accumulated::Nothing) {
            Accumulated::One(first) => self.apply(self.op, &first),
            other => self.state = other,
        }
    }

    /// Takes the lanes out, at least `width` wide and shared with no result.
    fn writable(&mut self, width: LaneWidth) -> Lanes<'a> {
        let (algebra, op) = (self.algebra, self.op);
        let neutral = || {
            let mut lanes = Lanes::new(algebra, width, algebra.len * 8);
            by_width!(width, T => lanes.as_mut::<T>().fill(op.neutral()));
            lanes
        };
        match std::mem::replace(&mut self.state, Accumulated::Nothing) {
            Accumulated::Lanes(lanes) if lanes.width < width => {
                // Only the members are carried over, since a neutral number depends on the width.
                let (mut wider, old) = (neutral(), lanes.copied(algebra, width));
                let mask = algebra.dense(self.unite_members());
                by_width!(width, T => {
                    algebra.kernels.combine(op, wider.as_mut::<T>(), old.as_slice(), &mask)
                });
                wider
            }
            Accumulated::Lanes(lanes) if lanes.is_shared() => lanes.copied(algebra, lanes.width),
            Accumulated::Lanes(lanes) => lanes,
            _ => neutral(),
        }
    }

    fn unite_members(&mut self) -> Bits<'a> {
        let all = self.algebra.combine(Op::Or, self.members.drain(..));
        self.members.push(all.clone());
        all
    }

    /// The result so far.
    pub fn values(&mut self) -> Values<'a> {
        match &self.state {
            Accumulated::Nothing => Values::NONE,
            Accumulated::One(only) => only.clone(),
            Accumulated::Lanes(lanes) => {
                Values { held: Held::Spread(lanes.clone()), members: self.unite_members() }
            }
        }
    }

    /// The same, for a caller to whom a member with 0 is as good as none. A sum then spares
    /// itself finding its members.
    pub fn values_or_zeros(&mut self) -> Values<'a> {
        match (&self.state, self.op) {
            (Accumulated::Lanes(lanes), LaneOp::Add | LaneOp::Replace) => {
                Values { members: Bits::Full, held: Held::Spread(lanes.clone()) }
            }
            _ => self.values(),
        }
    }
}

/// Takes one step's measure at a time, and gives an operation over it and the `width - 1` before
/// it. The time for a step does not depend on the width.
pub struct Rolling<'a> {
    width: usize,
    /// The steps that have yet to leave the window, or else those that `head` combines.
    steps: VecDeque<Values<'a>>,
    head: Accumulator<'a>,
    /// For a sum, which takes each step out again as it leaves.
    members: Window<'a>,
    /// For the others, which use van Herk's method as [`Window`] does: the results over the tails
    /// of the block before, with the longest last.
    tails: Vec<Values<'a>>,
}

impl<'a> Rolling<'a> {
    pub fn new(algebra: Algebra<'a>, op: LaneOp, width: usize) -> Self {
        let (head, members) = (Accumulator::new(algebra, op), Window::new(Op::Or, width));
        Self { width, steps: VecDeque::new(), head, members, tails: Vec::new() }
    }

    /// The result means nothing until there have been `width` steps.
    pub fn push(&mut self, step: Values<'a>) -> Values<'a> {
        let (algebra, op) = (self.head.algebra, self.head.op);
        self.steps.push_back(step.clone());
        if op == LaneOp::Add {
            self.head.apply(op, &step);
            if self.steps.len() > self.width {
                self.head.subtract(&self.steps.pop_front().expect("there are steps"));
            }
            let members = self.members.push(algebra, step.members);
            return self.head.values_or_zeros().within(algebra, &members);
        }
        let joined = |earlier: Values<'a>, later: Values<'a>| {
            let mut both = Accumulator::new(algebra, op);
            both.take(earlier);
            both.take(later);
            both.values()
        };
        self.head.take(step);
        if self.steps.len() < self.width {
            return joined(self.tails.pop().unwrap_or(Values::NONE), self.head.values());
        }
        let mut tail = Values::NONE;
        for step in self.steps.drain(..).skip(1).rev() {
            tail = joined(step, tail);
            self.tails.push(tail.clone());
        }
        std::mem::replace(&mut self.head, Accumulator::new(algebra, op)).values()
    }
}
