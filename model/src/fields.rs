//! Packed fields, read a bit at a time.

use std::fmt;

use crate::keyspace::Set;

#[derive(Clone, Copy, Debug)]
pub struct FieldType {
    pub is_signed: bool,
    pub width: u64,
}

impl FieldType {
    /// Field number `id` of the bitmap `bits`.
    pub fn value(self, bits: &Set, id: u64) -> i128 {
        let Some(first) = id.checked_mul(self.width) else { return 0 };
        let set_bits = bits.range(first..=first.saturating_add(self.width - 1));
        self.wrap(set_bits.map(|bit| 1 << (self.width - 1 - (bit - first))).sum())
    }

    /// What is left of `value` in a field of this type.
    pub fn wrap(self, value: i128) -> i128 {
        let (raw, size) = (value.rem_euclid(1 << self.width), 1 << self.width);
        if self.is_signed && raw >= size / 2 { raw - size } else { raw }
    }

    /// The ids whose fields are not 0.
    pub(crate) fn in_use(self, bits: &Set) -> Set {
        bits.iter().map(|bit| bit / self.width).collect()
    }
}

impl fmt::Display for FieldType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", if self.is_signed { 'i' } else { 'u' }, self.width)
    }
}
