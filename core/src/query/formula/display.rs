//! Writes a formula as it was read, with parentheses that show the precedence.

use std::fmt::{self, Display, Formatter};

use super::tree::{Aggregate, Arithmetic, Expr, Formula, Name};
use crate::kernels::Op;

impl Display for Formula {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.write(f, &self.root, false)
    }
}

impl Formula {
    /// A text to compare `expr` by. Sets are sorted in it wherever their order does not matter.
    pub(super) fn sorted_text(&self, expr: &Expr) -> String {
        let head = match expr {
            Expr::Not(_) => "~".into(),
            Expr::Chain(op, _) => format!("{op:?}"),
            Expr::Aggregate(kind @ (Aggregate::Fold(_) | Aggregate::Between(..)), _) => {
                format!("{kind:?}")
            }
            _ => return fmt::from_fn(|f| self.write(f, expr, true)).to_string(),
        };
        let mut operands: Vec<_> = expr.operands().iter().map(|it| self.sorted_text(it)).collect();
        operands.sort_unstable();
        format!("{head}[{}]", operands.join(";"))
    }

    fn spelled(&self, name: Name) -> String {
        self.names[name].clone() + if self.surplus == Some(name) { "..." } else { "" }
    }

    fn write(&self, f: &mut Formatter<'_>, expr: &Expr, enclose: bool) -> fmt::Result {
        match expr {
            Expr::Chain(..) | Expr::Compare(..) | Expr::Terms(_) if enclose => {
                f.write_str("(")?;
                self.write(f, expr, false)?;
                f.write_str(")")
            }
            Expr::Word(word) => f.write_str(word.name()),
            Expr::Name(name) => f.write_str(&self.spelled(*name)),
            Expr::Ids(span) => write!(f, "ids({}, {})", span.first, span.last),
            Expr::Compare(measure, comparison, constant) => {
                self.write(f, measure, false)?;
                write!(f, " {comparison} {constant}")
            }
            Expr::Fields(kind, _) => self.write_call(f, kind, expr.operands()),
            Expr::Measure(arithmetic, operands) => {
                let function = Arithmetic::FUNCTIONS.iter().find(|(_, each)| each == arithmetic);
                self.write_call(f, function.expect("a measure was read from its name").0, operands)
            }
            Expr::Terms(terms) => terms.iter().enumerate().try_for_each(|(index, term)| {
                let is_added = index > 0 && !matches!(term, Expr::Minus(_));
                f.write_str(if is_added { " + " } else { "" })?;
                self.write(f, term, true)
            }),
            Expr::Minus(term) => {
                f.write_str(" - ")?;
                self.write(f, term, true)
            }
            Expr::Not(operand) => {
                f.write_str("~")?;
                self.write(f, operand, true)
            }
            Expr::Chain(op, operands) => {
                let symbol = match op {
                    Op::Or => " | ",
                    Op::Xor => " ^ ",
                    Op::And => " & ",
                    Op::AndNot => " & ~",
                };
                self.write_all(f, operands, symbol, true)
            }
            Expr::Aggregate(aggregate, operands) => {
                match *aggregate {
                    Aggregate::Fold(Op::Or) => write!(f, "any("),
                    Aggregate::Fold(Op::Xor) => write!(f, "odd("),
                    Aggregate::Fold(_) => write!(f, "all("),
                    Aggregate::Between(low, u64::MAX) => write!(f, "atleast({low}, "),
                    Aggregate::Between(low, high) if low == high => write!(f, "exactly({low}, "),
                    Aggregate::Between(low, high) => write!(f, "between({low}, {high}, "),
                    Aggregate::Streak(length) => write!(f, "streak({length}, "),
                }?;
                self.write_all(f, operands, ", ", false)?;
                f.write_str(")")
            }
            Expr::Last(length, name) => write!(f, "last({length}, {})", self.spelled(*name)),
            Expr::Before(name) => write!(f, "before({})", self.spelled(*name)),
            Expr::Prev(1, name) => write!(f, "prev({})", self.spelled(*name)),
            Expr::Prev(steps, name) => write!(f, "prev({steps}, {})", self.spelled(*name)),
            Expr::Funnel { is_strict, window, steps } => {
                let function = if *is_strict { "strictly" } else { "ordered" };
                let names = steps.iter().map(|&name| self.spelled(name));
                let arguments: Vec<_> = window.iter().map(u64::to_string).chain(names).collect();
                write!(f, "{function}({})", arguments.join(", "))
            }
        }
    }

    fn write_call(&self, f: &mut Formatter<'_>, name: impl Display, all: &[Expr]) -> fmt::Result {
        write!(f, "{name}(")?;
        self.write_all(f, all, ", ", false)?;
        f.write_str(")")
    }

    fn write_all(
        &self,
        f: &mut Formatter<'_>,
        all: &[Expr],
        between: &str,
        enclose: bool,
    ) -> fmt::Result {
        all.iter().enumerate().try_for_each(|(index, expr)| {
            f.write_str(if index == 0 { "" } else { between })?;
            self.write(f, expr, enclose)
        })
    }
}
