//! Refuses a missing key whose name shows that it was not meant as a key.
//!
//! A missing key is an empty bitmap, so each of these slips would otherwise give a wrong number in
//! silence. A key that exists is never refused, whatever its name.

use bitmill_core::query::formula::Word;
use bitmill_core::query::ranges::lone_bound;
use bitmill_core::{Error, Quoted, Result, refuse};

use super::arguments::Request;
use super::keys::KeyArgument;
use super::number;
use super::spec::{Spec, Takes, Term};
use crate::server::{Access, Keyspace};

/// Keys could have these names before the options came, so only capitals show a misplaced option.
const LATER_WORDS: [&str; 5] = ["DICT", "FILTER", "TIMES", "WHOLE", "WITHOUT"];

/// Refuses `visit:[today]` for `visit:[today..]`, unless there is a key of that very name. The
/// write commands of 0.1 and 0.2 may create such a key, as they always could.
#[cold]
pub(super) fn check_lone_bounds(
    spec: &Spec,
    keys: &[KeyArgument],
    keyspace: &Keyspace,
) -> Result<()> {
    let is_checked = |key: &&KeyArgument| key.slot.access == Access::Read || !spec.is_early();
    for key in keys.iter().filter(|key| key.is_literal()).filter(is_checked) {
        let text = key.text.bytes();
        let Some(bound) = lone_bound(text).filter(|_| !keyspace.contains(key.text)) else {
            continue;
        };
        let remedy = match bound.contains(['+', '-']) {
            true => format!("[{bound}..{bound}] for that one key, or [{bound}..] for all since"),
            false => format!("[{bound}..] for the current key"),
        };
        refuse!(Range, "no key is named {}, which is not a range; write {remedy}", Quoted(text));
    }
    Ok(())
}

impl Request<'_> {
    /// Checks a listed key that a write is about to create, so that `KEYS a EX 60` makes no keys
    /// named `EX` and `60`. A word in small letters is a name, unless its value could follow.
    #[cold]
    pub fn check_new(&self, argument: &KeyArgument) -> Result<()> {
        let (text, is_last) =
            (argument.text.bytes(), argument.position + 1 == self.arguments.len());
        let later = self.arguments.len() - argument.position - 1;
        let is_first = self.all_keys()[0].position == argument.position;
        if is_first && later > 0 && number::strict(text) == Some(later) {
            return Err(self.usage("KEYS takes no count, and no key has that number as its name"));
        }
        let misplaced = self.spec.options().iter().find_map(|option| {
            let has_value = !matches!(option.takes, Takes::Nothing) && !is_last;
            option.word(text).filter(|word| has_value || text == word.as_bytes())
        });
        // A key of this name would join the keys of every `OR KEYS a` from then on.
        let repeated = (text == b"KEYS").then_some("KEYS");
        misplaced.or(repeated).map_or(Ok(()), |word| Err(self.misplaced(word)))
    }

    fn misplaced(&self, word: &str) -> Error {
        self.usage(format_args!("{word} stands among the keys, but no key has that name"))
    }

    /// Checks an argument none of whose keys exists.
    #[cold]
    pub fn check_missing(&self, argument: &KeyArgument) -> Result<()> {
        if self.context.is_replaying() || self.is_unprefixed() {
            return Ok(());
        }
        let text = argument.text.bytes();
        // The key may belong to a nested command. Its options are slips only in capitals, since
        // `BM.SPLIT` has always taken keys with those names.
        let inner = self.inner.get().filter(|&(_, start)| start < argument.position);
        let spec = inner.map_or(self.spec, |(spec, _)| spec);
        let is_in_capitals = |word: &&str| text == word.as_bytes();
        let in_any_case = self.spec.option_word(text).filter(|word| !LATER_WORDS.contains(word));
        let word = in_any_case.or(spec.option_word(text).filter(is_in_capitals));
        if let Some(word) = word.filter(|_| argument.is_listed) {
            return Err(self.misplaced(word));
        }
        if text == b"KEYS" && takes_formula(spec.syntax) && self.decides_word(argument) {
            return Err(
                self.usage("leave out KEYS, since it is no keyword here and no key has that name")
            );
        }
        // A binary name can hold any byte by chance.
        let typed = str::from_utf8(text).ok().filter(|text| !text.contains(char::is_control));
        let (name, Some(text)) = (Quoted(text), typed.filter(|_| combines_keys(spec))) else {
            return Ok(());
        };
        if is_operator(text) && takes_formula(spec.syntax) {
            refuse!(
                Formula,
                "{name} stands among the keys, but no key has that name; quote the formula, so \
                 that it is one argument"
            );
        }
        if is_operator(text) || is_formula(text) {
            refuse!(
                Formula,
                "no key is named {name}, which looks like a formula; {}",
                where_formulas_go(spec)
            );
        }
        if is_glob(text) {
            refuse!(
                Argument,
                "no key is named {name}, and * is not a wildcard here; list the keys, or write a \
                 range such as day:[1..30]"
            );
        }
        Ok(())
    }

    /// Whether the argument is the first of several keys after a word such as `AND`, whose result
    /// an empty first key changes.
    fn decides_word(&self, argument: &KeyArgument) -> bool {
        let at = argument.position;
        let word = Word::parse(self.arguments[at - 1].bytes());
        matches!(word, Some(Word::And | Word::Diff | Word::Diff1 | Word::AndOr))
            && argument.is_listed
            && at + 1 < self.arguments.len()
            && self.keys.iter().all(|key| key.position != at - 1)
    }
}

/// Whether the command takes a formula, a list of keys or a range.
fn combines_keys(spec: &Spec) -> bool {
    let is_plural = |term: &Term| match term {
        Term::Key(slot) => slot.range_access.is_some(),
        Term::Keys(_) | Term::Counted(_) => true,
        _ => false,
    };
    takes_formula(spec.syntax) || spec.syntax.iter().any(is_plural)
}

fn takes_formula(terms: &[Term]) -> bool {
    terms.iter().any(|term| match term {
        Term::Formula | Term::FormulaWithKeysWord | Term::Measure | Term::MeasureWithKeysWord => {
            true
        }
        Term::Optional(terms) => takes_formula(terms),
        _ => false,
    })
}

fn where_formulas_go(spec: &Spec) -> &'static str {
    if takes_formula(spec.syntax) {
        "quote the whole formula as one argument, and give only keys after it"
    } else if spec.options().iter().any(|option| option.words == ["FILTER"]) {
        "only a key belongs here: limit the report with FILTER formula keys..., leave ids out of \
         an ordered funnel with WITHOUT keys, or BM.STORE the formula first"
    } else {
        "only a key belongs here, so BM.STORE the formula first"
    }
}

fn is_operator(text: &str) -> bool {
    matches!(text, "&" | "|" | "^" | "~" | "!" | "-" | "," | "(" | ")" | "&&" | "||")
        || matches!(text, "=" | "==" | "!=" | "<" | "<=" | ">" | ">=")
}

/// Whether it has a negation where an operand would start, or `&`, `|` or `^` between spaces. `r&d`
/// and `a|b` are ordinary names. So is `tag:home & garden`, since no formula holds a colon.
fn is_formula(text: &str) -> bool {
    let has_colon = text.contains(':');
    let joins_names = |operator: &str| {
        text.split(operator).skip(1).any(|operand| !has_colon || operand.starts_with('~'))
    };
    text.trim_start_matches(['&', '|', '^']).starts_with('~')
        || [" & ", " | ", " ^ "].into_iter().any(joins_names)
}

/// Whether a `*` ends the name or is a whole part of it, as in `country:*` or `user:*:seen`.
fn is_glob(text: &str) -> bool {
    text.ends_with('*') || text.split(':').any(|part| part == "*")
}
