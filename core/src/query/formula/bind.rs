//! Hands the key arguments to a formula's names.

use std::borrow::Cow;
use std::ops::{Deref, Range};

use smallvec::SmallVec;

use super::likeness::{Binding, swapped};
use super::tree::{Aggregate, Expr, Formula, Name, Word};
use crate::kernels::Op;
use crate::query::inputs::{Group, Inputs};
use crate::{Quoted, Result, Span, refuse};

/// A formula with a group of keys for each name.
#[derive(Debug)]
pub struct Query<'a> {
    pub formula: Cow<'a, Formula>,
    pub groups: Groups<'a>,
}

/// A word has one group, which needs no allocation.
#[derive(Debug)]
pub enum Groups<'a> {
    One(Group<'a>),
    Several(Vec<Group<'a>>),
}

impl<'a> Deref for Groups<'a> {
    type Target = [Group<'a>];

    fn deref(&self) -> &Self::Target {
        match self {
            Self::One(group) => std::slice::from_ref(group),
            Self::Several(groups) => groups,
        }
    }
}

impl From<Formula> for Cow<'_, Formula> {
    fn from(formula: Formula) -> Self {
        Self::Owned(formula)
    }
}

impl<'a> From<&'a Formula> for Cow<'a, Formula> {
    fn from(formula: &'a Formula) -> Self {
        Self::Borrowed(formula)
    }
}

impl Formula {
    /// Which of `given` key arguments a name takes. There are enough for all the names.
    fn arguments_of(&self, name: Name, given: usize) -> Range<usize> {
        let start_of = |name: Name| match self.surplus {
            Some(greedy) if greedy < name => name + given - self.names.len(),
            _ => name,
        };
        start_of(name)..start_of(name + 1)
    }

    /// Each name with its key arguments, of which there are enough.
    pub fn bindings<'a>(&'a self, inputs: Inputs<'a>) -> SmallVec<[Binding<'a>; 8]> {
        let bind = |(index, name): (Name, &'a String)| {
            let own = self.arguments_of(index, inputs.arguments.len());
            Binding { index, name, arguments: &inputs.arguments[own] }
        };
        self.names.iter().enumerate().map(bind).collect()
    }
}

impl<'a> Query<'a> {
    pub fn bind(formula: impl Into<Cow<'a, Formula>>, inputs: Inputs<'a>) -> Result<Self> {
        let formula = formula.into();
        if let Expr::Word(word) = formula.root {
            return Self::of_word(word, inputs.flatten());
        }
        let (names, given) = (&formula.names, inputs.arguments.len());
        if given < names.len() || (given > names.len() && formula.surplus.is_none()) {
            let remedy = match formula.root {
                Expr::Name(_) => "to read keys as they are, start with a formula such as OR",
                _ => "each name takes one key or range, and name... takes the surplus",
            };
            refuse!(
                Binding,
                "the formula has {} name(s) [{}] but {given} key argument(s) follow; {remedy}",
                names.len(),
                names.join(", ")
            );
        }
        let mut groups = Vec::with_capacity(names.len());
        for (name, spelling) in names.iter().enumerate() {
            let own = inputs.slice(formula.arguments_of(name, given));
            let is_among =
                |inputs: Inputs| inputs.arguments.iter().any(|a| a.text == spelling.as_bytes());
            if is_among(inputs) && !is_among(own) {
                refuse!(
                    Binding,
                    "the name '{spelling}' would stand for the key {}, not for the key \
                     '{spelling}': names take keys in order of first appearance; reorder the keys \
                     or change the name",
                    Quoted(own.arguments[0].text)
                );
            }
            groups.push(if formula.surplus == Some(name) { own.flatten() } else { own.group(0) });
        }
        if let Some([first, second]) = swapped(&formula, &formula.bindings(inputs)) {
            refuse!(
                Binding,
                "the name '{}' would stand for the key {}, and '{}' for {}: names take keys in \
                 order of first appearance; reorder the keys or change the names",
                first.name,
                Quoted(first.key_like(second.name).unwrap_or_default()),
                second.name,
                Quoted(second.key_like(first.name).unwrap_or_default())
            );
        }
        Ok(Self { formula, groups: Groups::Several(groups) })
    }

    /// Binds by stated sizes: each name takes that many of the keys, in order.
    pub fn bind_sized(formula: Formula, inputs: Inputs<'a>, sizes: &[usize]) -> Result<Self> {
        let mut keys = inputs.flatten().keys;
        let take = |&size| {
            let keys = keys.split_off(..size).filter(|keys| !keys.is_empty())?;
            Some(Group::new(keys, None, size > 1))
        };
        match sizes.iter().map(take).collect::<Option<Vec<_>>>() {
            Some(groups) if keys.is_empty() && groups.len() == formula.names.len() => {
                Ok(Self { formula: formula.into(), groups: Groups::Several(groups) })
            }
            _ => refuse!(
                Binding,
                "GROUP-SIZES needs one size for each name, and they must add up to the keys"
            ),
        }
    }

    /// A `BITOP` word over `group`, with Redis's rules for the number of sources.
    pub fn of_word(word: Word, group: Group<'a>) -> Result<Self> {
        match (word, group.step_count()) {
            (_, 0) => refuse!(
                Binding,
                "wrong number of arguments: {} needs at least one key",
                word.name()
            ),
            (Word::Not, 2..) => {
                refuse!(Binding, "BITOP NOT must be called with a single source key.")
            }
            (Word::Diff | Word::Diff1 | Word::AndOr, 1) => {
                refuse!(
                    Binding,
                    "BITOP {} must be called with at least two source keys.",
                    word.name()
                )
            }
            _ => Ok(Self { formula: Formula::from(word).into(), groups: Groups::One(group) }),
        }
    }

    /// The union of `group`, within `span`.
    pub fn union_within(group: Group<'a>, span: Span) -> Self {
        let union = Expr::Aggregate(Aggregate::Fold(Op::Or), vec![Expr::Name(0)]);
        let root = Expr::Chain(Op::And, vec![Expr::Ids(span), union]);
        let formula = Formula { root, names: vec!["keys".into()], surplus: None };
        Self { formula: formula.into(), groups: Groups::One(group) }
    }

    pub fn spelling(&self, name: Name) -> &str {
        self.formula.names.get(name).map_or("keys", String::as_str)
    }
}
