//! The commands, by family. Each has its spec beside its handler, which reads the arguments, lends
//! keys to the core, and builds a reply.

mod attendance;
mod bitfield;
mod bits;
mod bloom;
mod convert;
mod dict;
mod dictionary;
mod edit;
mod expand;
mod fields;
mod ids;
mod inspect;
mod measures;
mod member;
mod notes;
mod number_key;
mod numbers;
mod query;
mod repair;
mod replay;
mod reports;
mod scope;
mod signature;
mod split;
mod store;
mod transfer;

use crate::request::Command;

pub static COMMANDS: &[&Command] = &[
    &query::COUNT,
    &query::MEMBERS,
    &query::SAMPLE,
    &query::CHECK,
    &query::EXPLAIN,
    &query::COMPARE,
    &member::MARK,
    &member::MCHECK,
    &member::WHICH,
    &expand::EXPAND,
    &store::STORE,
    &store::NUMSTORE,
    &store::BITOP,
    &bits::SETBIT,
    &bits::GETBIT,
    &bits::BITCOUNT,
    &bits::BITPOS,
    &bitfield::BITFIELD,
    &bitfield::BITFIELD_RO,
    &ids::ADD,
    &ids::REM,
    &ids::GETBITS,
    &ids::RANK,
    &ids::SELECT,
    &numbers::NUMINCRBY,
    &numbers::NUMSET,
    &numbers::NUMGET,
    &transfer::IMPORT,
    &transfer::EXPORT,
    &convert::CONVERT,
    &inspect::INFO,
    &inspect::VERIFY,
    &repair::REPAIR,
    &reports::SERIES,
    &reports::RETENTION,
    &reports::FUNNEL,
    &reports::HISTOGRAM,
    &split::SPLIT,
    &attendance::HISTORY,
    &attendance::CALENDAR,
    &measures::NUMSTATS,
    &measures::NUMSERIES,
    &measures::NUMTOP,
    &fields::FIELDSTATS,
    &fields::FIELDCOUNTS,
    &fields::PERCENTILES,
    &dict::CREATE,
    &dict::ASSIGN,
    &dict::IDS,
    &dict::NAMES,
    &dict::MARK,
    &dict::FORGET,
    &bloom::write::RESERVE,
    &bloom::write::ADD,
    &bloom::write::MADD,
    &bloom::write::INSERT,
    &bloom::write::DEDUPE,
    &bloom::read::EXISTS,
    &bloom::read::MEXISTS,
    &bloom::read::CARD,
    &bloom::read::INFO,
    &bloom::read::SEEN,
    &bloom::transfer::SCANDUMP,
    &bloom::transfer::LOADCHUNK,
    &bloom::transfer::MERGE,
    &replay::REPLAY,
];
