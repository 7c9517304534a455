//! Reads a formula's names, numbers and marks. Errors give the position, counted in bytes from 1.

use std::fmt::Display;

use super::tree::{Expr, MAX_DEPTH, Name, Word};
use crate::{Decimal, Error, Quoted, Result, error};

pub struct Parser<'t> {
    text: &'t [u8],
    pub at: usize,
    depth: usize,
    pub names: Vec<String>,
    pub surplus: Option<Name>,
}

impl<'t> Parser<'t> {
    pub fn new(text: &'t [u8]) -> Self {
        Self { text, at: 0, depth: 0, names: Vec::new(), surplus: None }
    }

    /// The unread text, from its next token on.
    pub fn rest(&mut self) -> &'t [u8] {
        let rest = self.text[self.at..].trim_ascii_start();
        self.at = self.text.len() - rest.len();
        rest
    }

    pub fn eat(&mut self, token: &str) -> bool {
        let found = self.rest().starts_with(token.as_bytes());
        self.at += if found { token.len() } else { 0 };
        found
    }

    pub fn expect(&mut self, token: &str) -> Result<()> {
        if self.eat(token) { Ok(()) } else { Err(self.unexpected(format_args!("'{token}'"))) }
    }

    /// The letters, digits and underscores that come next, unread.
    pub fn peek_word(&mut self) -> &'t str {
        let valid = self.rest().utf8_chunks().next().map_or("", |chunk| chunk.valid());
        valid.split(|letter: char| !letter.is_alphanumeric() && letter != '_').next().unwrap_or("")
    }

    pub fn fault(&self, at: usize, what: impl Display) -> Error {
        error!(Formula, "bad formula at position {}: {what}", at + 1)
    }

    pub fn unexpected(&mut self, wanted: impl Display) -> Error {
        let (word, rest) = (self.peek_word(), self.rest());
        let hint = match rest {
            [] => {
                return self
                    .fault(self.at, format_args!("expected {wanted}, but the formula ends"));
            }
            [b'&' | b'|', ..] => "; the operators are single characters",
            [b'!', ..] => "; negation is ~",
            [b':' | b'-' | b'[' | b'{', ..] => {
                "; names are placeholders, and the keys follow the formula, as in OR key1 key2"
            }
            _ if Word::parse(word.as_bytes()).is_some() => "; write & for and, | for or, ~ for not",
            _ => "",
        };
        let found = Quoted(&rest[..word.len().max(1)]);
        self.fault(self.at, format_args!("expected {wanted}, found {found}{hint}"))
    }

    pub fn nested(&mut self, parse: impl FnOnce(&mut Self) -> Result<Expr>) -> Result<Expr> {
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

    pub fn constant(&mut self) -> Result<Decimal> {
        let sign: &[u8] = if self.eat("-") { b"-" } else { b"" };
        let rest = self.rest();
        let is_part = |byte: &&u8| byte.is_ascii_alphanumeric() || matches!(byte, b'.' | b'_');
        let digits = &rest[..rest.iter().take_while(is_part).count()];
        let Some(constant) = Decimal::parse(&[sign, digits].concat()) else {
            return Err(self.unexpected("a decimal number such as 3 or -12.50"));
        };
        self.at += digits.len();
        Ok(constant)
    }

    pub fn name(&mut self) -> Result<Name> {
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

    pub fn number(&mut self) -> Result<u64> {
        let word = self.peek_word();
        let number = word.parse().map_err(|_| self.unexpected("a whole number below 2^64"))?;
        self.at += word.len();
        Ok(number)
    }

    pub fn number_follows(&mut self) -> bool {
        self.rest().first().is_some_and(u8::is_ascii_digit)
    }

    /// A number that another argument follows.
    pub fn leading_number(&mut self) -> Result<u64> {
        let number = self.number()?;
        self.expect(",").map(|()| number)
    }

    /// One or more of what `item` reads, with commas between.
    pub fn list<T>(&mut self, item: impl Fn(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = vec![item(self)?];
        while self.eat(",") {
            items.push(item(self)?);
        }
        Ok(items)
    }
}
