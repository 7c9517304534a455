//! The grammar of formulas and measures, by recursive descent.

use super::tokens::Parser;
use super::tree::{Aggregate, Arithmetic, Expr, Formula, MAX_LEN, Word};
use crate::bitmap::fields::{Comparison, FieldType};
use crate::kernels::Op;
use crate::{Quoted, Result, Span, refuse};

/// One of these where the formula belongs is a misplaced option, not a name.
const OPTION_WORDS: [&str; 10] =
    ["AFTER", "LIMIT", "REV", "STRINGS", "EX", "PLAIN", "SPARSE", "BY", "WHERE", "KEYS"];

/// Loosest first, as in C.
const OPERATORS: [(&str, Op); 3] = [("|", Op::Or), ("^", Op::Xor), ("&", Op::And)];

impl Formula {
    /// Reads a set of ids.
    pub fn parse(text: &[u8]) -> Result<Self> {
        let lone = text.trim_ascii();
        match Word::parse(lone) {
            Some(Word::Not) => refuse!(
                Formula,
                "NOT counts padding and knows no population, so only BM.BITOP takes it; write \
                 \"everyone & ~a\" or \"ids(lo, hi) & ~a\""
            ),
            Some(word) => return Ok(word.into()),
            None => {}
        }
        Self::parse_with(text, "an operator (& | ^)", Parser::set)
    }

    /// Reads a measure.
    pub fn parse_measure(text: &[u8]) -> Result<Self> {
        if let Some(word) = Word::parse(text.trim_ascii()) {
            refuse!(
                Formula,
                "{} gives a set of ids, where a measure belongs; write sum(keys...) to add up \
                 number keys, or count(keys...) for bitmaps",
                word.name()
            );
        }
        Self::parse_with(text, "an operator (+ -)", |parser| match parser.measure()? {
            // As a term, a lone name shows that it stands for numbers.
            name @ Expr::Name(_) => Ok(Expr::Terms(vec![name])),
            measure => Ok(measure),
        })
    }

    #[inline]
    fn parse_with<'t>(
        text: &'t [u8],
        operators: &str,
        parse: impl FnOnce(&mut Parser<'t>) -> Result<Expr>,
    ) -> Result<Self> {
        if text.len() > MAX_LEN {
            refuse!(
                Formula,
                "a formula may be at most {MAX_LEN} bytes long; use a range or name... for many \
                 keys"
            );
        }
        let lone = text.trim_ascii();
        if OPTION_WORDS.iter().any(|word| lone.eq_ignore_ascii_case(word.as_bytes())) {
            refuse!(
                Formula,
                "{} is not an option here, and an option word is never a formula",
                Quoted(lone)
            );
        }
        let mut parser = Parser::new(text);
        let root = parse(&mut parser)?;
        if !parser.rest().is_empty() {
            return Err(parser.unexpected(operators));
        }
        Ok(Self { root, names: parser.names, surplus: parser.surplus })
    }
}

impl Parser<'_> {
    fn set(&mut self) -> Result<Expr> {
        let expr = self.chain(0)?;
        self.as_set(expr)
    }

    fn measure(&mut self) -> Result<Expr> {
        self.rest();
        let start = self.at;
        let expr = self.chain(0)?;
        self.as_measure(expr, start)
    }

    /// Refuses a measure that has just been read, where a set belongs.
    fn as_set(&mut self, expr: Expr) -> Result<Expr> {
        const COMPARISON: &str = "a comparison (= != < <= > >=)";
        match expr {
            Expr::Terms(_) => Err(self.fault(
                self.at,
                format_args!(
                    "+ and - work on numbers, so {COMPARISON} must follow; a union is a | b, a \
                     difference is a & ~b, and names are placeholders for the keys that follow \
                     the formula"
                ),
            )),
            _ if expr.is_measure() => Err(self.unexpected(COMPARISON)),
            _ => Ok(expr),
        }
    }

    /// Refuses a set that began at `start`, where a measure belongs.
    fn as_measure(&self, expr: Expr, start: usize) -> Result<Expr> {
        if expr.is_measure() || expr.name().is_some() {
            return Ok(expr);
        }
        let remedy = match expr {
            Expr::Compare(..) | Expr::Chain(..) => {
                "; to take only some ids, put the condition in a FILTER or beside the comparison"
            }
            _ => "",
        };
        let fault = "this is a set of ids, where a number belongs; count(x, ...) gives how many \
                     sets hold an id";
        Err(self.fault(start, format_args!("{fault}{remedy}")))
    }

    /// Reads operands joined by `OPERATORS[level]`, which must be sets. A lone operand is returned
    /// as it is, and so may be a measure.
    fn chain(&mut self, level: usize) -> Result<Expr> {
        let Some(&(symbol, op)) = OPERATORS.get(level) else { return self.operand() };
        let first = self.chain(level + 1)?;
        if !self.rest().starts_with(symbol.as_bytes()) {
            return Ok(first);
        }
        let mut operands = vec![self.as_set(first)?];
        while self.eat(symbol) {
            let operand = self.chain(level + 1)?;
            operands.push(self.as_set(operand)?);
        }
        Ok(Expr::Chain(op, operands))
    }

    fn operand(&mut self) -> Result<Expr> {
        if self.eat("~") {
            let inner = self.nested(Self::operand)?;
            return Ok(Expr::Not(Box::new(self.as_set(inner)?)));
        }
        let start = self.at;
        let first = self.primary()?;
        if !matches!(self.rest(), [b'+' | b'-' | b'<' | b'=' | b'>' | b'!', ..]) {
            return Ok(first);
        }
        let measure = self.terms(first, start)?;
        match Comparison::SYMBOLS.iter().find(|(symbol, _)| self.eat(symbol)) {
            Some(&(_, comparison)) => {
                let measure = Box::new(self.as_measure(measure, start)?);
                Ok(Expr::Compare(measure, comparison, self.constant()?))
            }
            None => Ok(measure),
        }
    }

    /// `first`, which began at `start`, and whatever is added to it or taken from it.
    fn terms(&mut self, first: Expr, start: usize) -> Result<Expr> {
        let mut terms = Vec::new();
        loop {
            let is_added = match self.rest() {
                // In `visits-2024`, the mistake is a key's name in the formula.
                [b'-', b'0'..=b'9', ..] => break,
                [sign @ (b'+' | b'-'), ..] => *sign == b'+',
                _ => break,
            };
            if terms.is_empty() {
                let remedy =
                    "+ and - work on numbers; a union is a | b, and a difference is a & ~b";
                let measure = self.as_measure(first.clone(), start);
                terms.push(measure.map_err(|_| self.fault(self.at, remedy))?);
            }
            self.at += 1;
            if self.number_follows() {
                return Err(self.fault(self.at, "a constant belongs after a comparison"));
            }
            let (start, term) = (self.at, self.primary()?);
            let term = self.as_measure(term, start)?;
            terms.push(if is_added { term } else { Expr::Minus(Box::new(term)) });
        }
        Ok(if terms.is_empty() { first } else { Expr::Terms(terms) })
    }

    fn primary(&mut self) -> Result<Expr> {
        if self.eat("(") {
            let inner = self.nested(|parser| parser.chain(0))?;
            return self.expect(")").map(|()| inner);
        }
        let (word, start) = (self.peek_word(), self.at);
        self.at += word.len();
        if !word.is_empty() && self.eat("(") {
            return self.nested(|parser| parser.call(word, start));
        }
        self.at = start;
        Ok(Expr::Name(self.name()?))
    }

    /// The arguments of `function`, which begins at `start`, and the closing parenthesis.
    fn call(&mut self, function: &str, start: usize) -> Result<Expr> {
        let call = match function.to_ascii_lowercase().as_str() {
            "all" => self.aggregate(Aggregate::Fold(Op::And))?,
            "any" => self.aggregate(Aggregate::Fold(Op::Or))?,
            "odd" => self.aggregate(Aggregate::Fold(Op::Xor))?,
            "atleast" => {
                let low = self.leading_number()?;
                self.aggregate(Aggregate::Between(low, u64::MAX))?
            }
            "exactly" => {
                let count = self.leading_number()?;
                self.aggregate(Aggregate::Between(count, count))?
            }
            "between" => {
                let bounds = self.bounds(start)?;
                self.expect(",")?;
                self.aggregate(Aggregate::Between(bounds.first, bounds.last))?
            }
            "streak" => {
                let length = self.length(start)?;
                self.aggregate(Aggregate::Streak(length))?
            }
            "ids" => Expr::Ids(self.bounds(start)?),
            "last" => Expr::Last(self.length(start)?, self.name()?),
            "before" => Expr::Before(self.name()?),
            "prev" if self.number_follows() => Expr::Prev(self.length(start)?, self.name()?),
            "prev" => Expr::Prev(1, self.name()?),
            "ordered" => self.funnel(false)?,
            "strictly" => self.funnel(true)?,
            other => match Arithmetic::FUNCTIONS.iter().find(|(name, _)| *name == other) {
                Some((_, Arithmetic::Count)) => {
                    Expr::Measure(Arithmetic::Count, self.list(|parser| parser.chain(0))?)
                }
                Some(&(_, arithmetic)) => Expr::Measure(arithmetic, self.list(Self::measure)?),
                None => self.fields(function, start)?,
            },
        };
        self.expect(")").map(|()| call)
    }

    fn bounds(&mut self, start: usize) -> Result<Span> {
        let (low, high) = (self.leading_number()?, self.number()?);
        Span::new(low, high).ok_or_else(|| self.fault(start, "the bounds are reversed"))
    }

    fn length(&mut self, start: usize) -> Result<u64> {
        let length = Some(self.leading_number()?).filter(|&length| length > 0);
        length.ok_or_else(|| self.fault(start, "the length must be at least 1"))
    }

    fn aggregate(&mut self, aggregate: Aggregate) -> Result<Expr> {
        Ok(Expr::Aggregate(aggregate, self.list(Self::set)?))
    }

    fn funnel(&mut self, is_strict: bool) -> Result<Expr> {
        let window = self.number_follows().then(|| self.leading_number()).transpose()?;
        Ok(Expr::Funnel { is_strict, window, steps: self.list(Self::name)? })
    }

    /// The argument of `function`, which begins at `start` and can only be a packed type.
    fn fields(&mut self, function: &str, start: usize) -> Result<Expr> {
        let Some(kind) = FieldType::parse(function.as_bytes()) else {
            let known = "the functions are any, all, odd, atleast, exactly, between, streak, \
                         ordered, strictly, ids, last, before, prev, sum, min, max, latest, count, \
                         u1 to u63 and i1 to i64";
            let function = Quoted(function.as_bytes());
            return Err(self.fault(start, format_args!("unknown function {function}; {known}")));
        };
        let keys = Some(self.primary()?).filter(|keys| keys.name().is_some());
        let fault =
            || self.fault(start, format_args!("{kind}() takes a name, as in sum({kind}(a))"));
        Ok(Expr::Fields(kind, Box::new(keys.ok_or_else(fault)?)))
    }
}
