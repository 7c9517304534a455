//! Every command, once. Registration, arity, key specs, ACL categories, option parsing and
//! `COMMAND DOCS` all follow from these rows; `syntax` explains how to read their syntax lines.

use std::ffi::CStr;

use bitmill_core::Result;

use crate::commands::{
    bitfield, bits, bloom, convert, dict, fields, ids, inspect, query, replay, reports, store,
};
use crate::reply::Reply;
use crate::request::Request;

type Handler = fn(&Request) -> Result<Reply>;

pub struct Command {
    pub name: &'static CStr,
    pub syntax: &'static str,
    pub summary: &'static str,
    pub cost: &'static str,
    pub since: &'static str,
    pub effect: Effect,
    pub handler: Handler,
    /// Whether it is also registered without `BM.`.
    pub has_alias: bool,
    /// Whether it only reads the other keys of its range.
    pub updates_last_key_only: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Effect {
    Reads,
    /// Refused when the server is out of memory.
    Grows,
    /// Allowed when the server is out of memory, since it is how to free some.
    Shrinks,
}

use Effect::{Grows, Reads, Shrinks};

const CONSTANT: &str = "O(1)";
const LOOKUP: &str = "O(1) on a plain key, O(log N) on a sparse one";
const EACH_ARGUMENT: &str = "O(A) for A arguments";
const EACH_KEY: &str = "O(K) for K keys";
const SCAN: &str = "O(N) for N bytes in the keys";

#[rustfmt::skip]
pub const COMMANDS: &[Command] = &[
    row(c"BM.COUNT", "formula keys...", Reads, query::count, SCAN,
        "Counts the ids that a formula selects."),
    row(c"BM.MEMBERS", "[AFTER id] [LIMIT n] [REV] [STRINGS] formula keys...", Reads, query::members, SCAN,
        "Lists a page of the ids that a formula selects."),
    row(c"BM.CHECK", "id formula keys...", Reads, query::check, EACH_KEY,
        "Tells whether a formula selects one id."),
    row(c"BM.STORE", "dest [EX seconds] [PLAIN|SPARSE] [GROUP-SIZES sizes] formula keys...", Grows, store::store, SCAN,
        "Stores the ids that a formula selects."),
    row(c"BM.EXPLAIN", "formula keys...", Reads, query::explain, EACH_KEY,
        "Shows how a formula is read, and which keys it stands on."),
    row(c"BM.COMPARE", "a b", Reads, query::compare, SCAN,
        "Measures the overlap of two bitmaps or ranges."),

    row(c"BM.SETBIT", "key offset value", Grows, bits::setbit, LOOKUP,
        "SETBIT on either encoding."),
    row(c"BM.GETBIT", "key offset", Reads, bits::getbit, LOOKUP,
        "GETBIT on either encoding."),
    row(c"BM.BITCOUNT", "keys [start end [BYTE|BIT]]", Reads, bits::bitcount, SCAN,
        "BITCOUNT on either encoding, or on the union of a range."),
    row(c"BM.BITPOS", "key bit [start [end [BYTE|BIT]]]", Reads, bits::bitpos, SCAN,
        "BITPOS on either encoding."),
    row(c"BM.BITOP", "AND|OR|XOR|NOT|DIFF|DIFF1|ANDOR|ONE dest keys...", Grows, store::bitop, SCAN,
        "BITOP on either encoding, with ranges."),
    row(c"BM.BITFIELD", "key [GET type offset | SET type offset value | INCRBY type offset increment | OVERFLOW WRAP|SAT|FAIL]...", Grows, bitfield::write, EACH_ARGUMENT,
        "BITFIELD on either encoding."),
    row(c"BM.BITFIELD_RO", "key [GET type offset]...", Reads, bitfield::read, EACH_ARGUMENT,
        "BITFIELD_RO on either encoding."),
    row(c"BM.ADD", "key [EX seconds] id...", Grows, ids::add, EACH_ARGUMENT,
        "Sets ids and spans of ids."),
    row(c"BM.REM", "keys id...", Shrinks, ids::remove, "O(K * A) for K keys and A arguments",
        "Clears ids and spans of ids, in one key or a range."),
    row(c"BM.GETBITS", "key id...", Reads, ids::getbits, EACH_ARGUMENT,
        "Reads the bits of several ids."),
    row(c"BM.RANK", "key id", Reads, ids::rank, SCAN,
        "Counts the members up to an id."),
    row(c"BM.SELECT", "key n", Reads, ids::select, SCAN,
        "Finds the n-th member."),
    row(c"BM.IMPORT", "key [MERGE] ROARING32|ROARING64 bytes", Grows, convert::import, SCAN,
        "Loads a portable Roaring bitmap."),
    row(c"BM.EXPORT", "key ROARING32|ROARING64", Reads, convert::export, SCAN,
        "Returns a bitmap as portable Roaring."),
    row(c"BM.CONVERT", "keys PLAIN|SPARSE|SMALLEST", Shrinks, convert::convert, SCAN,
        "Changes the encoding of keys, or packs them tight."),
    row(c"BM.INFO", "key", Reads, inspect::info, SCAN,
        "Describes a bitmap or a Bloom filter."),
    row(c"BM.VERIFY", "key", Reads, inspect::verify, SCAN,
        "Checks every byte of a value's structure."),

    row(c"BM.SERIES", "[BY day|week|month] formula keys...", Reads, reports::series, SCAN,
        "Counts a formula at each step of a range."),
    row(c"BM.RETENTION", "[PERIODS n] [BY day|week|month] [EXACT|WITHIN|ONWARD] [FIRST] [WHERE key] KEYS cohorts returns", Reads, reports::retention, "O(N * P) for N bytes in the cohorts and P periods",
        "Builds a cohort retention table."),
    row(c"BM.FUNNEL", "[ORDERED|STRICT] [WINDOW n] [WHERE key] KEYS keys...", Reads, reports::funnel, SCAN,
        "Counts the ids that reach each step of a funnel."),
    row(c"BM.HISTOGRAM", "[WHERE key] KEYS keys...", Reads, reports::histogram, SCAN,
        "Counts the ids that are in exactly 1, 2, ... of the keys."),
    row(c"BM.HISTORY", "id [GRACE] KEYS keys...", Reads, reports::history, EACH_KEY,
        "Reads one id's days and streaks from a key per day."),
    row(c"BM.CALENDAR", "[FROM x] [TO x] [BASE 0|1] [GRACE] KEYS keys", Reads, reports::calendar, "O(D) for D days",
        "Reads days and streaks from one user's own keys."),
    row(c"BM.FIELDSTATS", "type key [formula keys...]", Reads, fields::stats, SCAN,
        "Sums packed fields, with their count, minimum, maximum and mean."),
    row(c"BM.FIELDCOUNTS", "type key [formula keys...]", Reads, fields::counts, SCAN,
        "Counts how often each value of a packed field occurs."),

    row(c"BM.DICT.CREATE", "dict", Grows, dict::create, CONSTANT,
        "Creates a dictionary from names to dense ids."),
    row(c"BM.DICT.ASSIGN", "dict name...", Grows, dict::assign, EACH_ARGUMENT,
        "Returns the ids of names, giving new names the next free ones."),
    row(c"BM.DICT.IDS", "dict name...", Reads, dict::ids, EACH_ARGUMENT,
        "Looks up the ids of names."),
    row(c"BM.DICT.NAMES", "dict id...", Reads, dict::names, EACH_ARGUMENT,
        "Looks up the names of ids."),
    row(c"BM.DICT.MARK", "dict key [EX seconds] NAMES name...", Grows, dict::mark, EACH_ARGUMENT,
        "Assigns ids to names and sets them in a bitmap, in one step."),
    row(c"BM.DICT.FORGET", "dict name...", Shrinks, dict::forget, EACH_ARGUMENT,
        "Removes names. Their ids are never given out again."),

    row(c"BM.BF.RESERVE", "key error capacity [EXPANSION n] [NONSCALING] [EX seconds]", Grows, bloom::reserve, "O(N) for N bytes in the filter",
        "Creates a Bloom filter.").aliased(),
    row(c"BM.BF.ADD", "key item", Grows, bloom::add, CONSTANT,
        "Adds an item to a Bloom filter.").aliased(),
    row(c"BM.BF.MADD", "key item...", Grows, bloom::madd, EACH_ARGUMENT,
        "Adds items to a Bloom filter.").aliased(),
    row(c"BM.BF.INSERT", "key [CAPACITY n] [ERROR e] [EXPANSION n] [NOCREATE] [NONSCALING] [EX seconds] ITEMS item...", Grows, bloom::insert, EACH_ARGUMENT,
        "Adds items to a Bloom filter, creating it with the given options.").aliased(),
    row(c"BM.BF.EXISTS", "key item", Reads, bloom::exists, CONSTANT,
        "Tells whether an item may be in a Bloom filter.").aliased(),
    row(c"BM.BF.MEXISTS", "key item...", Reads, bloom::mexists, EACH_ARGUMENT,
        "Tells whether each item may be in a Bloom filter.").aliased(),
    row(c"BM.BF.CARD", "key", Reads, bloom::card, CONSTANT,
        "Returns how many items were added to a Bloom filter.").aliased(),
    row(c"BM.BF.INFO", "key [CAPACITY|SIZE|FILTERS|ITEMS|EXPANSION]", Reads, bloom::info, CONSTANT,
        "Describes a Bloom filter.").aliased(),
    row(c"BM.BF.SCANDUMP", "key cursor", Reads, bloom::scandump, SCAN,
        "Returns the next chunk of a Bloom filter's dump.").aliased(),
    row(c"BM.BF.LOADCHUNK", "key cursor data", Grows, bloom::loadchunk, SCAN,
        "Loads the next chunk of a Bloom filter's dump.").aliased(),
    row(c"BM.BF.SEEN", "keys item...", Reads, bloom::seen, "O(K * A) for K keys and A arguments",
        "Tells whether each item may be in any Bloom filter of a range."),
    row(c"BM.BF.DEDUPE", "keys [CAPACITY n] [ERROR e] [EX seconds] ITEMS item...", Grows, bloom::dedupe, "O(K * A) for K keys and A arguments",
        "Adds to the last Bloom filter of a range each item that is in none of them.").updating_last_key_only(),
    row(c"BM.BF.MERGE", "dest keys...", Grows, bloom::merge, SCAN,
        "Stores the union of Bloom filters of one shape."),

    row(c"BM.REPLAY", "key command argument...", Grows, replay::replay, SCAN,
        "Carries a write to replicas and the AOF."),
];

const fn row(
    name: &'static CStr,
    syntax: &'static str,
    effect: Effect,
    handler: Handler,
    cost: &'static str,
    summary: &'static str,
) -> Command {
    Command {
        name,
        syntax,
        summary,
        cost,
        since: "0.1.0",
        effect,
        handler,
        has_alias: false,
        updates_last_key_only: false,
    }
}

impl Command {
    const fn aliased(self) -> Self {
        Self { has_alias: true, ..self }
    }

    const fn updating_last_key_only(self) -> Self {
        Self { updates_last_key_only: true, ..self }
    }

    /// In lower case, as the server shows its own commands in errors and statistics.
    pub fn registered_name(&self, is_alias: bool) -> String {
        let name = if is_alias { &self.name["BM.".len()..] } else { self.name };
        name.to_string_lossy().to_lowercase()
    }

    pub fn is_fast(&self) -> bool {
        [CONSTANT, LOOKUP].contains(&self.cost)
    }

    /// The ACL category of the data that it works on.
    pub fn category(&self) -> &'static str {
        if self.name.to_bytes().starts_with(b"BM.DICT.") { "hash" } else { "bitmap" }
    }
}
