//! Refuses a missing key whose name shows that it was not meant as a key.
//!
//! A missing key is an empty bitmap, so each of these slips would otherwise give a wrong number in
//! silence. A key that exists is never refused, whatever its name.

use bitmill_core::{Quoted, Result, refuse};

use super::arguments::Request;
use super::keys::KeyArgument;
use super::spec::{Spec, Term};

/// Keys could have these names before the options came, so only capitals show a misplaced option.
const LATER_WORDS: [&str; 4] = ["FILTER", "TIMES", "WHOLE", "WITHOUT"];

impl Request<'_> {
    /// Checks an argument none of whose keys exists.
    #[cold]
    pub fn check_missing(&self, argument: &KeyArgument) -> Result<()> {
        if self.context.is_replaying() || self.is_unprefixed() {
            return Ok(());
        }
        let text = argument.text.bytes();
        let word = self.spec.options().iter().find_map(|option| option.word(text));
        let is_option = |word: &&str| !LATER_WORDS.contains(word) || text == word.as_bytes();
        if let Some(word) = word.filter(is_option).filter(|_| argument.is_listed) {
            let fault = format_args!("{word} stands among the keys, but no key has that name");
            return Err(self.usage(fault));
        }
        // A binary name can hold any byte by chance.
        let typed = str::from_utf8(text).ok().filter(|text| !text.contains(char::is_control));
        let (name, Some(text)) = (Quoted(text), typed.filter(|_| combines_keys(self.spec))) else {
            return Ok(());
        };
        if is_operator(text) && takes_formula(self.spec.syntax) {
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
                where_formulas_go(self.spec)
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
        Term::Formula | Term::FormulaWithKeysWord => true,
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

/// Whether it starts with a negation, or has `&`, `|` or `^` between spaces. `r&d`, `a|b` and
/// `shop:Home & Garden` are ordinary names.
fn is_formula(text: &str) -> bool {
    let joins_names = |operator| {
        text.split_once(operator).is_some_and(|(left, right): (&str, &str)| {
            !(left.contains(':') && right.starts_with(char::is_uppercase))
        })
    };
    text.trim_start_matches(['&', '|', '^']).starts_with('~')
        || [" & ", " | ", " ^ "].into_iter().any(joins_names)
}

/// Whether a `*` ends the name or is a whole part of it, as in `country:*` or `user:*:seen`.
fn is_glob(text: &str) -> bool {
    text.ends_with('*') || text.split(':').any(|part| part == "*")
}
