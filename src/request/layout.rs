//! What the server can know of a command's arguments without asking the module.

use std::ffi::CStr;

use super::spec::{KeySlot, READ_RANGE, Spec, Takes, Term};
use crate::server::Access;
use crate::server::register::KeySpec;

/// Only the guard writes this keyword. It gives the real keys of a range a place where the server
/// finds them, in a command whose last arguments are not keys.
const REAL_KEYS: &CStr = c"BITMILL-REAL-KEYS";

#[derive(Clone, Copy)]
pub struct Layout {
    /// The fewest arguments, counting the command's name.
    pub least: usize,
    /// Whether there may be no more than that.
    pub is_exact: bool,
    /// The key arguments that always stand at one position.
    fixed: [Option<(usize, Access)>; 2],
    /// The keys at the end of the arguments.
    pub tail: Option<(KeySpec, Access)>,
    /// Whether some key arguments have no fixed position. All servers find keys by position, but
    /// only some by keyword.
    pub has_moving_keys: bool,
    pub asking: Asking,
    /// The first position that may hold a keyword. An id or a name before it is never taken for one.
    first_keyword: usize,
}

/// When the server asks the command where its keys are. `io_threads` says why it does not always.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Asking {
    Never,
    /// On a server that can never ask from another thread.
    WhereSafe,
    /// Also on one that could not when the module was loaded. Cluster clients rely on that for the
    /// early commands whose `KEYS` can be left out.
    WhereSafeAtLoad,
}

impl Layout {
    pub const fn of(spec: &Spec) -> Self {
        let mut layout = Self {
            least: 1,
            is_exact: true,
            fixed: [None; 2],
            tail: None,
            has_moving_keys: false,
            asking: Asking::WhereSafe,
            first_keyword: 1,
        };
        // Up to the first term of varying length, `least` is the position of the next term.
        let (mut index, mut follows_keys_word) = (0, false);
        while index < spec.syntax.len() {
            let term = spec.syntax[index];
            if layout.is_exact && !follows_keys_word {
                layout.first_keyword = layout.least;
            }
            follows_keys_word |=
                matches!(term, Term::Word(word) if matches!(word.as_bytes(), b"KEYS"));
            layout.add(term, follows_keys_word);
            index += 1;
        }
        // The guard's probe appends the real keys, and must still pass the check of arity.
        layout.is_exact &= layout.tail.is_none();
        layout.asking = match layout.asking {
            _ if !layout.has_moving_keys => Asking::Never,
            asking if spec.is_early() => asking,
            // Redis 8.8 can crash when it replicates a command that it must ask, so a write is
            // routed by its fixed key instead. A read is still asked, since Redis 7.0 tracks only
            // the keys that it finds.
            _ if matches!(layout.fixed[0], Some((_, Access::Update | Access::Overwrite))) => {
                Asking::Never
            }
            _ => Asking::WhereSafe,
        };
        layout
    }

    const fn add(&mut self, term: Term, follows_keys_word: bool) {
        let (at, is_fixed) = (self.least, self.is_exact);
        match term {
            Term::Key(slot) | Term::Keys(slot) if follows_keys_word => {
                self.add_moving(c"KEYS", slot)
            }
            Term::Key(slot) if is_fixed => self.add_fixed(at, slot),
            Term::Keys(slot) if is_fixed => self.tail = Some((KeySpec::From(at), slot.access)),
            // A formula may have no keys, and when one key spec finds nothing the server ignores
            // the others too. So keys are given by position only if there is no other spec.
            Term::Formula | Term::Measure if is_fixed && self.fixed[0].is_none() => {
                self.tail = Some((KeySpec::From(at + 1), Access::Read));
            }
            Term::Key(slot) | Term::Keys(slot) => self.add_moving(REAL_KEYS, slot),
            Term::Formula | Term::Measure | Term::Nested(_) => {
                self.add_moving(REAL_KEYS, READ_RANGE)
            }
            Term::FormulaWithKeysWord | Term::MeasureWithKeysWord => {
                self.add_moving(c"KEYS", READ_RANGE);
                self.asking = Asking::WhereSafeAtLoad;
            }
            Term::Counted(slot) => {
                assert!(is_fixed, "numkeys needs a fixed position");
                self.add_fixed(at + 1, slot);
                self.add_moving(REAL_KEYS, slot);
            }
            Term::Options(mut options) => {
                while let [option, rest @ ..] = options {
                    match option.takes {
                        Takes::Key(_) | Takes::Formula => self.add_moving(REAL_KEYS, READ_RANGE),
                        Takes::Dictionary(access) => {
                            self.add_moving(REAL_KEYS, KeySlot::dictionary(access));
                        }
                        _ => {}
                    }
                    options = rest;
                }
            }
            Term::Optional(mut terms) => {
                self.is_exact = false;
                while let [term, rest @ ..] = terms {
                    self.add(*term, follows_keys_word);
                    terms = rest;
                }
            }
            Term::Word(_)
            | Term::OneOf(_)
            | Term::Value(_)
            | Term::Values(_)
            | Term::CountedValues(_)
            | Term::AnyOf(_) => {}
        }
        self.least = at
            + match term {
                Term::Options(_) | Term::Optional(_) | Term::AnyOf(_) => 0,
                Term::Counted(_) | Term::CountedValues(_) | Term::Nested(_) => 2,
                _ => 1,
            };
        self.is_exact &=
            matches!(term, Term::Word(_) | Term::OneOf(_) | Term::Value(_) | Term::Key(_));
    }

    const fn add_fixed(&mut self, at: usize, slot: KeySlot) {
        assert!(self.fixed[1].is_none(), "a command has at most two keys in fixed positions");
        self.fixed[self.fixed[0].is_some() as usize] = Some((at, slot.access));
        if let Some(access) = slot.range_access {
            self.tail = Some((KeySpec::After { keyword: REAL_KEYS, earliest: at + 1 }, access));
        }
    }

    const fn add_moving(&mut self, keyword: &'static CStr, slot: KeySlot) {
        let earliest = match self.fixed {
            [_, Some((at, _))] | [Some((at, _)), None] => at + 1,
            _ => self.first_keyword,
        };
        self.tail = Some((KeySpec::After { keyword, earliest }, slot.access));
        self.has_moving_keys = true;
    }

    pub fn fixed(&self) -> impl Iterator<Item = (usize, Access)> {
        self.fixed.into_iter().flatten()
    }

    pub fn is_fixed(&self, position: usize) -> bool {
        self.fixed().any(|(at, _)| at == position)
    }

    pub fn key_specs(&self) -> Vec<(KeySpec, Access)> {
        self.fixed().map(|(at, access)| (KeySpec::At(at), access)).chain(self.tail).collect()
    }
}
