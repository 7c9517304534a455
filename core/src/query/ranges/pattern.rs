//! Finds the range, if any, in a key argument.

use std::borrow::Cow;

use super::bound::{parse_distance, relative_unit};
use super::modifiers::Modifiers;
use super::range::{KeyRange, MAX_NAME_LEN, Spelling};
use super::resolve::resolve;
use super::steps::Steps;
use super::time::Clock;
use crate::{Quoted, Result, error, refuse};

/// What a key argument stands for.
#[derive(Debug)]
pub enum KeyPattern<'a> {
    /// The argument itself is the name.
    Literal,
    /// The name, without the backslashes that kept its brackets from being a range.
    Escaped(Vec<u8>),
    Range(KeyRange<'a>),
}

impl<'a> KeyPattern<'a> {
    pub fn parse(argument: &'a [u8], clock: Clock) -> Result<Self> {
        // Only an escape makes the text around the range differ from the argument's own bytes.
        fn joined(mut unescaped: Vec<u8>, rest: &[u8]) -> Cow<'_, [u8]> {
            if unescaped.is_empty() {
                return rest.into();
            }
            unescaped.extend_from_slice(rest);
            unescaped.into()
        }
        let (mut unescaped, mut rest) = (Vec::new(), argument);
        let mut range = None;
        while let Some((before, brackets, after)) = next_brackets(rest) {
            rest = after;
            if let Some(before) = before.strip_suffix(b"\\") {
                unescaped.extend_from_slice(before);
                unescaped.extend_from_slice(brackets);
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
            range = Some((joined(std::mem::take(&mut unescaped), before), brackets));
        }
        if rest.len() == argument.len() {
            return Ok(Self::Literal);
        }
        let suffix = joined(unescaped, rest);
        let Some((prefix, brackets)) = range else { return Ok(Self::Escaped(suffix.into())) };
        if argument.len() > MAX_NAME_LEN {
            refuse!(Range, "a key range may be at most {MAX_NAME_LEN} bytes long");
        }
        let (spelling, steps) = parse_brackets(brackets, clock)
            .map_err(|why| error!(Range, "bad range in {}: {why}", Quoted(argument)))?;
        Ok(Self::Range(KeyRange { prefix, suffix, spelling, steps }))
    }
}

/// Splits `text` around its first brackets with `..` inside. A missing `]` after what is plainly a
/// range counts too, so that the typo is an error and not an empty key.
fn next_brackets(text: &[u8]) -> Option<(&[u8], &[u8], &[u8])> {
    let mut from = 0;
    loop {
        let open = from + text[from..].iter().position(|&byte| byte == b'[')?;
        let inside = &text[open + 1..];
        let len = inside.iter().position(|byte| matches!(byte, b'[' | b']'));
        let end = open + 1 + len.unwrap_or(inside.len());
        let end = match len {
            Some(len) if inside[len] == b']' && split_bounds(&inside[..len]).is_some() => end + 1,
            None if is_plainly_a_range(inside) => end,
            _ => {
                from = end;
                continue;
            }
        };
        return Some((&text[..open], &text[open..end], &text[end..]));
    }
}

fn split_bounds(text: &[u8]) -> Option<(&[u8], &[u8])> {
    let dots = text.windows(2).position(|pair| pair == b"..")?;
    Some((text[..dots].trim_ascii(), text[dots + 2..].trim_ascii()))
}

fn is_plainly_a_range(text: &[u8]) -> bool {
    let is_bound =
        |text: &[u8]| text.first().is_some_and(u8::is_ascii_digit) || relative_unit(text).is_some();
    let is_relative = |(from, to)| {
        is_bound(from) && is_bound(to) && relative_unit(from).or(relative_unit(to)).is_some()
    };
    text.windows(4).any(|window| matches!(window, [b'0'..=b'9', b'.', b'.', b'0'..=b'9']))
        || split_bounds(text).is_some_and(is_relative)
}

fn parse_brackets(brackets: &[u8], clock: Clock) -> Result<(Spelling<'_>, Steps), String> {
    let inside = brackets[1..].strip_suffix(b"]").ok_or("it has no closing ]")?;
    let mut parts = inside.split(|&byte| byte == b'|').map(<[u8]>::trim_ascii);
    let bounds = parts.next().unwrap_or_default();
    let mut modifiers = Modifiers::default();
    parts.try_for_each(|modifier| modifiers.add(modifier))?;
    let (from, to) = split_bounds(bounds).ok_or("write it as [from..to]")?;
    resolve(from, to, &modifiers, clock)
}

/// A relative bound that stands in brackets by itself, as in `visit:[today]`. That is ordinary text,
/// but was probably meant as a range.
pub fn lone_bound(name: &[u8]) -> Option<&str> {
    name.split(|&byte| byte == b'[').skip(1).find_map(|inside| {
        let end = inside.iter().position(|byte| matches!(byte, b']' | b'|'));
        let bounds = inside[..end.unwrap_or(inside.len())].trim_ascii();
        // An open range that lacks its `]` counts too.
        let bound = bounds.strip_suffix(b"..").or(end.and(Some(bounds)))?.trim_ascii();
        parse_distance(relative_unit(bound)?.1)?;
        str::from_utf8(bound).ok()
    })
}

/// The part of a key's name that decides its cluster slot.
pub fn hash_tag(name: &[u8]) -> &[u8] {
    let tag = || {
        let rest = &name[name.iter().position(|&byte| byte == b'{')? + 1..];
        Some(&rest[..rest.iter().position(|&byte| byte == b'}')?]).filter(|tag| !tag.is_empty())
    };
    tag().unwrap_or(name)
}
