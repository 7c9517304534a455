//! Finds names that are spelled like the wrong key.
//!
//! Names take keys in order of first appearance, whatever they are called. So `cancel & ~buy` over
//! `buy:2024-01-01 cancel:2024-01-01` means the opposite of what it seems to.

use smallvec::SmallVec;

use super::tree::{Formula, Name};
use crate::query::inputs::Argument;
use crate::query::ranges::MAX_NAME_LEN;

/// A formula with more names was written by a program, and comparing all its pairs would be slow.
const MOST_NAMES: usize = 32;

/// A name of a formula, and the key arguments that it takes.
#[derive(Clone, Copy)]
pub struct Binding<'a> {
    pub(super) index: Name,
    pub name: &'a str,
    pub arguments: &'a [Argument<'a>],
}

impl<'a> Binding<'a> {
    /// The first of its arguments of which `name` is a word.
    pub fn key_like(self, name: &str) -> Option<&'a [u8]> {
        self.arguments.iter().map(|argument| argument.text).find(|text| has_word(text, name))
    }
}

/// Each name that is a word of another name's key and not of its own, with that other name.
pub fn lookalikes<'a>(bindings: &[Binding<'a>]) -> impl Iterator<Item = [Binding<'a>; 2]> {
    let checked = if (2..=MOST_NAMES).contains(&bindings.len()) { bindings } else { &[] };
    checked.iter().filter(|own| own.key_like(own.name).is_none()).filter_map(move |&own| {
        Some([own, *checked.iter().find(|other| other.key_like(own.name).is_some())?])
    })
}

/// Two names that are each a word of the other's key, and not of their own. It passes over those
/// that could change places, as in `cancel & buy`, since the answer is then right all the same.
pub(super) fn swapped<'a>(formula: &Formula, bindings: &[Binding<'a>]) -> Option<[Binding<'a>; 2]> {
    // Every call comes here, so names that lack letters in the keys are first ruled out quickly.
    let arguments = bindings.iter().flat_map(|binding| binding.arguments);
    let in_keys = arguments.fold(0, |all, argument| all | letters(argument.text));
    bindings.iter().filter(|binding| letters(binding.name.as_bytes()) & !in_keys == 0).nth(1)?;
    let strays: SmallVec<[_; 4]> = lookalikes(bindings).map(|[own, _]| own).collect();
    let with_partner = |&a: &Binding<'a>| {
        let is_crossed =
            |b: &&Binding| a.key_like(b.name).is_some() && b.key_like(a.name).is_some();
        Some([a, *strays.iter().find(is_crossed)?])
    };
    strays.iter().filter_map(with_partner).find(|[a, b]| !treats_alike(formula, a.index, b.index))
}

/// Whether the formula reads the same with the two names exchanged, but for the order of operands.
#[cold]
fn treats_alike(formula: &Formula, a: Name, b: Name) -> bool {
    let mut copy = Formula { surplus: None, ..formula.clone() };
    let before = copy.sorted_text(&formula.root);
    copy.names.swap(a, b);
    copy.sorted_text(&formula.root) == before
}

/// Whether `word` stands in `key` between other signs than letters and digits. What is in brackets
/// does not count, since names such as `today` and `week` are also the bounds of ranges.
fn has_word(key: &[u8], word: &str) -> bool {
    let (key, word) = (&key[..key.len().min(MAX_NAME_LEN)], word.as_bytes());
    let (mut is_in_brackets, mut is_in_word) = (false, false);
    key.iter().enumerate().any(|(at, &byte)| {
        let may_start = !is_in_word && !is_in_brackets;
        is_in_word = is_letter(byte);
        is_in_brackets = byte == b'[' || (is_in_brackets && byte != b']');
        may_start
            && key[at..].split_at_checked(word.len()).is_some_and(|(start, rest)| {
                start.eq_ignore_ascii_case(word)
                    && !rest.first().is_some_and(|&next| is_letter(next))
            })
    })
}

/// A bit for each letter in `text`, in either case. Other bytes share the letters' bits.
fn letters(text: &[u8]) -> u32 {
    text.iter().take(MAX_NAME_LEN).fold(0, |letters, byte| letters | 1 << (byte % 32))
}

fn is_letter(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || !byte.is_ascii()
}
