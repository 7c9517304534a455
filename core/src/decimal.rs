//! Decimal text, and the whole units that number keys count it in. Nothing here is ever rounded
//! unless its name says so.

use std::fmt;

use crate::{Quoted, Result, error, refuse};

/// How many places the numbers of a key have. With two, a unit is 0.01.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Decimals(u8);

impl Decimals {
    pub const MOST: u8 = 9;

    pub fn new(places: u64) -> Result<Self> {
        if places > Self::MOST.into() {
            refuse!(Argument, "DECIMALS must be from 0 to {}, not {places}", Self::MOST);
        }
        Ok(Self(places as u8))
    }

    /// Reads a stored byte. `None` if it is above [`Decimals::MOST`].
    pub(crate) fn from_byte(places: u8) -> Option<Self> {
        (places <= Self::MOST).then_some(Self(places))
    }

    pub fn get(self) -> u8 {
        self.0
    }

    /// How many units make 1: with two places, 100.
    pub fn scale(self) -> i64 {
        10i64.pow(self.0.into())
    }

    /// The units of an amount. Zeros at the end of its fraction do not count as places.
    pub fn parse(self, text: &[u8]) -> Result<i64> {
        let amount = Quoted(text);
        let Some(digits) = Digits::of(text) else {
            refuse!(
                Argument,
                "an amount must be a decimal number such as 3 or -12.50, not {amount}"
            );
        };
        if digits.fraction.len() > self.0.into() {
            refuse!(
                Argument,
                "the amount {amount} has more decimal places than the key's DECIMALS {self}, and \
                 is never rounded; DECIMALS is set when a key is created"
            );
        }
        let units = digits.truncated(self).try_into();
        units.map_err(|_| error!(Argument, "the amount {amount} would overflow: {}", self.range()))
    }

    /// The text of so many units, with exactly this many places.
    pub fn format(self, units: i128) -> String {
        if self.0 == 0 {
            return units.to_string();
        }
        let (size, scale) = (units.unsigned_abs(), self.scale() as u128);
        let sign = if units < 0 { "-" } else { "" };
        format!("{sign}{}.{:02$}", size / scale, size % scale, self.0.into())
    }

    /// Says which numbers a key can hold, for the error of an overflow.
    pub fn range(self) -> String {
        let [least, most] = [i64::MIN, i64::MAX].map(|units| self.format(units.into()));
        format!("a key with DECIMALS {self} holds numbers from {least} to {most}")
    }
}

impl fmt::Display for Decimals {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// A constant of any size and with any places. It is kept as its shortest text, so equal
/// constants compare equal.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Decimal(Box<str>);

impl Decimal {
    pub fn parse(text: &[u8]) -> Option<Self> {
        let Digits { is_negative, whole, fraction } = Digits::of(text)?;
        let sign: &[u8] = if is_negative { b"-" } else { b"" };
        let point: &[u8] = if fraction.is_empty() { b"" } else { b"." };
        let text = [sign, if whole.is_empty() { b"0" } else { whole }, point, fraction].concat();
        Some(Self(String::from_utf8(text).expect("digits are ASCII").into()))
    }

    /// The most units that are not above the constant. It saturates.
    pub fn floor(&self, decimals: Decimals) -> i128 {
        self.rounded(decimals, -1)
    }

    /// The fewest units that are not below the constant. It saturates.
    pub fn ceil(&self, decimals: Decimals) -> i128 {
        self.rounded(decimals, 1)
    }

    fn rounded(&self, decimals: Decimals, direction: i128) -> i128 {
        let digits = Digits::of(self.0.as_bytes()).expect("the text was parsed");
        let is_cut = digits.fraction.len() > decimals.0.into();
        let moves = is_cut && digits.is_negative == (direction < 0);
        digits.truncated(decimals).saturating_add(if moves { direction } else { 0 })
    }
}

impl fmt::Display for Decimal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// The digits on each side of the point, without the zeros that say nothing. Zero is not negative.
struct Digits<'a> {
    is_negative: bool,
    whole: &'a [u8],
    fraction: &'a [u8],
}

impl<'a> Digits<'a> {
    fn of(text: &'a [u8]) -> Option<Self> {
        let (has_minus, text) = match text.trim_ascii() {
            [b'-', rest @ ..] => (true, rest),
            [b'+', rest @ ..] | rest => (false, rest),
        };
        let mut parts = text.splitn(2, |&byte| byte == b'.');
        let (mut whole, mut fraction) = (parts.next()?, parts.next().unwrap_or_default());
        if whole.len() + fraction.len() == 0
            || !whole.iter().chain(fraction).all(u8::is_ascii_digit)
        {
            return None;
        }
        while let [b'0', rest @ ..] = whole {
            whole = rest;
        }
        while let [rest @ .., b'0'] = fraction {
            fraction = rest;
        }
        Some(Self { is_negative: has_minus && whole.len() + fraction.len() > 0, whole, fraction })
    }

    /// The units, without any further places. It saturates.
    fn truncated(&self, decimals: Decimals) -> i128 {
        let places = self.fraction.iter().chain(std::iter::repeat(&b'0')).take(decimals.0.into());
        let append =
            |size: u128, digit: &u8| size.saturating_mul(10).saturating_add((digit - b'0').into());
        let size = self.whole.iter().chain(places).fold(0, append).min(i128::MAX as u128) as i128;
        if self.is_negative { -size } else { size }
    }
}
