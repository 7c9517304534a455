//! Turns a query into plans: one for each stretch of ids over which every `ids()` is constant.

use super::plan::Plan;
use super::source::Source;
use crate::bitmap::fields::FieldTest;
use crate::kernels::Op;
use crate::query::formula::{Aggregate, Expr, Name, Query, Word};
use crate::query::inputs::Key;
use crate::{Error, Result, Span, error, refuse};

/// In one request, once groups are written out as keys and the formula once for each stretch.
const MAX_OPERANDS: usize = 250_000;

/// Collects the sources of one scan.
#[derive(Default)]
pub struct Sources<'a> {
    list: Vec<Source<'a>>,
    /// Over all the scans of the request.
    operands: usize,
}

impl<'a> Sources<'a> {
    pub fn key(&mut self, key: &Key<'a>) -> Plan {
        self.source(key, None)
    }

    pub fn keys(&mut self, keys: &[Key<'a>]) -> Vec<Plan> {
        self.list.reserve(keys.len());
        keys.iter().map(|key| self.key(key)).collect()
    }

    pub fn union(&mut self, keys: &[Key<'a>]) -> Plan {
        Plan::fold(Op::Or, self.keys(keys))
    }

    /// A key that is used twice is two sources, each with its own place in the value.
    fn source(&mut self, key: &Key<'a>, test: Option<FieldTest>) -> Plan {
        if key.bitmap().length() == 0 {
            return Plan::Constant(false);
        }
        self.list.push(Source { name: key.name, bitmap: key.bitmap(), test });
        Plan::Source(self.list.len() - 1)
    }

    pub fn count_operands(&mut self, more: usize) -> Result<()> {
        self.operands += more;
        if self.operands > MAX_OPERANDS {
            refuse!(
                Formula,
                "the formula expands to more than {MAX_OPERANDS} operands; repeat large groups \
                 and ids() less"
            );
        }
        Ok(())
    }

    pub fn take(&mut self) -> Vec<Source<'a>> {
        std::mem::take(&mut self.list)
    }
}

pub struct Lowering<'q, 'a> {
    pub query: &'q Query<'a>,
    pub sources: Sources<'a>,
    /// An id of the stretch being lowered. `None` makes every `ids()` false.
    pub at: Option<u64>,
}

impl<'q, 'a> Lowering<'q, 'a> {
    pub fn new(query: &'q Query<'a>) -> Self {
        Self { query, sources: Sources::default(), at: None }
    }

    pub fn stretches(&self) -> Vec<Span> {
        let root = &self.query.formula.root;
        let mut edges = Vec::new();
        match (root, self.query.groups.first()) {
            (Expr::Word(Word::Not), Some(group)) => {
                edges.extend(group.keys[0].bitmap().length().checked_mul(8));
            }
            _ => root.id_edges(&mut edges),
        }
        edges.sort_unstable();
        Span::ALL.split(edges)
    }

    pub fn unbounded() -> Error {
        error!(
            Formula,
            "the formula is true for ids that are in no key, so it has no bounds; add \
             \"& ids(lo, hi)\", or \"& everyone\" with a key of all ids"
        )
    }

    pub fn root(&mut self) -> Result<Plan> {
        self.plan(&self.query.formula.root)
    }

    pub fn plan(&mut self, expr: &Expr) -> Result<Plan> {
        self.sources.count_operands(1)?;
        Ok(match expr {
            Expr::Word(word) => self.word(*word),
            Expr::Name(name) | Expr::Field { name, .. } => {
                let key = self.single(*name)?;
                self.leaf(expr, key)
            }
            Expr::Ids(span) => Plan::Constant(self.at.is_some_and(|id| span.contains(id))),
            Expr::Not(inner) => self.plan(inner)?.negated(),
            Expr::Chain(op, operands) => Plan::fold(
                *op,
                operands.iter().map(|operand| self.plan(operand)).collect::<Result<_>>()?,
            ),
            Expr::Aggregate(aggregate, operands) => {
                Plan::aggregate(*aggregate, self.spread(operands)?)
            }
            Expr::Last(..) | Expr::Before(_) | Expr::Prev(_) => {
                refuse!(Formula, "last(), before() and prev() work only in BM.SERIES")
            }
        })
    }

    /// The operands of an aggregate, with each group written out as its keys.
    pub fn spread(&mut self, operands: &[Expr]) -> Result<Vec<Plan>> {
        let mut plans = Vec::new();
        for operand in operands {
            if let Expr::Name(name) = operand {
                let keys = self.query.groups[*name].keys;
                self.sources.count_operands(keys.len())?;
                plans.append(&mut self.sources.keys(keys));
            } else {
                plans.push(self.plan(operand)?);
            }
        }
        Ok(plans)
    }

    /// A name or a field comparison, applied to one key.
    pub fn leaf(&mut self, expr: &Expr, key: &Key<'a>) -> Plan {
        let &Expr::Field { kind, comparison, value, .. } = expr else {
            return self.sources.key(key);
        };
        let (test, negated) = FieldTest::new(kind, comparison, value);
        let plan = test.map_or(Plan::Constant(false), |test| self.sources.source(key, Some(test)));
        if negated { plan.negated() } else { plan }
    }

    fn single(&self, name: Name) -> Result<&'a Key<'a>> {
        let (group, name) = (self.query.groups[name], self.query.spelling(name));
        if group.plural {
            refuse!(
                Formula,
                "'{name}' is a group of keys; write any({name}) or all({name}), or use BM.SERIES"
            );
        }
        Ok(&group.keys[0])
    }

    fn word(&mut self, word: Word) -> Plan {
        let keys = self.query.groups[0].keys;
        let mut plans = self.sources.keys(keys);
        let (first, others) = match word {
            Word::And => return Plan::fold(Op::And, plans),
            Word::Or => return Plan::fold(Op::Or, plans),
            Word::Xor => return Plan::fold(Op::Xor, plans),
            Word::One => return Plan::aggregate(Aggregate::Between(1, 1), plans),
            _ => (plans.remove(0), Plan::fold(Op::Or, plans)),
        };
        let inside = self.at.is_some_and(|id| id / 8 < keys[0].bitmap().length());
        let both = match word {
            Word::Not => [first.negated(), Plan::Constant(inside)],
            Word::Diff => [first, others.negated()],
            Word::Diff1 => [first.negated(), others],
            _ => [first, others],
        };
        Plan::fold(Op::And, both.into())
    }
}
