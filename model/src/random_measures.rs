//! Random measures, and random reports on them.

use fastrand::Rng;

use crate::formula::{Expr, Name, Query};
use crate::numbers::Amount;
use crate::random::{Motion, Schema, pick, random_group, random_share, random_type};
use crate::reports::{Asked, Measured};

/// One of the `keys` that are single, or one step of a group.
fn random_step(rng: &mut Rng, keys: std::ops::Range<usize>, motion: Motion) -> Expr {
    match rng.u8(..if motion == Motion::Still { 1 } else { 4 }) {
        0 => Expr::Name(Name::Single(rng.usize(keys))),
        1 => Expr::Prev(rng.usize(1..3), rng.usize(keys)),
        _ => Expr::Name(Name::Group(rng.usize(keys))),
    }
}

impl Schema {
    /// If it `is_whole`, it is made of counts and packed fields, which cannot meet decimals.
    pub(crate) fn measure(&self, rng: &mut Rng, depth: u8, motion: Motion, is_whole: bool) -> Expr {
        let is_whole = if self.decimals == Some(0) { rng.u8(..3) == 0 } else { is_whole };
        let deeper = |rng: &mut Rng| self.measure(rng, depth.saturating_sub(1), motion, is_whole);
        let keys = |rng: &mut Rng, random: fn(&mut Rng, _, _) -> Expr| match is_whole {
            true => {
                let motion = if motion == Motion::ByKey { motion } else { Motion::Still };
                let kind = random_type(rng, &[1, 3, 8, 13, 16, 32, 40, 64]);
                Expr::Packed(kind, random(rng, 0..1, motion).into())
            }
            false => random(rng, 1..3, motion),
        };
        match rng.u8(..if depth == 0 { 5 } else { 7 }) {
            0..2 => keys(rng, random_step),
            2 if is_whole => {
                let operand = |_| match rng.u8(..if depth == 0 { 3 } else { 5 }) {
                    0 => random_step(rng, 0..3, motion),
                    1..3 => random_group(rng, 0..3, motion),
                    3 => deeper(rng),
                    _ => {
                        let (set, bound) = (self.expr(rng, depth - 1, motion), Name::Single(0));
                        Expr::Binary('&', set.into(), Expr::Name(bound).into())
                    }
                };
                Expr::Measure("count", (0..=usize::from(depth) % 3).map(operand).collect())
            }
            2..5 => {
                let function = pick(rng, &["sum", "sum", "min", "max", "latest"]);
                let operands = (0..rng.u8(1..3)).map(|_| match depth > 0 && rng.u8(..3) == 0 {
                    true => deeper(rng),
                    false => keys(rng, random_group),
                });
                Expr::Measure(function, operands.collect())
            }
            _ => Expr::Binary(pick(rng, &['+', '-']), deeper(rng).into(), deeper(rng).into()),
        }
    }

    /// Near numbers that occur, and now and then between two units.
    pub(crate) fn constant(&self, rng: &mut Rng, is_whole: bool) -> Amount {
        let decimals = if is_whole { 0 } else { self.decimals.unwrap_or(0) };
        let units = pick(rng, &[0, 0, 0, 0, 60, -20, 20_000, 1 << 31, 1 << 63]) + rng.i128(-2..=3);
        match rng.u8(..4) {
            0 => Amount { units: units * 10 + rng.i128(-5..=5), decimals: decimals + 1 },
            _ => Amount { units, decimals },
        }
    }

    /// For a schema with numbers. Unless it is still, some group is sure to move.
    pub fn any_measure(&self, rng: &mut Rng, motion: Motion) -> Query {
        fn moves(expr: &Expr) -> bool {
            match expr {
                Expr::Name(name) => matches!(name, Name::Group(_)),
                Expr::Prev(..) | Expr::Last(..) | Expr::Before(_) => true,
                Expr::Packed(_, keys) => moves(keys),
                Expr::Binary(_, left, right) => moves(left) || moves(right),
                Expr::Measure(_, operands) => operands.iter().any(|operand| match operand {
                    Expr::Packed(_, keys) => !matches!(**keys, Expr::Name(_)) && moves(keys),
                    other => !matches!(other, Expr::Name(_)) && moves(other),
                }),
                _ => false,
            }
        }
        loop {
            let (depth, is_whole) = (rng.u8(..3), rng.u8(..3) == 0);
            let measure = self.measure(rng, depth, motion, is_whole);
            if motion == Motion::Still || moves(&measure) {
                return self.query_of(measure);
            }
        }
    }

    pub fn number_stats(&self, rng: &mut Rng) -> Measured {
        let shares = (0..pick(rng, &[0, 1, 4, 30])).map(|_| random_share(rng)).collect();
        let mut edges: Vec<_> =
            (0..pick(rng, &[0, 1, 5, 300])).map(|_| self.constant(rng, false)).collect();
        edges.sort_by_key(|edge| edge.exact());
        // Edges must differ within nine places.
        edges.dedup_by_key(|edge| (edge.exact() + 9).div_euclid(10));
        self.measured(rng, Asked::Stats { shares, edges }, Motion::Still)
    }

    pub fn number_series(&self, rng: &mut Rng) -> Measured {
        let by = self.by(rng);
        let motion = if by.unit.is_some() { Motion::ByPeriod } else { Motion::ByKey };
        self.measured(rng, Asked::Series(by), motion)
    }

    pub fn number_top(&self, rng: &mut Rng) -> Measured {
        let asked = Asked::Top { count: pick(rng, &[1, 3, 50]), is_reversed: rng.bool() };
        self.measured(rng, asked, Motion::Still)
    }

    fn measured(&self, rng: &mut Rng, asked: Asked, motion: Motion) -> Measured {
        Measured { asked, scope: self.scope(rng, false), measure: self.any_measure(rng, motion) }
    }
}
