//! The numbers of number keys, and how they are written.

use std::collections::BTreeMap;
use std::fmt;

use fastrand::Rng;

use crate::answer::Answer;
use crate::keyspace::Set;

/// What a number key has beyond its members.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Numbers {
    pub decimals: u32,
    /// The number of each member, without its decimal point.
    pub units: BTreeMap<u64, i64>,
}

impl Numbers {
    /// Each chunk of ids gets numbers of one size: all ones, or up to the limits of some width.
    pub fn random(rng: &mut Rng, ids: &Set, decimals: u32) -> Self {
        let (mut chunk, mut most) = (None, 0);
        let number = |&id: &u64| {
            if chunk.replace(id >> 16) != Some(id >> 16) {
                most =
                    rng.choice([0, 0, 3, 3, 127, 127, 32_767, i32::MAX.into(), i64::MAX]).unwrap();
            }
            let units = match rng.u8(..8) {
                _ if most == 0 => 1,
                0 => rng.choice([most, -most - 1]).unwrap(),
                1..4 => rng.i64(-2..=3),
                _ => rng.i64(-most / 4..=most),
            };
            (id, units)
        };
        Self { decimals, units: ids.iter().map(number).collect() }
    }

    /// As `BM.IMPORT ... NUMBERS` takes them.
    pub fn to_bytes(&self) -> Vec<u8> {
        let header = [b'B', b'M', b'N', b'U', b'M', 1, self.decimals as u8, 0];
        let records =
            self.units.iter().flat_map(|(id, units)| [id.to_le_bytes(), units.to_le_bytes()]);
        [header].into_iter().chain(records).flatten().collect()
    }
}

/// So many units, of which `10^decimals` make one.
#[derive(Clone, Copy, Debug)]
pub struct Amount {
    pub units: i128,
    pub decimals: u32,
}

impl Amount {
    /// In units so small that any two amounts of a test can be compared.
    pub(crate) fn exact(self) -> i128 {
        self.units * 10i128.pow(10 - self.decimals)
    }
}

impl fmt::Display for Amount {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let places = self.decimals as usize;
        let digits = format!("{:01$}", self.units.abs(), places + 1);
        let (whole, fraction) = digits.split_at(digits.len() - places);
        let (sign, point) =
            (if self.units < 0 { "-" } else { "" }, if places > 0 { "." } else { "" });
        write!(f, "{sign}{whole}{point}{fraction}")
    }
}

impl From<Amount> for Answer {
    fn from(amount: Amount) -> Self {
        if amount.decimals == 0 { amount.units.into() } else { amount.to_string().into() }
    }
}
