//! The options with which `RESERVE`, `INSERT` and `DEDUPE` create a filter.

use bitmill_core::bloom::{MAX_CAPACITY, MAX_EXPANSION, MIN_ERROR, Parameters};
use bitmill_core::{Error, Quoted, Result, error, refuse};

use crate::request::{Deadline, Request, number};
use crate::server::Text;
use crate::settings::{BF_ERROR_RATE, BF_EXPANSION_FACTOR, BF_INITIAL_SIZE};

pub struct Creation {
    pub parameters: Parameters,
    pub deadline: Option<Deadline>,
    /// False with `NOCREATE`.
    pub is_allowed: bool,
}

impl Creation {
    pub fn from_settings() -> Self {
        let (capacity, expansion) = (BF_INITIAL_SIZE.get(), BF_EXPANSION_FACTOR.get() as u16);
        Self {
            parameters: Parameters { error: BF_ERROR_RATE.get(), capacity, expansion },
            deadline: None,
            is_allowed: true,
        }
    }

    /// `error capacity [EXPANSION n] [NONSCALING] [EX seconds]`
    pub fn for_reserve(request: &Request) -> Result<Self> {
        let mut creation = Self::from_settings();
        creation.parameters.error = error_rate(request.next()?)?;
        creation.parameters.capacity = capacity(request.next()?)?;
        let (mut expansion, mut scales) = (None, true);
        while let Ok(word) = request.next() {
            if word.is("EXPANSION") {
                expansion = Some(self::expansion(
                    request.next().map_err(|_| error!(Argument, "no expansion"))?,
                )?);
            } else if word.is("NONSCALING") {
                scales = false;
            } else if word.is("EX") {
                creation.deadline = Some(request.deadline_in(request.next()?)?);
            } else {
                return Err(request.usage(format_args!("unknown option {}", Quoted(word.bytes()))));
            }
        }
        creation.parameters.expansion = match expansion {
            Some(1..) if !scales => {
                return Err(Error::Verbatim("Nonscaling filters cannot expand"));
            }
            _ if !scales => 0,
            given => given.unwrap_or(creation.parameters.expansion),
        };
        Ok(creation)
    }

    /// The options up to and including `ITEMS`.
    pub fn for_insert(request: &Request) -> Result<Self> {
        let (mut creation, mut scales) = (Self::from_settings(), true);
        loop {
            let word = request.next()?;
            let parameters = &mut creation.parameters;
            match insert_keyword(word) {
                Some("ITEMS") => break,
                Some("CAPACITY") => {
                    parameters.capacity =
                        capacity(request.next()?).or(Err(Error::Verbatim("Bad capacity")))?;
                }
                Some("ERROR") => {
                    parameters.error =
                        error_rate(request.next()?).or(Err(Error::Verbatim("Bad error rate")))?;
                }
                Some("EXPANSION") => {
                    parameters.expansion =
                        expansion(request.next()?).or(Err(Error::Verbatim("Bad expansion")))?;
                }
                Some("NOCREATE") => creation.is_allowed = false,
                Some("NONSCALING") => scales = false,
                _ if word.is("EX") => {
                    creation.deadline = Some(request.deadline_in(request.next()?)?)
                }
                _ => return Err(Error::Verbatim("Unknown argument received")),
            }
        }
        if !scales {
            creation.parameters.expansion = 0;
        }
        Ok(creation)
    }

    /// The options up to and including `ITEMS`. Each of the window's `filters` gets its share of
    /// the error.
    pub fn for_dedupe(request: &Request, filters: usize) -> Result<Self> {
        let (options, mut creation) = (request.options()?, Self::from_settings());
        request.expect("ITEMS")?;
        let Parameters { error, capacity: default_capacity, .. } = creation.parameters;
        creation.parameters.capacity =
            options.value("CAPACITY").map_or(Ok(default_capacity), capacity)?;
        creation.parameters.error =
            options.value("ERROR").map_or(Ok(error), error_rate)? / filters as f64;
        if creation.parameters.error < MIN_ERROR {
            refuse!(
                Argument,
                "each of the {filters} filters would get an error rate below {MIN_ERROR:e}; raise \
                 ERROR"
            );
        }
        creation.deadline = request.deadline(&options)?;
        Ok(creation)
    }
}

/// A keyword may be cut to its first three letters.
fn insert_keyword(word: &Text) -> Option<&'static str> {
    let given = word.bytes().to_ascii_uppercase();
    ["ITEMS", "CAPACITY", "ERROR", "EXPANSION", "NOCREATE", "NONSCALING"]
        .into_iter()
        .find(|keyword| given.len() >= 3 && keyword.as_bytes().starts_with(&given))
}

fn error_rate(text: &Text) -> Result<f64> {
    match str::from_utf8(text.bytes())
        .ok()
        .and_then(|text| text.parse::<f64>().ok())
        .filter(|rate| !rate.is_nan())
    {
        None => refuse!(Argument, "bad error rate"),
        Some(rate) if rate <= 0.0 || rate >= 1.0 => {
            refuse!(Argument, "error rate must be in the range (0.000000, 1.000000)")
        }
        Some(rate) if rate < MIN_ERROR => {
            refuse!(Argument, "the smallest error rate is {MIN_ERROR:e}")
        }
        Some(rate) => Ok(rate),
    }
}

fn in_range(text: &Text, what: &str, least: u64, most: u64) -> Result<u64> {
    let number: i64 = number::strict(text.bytes()).ok_or_else(|| error!(Argument, "bad {what}"))?;
    let number = u64::try_from(number).ok().filter(|number| (least..=most).contains(number));
    number.ok_or_else(|| error!(Argument, "{what} must be in the range [{least}, {most}]"))
}

fn capacity(text: &Text) -> Result<u64> {
    in_range(text, "capacity", 1, MAX_CAPACITY)
}

fn expansion(text: &Text) -> Result<u16> {
    in_range(text, "expansion", 0, MAX_EXPANSION).map(|expansion| expansion as u16)
}
