//! The formats that bitmill exchanges with other systems.

use std::fmt;

use crate::{Result, refuse};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Roaring32,
    Roaring64,
    /// `AggregateFunction(groupBitmap, T)`, where `T` has up to 32 bits.
    ClickHouse32,
    ClickHouse64,
    Doris,
    StarRocks,
    /// What `Roaring64NavigableMap.serialize()` writes.
    Java64,
}

impl Format {
    pub const NAMED: [(&'static str, Self); 7] = [
        ("ROARING32", Self::Roaring32),
        ("ROARING64", Self::Roaring64),
        ("CLICKHOUSE32", Self::ClickHouse32),
        ("CLICKHOUSE64", Self::ClickHouse64),
        ("DORIS", Self::Doris),
        ("STARROCKS", Self::StarRocks),
        ("JAVA64", Self::Java64),
    ];

    /// Refuses a set whose highest id is too large for this format.
    pub fn check_highest(self, id: u64) -> Result<()> {
        let wider = match self {
            Self::Roaring32 => Self::Roaring64,
            Self::ClickHouse32 => Self::ClickHouse64,
            _ => return Ok(()),
        };
        if u32::try_from(id).is_err() {
            refuse!(Data, "id {id} does not fit in 32 bits; export as {wider}");
        }
        Ok(())
    }
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let named = Self::NAMED.iter().find(|(_, format)| format == self);
        f.write_str(named.expect("every format has a name").0)
    }
}

/// ClickHouse and Doris list the ids of a set of up to this many.
pub const LISTED_MAX: u64 = 32;

/// The first byte of ClickHouse's values.
pub mod clickhouse {
    pub const LIST: u8 = 0;
    pub const ROARING: u8 = 1;
}

/// The first byte of Doris's and StarRocks's values.
pub mod doris {
    pub const EMPTY: u8 = 0;
    pub const ONE_32: u8 = 1;
    pub const ROARING_32: u8 = 2;
    pub const ONE_64: u8 = 3;
    pub const ROARING_64: u8 = 4;
    /// StarRocks lacks this one.
    pub const SHORT_LIST: u8 = 5;
    pub const LIST: u8 = 10;
    pub const TAGGED_32: u8 = 12;
    pub const TAGGED_64: u8 = 13;
}
