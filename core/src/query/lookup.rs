//! Answers a simple formula for a few ids, straight from its tree.
//!
//! Making a plan takes several times as long as looking one id up in a few keys. So the formulas
//! that applications check for each user do without one: names, `ids()`, the operators, `any`,
//! `all`, `odd`, and the words `AND`, `OR` and `XOR`.

use super::formula::{Aggregate, Expr, Query, Word};
use super::inputs::{Group, Key};
use crate::kernels::Op;
use crate::{Error, Result};

/// A formula over more keys gets a plan. That costs little beside so many lookups, and planning is
/// what checks the limits on a formula's size.
const MOST_KEYS: usize = 1024;

/// A bit for each id of a batch.
type Picked = u64;

pub struct Lookup<'a> {
    query: &'a Query<'a>,
    /// The most keys that one id is looked up in.
    pub keys: usize,
}

impl<'a> Lookup<'a> {
    /// The most ids in one batch.
    pub const BATCH: usize = Picked::BITS as usize;

    /// `None` leaves the query, and any error in it, to a plan.
    #[inline]
    pub fn of(query: &'a Query<'a>) -> Option<Self> {
        let keys = count_keys(query, &query.formula.root).filter(|&keys| keys <= MOST_KEYS)?;
        let lookup = Self { query, keys };
        // A formula that selects someone in no set, such as `~a`, needs the plan to judge it.
        let has_bounds = lookup.select(&[None]) == Ok(0);
        has_bounds.then_some(lookup)
    }

    /// Sets bit `n` if the formula selects `ids[n]`. `None` stands for someone who is in no set.
    #[inline]
    pub fn select(&self, ids: &[Option<u64>]) -> Result<Picked> {
        let all = Picked::MAX >> (Self::BATCH - ids.len());
        self.among(all, ids, &self.query.formula.root)
    }

    /// Those of the `wanted` ids that `expr` selects. The others are not looked up.
    fn among(&self, wanted: Picked, ids: &[Option<u64>], expr: &Expr) -> Result<Picked> {
        let (op, operands) = match expr {
            Expr::Name(name) => return in_any(wanted, ids, self.query.groups[*name].keys),
            Expr::Ids(span) => return filter(wanted, ids, |id| Ok(span.contains(id))),
            Expr::Not(inner) => return Ok(wanted & !self.among(wanted, ids, inner)?),
            Expr::Word(word) => (op_of(*word).expect("it was counted"), &[Expr::Name(0)][..]),
            Expr::Chain(op, operands) | Expr::Aggregate(Aggregate::Fold(op), operands) => {
                (*op, &operands[..])
            }
            _ => unreachable!("`count_keys` takes no other"),
        };
        let mut picked = if op == Op::And { wanted } else { 0 };
        let mut add = |select: &dyn Fn(Picked) -> Result<Picked>| {
            picked = match op {
                Op::And => select(picked)?,
                Op::Or => picked | select(wanted & !picked)?,
                _ => picked ^ select(wanted)?,
            };
            Ok::<_, Error>(())
        };
        for operand in operands {
            match operand {
                Expr::Name(name) => {
                    let mut steps = self.query.groups[*name].by_step();
                    steps.try_for_each(|keys| add(&|wanted| in_any(wanted, ids, keys)))?;
                }
                _ => add(&|wanted| self.among(wanted, ids, operand))?,
            }
        }
        Ok(picked)
    }
}

fn op_of(word: Word) -> Option<Op> {
    match word {
        Word::And => Some(Op::And),
        Word::Or => Some(Op::Or),
        Word::Xor => Some(Op::Xor),
        _ => None,
    }
}

/// `None` if `expr` is not simple. An `ids()` counts as a key.
fn count_keys(query: &Query, expr: &Expr) -> Option<usize> {
    let size = |group: Group| group.keys.len();
    match expr {
        Expr::Word(word) => op_of(*word).map(|_| size(query.groups[0])),
        Expr::Name(name) => query.groups[*name].is_single().then_some(1),
        Expr::Ids(_) => Some(1),
        Expr::Not(_) | Expr::Chain(..) => {
            expr.operands().iter().map(|operand| count_keys(query, operand)).sum()
        }
        Expr::Aggregate(Aggregate::Fold(_), operands) => {
            let count = |operand: &Expr| match operand {
                Expr::Name(name) => Some(size(query.groups[*name])),
                _ => count_keys(query, operand),
            };
            operands.iter().map(count).sum()
        }
        _ => None,
    }
}

fn in_any(wanted: Picked, ids: &[Option<u64>], keys: &[Key]) -> Result<Picked> {
    keys.iter().try_fold(0, |found, key| {
        let bitmap = key.bitmap();
        let holds = |id| bitmap.get(id).map_err(|damage| Error::from(damage).in_key(key.name));
        Ok(found | filter(wanted & !found, ids, holds)?)
    })
}

/// Those of the `wanted` ids that pass `test`. No branch depends on a test's result, so the CPU can
/// overlap their reads of memory.
#[inline]
fn filter(
    mut wanted: Picked,
    ids: &[Option<u64>],
    test: impl Fn(u64) -> Result<bool>,
) -> Result<Picked> {
    let mut found = 0;
    while wanted != 0 {
        let index = wanted.trailing_zeros();
        if let Some(id) = ids[index as usize] {
            found |= Picked::from(test(id)?) << index;
        }
        wanted &= wanted - 1;
    }
    Ok(found)
}
