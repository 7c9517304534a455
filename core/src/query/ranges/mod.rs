//! Key ranges: `active:[2024-06-01..2024-06-30]` stands for thirty keys.

mod bound;
mod step;

use std::collections::BTreeSet;
use std::io::Write;

use jiff::fmt::strtime::BrokenDownTime;

pub use bound::parse_date;
pub use step::{Step, Steps, Unit};

use crate::{Quoted, Result, error, refuse};

/// Of an argument that holds a range, and of each key that it stands for.
pub const MAX_NAME_LEN: usize = 1024;

/// What a key argument stands for.
#[derive(Debug)]
pub enum KeyPattern {
    /// The argument itself is the name.
    Literal,
    /// The name, without the backslashes that kept its brackets from being a range.
    Escaped(Vec<u8>),
    Range(KeyRange),
}

#[derive(Debug)]
pub struct KeyRange {
    prefix: Vec<u8>,
    suffix: Vec<u8>,
    spelling: Spelling,
    pub steps: Steps,
}

#[derive(Debug, PartialEq, Eq)]
enum Spelling {
    Number {
        width: usize,
    },
    /// The strftime format that the bounds are written in.
    LikeBounds(String),
    /// The user's own strftime format.
    Format(Vec<u8>),
}

impl KeyPattern {
    pub fn parse(argument: &[u8]) -> Result<Self> {
        let (mut text, mut rest) = (Vec::new(), argument);
        let mut range = None;
        while let Some((before, brackets, after)) = next_brackets(rest) {
            rest = after;
            if let Some(before) = before.strip_suffix(b"\\") {
                text.extend_from_slice(before);
                text.extend_from_slice(brackets);
                continue;
            }
            if range.is_some() {
                refuse!(
                    Range,
                    "{} holds two ranges; give one range per argument, or write \\[ for a literal \
                     bracket",
                    Quoted(argument)
                );
            }
            text.extend_from_slice(before);
            range = Some((std::mem::take(&mut text), brackets));
        }
        if rest.len() == argument.len() {
            return Ok(Self::Literal);
        }
        text.extend_from_slice(rest);
        let Some((prefix, brackets)) = range else { return Ok(Self::Escaped(text)) };
        if argument.len() > MAX_NAME_LEN {
            refuse!(Range, "a key range may be at most {MAX_NAME_LEN} bytes long");
        }
        let (spelling, steps) = parse_brackets(brackets)
            .map_err(|why| error!(Range, "bad range in {}: {why}", Quoted(argument)))?;
        Ok(Self::Range(KeyRange { prefix, suffix: text, spelling, steps }))
    }
}

/// Splits `text` around its first brackets with `..` inside. A missing `]` after what is plainly a
/// range counts too, so that the typo is an error and not an empty key.
fn next_brackets(text: &[u8]) -> Option<(&[u8], &[u8], &[u8])> {
    let mut from = 0;
    loop {
        let open = from + text[from..].iter().position(|&byte| byte == b'[')?;
        let inside = &text[open + 1..];
        let len = inside.iter().position(|byte| b"[]".contains(byte)).unwrap_or(inside.len());
        let end = open + 1 + len;
        let end = match text.get(end) {
            Some(b']') if inside[..len].windows(2).any(|pair| pair == b"..") => end + 1,
            None if inside.windows(4).any(has_dots_between_digits) => end,
            _ => {
                from = end;
                continue;
            }
        };
        return Some((&text[..open], &text[open..end], &text[end..]));
    }
}

fn has_dots_between_digits(window: &[u8]) -> bool {
    matches!(window, [b'0'..=b'9', b'.', b'.', b'0'..=b'9'])
}

fn parse_brackets(brackets: &[u8]) -> Result<(Spelling, Steps), String> {
    let inside = brackets[1..].strip_suffix(b"]").ok_or("it has no closing ]")?;
    let mut parts = inside.split(|&byte| byte == b'|').map(<[u8]>::trim_ascii);
    let bounds = parts.next().unwrap_or_default();
    let (mut format, mut int, mut strict) = (None, false, false);
    for modifier in parts {
        if modifier.eq_ignore_ascii_case(b"int") {
            int = true;
        } else if modifier.eq_ignore_ascii_case(b"strict") {
            strict = true;
        } else if !modifier.contains(&b'%') {
            return Err(format!(
                "unknown modifier {}; use int, strict or a strftime format",
                Quoted(modifier)
            ));
        } else if format.replace(modifier).is_some() {
            return Err("it has two formats; keep one".into());
        }
    }
    if int && format.is_some() {
        return Err("int reads the bounds as numbers and a format as dates; keep one".into());
    }
    let dots = bounds.windows(2).position(|pair| pair == b"..").ok_or("write it as [from..to]")?;
    let (from, to) = (bounds[..dots].trim_ascii(), bounds[dots + 2..].trim_ascii());
    let (spelling, first, last) = bound::parse_pair(from, to, format, int)?;
    if first.index > last.index {
        return Err(format!("{} comes after {}; swap the bounds", Quoted(from), Quoted(to)));
    }
    Ok((spelling, Steps { first, last, strict }))
}

impl KeyRange {
    /// Gives each key's name in turn. The caller has checked that [`Steps::count`] is reasonable.
    pub fn for_each_name(&self, mut visit: impl FnMut(&[u8])) -> Result<()> {
        let mut name = Vec::with_capacity(self.prefix.len() + 32 + self.suffix.len());
        name.extend_from_slice(&self.prefix);
        let mut seen = BTreeSet::new();
        for step in self.steps.iter() {
            name.truncate(self.prefix.len());
            match &self.spelling {
                Spelling::Number { width } => {
                    write!(name, "{:0width$}", step.index).expect("a vector grows");
                }
                Spelling::LikeBounds(format) => write_date(step, format.as_bytes(), &mut name)?,
                Spelling::Format(format) => {
                    check_week_year(step, format)?;
                    write_date(step, format, &mut name)?;
                    if !seen.insert(name[self.prefix.len()..].to_vec()) {
                        refuse!(
                            Range,
                            "the format {} gives {step} the same name as an earlier step; add the \
                             missing field or separator, or use coarser bounds",
                            Quoted(format)
                        );
                    }
                }
            }
            name.extend_from_slice(&self.suffix);
            if name.len() > MAX_NAME_LEN {
                refuse!(Range, "a key of a range may be at most {MAX_NAME_LEN} bytes long");
            }
            visit(&name);
        }
        Ok(())
    }
}

fn write_date(step: Step, format: &[u8], name: &mut Vec<u8>) -> Result<()> {
    let written = BrokenDownTime::from(step.start()).format(format, name);
    written.map_err(|why| {
        error!(Range, "bad date format {}: {}", Quoted(format), Quoted(why.to_string().as_bytes()))
    })
}

/// `%Y` with `%V` gives a week that straddles New Year two names, and we would read only one.
fn check_week_year(step: Step, format: &[u8]) -> Result<()> {
    let has = |letters: &[u8]| {
        let mut directives = format.split(|&byte| byte == b'%').skip(1);
        directives.any(|rest| {
            rest.iter().find(|b| b.is_ascii_alphabetic()).is_some_and(|b| letters.contains(b))
        })
    };
    let monday = step.start();
    if step.unit == Unit::Week
        && monday.month() == 12
        && monday.day() > 25
        && has(b"V")
        && has(b"Yy")
    {
        refuse!(Range, "week {step} lies in two calendar years; write its year as %G, not %Y");
    }
    Ok(())
}

/// The part of a key's name that decides its cluster slot.
pub fn hash_tag(name: &[u8]) -> &[u8] {
    let tag = || {
        let rest = &name[name.iter().position(|&byte| byte == b'{')? + 1..];
        Some(&rest[..rest.iter().position(|&byte| byte == b'}')?]).filter(|tag| !tag.is_empty())
    };
    tag().unwrap_or(name)
}
