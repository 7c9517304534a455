//! Turns formulas and groups of keys into plans.

use super::operator::Plan;
use super::program::Stretch;
use super::source::{Origin, Reading, Source};
use super::threshold::{NumberTest, units_of};
use crate::bitmap::fields::{FieldTest, FieldType};
use crate::engine::ops::Sequence;
use crate::kernels::Op;
use crate::query::formula::{Aggregate, Arithmetic, Expr, Name, Query, Word};
use crate::query::inputs::{Group, Key};
use crate::{Decimals, Error, Quoted, Result, Span, error, refuse};

/// The most operands in one request. Each key of a group counts, and the formula counts again for
/// each stretch.
const MAX_OPERANDS: usize = 250_000;

pub fn unbounded() -> Error {
    error!(
        Formula,
        "the formula is true for ids that are in no key, so it has no bounds; add \
         \"& ids(lo, hi)\", or \"& everyone\" with a key of all ids"
    )
}

/// Refuses an operand of `count()` that holds ids which are in no key.
pub fn check_counted(is_unbounded: bool) -> Result<()> {
    if is_unbounded {
        refuse!(
            Formula,
            "an operand of count() is true for ids that are in no key, so it has no bounds, and \
             ids() cannot give it any; add \"& everyone\" to it, with a key of all ids, or use \
             atleast()"
        );
    }
    Ok(())
}

/// Makes the plans of one request, and collects their sources.
pub struct Lowering<'a> {
    /// All the keys of the request. Every group is a part of this slice.
    keys: &'a [Key<'a>],
    /// Whether a key that is empty now may gain ids while the plans run.
    keys_may_grow: bool,
    sources: Vec<Source>,
    /// The operands lowered so far, over all the stretches.
    operands: usize,
    /// An id of the stretch that is being lowered. `None` makes every `ids()` false.
    at: Option<u64>,
    is_first_stretch: bool,
}

impl<'a> Lowering<'a> {
    pub fn new(keys: &'a [Key<'a>], keys_may_grow: bool) -> Self {
        Self {
            keys,
            keys_may_grow,
            sources: Vec::new(),
            operands: 0,
            at: None,
            is_first_stretch: true,
        }
    }

    /// Cuts the ids wherever an `ids()` of `queries` changes its value, and has `outputs` make the
    /// plans for each stretch.
    pub fn stretches(
        mut self,
        queries: &[&Query],
        outputs: impl Fn(&mut Self) -> Result<Vec<Plan>>,
    ) -> Result<Vec<Stretch>> {
        let mut edges = Vec::new();
        for query in queries {
            match (&query.formula.root, query.groups.first()) {
                (Expr::Word(Word::Not), Some(group)) => {
                    edges.extend(longest(*group).checked_mul(8));
                }
                (root, _) => root.id_edges(&mut edges),
            }
        }
        edges.sort_unstable();
        Span::ALL.split(edges).into_iter().map(|span| self.stretch(span, &outputs)).collect()
    }

    /// The plans for `span`, over which every `ids()` has one value.
    pub fn stretch(
        &mut self,
        span: Span,
        outputs: impl Fn(&mut Self) -> Result<Vec<Plan>>,
    ) -> Result<Stretch> {
        let before = self.operands;
        self.is_first_stretch = self.at.replace(span.first).is_none();
        let (outputs, sources) = (outputs(self)?, std::mem::take(&mut self.sources));
        // A report's own keys are limited already, but each further stretch repeats them all.
        if !self.is_first_stretch {
            let (made, counted) = (sources.len().max(outputs.len()), self.operands - before);
            self.count_operands(made.saturating_sub(counted))?;
        }
        Ok(Stretch::new(span, sources, outputs))
    }

    /// As [`Lowering::query`], but refuses a query that is true for ids that nothing mentions.
    pub fn bounded(&mut self, query: &Query) -> Result<Plan> {
        let plan = self.query(query)?;
        // A plan with `ids()` is for one stretch, and its background says nothing of the others. So
        // the query is lowered once more, with every `ids()` false.
        let is_in_doubt = match query.formula.root.has_ids() {
            // The answer is the same for every stretch, so the first one asks.
            true => self.is_first_stretch,
            false => plan.background(),
        };
        if is_in_doubt && Self::new(self.keys, false).query(query)?.background() {
            return Err(unbounded());
        }
        Ok(plan)
    }

    pub fn key(&mut self, key: &Key) -> Plan {
        self.source(key, Reading::Bits)
    }

    pub fn union(&mut self, keys: &[Key]) -> Plan {
        match keys {
            [key] => self.key(key),
            _ => Plan::any(keys.iter().map(|key| self.key(key))),
        }
    }

    /// A plan for each step of `group`.
    pub fn steps(&mut self, group: Group) -> Vec<Plan> {
        self.sources.reserve(group.keys.len());
        let mut plans = Vec::with_capacity(group.keys.len());
        plans.extend(group.by_step().map(|keys| self.union(keys)));
        plans
    }

    /// The ids whose packed fields are not 0. A tile can also give this output's fields themselves.
    pub fn fields(&mut self, key: &Key, kind: FieldType) -> Result<Plan> {
        self.step(std::slice::from_ref(key), Reading::Test(FieldTest::nonzero(kind)))
    }

    /// The keys of one step, as one: the union of bits, or the sum of numbers.
    pub fn step(&mut self, keys: &[Key], reading: Reading) -> Result<Plan> {
        match (reading.test(), keys) {
            (None, [key]) => Ok(self.source(key, reading)),
            (None, _) if matches!(reading, Reading::Bits) => Ok(self.union(keys)),
            (None, _) => {
                let numbers = keys.iter().map(|key| self.source(key, reading));
                Ok(Plan::measure(Arithmetic::Sum, numbers.collect()))
            }
            (Some(test), [key]) if key.bitmap().decimals().is_some() => {
                let why = format!(
                    "key {} is a number key, and has no packed fields of type {}; a measure reads \
                     it by its name alone, as in BM.NUMSTATS spent key",
                    Quoted(key.name),
                    test.kind
                );
                Err(Error::WrongType(Some(why.into())))
            }
            (Some(_), [key]) => Ok(self.source(key, reading)),
            (Some(_), _) => {
                refuse!(Report, "the packed fields of several keys cannot be merged into one step")
            }
        }
    }

    fn source(&mut self, key: &Key, reading: Reading) -> Plan {
        if key.bitmap().length() == 0 && !self.keys_may_grow {
            return Plan::Constant(false);
        }
        let index = self.keys.element_offset(key).expect("a key of the request");
        self.sources.push(Source { origin: Origin::Key(index), reading });
        Plan::Source(self.sources.len() - 1)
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

    pub fn query(&mut self, query: &Query) -> Result<Plan> {
        self.expr(query, &query.formula.root)
    }

    pub fn expr(&mut self, query: &Query, expr: &Expr) -> Result<Plan> {
        self.count_operands(1)?;
        Ok(match expr {
            Expr::Word(word) => self.word(*word, query.groups[0]),
            Expr::Name(name) => self.union(single(query, *name, ["any", "all"])?),
            Expr::Compare(measure, comparison, constant) => {
                let decimals = query.decimals_of(measure)?;
                let units = units_of(*comparison, constant, decimals);
                if let (Expr::Name(name), Some(kind)) = measure.without_type() {
                    // Packed fields are compared as they lie, which is many times faster.
                    let keys = single(query, *name, ["sum", "max"])?;
                    let (test, is_negated) = FieldTest::new(kind, *comparison, units);
                    let plan = test.map(|test| self.step(keys, Reading::Test(test))).transpose()?;
                    return Ok(plan.unwrap_or(Plan::Constant(false)).negated_if(is_negated));
                }
                let (test, is_negated) = NumberTest::new(*comparison, units);
                self.measure(query, measure, decimals)?.compared(test).negated_if(is_negated)
            }
            // As an operand of `count()`, a measure stands for its members.
            Expr::Fields(..) | Expr::Measure(..) | Expr::Terms(_) | Expr::Minus(_) => {
                self.measure(query, expr, query.decimals_of(expr)?)?
            }
            Expr::Ids(span) => Plan::Constant(self.at.is_some_and(|id| span.contains(id))),
            Expr::Not(inner) => self.expr(query, inner)?.negated(),
            Expr::Chain(op, operands) => {
                let plans = operands.iter().map(|operand| self.expr(query, operand));
                Plan::fold(*op, plans.collect::<Result<_>>()?)
            }
            Expr::Aggregate(aggregate, operands) => {
                Plan::aggregate(*aggregate, self.spread(query, operands, Reading::Bits)?)
            }
            Expr::Funnel { is_strict, window, steps } => {
                let groups: Vec<_> = steps.iter().map(|&name| query.groups[name]).collect();
                let sequence = sequence_of(&groups, *is_strict, *window)?;
                self.count_operands(sequence.operands())?;
                Plan::Funnel(sequence, self.padded_steps(&groups, sequence.periods))
            }
            Expr::Last(..) | Expr::Before(_) | Expr::Prev(..) => return Err(looks_back()),
        })
    }

    /// `decimals` are those of the whole measure that `expr` is a part of.
    pub fn measure(&mut self, query: &Query, expr: &Expr, decimals: Decimals) -> Result<Plan> {
        self.count_operands(1)?;
        Ok(match expr {
            Expr::Measure(Arithmetic::Count, operands) => {
                let sets = self.spread(query, operands, Reading::Bits)?;
                check_counted(sets.iter().any(Plan::background))?;
                Plan::measure(Arithmetic::Count, sets)
            }
            Expr::Measure(arithmetic, operands) => Plan::measure(
                *arithmetic,
                self.spread(query, operands, Reading::Numbers(decimals))?,
            ),
            Expr::Terms(terms) => {
                let (mut added, mut taken) = (Vec::new(), Vec::new());
                for term in terms {
                    match term {
                        Expr::Minus(term) => taken.push(self.measure(query, term, decimals)?),
                        _ => added.push(self.measure(query, term, decimals)?),
                    }
                }
                taken.insert(0, Plan::measure(Arithmetic::Sum, added));
                Plan::measure(Arithmetic::Difference, taken)
            }
            _ => {
                let (Expr::Name(name), kind) = expr.without_type() else {
                    return Err(looks_back());
                };
                let reading = kind.map_or(Reading::Numbers(decimals), Reading::Fields);
                self.step(single(query, *name, ["sum", "max"])?, reading)?
            }
        })
    }

    /// The operands of a function, with each group written out as its steps. They are sets or
    /// numbers, as `reading` says.
    pub fn spread(
        &mut self,
        query: &Query,
        operands: &[Expr],
        reading: Reading,
    ) -> Result<Vec<Plan>> {
        let mut plans = Vec::new();
        for operand in operands {
            match (operand.without_type(), reading) {
                ((Expr::Name(name), kind), _) => {
                    let group = query.groups[*name];
                    self.count_operands(group.keys.len())?;
                    plans.reserve(group.keys.len());
                    for keys in group.by_step() {
                        plans.push(self.step(keys, kind.map_or(reading, Reading::Fields))?);
                    }
                }
                (_, Reading::Numbers(decimals)) => {
                    plans.push(self.measure(query, operand, decimals)?)
                }
                _ => plans.push(self.expr(query, operand)?),
            }
        }
        Ok(plans)
    }

    /// The steps of each group in turn. A group that ends early has no ids in its other periods.
    pub fn padded_steps(&mut self, groups: &[Group], periods: usize) -> Vec<Plan> {
        let mut plans = Vec::new();
        for (done, &group) in groups.iter().enumerate() {
            plans.append(&mut self.steps(group));
            plans.resize((done + 1) * periods, Plan::Constant(false));
        }
        plans
    }

    fn word(&mut self, word: Word, group: Group) -> Plan {
        let mut plans = self.steps(group);
        let (first, others) = match word {
            Word::And => return Plan::fold(Op::And, plans),
            Word::Or => return Plan::fold(Op::Or, plans),
            Word::Xor => return Plan::fold(Op::Xor, plans),
            Word::One => return Plan::aggregate(Aggregate::Between(1, 1), plans),
            _ => (plans.remove(0), Plan::fold(Op::Or, plans)),
        };
        let inside = || self.at.is_some_and(|id| id / 8 < longest(group));
        Plan::all(match word {
            Word::Not => [first.negated(), Plan::Constant(inside())],
            Word::Diff => [first, others.negated()],
            Word::Diff1 => [first.negated(), others],
            // `ANDOR`.
            _ => [first, others],
        })
    }
}

/// The bytes that `NOT` inverts. Its one step may have two keys.
fn longest(group: Group) -> u64 {
    group.keys.iter().map(|key| key.bitmap().length()).max().unwrap_or(0)
}

fn looks_back() -> Error {
    error!(Formula, "last(), before() and prev() work only in BM.SERIES and BM.NUMSERIES")
}

/// The keys of a name that must stand for one step. If it is a group, the error suggests the two
/// `functions` that could take it.
fn single<'a>(query: &Query<'a>, name: Name, functions: [&str; 2]) -> Result<&'a [Key<'a>]> {
    let (group, name) = (query.groups[name], query.spelling(name));
    if !group.is_single() {
        let [first, second] = functions;
        refuse!(
            Formula,
            "'{name}' is a group of keys; write {first}({name}) or {second}({name}), or use \
             BM.SERIES or BM.NUMSERIES"
        );
    }
    Ok(group.keys)
}

/// The shape of a funnel whose steps are `groups`, if they line up. Lists of keys line up by
/// position, which is how ranges reach a replica.
pub fn sequence_of(groups: &[Group], is_strict: bool, window: Option<u64>) -> Result<Sequence> {
    let start = |group: &Group| group.steps.map(|steps| steps.first);
    let periods = groups.get(1).unwrap_or(&groups[0]).step_count();
    let is_odd = |(index, group): (usize, &Group)| {
        let fits = group.step_count() == periods || (index == 0 && group.step_count() < periods);
        !fits || start(group) != start(&groups[0])
    };
    if let Some(odd) = groups.iter().enumerate().position(is_odd) {
        refuse!(
            Report,
            "in an ordered funnel every step must be a range over the same periods, though the \
             first may end sooner, and step {} is not; give each the same start, step=, tz= and \
             week=",
            odd + 1
        );
    }
    let window = window.map_or(periods - 1, |window| window.min(periods as u64 - 1) as usize);
    Ok(Sequence {
        steps: groups.len(),
        periods,
        is_strict,
        window,
        has_barrier: false,
        is_timed: false,
    })
}
