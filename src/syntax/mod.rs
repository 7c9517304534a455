//! What follows from a command's syntax line: its arity, its options, and where its keys are.
//! The server's ACL check and the handler both learn the keys from here, so they cannot disagree.

mod term;

pub use term::{Form, Term};

use crate::server::Text;
use crate::table::{Command, Effect};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Access {
    Read,
    Update,
    Overwrite,
}

#[derive(Clone, Copy)]
pub struct KeySlot {
    pub access: Access,
    pub takes_range: bool,
    /// To the end of the arguments.
    pub repeats: bool,
    /// Among the arguments, if no option comes before it.
    pub position: Option<usize>,
}

/// One of a run of options, which may come in any order.
pub struct OptionSpec {
    /// They exclude one another.
    pub words: Vec<&'static str>,
    pub takes_value: bool,
    key: Option<KeySlot>,
}

enum Step {
    Skip,
    Key(KeySlot),
    Options,
}

pub struct Syntax {
    pub terms: Vec<Term>,
    /// As Redis counts it: with the name, and negative for "at least".
    pub arity: i32,
    pub keys: Vec<KeySlot>,
    /// Whether the server must ask where the keys are, because a key spec cannot say.
    pub keys_move: bool,
    pub options: Vec<OptionSpec>,

    steps: Vec<Step>,
}

impl Syntax {
    pub fn of(command: &Command) -> Self {
        let terms = Term::parse_all(command.syntax);
        let has_dest = terms.iter().any(|term| matches!(term.form, Form::Key("dest")));
        let slot = |term: &Term, position| {
            let Form::Key(name) = term.form else { return None };
            let access = match name {
                "dest" => Access::Overwrite,
                _ if has_dest || command.effect == Effect::Reads => Access::Read,
                _ => Access::Update,
            };
            Some(KeySlot {
                access,
                takes_range: term::takes_range(name),
                repeats: term.repeats,
                position,
            })
        };

        let (mut keys, mut options, mut steps) = (Vec::new(), Vec::new(), Vec::new());
        let mut keys_move = false;
        for term in &terms {
            let (parts, words) = (term.parts(), term.parts()[0].words());
            if term.optional && !term.repeats && !words.is_empty() {
                let key = parts.get(1).and_then(|value| slot(value, None));
                steps.extend(options.is_empty().then_some(Step::Options));
                options.push(OptionSpec { words, takes_value: parts.len() > 1, key });
                keys.extend(key);
                continue;
            }
            for part in parts {
                let key = slot(part, options.is_empty().then_some(steps.len() + 1));
                keys_move |= key.is_some() && term.optional;
                keys.extend(key);
                steps.push(key.map_or(Step::Skip, Step::Key));
            }
        }
        // The guard appends a range's keys to the arguments, where only a trailing spec finds them.
        keys_move |=
            keys.iter().any(|key| key.position.is_none() || (key.takes_range && !key.repeats));

        // A formula of `ids()` alone takes no keys.
        let takes_no_keys = command.syntax.ends_with("formula keys...");
        let required = terms
            .iter()
            .filter(|term| !term.optional)
            .map(|term| term.parts().len())
            .sum::<usize>();
        let least = (1 + required - usize::from(takes_no_keys)) as i32;
        let is_exact = !keys_move && terms.iter().all(|term| !term.optional && !term.repeats);
        Self {
            terms,
            arity: if is_exact { least } else { -least },
            keys,
            keys_move,
            options,
            steps,
        }
    }

    /// The option that `argument` names, and which of its words it is.
    pub fn option(&self, argument: &Text) -> Option<(&OptionSpec, &'static str)> {
        let argument = argument.bytes();
        let is_given = |word: &&&str| argument.eq_ignore_ascii_case(word.as_bytes());
        self.options.iter().find_map(|option| Some((option, *option.words.iter().find(is_given)?)))
    }

    /// Visits the position of each key argument, ascending. `arguments` begin with the command.
    #[inline]
    pub fn for_each_key(&self, arguments: &[Text], mut visit: impl FnMut(usize, KeySlot)) {
        let (mut at, mut left) = (1, self.keys.len());
        let mut visit = |at: usize, slot| (at < arguments.len()).then(|| visit(at, slot));
        for step in &self.steps {
            match *step {
                _ if left == 0 => break,
                Step::Skip => at += 1,
                Step::Key(slot) => {
                    while visit(at, slot).is_some() && slot.repeats {
                        at += 1;
                    }
                    (at, left) = (at + 1, left - 1);
                }
                Step::Options => {
                    while let Some((option, _)) =
                        arguments.get(at).and_then(|word| self.option(word))
                    {
                        option.key.and_then(|slot| visit(at + 1, slot));
                        at += 1 + usize::from(option.takes_value);
                    }
                }
            }
        }
    }
}
