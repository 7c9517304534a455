//! A recursive-descent parser. Errors give the position, counted in bytes from 1.

use std::fmt::Display;

use super::tree::{Aggregate, Expr, Formula, MAX_DEPTH, MAX_LEN, Name, Word};
use crate::bitmap::fields::{Comparison, FieldType};
use crate::kernels::Op;
use crate::{Error, Quoted, Result, Span, error, refuse};

/// One of these where the formula belongs is a misplaced option, not a name.
const OPTION_WORDS: [&str; 10] =
    ["AFTER", "LIMIT", "REV", "STRINGS", "EX", "PLAIN", "SPARSE", "BY", "WHERE", "KEYS"];

/// Loosest first, as in C.
const OPERATORS: [(&str, Op); 3] = [("|", Op::Or), ("^", Op::Xor), ("&", Op::And)];

impl Formula {
    pub fn parse(text: &[u8]) -> Result<Self> {
        if text.len() > MAX_LEN {
            refuse!(
                Formula,
                "a formula may be at most {MAX_LEN} bytes long; use a range or name... for many \
                 keys"
            );
        }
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
        if OPTION_WORDS.iter().any(|word| lone.eq_ignore_ascii_case(word.as_bytes())) {
            refuse!(
                Formula,
                "{} is not an option here, and an option word is never a formula",
                Quoted(lone)
            );
        }
        let mut parser = Parser { text, at: 0, depth: 0, names: Vec::new(), surplus: None };
        let root = parser.chain(0)?;
        if !parser.rest().is_empty() {
            return Err(parser.unexpected("an operator (& | ^)"));
        }
        Ok(Self { root, names: parser.names, surplus: parser.surplus })
    }
}

struct Parser<'t> {
    text: &'t [u8],
    at: usize,
    depth: usize,
    names: Vec<String>,
    surplus: Option<Name>,
}

impl<'t> Parser<'t> {
    /// The unread text, from its next token on.
    fn rest(&mut self) -> &'t [u8] {
        let rest = self.text[self.at..].trim_ascii_start();
        self.at = self.text.len() - rest.len();
        rest
    }

    fn eat(&mut self, token: &str) -> bool {
        let found = self.rest().starts_with(token.as_bytes());
        self.at += if found { token.len() } else { 0 };
        found
    }

    fn expect(&mut self, token: &str) -> Result<()> {
        if self.eat(token) { Ok(()) } else { Err(self.unexpected(format_args!("'{token}'"))) }
    }

    /// The letters, digits and underscores that come next, unread.
    fn peek_word(&mut self) -> &'t str {
        let valid = self.rest().utf8_chunks().next().map_or("", |chunk| chunk.valid());
        valid.split(|letter: char| !letter.is_alphanumeric() && letter != '_').next().unwrap_or("")
    }

    fn fault(&self, at: usize, what: impl Display) -> Error {
        error!(Formula, "bad formula at position {}: {what}", at + 1)
    }

    fn unexpected(&mut self, wanted: impl Display) -> Error {
        let (word, rest) = (self.peek_word(), self.rest());
        let hint = match rest {
            [] => {
                return self
                    .fault(self.at, format_args!("expected {wanted}, but the formula ends"));
            }
            [b'&' | b'|', ..] => "; the operators are single characters",
            [b'!', ..] => "; negation is ~",
            [b'-', b' ', ..] => "; a difference is a & ~b",
            [b':' | b'-' | b'[' | b'{', ..] => {
                "; names are placeholders, and the keys follow the formula, as in OR key1 key2"
            }
            _ if Word::parse(word.as_bytes()).is_some() => "; write & for and, | for or, ~ for not",
            _ => "",
        };
        let found = Quoted(&rest[..word.len().max(1)]);
        self.fault(self.at, format_args!("expected {wanted}, found {found}{hint}"))
    }

    fn chain(&mut self, level: usize) -> Result<Expr> {
        let Some(&(symbol, op)) = OPERATORS.get(level) else { return self.operand() };
        let first = self.chain(level + 1)?;
        if !self.eat(symbol) {
            return Ok(first);
        }
        let mut operands = vec![first, self.chain(level + 1)?];
        while self.eat(symbol) {
            operands.push(self.chain(level + 1)?);
        }
        Ok(Expr::Chain(op, operands))
    }

    fn nested(&mut self, parse: impl FnOnce(&mut Self) -> Result<Expr>) -> Result<Expr> {
        if self.depth == MAX_DEPTH {
            return Err(
                self.fault(self.at, format_args!("nesting is limited to {MAX_DEPTH} levels"))
            );
        }
        self.depth += 1;
        let inner = parse(self);
        self.depth -= 1;
        inner
    }

    fn operand(&mut self) -> Result<Expr> {
        if self.eat("~") {
            return Ok(Expr::Not(Box::new(self.nested(Self::operand)?)));
        }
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

    fn name(&mut self) -> Result<Name> {
        let (word, start) = (self.peek_word(), self.at);
        if !word.starts_with(|letter: char| !letter.is_ascii_digit()) {
            return Err(self.unexpected("a name"));
        }
        self.at += word.len();
        let name = self.names.iter().position(|known| known == word).unwrap_or_else(|| {
            self.names.push(word.into());
            self.names.len() - 1
        });
        if self.eat("...") && *self.surplus.get_or_insert(name) != name {
            return Err(self.fault(start, "only one name may take the surplus keys with ..."));
        }
        Ok(name)
    }

    fn number(&mut self) -> Result<u64> {
        let word = self.peek_word();
        let number = word.parse().map_err(|_| self.unexpected("a whole number below 2^64"))?;
        self.at += word.len();
        Ok(number)
    }

    fn number_follows(&mut self) -> bool {
        self.rest().first().is_some_and(u8::is_ascii_digit)
    }

    /// A number that another argument follows.
    fn leading_number(&mut self) -> Result<u64> {
        let number = self.number()?;
        self.expect(",").map(|()| number)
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
            other => match FieldType::parse(other.as_bytes()) {
                Some(kind) => return self.field(kind),
                None => {
                    let known = "the functions are any, all, odd, atleast, exactly, between, \
                                 streak, ordered, strictly, ids, last, before, prev, u1 to u63 \
                                 and i1 to i64";
                    let function = Quoted(function.as_bytes());
                    return Err(
                        self.fault(start, format_args!("unknown function {function}; {known}"))
                    );
                }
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
        let mut operands = vec![self.chain(0)?];
        while self.eat(",") {
            operands.push(self.chain(0)?);
        }
        Ok(Expr::Aggregate(aggregate, operands))
    }

    fn funnel(&mut self, is_strict: bool) -> Result<Expr> {
        let window = self.number_follows().then(|| self.leading_number()).transpose()?;
        let mut steps = vec![self.name()?];
        while self.eat(",") {
            steps.push(self.name()?);
        }
        Ok(Expr::Funnel { is_strict, window, steps })
    }

    fn field(&mut self, kind: FieldType) -> Result<Expr> {
        let name = self.name()?;
        self.expect(")")?;
        let Some(&(_, comparison)) =
            Comparison::SYMBOLS.iter().find(|(symbol, _)| self.eat(symbol))
        else {
            return Err(self.unexpected("a comparison (= != < <= > >=)"));
        };
        let sign = if self.eat("-") { -1 } else { 1 };
        Ok(Expr::Field { name, kind, comparison, value: sign * i128::from(self.number()?) })
    }
}
