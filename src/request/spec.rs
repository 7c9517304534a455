//! The description of a command, as data.
//!
//! Registration, arity, key specs, ACL categories, option parsing, `COMMAND DOCS` and the syntax
//! line in errors all follow from a [`Spec`], so they cannot disagree.

use std::ffi::CStr;

use crate::server::{Access, Text};

pub struct Spec {
    pub name: &'static CStr,
    pub syntax: &'static [Term],
    pub summary: &'static str,
    pub cost: Cost,
    pub category: Category,
    pub since: &'static str,
    /// Whether it also answers without `BM.`, as RedisBloom's commands do.
    pub has_unprefixed_name: bool,
}

/// One part of a command's syntax.
#[derive(Clone, Copy)]
pub enum Term {
    /// A keyword.
    Word(&'static str),
    /// One of some keywords.
    OneOf(&'static [&'static str]),
    /// An argument that is not a key.
    Value(&'static str),
    /// One or more of those, to the end.
    Values(&'static str),
    Key(KeySlot),
    /// One or more key arguments, to the end.
    Keys(KeySlot),
    /// `formula keys...`. A formula of `ids()` alone takes no keys.
    Formula,
    /// `formula [KEYS] keys...`.
    FormulaWithKeysWord,
    /// The same two, with a measure for the formula.
    Measure,
    MeasureWithKeysWord,
    /// `numkeys`, and then that many key arguments: at least one.
    Counted(KeySlot),
    /// `count`, and then that many arguments that are not keys: at least one.
    CountedValues(&'static str),
    /// Options, in any order.
    Options(&'static [OptionSpec]),
    /// Terms at the end that may be left out together.
    Optional(&'static [Term]),
    /// Any number of these sequences, to the end. They hold no keys.
    AnyOf(&'static [&'static [Term]]),
    /// One of these commands, named without `BM.`, and its arguments.
    Nested(&'static [&'static Spec]),
}

/// The keywords of a table that [`Request::choose`](super::Request::choose) reads.
pub const fn words<T: Copy, const N: usize>(named: [(&'static str, T); N]) -> [&'static str; N] {
    let (mut words, mut index) = ([""; N], 0);
    while index < N {
        words[index] = named[index].0;
        index += 1;
    }
    words
}

/// What a command does with one key argument.
#[derive(Clone, Copy)]
pub struct KeySlot {
    pub name: &'static str,
    /// Applies to the key, or to the last key of a range.
    pub access: Access,
    /// Applies to the other keys of a range. If it is `None`, a range of several is refused.
    pub range_access: Option<Access>,
}

impl KeySlot {
    pub const fn one(name: &'static str, access: Access) -> Self {
        Self { name, access, range_access: None }
    }

    pub const fn range(name: &'static str, access: Access) -> Self {
        Self { name, access, range_access: Some(access) }
    }

    pub const fn dictionary(access: Access) -> Self {
        Self::one("dict", access)
    }
}

/// The commonest key arguments.
pub const READ_KEY: KeySlot = KeySlot::one("key", Access::Read);
pub const READ_RANGE: KeySlot = KeySlot::range("keys", Access::Read);
pub const UPDATE_KEY: KeySlot = KeySlot::one("key", Access::Update);
pub const UPDATE_RANGE: KeySlot = KeySlot::range("keys", Access::Update);
pub const DESTINATION: KeySlot = KeySlot::one("dest", Access::Overwrite);

#[derive(Clone, Copy)]
pub struct OptionSpec {
    /// They exclude one another.
    pub words: &'static [&'static str],
    pub takes: Takes,
    /// Tells whether the word at this position of the arguments is the option. It lets a request
    /// that used the word as a name, before there was such an option, keep its meaning.
    pub applies: Option<fn(&[Text], usize) -> bool>,
}

/// What follows an option's word.
#[derive(Clone, Copy)]
pub enum Takes {
    Nothing,
    Value(&'static str),
    OneOf(&'static [&'static str]),
    Key(KeySlot),
    /// A formula, and one key argument for each of its names.
    Formula,
    /// The time that stands in for the clock in the command's ranges.
    EventTime,
    /// A dictionary. It is no bitmap, so a request keeps it apart from its other keys.
    Dictionary(Access),
}

impl OptionSpec {
    pub const fn new(words: &'static [&'static str], takes: Takes) -> Self {
        Self { words, takes, applies: None }
    }

    pub const fn flag(words: &'static [&'static str]) -> Self {
        Self::new(words, Takes::Nothing)
    }

    pub const fn value(words: &'static [&'static str], name: &'static str) -> Self {
        Self::new(words, Takes::Value(name))
    }

    pub const fn only_if(self, applies: fn(&[Text], usize) -> bool) -> Self {
        Self { applies: Some(applies), ..self }
    }

    /// Which of its words `text` is, if any.
    #[inline]
    pub fn word(&self, text: &[u8]) -> Option<&'static str> {
        self.words.iter().copied().find(|word| text.eq_ignore_ascii_case(word.as_bytes()))
    }
}

/// `[EX seconds]`
pub const EXPIRY: OptionSpec = OptionSpec::value(&["EX"], "seconds");
/// `[PLAIN|SPARSE]`
pub const ENCODING: OptionSpec = OptionSpec::flag(&["PLAIN", "SPARSE"]);

/// `[AT time]`
pub const AT: OptionSpec = OptionSpec::new(&["AT"], Takes::EventTime);
/// `[DICT dict]`, in a command that only looks names or ids up.
pub const DICT: OptionSpec = OptionSpec::new(&["DICT"], Takes::Dictionary(Access::Read));
/// `[DICT dict]`, in a command that gives new names their ids.
pub const DICT_TO_ASSIGN: OptionSpec =
    OptionSpec::new(&["DICT"], Takes::Dictionary(Access::Update));

#[derive(Clone, Copy)]
pub struct Cost {
    pub complexity: &'static str,
    /// Whether it is in the ACL category `@fast`.
    pub is_fast: bool,
}

impl Cost {
    pub const CONSTANT: Self = Self { complexity: "O(1)", is_fast: true };
    pub const LOOKUP: Self =
        Self { complexity: "O(1) on a plain key, O(log N) on a sparse one", is_fast: true };
    pub const EACH_ARGUMENT: Self = Self::slow("O(A) for A arguments");
    pub const EACH_KEY: Self = Self::slow("O(K) for K keys");
    pub const EACH_KEY_AND_ARGUMENT: Self = Self::slow("O(K * A) for K keys and A arguments");
    pub const SCAN: Self = Self::slow("O(N) for N bytes in the keys");

    pub const fn slow(complexity: &'static str) -> Self {
        Self { complexity, is_fast: false }
    }
}

/// The ACL category of the data that a command works on.
#[derive(Clone, Copy)]
pub enum Category {
    Bitmap,
    Hash,
}

/// Which of its names a command is called by.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Spelling {
    /// `BM.COUNT`, `BM.BF.ADD`.
    Full,
    /// `BM.BFADD`, for the clients that cannot send a name with two dots.
    OneDot,
    /// `BF.ADD`, which takes every key name literally.
    Unprefixed,
}

impl Spec {
    pub const fn new(name: &'static CStr, cost: Cost, syntax: &'static [Term]) -> Self {
        let (category, since) = (Category::Bitmap, "0.1.0");
        Self { name, syntax, summary: "", cost, category, since, has_unprefixed_name: false }
    }

    pub const fn summary(self, summary: &'static str) -> Self {
        Self { summary, ..self }
    }

    pub const fn category(self, category: Category) -> Self {
        Self { category, ..self }
    }

    pub const fn since(self, since: &'static str) -> Self {
        Self { since, ..self }
    }

    /// The first two releases' commands keep some behaviour that later ones do without.
    pub(super) const fn is_early(&self) -> bool {
        matches!(self.since.as_bytes(), b"0.1.0" | b"0.2.0")
    }

    pub const fn also_unprefixed(self) -> Self {
        Self { has_unprefixed_name: true, ..self }
    }

    /// The name without `BM.`.
    pub fn short_name(&self) -> &'static str {
        &self.name.to_str().expect("command names are ASCII")["BM.".len()..]
    }

    /// The name in capitals, if the command has one of that spelling.
    pub fn spelled(&self, spelling: Spelling) -> Option<String> {
        let short = self.short_name();
        match spelling {
            Spelling::Full => Some(format!("BM.{short}")),
            Spelling::OneDot => {
                short.contains('.').then(|| format!("BM.{}", short.replace('.', "")))
            }
            Spelling::Unprefixed => self.has_unprefixed_name.then(|| short.into()),
        }
    }

    pub fn options(&self) -> &'static [OptionSpec] {
        let options = |term: &Term| match *term {
            Term::Options(options) => Some(options),
            _ => None,
        };
        self.syntax.iter().find_map(options).unwrap_or_default()
    }

    /// The word of an option that `text` spells in any case, if there is one.
    pub fn option_word(&self, text: &[u8]) -> Option<&'static str> {
        self.options().iter().find_map(|option| option.word(text))
    }
}
