//! Base64 and hex, in which SQL clients hand over binary values.

use std::borrow::Cow;

use data_encoding::{BASE64, BASE64_NOPAD, DecodeKind, HEXLOWER_PERMISSIVE};

use super::input::Flaw;
use crate::cost;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Text {
    /// The bytes as they are.
    #[default]
    None,
    Base64,
    Hex,
}

impl Text {
    pub const NAMED: [(&'static str, Self); 2] = [("BASE64", Self::Base64), ("HEX", Self::Hex)];

    /// Base64 is padded. Hex is in lower case, and has no prefix.
    pub fn encode(self, bytes: Vec<u8>) -> Vec<u8> {
        match self {
            Self::None => bytes,
            Self::Base64 => BASE64.encode(&bytes).into_bytes(),
            Self::Hex => HEXLOWER_PERMISSIVE.encode(&bytes).into_bytes(),
        }
    }

    /// The length of the text for `len` bytes; 0 if there is no text to make.
    pub fn len_for(self, len: usize) -> usize {
        match self {
            Self::None => 0,
            Self::Base64 => len.div_ceil(3) * 4,
            Self::Hex => len * 2,
        }
    }

    /// The work of checking `data`, and of reading it again.
    pub(super) fn work_to_read(self, data: &[u8]) -> u64 {
        data.len() as u64
            * if self == Self::None { cost::IMPORTED_BYTE } else { cost::DECODED_BYTE }
    }

    /// The bytes that `text` spells. White space is skipped, since many tools wrap their lines.
    pub(super) fn decode(self, text: &[u8]) -> Result<Cow<'_, [u8]>, Flaw> {
        let trimmed = text.trim_ascii();
        let (encoding, digits) = match (self, trimmed) {
            (Self::None, _) => return Ok(text.into()),
            (Self::Base64, [.., b'=']) => (&BASE64, trimmed),
            (Self::Base64, _) => (&BASE64_NOPAD, trimmed),
            (Self::Hex, [b'\\' | b'0', b'x' | b'X', digits @ ..] | digits) => {
                (&HEXLOWER_PERMISSIVE, digits)
            }
        };
        let mut digits = Cow::from(digits);
        if digits.iter().fold(false, |has_space, &byte| has_space | (byte <= b' ')) {
            digits.to_mut().retain(|byte| !byte.is_ascii_whitespace());
        }
        encoding.decode(&digits).map(Cow::from).map_err(|error| match error.kind {
            DecodeKind::Symbol => Flaw::Character(digits[error.position]),
            _ => "its text is cut short or wrongly padded".into(),
        })
    }

    /// Whether `text` starts as this kind of text does. It spares decoding a large binary value.
    pub(super) fn may_spell(self, text: &[u8]) -> bool {
        self == Self::None || text.iter().take(64).all(|byte| matches!(byte, b'\t'..=b'~'))
    }

    /// The words that ask for this text, after a format's name.
    pub(super) fn suffix(self) -> &'static str {
        match self {
            Self::None => "",
            Self::Base64 => " BASE64",
            Self::Hex => " HEX",
        }
    }
}
