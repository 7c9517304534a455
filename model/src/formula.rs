//! Formulas, and whether one holds for an id. Measures, and the number that one gives an id.

use std::collections::BTreeMap;
use std::fmt;

use crate::calendar::{By, Keys, Period, Range};
use crate::fields::FieldType;
use crate::keyspace::{Bitmap, Keyspace, Set};
use crate::numbers::{Amount, Numbers};
use crate::runs::Order;
use crate::words::joined;

/// A position in [`Query::singles`] or in [`Query::groups`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Name {
    Single(usize),
    Group(usize),
}

#[derive(Clone, Debug)]
pub enum Expr {
    /// A group stands for all its keys as the operand of a call, and else for its current step.
    Name(Name),
    Ids(u64, u64),
    /// `type(name) comparison value`.
    Field(FieldType, Name, &'static str, i128),
    Not(Box<Expr>),
    /// With `+` or `-`, a measure.
    Binary(char, Box<Expr>, Box<Expr>),
    /// `any` or one of its kin, its leading numbers, and its operands.
    Call(&'static str, Vec<usize>, Vec<Expr>),
    /// `ordered` or `strictly` over these groups.
    InOrder(Order, Vec<usize>),
    /// These three take a number of steps, if any, and then a group.
    Prev(usize, usize),
    Last(usize, usize),
    Before(usize),
    /// `measure comparison constant`.
    Compare(Box<Expr>, &'static str, Amount),
    /// `sum` or one of its kin, and its operands.
    Measure(&'static str, Vec<Expr>),
    /// The packed fields of a name, or of a function that looks back.
    Packed(FieldType, Box<Expr>),
}

/// A formula, and the keys for any names that it may use. The groups cover the same steps.
#[derive(Clone, Debug)]
pub struct Query {
    pub expr: Expr,
    pub singles: [String; 3],
    pub groups: [Range; 3],
}

impl Expr {
    /// Itself and all that is inside it, from left to right.
    pub fn parts(&self) -> Vec<&Self> {
        let inner = match self {
            Self::Not(inner) | Self::Compare(inner, ..) | Self::Packed(_, inner) => inner.parts(),
            Self::Binary(_, left, right) => [left.parts(), right.parts()].concat(),
            Self::Call(.., operands) | Self::Measure(_, operands) => {
                operands.iter().flat_map(Self::parts).collect()
            }
            _ => Vec::new(),
        };
        [vec![self], inner].concat()
    }

    fn own_names(&self) -> Vec<Name> {
        match self {
            Self::Name(name) | Self::Field(_, name, ..) => vec![*name],
            Self::Prev(_, group) | Self::Last(_, group) | Self::Before(group) => {
                vec![Name::Group(*group)]
            }
            Self::Packed(_, keys) => keys.own_names(),
            Self::InOrder(_, groups) => groups.iter().copied().map(Name::Group).collect(),
            _ => Vec::new(),
        }
    }

    /// The names whose numbers a measure takes as they are stored.
    fn number_keys(&self) -> Vec<Name> {
        match self {
            Self::Measure("count", _) | Self::Packed(..) => Vec::new(),
            Self::Measure(_, operands) => operands.iter().flat_map(Self::number_keys).collect(),
            Self::Binary(_, left, right) => [left.number_keys(), right.number_keys()].concat(),
            _ => self.own_names(),
        }
    }

    /// The first steps of a series, at which some `prev` or `last` reaches outside the range.
    pub(crate) fn warm_up(&self) -> usize {
        let reach = |part: &Self| match *part {
            Self::Prev(steps, _) => steps,
            Self::Last(steps, _) => steps - 1,
            _ => 0,
        };
        self.parts().into_iter().map(reach).max().unwrap_or(0)
    }
}

impl Query {
    /// One for each name, in order of first appearance.
    pub fn arguments(&self) -> Vec<Keys> {
        let mut names = Vec::new();
        for name in self.expr.parts().into_iter().flat_map(Expr::own_names) {
            if !names.contains(&name) {
                names.push(name);
            }
        }
        names.into_iter().map(|name| self.keys_of(name)).collect()
    }

    fn keys_of(&self, name: Name) -> Keys {
        match name {
            Name::Single(index) => Keys::One(self.singles[index].clone()),
            Name::Group(index) => Keys::Range(self.groups[index].clone()),
        }
    }

    /// The ids of a formula that does not move, or `None` if they have no bounds.
    pub fn ids(&self, keys: &Keyspace) -> Option<Set> {
        self.bind(keys, By::default()).ids_at(0)
    }

    /// A measure that does not move as a number key, unless a number overflows.
    pub fn stored(&self, keys: &Keyspace, filter: Option<&Self>) -> Option<Numbers> {
        let filter = filter.map(|filter| filter.bind(keys, By::default()));
        let numbers = self.bind(keys, By::default()).numbers_at(0).into_iter();
        let numbers =
            numbers.filter(|(id, _)| filter.as_ref().is_none_or(|only| only.holds(*id, 0)));
        let units = numbers.map(|(id, number)| Some((id, number.try_into().ok()?)));
        Some(Numbers { decimals: self.decimals(keys), units: units.collect::<Option<_>>()? })
    }

    pub fn decimals(&self, keys: &Keyspace) -> u32 {
        self.decimals_of(&self.expr, keys)
    }

    fn decimals_of(&self, measure: &Expr, keys: &Keyspace) -> u32 {
        let names = measure.number_keys().into_iter().flat_map(|name| self.keys_of(name).names());
        keys.decimals(&names.collect::<Vec<_>>())
    }

    pub(crate) fn bind<'a>(&'a self, keys: &'a Keyspace, by: By) -> Bound<'a> {
        let named_by = |part: &Expr| -> Set {
            let names = part.own_names().into_iter().flat_map(|name| self.keys_of(name).names());
            let bits = keys.union(&names.collect::<Vec<_>>());
            match part {
                Expr::Ids(first, last) => (*first..=*last).collect(),
                Expr::Field(kind, ..) | Expr::Packed(kind, _) => kind.in_use(&bits),
                _ => bits,
            }
        };
        let bitmaps = |names: &[String]| names.iter().map(|name| keys.bitmap(name)).collect();
        let with_decimals = |part: &'a Expr| match part {
            Expr::Compare(measure, ..) => Some((part, self.decimals_of(measure, keys))),
            _ => None,
        };
        Bound {
            expr: &self.expr,
            singles: bitmaps(&self.singles),
            groups: self.groups.iter().map(|range| bitmaps(&range.names())).collect(),
            comparisons: self.expr.parts().into_iter().filter_map(with_decimals).collect(),
            periods: self.groups[0].periods(by),
            mentioned: self.expr.parts().into_iter().flat_map(named_by).collect(),
        }
    }
}

/// A formula with the sets behind its names.
pub(crate) struct Bound<'a> {
    expr: &'a Expr,
    singles: Vec<&'a Bitmap>,
    groups: Vec<Vec<&'a Bitmap>>,
    /// Each comparison, and the decimals of its measure.
    comparisons: Vec<(&'a Expr, u32)>,
    pub periods: Vec<Period>,
    /// The ids that some key or some `ids()` holds. The formula cannot tell the others apart.
    mentioned: Set,
}

impl Bound<'_> {
    pub fn ids_at(&self, step: usize) -> Option<Set> {
        let ids = self.mentioned.iter().copied().filter(|&id| self.holds(id, step));
        (!self.evaluate(self.expr, None, step)).then(|| ids.collect())
    }

    pub fn holds(&self, id: u64, step: usize) -> bool {
        self.evaluate(self.expr, Some(id), step)
    }

    /// `None` stands for an id that is mentioned nowhere.
    fn evaluate(&self, expr: &Expr, id: Option<u64>, step: usize) -> bool {
        let has = |key: &&Bitmap| id.is_some_and(|id| key.ids.contains(&id));
        let in_period = |group: usize, period: usize| {
            self.periods[period].keys.iter().any(|&key| has(&self.groups[group][key]))
        };
        let in_each_key = |group: &usize| self.groups[*group].iter().map(has).collect::<Vec<_>>();
        match expr {
            Expr::Name(Name::Single(index)) => has(&self.singles[*index]),
            Expr::Name(Name::Group(group)) => in_period(*group, step),
            Expr::Prev(back, group) => in_period(*group, step - back),
            Expr::Ids(first, last) => id.is_some_and(|id| (*first..=*last).contains(&id)),
            Expr::Field(kind, name, comparison, value) => {
                let bits = match *name {
                    Name::Single(index) => self.singles[index],
                    Name::Group(group) => self.groups[group][step],
                };
                compare(id.map_or(0, |id| kind.value(&bits.ids, id)), comparison, *value)
            }
            Expr::Compare(measure, comparison, constant) => {
                let own = self.comparisons.iter().find(|(part, _)| std::ptr::eq(*part, expr));
                let units = id.and_then(|id| self.number(measure, id, step)).unwrap_or(0);
                let number = Amount { units, decimals: own.expect("a part of the formula").1 };
                compare(number.exact(), comparison, constant.exact())
            }
            Expr::Measure(..) | Expr::Packed(..) | Expr::Binary('+' | '-', ..) => {
                id.is_some_and(|id| self.number(expr, id, step).is_some())
            }
            Expr::Not(inner) => !self.evaluate(inner, id, step),
            Expr::Binary(op, left, right) => {
                match (op, self.evaluate(left, id, step), self.evaluate(right, id, step)) {
                    ('&', left, right) => left && right,
                    ('|', left, right) => left || right,
                    (_, left, right) => left != right,
                }
            }
            Expr::Call(function, numbers, operands) => {
                let values_of = |operand: &Expr| match *operand {
                    Expr::Name(Name::Group(group)) => in_each_key(&group),
                    Expr::Last(width, group) => {
                        (step + 1 - width..=step).map(|period| in_period(group, period)).collect()
                    }
                    Expr::Before(group) => (0..step).map(|past| in_period(group, past)).collect(),
                    _ => vec![self.evaluate(operand, id, step)],
                };
                call(function, numbers, &operands.iter().flat_map(values_of).collect::<Vec<_>>())
            }
            Expr::InOrder(order, groups) => {
                let acts: Vec<_> = groups.iter().map(in_each_key).collect();
                order.runs(&acts, &[]).iter().any(|run| run.steps == groups.len())
            }
            Expr::Last(..) | Expr::Before(_) => unreachable!("only the operand of a call"),
        }
    }

    /// The members of a measure, with their numbers.
    pub fn numbers_at(&self, step: usize) -> BTreeMap<u64, i128> {
        let member = |&id: &u64| Some((id, self.number(self.expr, id, step)?));
        self.mentioned.iter().filter_map(member).collect()
    }

    /// `None` if `id` is no member of the measure.
    fn number(&self, measure: &Expr, id: u64, step: usize) -> Option<i128> {
        match measure {
            Expr::Binary(op, left, right) => {
                let (left, right) = (self.number(left, id, step), self.number(right, id, step));
                let sign = if *op == '+' { 1 } else { -1 };
                left.or(right).map(|_| left.unwrap_or(0) + sign * right.unwrap_or(0))
            }
            Expr::Measure(function, operands) => {
                let is_count = *function == "count";
                let numbers_of = |operand| match self.in_steps(operand, id, step, true, is_count) {
                    Some(steps) => steps,
                    None if is_count => vec![self.evaluate(operand, Some(id), step).then_some(1)],
                    None => vec![self.number(operand, id, step)],
                };
                let held: Vec<_> = operands.iter().flat_map(numbers_of).flatten().collect();
                let latest = *held.last()?;
                match *function {
                    "sum" => Some(held.iter().sum()),
                    "min" => held.into_iter().min(),
                    "max" => held.into_iter().max(),
                    "latest" => Some(latest),
                    _ => Some(held.len() as i128),
                }
            }
            keys => self.in_steps(keys, id, step, false, false).expect("a measure")[0],
        }
    }

    /// The number of `id` in each step that `expr` stands for, if it is a name or looks back.
    /// With `takes_sets`, any member of a key has 1 there.
    fn in_steps(
        &self,
        expr: &Expr,
        id: u64,
        step: usize,
        takes_groups: bool,
        takes_sets: bool,
    ) -> Option<Vec<Option<i128>>> {
        let (keys, kind) = match expr {
            Expr::Packed(kind, keys) => (&**keys, Some(kind)),
            _ => (expr, None),
        };
        let in_key = |key: &Bitmap| match kind {
            Some(kind) => Some(kind.value(&key.ids, id)).filter(|&field| field != 0),
            None if takes_sets => key.ids.contains(&id).then_some(1),
            None => key.number(id),
        };
        let in_period = |group: usize, period: usize| {
            let keys = self.periods[period].keys.iter();
            keys.filter_map(|&key| in_key(self.groups[group][key])).reduce(|a, b| a + b)
        };
        Some(match *keys {
            Expr::Name(Name::Single(index)) => vec![in_key(self.singles[index])],
            Expr::Name(Name::Group(group)) if takes_groups => {
                self.groups[group].iter().map(|key| in_key(key)).collect()
            }
            Expr::Name(Name::Group(group)) => vec![in_period(group, step)],
            Expr::Prev(back, group) => vec![in_period(group, step - back)],
            Expr::Last(width, group) => {
                (step + 1 - width..=step).map(|period| in_period(group, period)).collect()
            }
            Expr::Before(group) => (0..step).map(|past| in_period(group, past)).collect(),
            _ => return None,
        })
    }
}

fn compare(field: i128, comparison: &str, value: i128) -> bool {
    match comparison {
        "=" => field == value,
        "!=" => field != value,
        "<" => field < value,
        "<=" => field <= value,
        ">" => field > value,
        ">=" => field >= value,
        _ => unreachable!("no comparison is spelled {comparison}"),
    }
}

fn call(function: &str, numbers: &[usize], values: &[bool]) -> bool {
    let count = values.iter().filter(|&&value| value).count();
    match function {
        "any" => count > 0,
        "all" => count == values.len(),
        "odd" => count % 2 == 1,
        "atleast" => count >= numbers[0],
        "exactly" => count == numbers[0],
        "between" => numbers[0] <= count && count <= numbers[1],
        "streak" => values.windows(numbers[0]).any(|window| !window.contains(&false)),
        _ => unreachable!("no function is named {function}"),
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match *self {
            Self::Single(index) => ["x", "y", "z"][index],
            Self::Group(index) => ["G", "H", "K"][index],
        })
    }
}

impl fmt::Display for Expr {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let leading = |numbers: &[usize]| joined(numbers.iter().map(|n| format!("{n}, ")), "");
        let names = joined(self.own_names(), ", ");
        match self {
            Self::Name(name) => name.fmt(f),
            Self::Ids(first, last) => write!(f, "ids({first},{last})"),
            Self::Field(kind, _, comparison, value) => {
                write!(f, "{kind}({names}) {comparison} {value}")
            }
            Self::Not(inner) => write!(f, "~({inner})"),
            Self::Binary(op, left, right) => write!(f, "({left} {op} {right})"),
            Self::Call(function, numbers, operands) => {
                write!(f, "{function}({}{})", leading(numbers), joined(operands, ", "))
            }
            Self::InOrder(order, _) => {
                let function = if order.is_strict { "strictly" } else { "ordered" };
                write!(f, "{function}({}{names})", leading(order.window.as_slice()))
            }
            Self::Prev(1, _) => write!(f, "prev({names})"),
            Self::Prev(steps, _) => write!(f, "prev({steps}, {names})"),
            Self::Last(steps, _) => write!(f, "last({steps}, {names})"),
            Self::Before(_) => write!(f, "before({names})"),
            Self::Compare(measure, comparison, constant) => {
                write!(f, "{measure} {comparison} {constant}")
            }
            Self::Measure(function, operands) => {
                write!(f, "{function}({})", joined(operands, ", "))
            }
            Self::Packed(kind, keys) => write!(f, "{kind}({keys})"),
        }
    }
}

/// The quoted formula, and its keys.
impl fmt::Display for Query {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "\"{}\" {}", self.expr, joined(self.arguments(), " "))
    }
}
