//! A formula as it was read.

use crate::bitmap::fields::{Comparison, FieldType};
use crate::kernels::{LaneOp, Op};
use crate::{Decimal, Span};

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

/// A set of ids or a measure. A name, `last`, `before` and `prev` can be either, depending on where
/// they stand.
#[derive(Clone, Debug, PartialEq)]
pub enum Expr {
    /// A `BITOP` word, over the keys of name 0. It is always the whole formula.
    Word(Word),
    Name(Name),
    Ids(Span),
    /// The ids whose number in a measure compares so with a constant.
    Compare(Box<Expr>, Comparison, Decimal),
    Not(Box<Expr>),
    /// Operands joined by one of `&`, `|` and `^`.
    Chain(Op, Vec<Expr>),
    /// `any` or its kin. Each key of a group counts as an operand.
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
    /// The packed fields of a name, or of a function that looks back.
    Fields(FieldType, Box<Expr>),
    /// `sum` or its kin. Each key of a group counts as an operand.
    Measure(Arithmetic, Vec<Expr>),
    /// Measures joined by `+` and `-`.
    Terms(Vec<Expr>),
    /// A term that is subtracted. It stands only in `Terms`, and never first.
    Minus(Box<Expr>),
}

/// How the operands of a measure give an id its number. Those that do not hold it are left out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Arithmetic {
    Sum,
    /// The first operand less all the others. Plans use it for `-`.
    Difference,
    Min,
    Max,
    Latest,
    /// The only one whose operands are sets.
    Count,
}

impl Arithmetic {
    pub const FUNCTIONS: [(&'static str, Self); 5] = [
        ("sum", Self::Sum),
        ("min", Self::Min),
        ("max", Self::Max),
        ("latest", Self::Latest),
        ("count", Self::Count),
    ];

    pub fn op(self) -> LaneOp {
        match self {
            Self::Sum | Self::Difference | Self::Count => LaneOp::Add,
            Self::Min => LaneOp::Min,
            Self::Max => LaneOp::Max,
            Self::Latest => LaneOp::Replace,
        }
    }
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
            Self::Not(operand)
            | Self::Compare(operand, ..)
            | Self::Fields(_, operand)
            | Self::Minus(operand) => std::slice::from_ref(operand),
            Self::Chain(_, operands)
            | Self::Aggregate(_, operands)
            | Self::Measure(_, operands)
            | Self::Terms(operands) => operands,
            _ => &[],
        }
    }

    /// Whether it can only be a measure.
    pub fn is_measure(&self) -> bool {
        matches!(self, Self::Fields(..) | Self::Measure(..) | Self::Terms(_))
    }

    /// The name, if it is one or a function that looks back.
    pub fn name(&self) -> Option<Name> {
        match *self {
            Self::Name(name) | Self::Last(_, name) | Self::Before(name) | Self::Prev(_, name) => {
                Some(name)
            }
            _ => None,
        }
    }

    /// Takes off the packed type, if there is one.
    pub fn without_type(&self) -> (&Self, Option<FieldType>) {
        match self {
            Self::Fields(kind, keys) => (keys, Some(*kind)),
            _ => (self, None),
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
