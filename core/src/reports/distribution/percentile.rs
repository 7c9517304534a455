//! A percentile, as people write it and as a rank.

use crate::{Quoted, Result, refuse};

const MAX_PERCENTILES: usize = 1001;

/// A share of the whole, in units of 10^-15 percent, so that `99.9` is exact.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Percentile(u64);

impl Percentile {
    const DECIMALS: usize = 15;
    const WHOLE: u64 = 100 * 10u64.pow(Self::DECIMALS as u32);

    /// Reads `50,99.9`. People also write `p50` and `50%`, and put spaces after the commas.
    pub fn parse_all(text: &[u8]) -> Result<Vec<Self>> {
        let mut all = Vec::new();
        for item in text.split(|&byte| byte == b',').map(<[u8]>::trim_ascii) {
            let Some(percentile) = str::from_utf8(item).ok().and_then(Self::parse) else {
                refuse!(
                    Argument,
                    "a percentile is a number from 0 to 100 with at most {} decimals, not {}; put \
                     commas between several, as in 50,90,99.9",
                    Self::DECIMALS,
                    Quoted(item)
                );
            };
            if all.len() == MAX_PERCENTILES {
                refuse!(Argument, "a request may ask for at most {MAX_PERCENTILES} percentiles");
            }
            all.push(percentile);
        }
        Ok(all)
    }

    fn parse(text: &str) -> Option<Self> {
        let number = text.strip_prefix(['p', 'P']).or(text.strip_suffix('%')).unwrap_or(text);
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        let digits = format!("{whole}{fraction:0<width$}", width = Self::DECIMALS);
        let is_sound = (whole, fraction) != ("", "")
            && fraction.len() <= Self::DECIMALS
            && digits.bytes().all(|byte| byte.is_ascii_digit());
        digits.parse().ok().filter(|&share| is_sound && share <= Self::WHOLE).map(Self)
    }

    /// How many of `count` values lie before the nearest-rank one.
    pub(super) fn rank(self, count: u128) -> u128 {
        (count * u128::from(self.0)).div_ceil(Self::WHOLE.into()).saturating_sub(1)
    }
}
