//! Numbers in arguments.

use bitmill_core::{Quoted, Result, Span, error};

use crate::server::{OwnedText, Text};

pub const NOT_AN_INTEGER: &str = "value is not an integer or out of range";

/// An integer as strictly as Redis reads one: no plus sign, spaces or leading zeros.
pub fn strict<T: TryFrom<i128>>(text: &[u8]) -> Option<T> {
    let digits = text.strip_prefix(b"-").unwrap_or(text);
    let is_canonical = matches!(digits, [b'1'..=b'9', ..]) || text == b"0";
    let magnitude = i128::from(digits_value(digits).filter(|_| is_canonical)?);
    if digits.len() < text.len() { -magnitude } else { magnitude }.try_into().ok()
}

fn digits_value(digits: &[u8]) -> Option<u64> {
    digits.first()?;
    digits.iter().try_fold(0u64, |value, &digit| {
        value.checked_mul(10)?.checked_add(char::from(digit).to_digit(10)?.into())
    })
}

/// A whole number from 0 to 2^64-1. `what` names it in the error.
pub fn whole(text: &Text, what: &str) -> Result<u64> {
    let text = text.bytes();
    digits_value(text.trim_ascii()).ok_or_else(|| {
        error!(Argument, "{what} must be a whole number from 0 to 2^64-1, not {}", Quoted(text))
    })
}

pub fn id(text: &Text) -> Result<u64> {
    whole(text, "an id")
}

/// The number as an argument or a stored value.
pub fn spelled(number: u64) -> OwnedText {
    OwnedText::new(itoa::Buffer::new().format(number))
}

/// Ids and spans `lo..hi`, sorted and joined.
pub fn spans(texts: &[Text]) -> Result<Vec<Span>> {
    let span = |text: &[u8]| {
        let (first, last) = match text.iter().position(|&byte| byte == b'.') {
            Some(dots) => (&text[..dots], text[dots..].strip_prefix(b"..")?),
            None => (text, text),
        };
        Span::new(digits_value(first.trim_ascii())?, digits_value(last.trim_ascii())?)
    };
    let checked = |text: &Text| {
        let text = text.bytes();
        span(text).ok_or_else(|| {
            error!(
                Argument,
                "{} is not an id from 0 to 2^64-1, or a span lo..hi with lo <= hi",
                Quoted(text)
            )
        })
    };
    let mut spans = texts.iter().map(checked).collect::<Result<_>>()?;
    Span::normalize(&mut spans);
    Ok(spans)
}
