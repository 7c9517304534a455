//! A formula as it was read.

use crate::Span;
use crate::bitmap::fields::{Comparison, FieldType};
use crate::kernels::Op;

pub const MAX_LEN: usize = 4096;
pub const MAX_DEPTH: usize = 32;

#[derive(Clone, Debug, PartialEq)]
pub struct Formula {
    pub root: Expr,
    /// In order of first appearance.
    pub names: Vec<String>,
    /// The name written `name...`, which takes all surplus arguments.
    pub surplus: Option<usize>,
}

/// An index into [`Formula::names`].
pub type Name = usize;

#[derive(Clone, Debug, PartialEq)]
pub enum Expr {
    /// A `BITOP` word, over the keys of name 0. It is always the whole formula.
    Word(Word),
    Name(Name),
    Ids(Span),
    Field {
        name: Name,
        kind: FieldType,
        comparison: Comparison,
        value: i128,
    },
    Not(Box<Expr>),
    /// Operands joined by one of `&`, `|` and `^`.
    Chain(Op, Vec<Expr>),
    /// A function to which a group counts as its keys.
    Aggregate(Aggregate, Vec<Expr>),
    Last(u64, Name),
    Before(Name),
    Prev(u64, Name),
    /// `ordered` or `strictly`: the ids that take one step from each group, in order.
    Funnel {
        is_strict: bool,
        window: Option<u64>,
        steps: Vec<Name>,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Aggregate {
    /// `all`, `any` or `odd`.
    Fold(Op),
    /// `atleast`, `exactly` or `between`.
    Between(u64, u64),
    Streak(u64),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Word {
    And,
    Or,
    Xor,
    Not,
    Diff,
    Diff1,
    AndOr,
    One,
}

impl Word {
    const NAMES: [(Self, &'static str); 8] = [
        (Self::And, "AND"),
        (Self::Or, "OR"),
        (Self::Xor, "XOR"),
        (Self::Not, "NOT"),
        (Self::Diff, "DIFF"),
        (Self::Diff1, "DIFF1"),
        (Self::AndOr, "ANDOR"),
        (Self::One, "ONE"),
    ];

    pub fn parse(text: &[u8]) -> Option<Self> {
        let matches = |(_, name): &&(Self, &str)| text.eq_ignore_ascii_case(name.as_bytes());
        Self::NAMES.iter().find(matches).map(|&(word, _)| word)
    }

    pub fn name(self) -> &'static str {
        Self::NAMES[self as usize].1
    }
}

impl From<Word> for Formula {
    fn from(word: Word) -> Self {
        Self { root: Expr::Word(word), names: Vec::new(), surplus: None }
    }
}

impl Expr {
    pub fn operands(&self) -> &[Self] {
        match self {
            Self::Not(operand) => std::slice::from_ref(operand),
            Self::Chain(_, operands) | Self::Aggregate(_, operands) => operands,
            _ => &[],
        }
    }

    pub fn has_ids(&self) -> bool {
        matches!(self, Self::Ids(_)) || self.operands().iter().any(Self::has_ids)
    }

    /// Collects each id at which the value of some `ids()` changes.
    pub fn id_edges(&self, edges: &mut Vec<u64>) {
        if let Self::Ids(span) = self {
            edges.push(span.first);
            edges.extend(span.last.checked_add(1));
        }
        self.operands().iter().for_each(|operand| operand.id_edges(edges));
    }
}
