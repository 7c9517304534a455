//! Whole filters: dumping, loading and merging.

use bitmill_core::bloom::dump::{self, MANIFEST_CURSOR, Manifest};
use bitmill_core::bloom::{self, Filter};
use bitmill_core::{Result, error};

use super::read::open_filters;
use super::{bare_error, not_found};
use crate::reply::Reply;
use crate::request::{KeyArgument, Request, number};
use crate::server::{Event, StringKey};

const NOT_NUMERIC: &str = "Second argument must be numeric";

pub fn scandump(request: &Request) -> Result<Reply> {
    let name = request.key()?;
    let cursor = number::strict(request.next()?.bytes()).ok_or_else(|| bare_error(NOT_NUMERIC))?;
    let filter = Filter::open(request.context.read(name)?.ok_or_else(not_found)?)?;
    let (cursor, chunk) = dump::scan(filter, cursor);
    Ok(Reply::Array(vec![cursor.into(), chunk.into()]))
}

pub fn loadchunk(request: &Request) -> Result<Reply> {
    let name = request.key()?;
    let cursor =
        number::strict(request.next()?.bytes()).ok_or_else(|| error!(Argument, "{NOT_NUMERIC}"))?;
    let data = request.next()?.bytes();
    let mut key = StringKey::open(request.context, name)?;
    if cursor == MANIFEST_CURSOR {
        let manifest = Manifest::parse(data, key.value(), request.limits())?;
        manifest.write(key.create(manifest.loading_size()));
    } else {
        key.value().ok_or_else(not_found)?;
        dump::load(&mut key, cursor, data)?;
    }
    drop(key);
    request.replicate_as_given();
    request.context.announce(name, Event::string(c"bf.loadchunk"));
    Ok(Reply::OK)
}

pub fn merge(request: &Request) -> Result<Reply> {
    let (dest, sources) = (request.key()?, request.unread_keys());
    let merged = {
        let filters = open_filters(request, sources, usize::MAX)?;
        filters.first().ok_or_else(not_found)?;
        bloom::merge(&filters, request.limits())?
    };
    StringKey::open_any(request.context, dest).overwrite(merged.len()).copy_from_slice(&merged);
    request.context.replicate(
        c"BM.BF.MERGE",
        [dest].into_iter().chain(sources.iter().flat_map(KeyArgument::names)),
    );
    request.context.announce(dest, Event::string(c"bf.merge"));
    Ok(Reply::OK)
}
