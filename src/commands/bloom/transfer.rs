//! Whole filters: dumping, loading and merging.

use bitmill_core::bloom::dump::{self, FIRST_CURSOR, FirstChunk};
use bitmill_core::bloom::{self, Filter};
use bitmill_core::{Error, Result, error};

use super::common::not_found;
use super::read::open_filters;
use crate::request::spec::Term::{Key, Keys, Value};
use crate::request::spec::{Cost, DESTINATION, READ_KEY, READ_RANGE, UPDATE_KEY};
use crate::request::{Change, Command, KeyArgument, Reply, Request, Spec, number};
use crate::server::{Event, Keyspace};

const NOT_NUMERIC: &str = "Second argument must be numeric";

pub static SCANDUMP: Command =
    Spec::new(c"BM.BF.SCANDUMP", Cost::SCAN, &[Key(READ_KEY), Value("cursor")])
        .summary("Returns the next chunk of a Bloom filter's dump.")
        .also_unprefixed()
        .reads(scandump);

fn scandump(request: &Request, keyspace: &Keyspace) -> Result<Reply> {
    let name = request.key()?;
    let cursor = number::strict(request.next()?.bytes()).ok_or(Error::Verbatim(NOT_NUMERIC))?;
    let filter = Filter::open(keyspace.read(name)?.ok_or_else(not_found)?)?;
    let (cursor, chunk) = dump::scan(filter, cursor);
    Ok(Reply::Array(vec![cursor.into(), chunk.into()]))
}

pub static LOADCHUNK: Command =
    Spec::new(c"BM.BF.LOADCHUNK", Cost::SCAN, &[Key(UPDATE_KEY), Value("cursor"), Value("data")])
        .summary("Loads the next chunk of a Bloom filter's dump, which may be RedisBloom's.")
        .also_unprefixed()
        .writes(loadchunk);

fn loadchunk(request: &Request, keyspace: &mut Keyspace) -> Result<Reply> {
    let name = request.key()?;
    let cursor =
        number::strict(request.next()?.bytes()).ok_or_else(|| error!(Argument, "{NOT_NUMERIC}"))?;
    let data = request.next()?.bytes();
    let change = Change::of_string(request, keyspace, name)?;
    let first = if cursor == FIRST_CURSOR {
        Some(FirstChunk::parse(data, change.value(), request.limits())?)
    } else {
        change.value().ok_or_else(not_found)?;
        None
    };
    change.commit(|key, record| {
        match first {
            Some(first) => first.write(key.create(first.size())),
            None => dump::load(key, cursor, data)?,
        }
        record.as_given(Event::string(c"bf.loadchunk"));
        Ok(Reply::OK)
    })
}

pub static MERGE: Command =
    Spec::new(c"BM.BF.MERGE", Cost::SCAN, &[Key(DESTINATION), Keys(READ_RANGE)])
        .summary("Stores the union of Bloom filters of one shape.")
        .writes(merge);

fn merge(request: &Request, keyspace: &mut Keyspace) -> Result<Reply> {
    let (dest, sources) = (request.key()?, request.unread_keys());
    let merged = {
        let filters = open_filters(request, keyspace, sources, usize::MAX)?;
        filters.first().ok_or_else(not_found)?;
        bloom::merge(&filters, request.limits())?
    };
    Change::of_any(request, keyspace, dest).commit(|key, record| {
        key.overwrite(merged.len()).copy_from_slice(&merged);
        let names = sources.iter().flat_map(KeyArgument::names);
        record.as_command(Event::string(c"bf.merge"), c"BM.BF.MERGE", names);
        Ok(Reply::OK)
    })
}
