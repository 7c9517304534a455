//! `NUMBERS`, the exchange format that carries a number key: a header, and a record for each member.
//! It is a plain array, so that numpy and its like can write it without a loop.

use std::borrow::Cow;

use zerocopy::little_endian::{I64, U64};
use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

use super::text::Text;
use crate::{Decimals, Limits, Result, error};

/// A signature, and the version.
const START: &[u8; 6] = b"BMNUM\x01";
const HEADER_LEN: usize = 8;

#[derive(FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
struct Record {
    id: U64,
    units: I64,
}

/// Sound bytes of the format.
#[derive(Debug)]
pub struct Records<'a> {
    decimals: Decimals,
    bytes: Cow<'a, [u8]>,
}

impl<'a> Records<'a> {
    pub fn open(text: Text, data: &'a [u8], limits: &Limits) -> Result<Self> {
        limits.check_work(text.work_to_read(data))?;
        let refusal = |why: &dyn std::fmt::Display| {
            error!(Data, "the data is not NUMBERS{}: {why}", text.suffix())
        };
        let bytes = text.decode(data).map_err(|flaw| refusal(&flaw))?;
        let Some([places, 0, records @ ..]) = bytes.strip_prefix(START) else {
            return Err(refusal(&"it must start with BMNUM, a byte 1, its decimals and a byte 0"));
        };
        let decimals = Decimals::from_byte(*places)
            .ok_or_else(|| refusal(&format_args!("its decimals are {places}, not from 0 to 9")))?;
        let records = <[Record]>::ref_from_bytes(records)
            .map_err(|_| refusal(&"it ends in the middle of a 16-byte record"))?;
        if let Some([a, b]) = records.windows(2).find(|pair| pair[0].id >= pair[1].id) {
            let why =
                format!("each id must be above the one before, but {} follows {}", b.id, a.id);
            return Err(refusal(&why));
        }
        Ok(Self { decimals, bytes })
    }

    /// No records yet, with room for `count`.
    pub fn with_capacity(decimals: Decimals, count: usize) -> Self {
        let mut bytes = Vec::with_capacity(Self::len_for(count));
        bytes.extend(START.iter().chain(&[decimals.get(), 0]));
        Self { decimals, bytes: bytes.into() }
    }

    /// The bytes that `count` records take, with the header.
    pub fn len_for(count: usize) -> usize {
        HEADER_LEN + count * size_of::<Record>()
    }

    /// Adds an id that is above all the earlier ones.
    #[inline]
    pub fn push(&mut self, id: u64, units: i64) {
        self.bytes
            .to_mut()
            .extend_from_slice(Record { id: id.into(), units: units.into() }.as_bytes());
    }

    pub fn into_bytes(self) -> Vec<u8> {
        self.bytes.into_owned()
    }

    pub fn decimals(&self) -> Decimals {
        self.decimals
    }

    /// Each id and its units, ascending.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = (u64, i64)> + ExactSizeIterator {
        let records = <[Record]>::ref_from_bytes(&self.bytes[HEADER_LEN..]).expect("whole records");
        records.iter().map(|record| (record.id.get(), record.units.get()))
    }
}
