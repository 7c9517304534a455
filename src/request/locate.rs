//! Finds the key arguments of a request. The server's checks and the handler both learn them from
//! here, so they cannot disagree.

use bitmill_core::query::formula::{Formula, Word};

use super::spec::{KeySlot, OptionSpec, READ_RANGE, Spec, Takes, Term};
use super::{formulas, number};
use crate::server::Text;

/// What was found besides keys.
#[derive(Clone, Copy, Default)]
pub struct Landmarks {
    /// The position of a `KEYS` that could have been left out.
    pub keys_word: Option<usize>,
    /// A command inside this one, and the position of its name.
    pub nested: Option<(&'static Spec, usize)>,
    /// The positions of the arguments after `AT` and `DICT`. They may lie past the end.
    pub event_time: Option<usize>,
    pub dictionary: Option<usize>,
}

/// Visits the position of each key argument, ascending, and says whether it is one of a list.
/// `arguments` begin with the command's name.
#[inline]
pub fn for_each_key(
    spec: &Spec,
    arguments: &[Text],
    visit: impl FnMut(usize, KeySlot, bool),
) -> Landmarks {
    let mut walk = Walk { arguments, start: 0, at: 1, visit, found: Landmarks::default() };
    walk.terms(spec.syntax);
    walk.found
}

/// The option whose word stands at position `at`, and which of its words that is.
#[inline]
pub fn option_at(
    options: &'static [OptionSpec],
    arguments: &[Text],
    at: usize,
) -> Option<(&'static OptionSpec, &'static str)> {
    let text = arguments.get(at)?.bytes();
    let found = options.iter().find_map(|option| Some((option, option.word(text)?)));
    found.filter(|(option, _)| option.applies.is_none_or(|applies| applies(arguments, at)))
}

/// How many names a formula or a measure has. Any other text has none, and the handler reports it.
fn count_names(formula: &Text) -> usize {
    let of_measure = |_| Formula::parse_measure(formula.bytes()).map(|it| it.names.len());
    formulas::parse(formula).map(|it| it.names.len()).or_else(of_measure).unwrap_or(0)
}

/// Whether a formula is a word such as `OR`, or has a list such as `days...`.
pub fn takes_any_number_of_keys(formula: &Text) -> bool {
    let text = formula.bytes();
    Word::parse(text).is_some() || text.windows(3).any(|three| three == b"...")
}

struct Walk<'a, V> {
    arguments: &'a [Text],
    /// The position of the name of the command being walked.
    start: usize,
    at: usize,
    visit: V,
    found: Landmarks,
}

impl<V: FnMut(usize, KeySlot, bool)> Walk<'_, V> {
    #[inline]
    fn terms(&mut self, terms: &[Term]) {
        for term in terms {
            if self.at >= self.arguments.len() {
                return;
            }
            match *term {
                Term::Word(_) | Term::OneOf(_) | Term::Value(_) => self.at += 1,
                Term::Values(_) | Term::AnyOf(_) => return,
                Term::Key(slot) => self.keys(1, slot, false),
                Term::Keys(slot) => self.keys(usize::MAX, slot, true),
                Term::Formula | Term::Measure => {
                    self.at += 1;
                    self.keys(usize::MAX, READ_RANGE, true);
                }
                _ => self.rare_term(term),
            }
        }
    }

    #[inline(never)]
    fn rare_term(&mut self, term: &Term) {
        let rest = &self.arguments[self.at..];
        match *term {
            Term::FormulaWithKeysWord | Term::MeasureWithKeysWord => {
                self.at += 1;
                if has_keys_word(rest) {
                    self.found.keys_word = Some(self.at);
                    self.at += 1;
                }
                self.keys(usize::MAX, READ_RANGE, true);
            }
            Term::Counted(slot) => {
                self.at += 1;
                self.keys(number::strict(rest[0].bytes()).unwrap_or(0).max(1), slot, false);
            }
            Term::CountedValues(_) => {
                self.at += 1 + number::strict(rest[0].bytes()).unwrap_or(0).min(rest.len());
            }
            Term::Options(options) => self.options(options),
            Term::Optional(terms) => self.terms(terms),
            Term::Nested(commands) => {
                if let Some(&spec) = commands.iter().find(|spec| rest[0].is(spec.short_name())) {
                    self.found.nested = Some((spec, self.at));
                    (self.start, self.at) = (self.at, self.at + 1);
                    self.terms(spec.syntax);
                }
            }
            _ => unreachable!("`terms` walks the others"),
        }
    }

    fn options(&mut self, options: &'static [OptionSpec]) {
        let own = &self.arguments[self.start..];
        while let Some((option, _)) = option_at(options, own, self.at - self.start) {
            self.at += 1;
            match option.takes {
                Takes::Nothing => {}
                Takes::Value(_) | Takes::OneOf(_) => self.at += 1,
                Takes::Key(slot) => self.keys(1, slot, false),
                Takes::EventTime => {
                    self.found.event_time = Some(self.at);
                    self.at += 1;
                }
                Takes::Dictionary(access) => {
                    self.found.dictionary = Some(self.at);
                    self.keys(1, KeySlot::dictionary(access), false);
                }
                Takes::Formula => {
                    let names = self.arguments.get(self.at).map_or(0, count_names);
                    self.at += 1;
                    self.keys(names, READ_RANGE, false);
                }
            }
        }
    }

    #[inline]
    fn keys(&mut self, most: usize, slot: KeySlot, is_listed: bool) {
        for _ in 0..most.min(self.arguments.len().saturating_sub(self.at)) {
            (self.visit)(self.at, slot, is_listed);
            self.at += 1;
        }
    }
}

/// Whether the formula that `arguments` begin with is followed by the keyword `KEYS`. Where the
/// formula's names need every argument, that word is a key's name.
fn has_keys_word(arguments: &[Text]) -> bool {
    match arguments {
        [formula, word, keys @ ..] if word.is("KEYS") => {
            count_names(formula) <= keys.len() && !keys.is_empty()
        }
        _ => false,
    }
}
