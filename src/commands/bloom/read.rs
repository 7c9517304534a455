//! Looking items up, and describing a filter.

use bitmill_core::bloom::{Filter, Item};
use bitmill_core::{Encoding, Error, Result};

use super::common::{hash_all, not_found};
use crate::request::spec::Term::{Key, OneOf, Optional, Value, Values};
use crate::request::spec::{Cost, READ_KEY, READ_RANGE};
use crate::request::{Command, KeyArgument, Reply, Request, Spec};
use crate::server::Keyspace;

pub static EXISTS: Command =
    Spec::new(c"BM.BF.EXISTS", Cost::CONSTANT, &[Key(READ_KEY), Value("item")])
        .summary("Tells whether an item may be in a Bloom filter.")
        .also_unprefixed()
        .reads(exists);

fn exists(request: &Request, keyspace: &Keyspace) -> Result<Reply> {
    let Some(filter) = filter_to_search(request, keyspace)? else { return Ok(Reply::Flag(false)) };
    Ok(Reply::Flag(filter.contains(Item::new(request.next()?.bytes()))?))
}

pub static MEXISTS: Command =
    Spec::new(c"BM.BF.MEXISTS", Cost::EACH_ARGUMENT, &[Key(READ_KEY), Values("item")])
        .summary("Tells whether each item may be in a Bloom filter.")
        .also_unprefixed()
        .reads(mexists);

fn mexists(request: &Request, keyspace: &Keyspace) -> Result<Reply> {
    let (filter, items) = (filter_to_search(request, keyspace)?, request.unread());
    let mut flags = vec![false; items.len()];
    if let Some(filter) = filter {
        filter.flag_present(&hash_all(items), &mut flags)?;
    }
    Ok(Reply::Flags(flags))
}

/// Reads the key, and checks the work of looking up the items after it. The `BF.*` names find
/// nothing in a key of another type, as clients expect.
#[inline(always)]
fn filter_to_search<'k>(request: &Request, keyspace: &'k Keyspace) -> Result<Option<Filter<'k>>> {
    let is_lenient = request.is_unprefixed();
    let bytes = match keyspace.read(request.key()?) {
        Ok(Some(bytes)) if !is_lenient || Encoding::of(bytes) == Encoding::Bloom => bytes,
        Err(wrong_type) if !is_lenient => return Err(wrong_type),
        _ => return Ok(None),
    };
    let filter = Filter::open(bytes)?;
    request.limits().check_work(filter.work(request.unread().len()))?;
    Ok(Some(filter))
}

pub static SEEN: Command =
    Spec::new(c"BM.BF.SEEN", Cost::EACH_KEY_AND_ARGUMENT, &[Key(READ_RANGE), Values("item")])
        .summary("Tells whether each item may be in any Bloom filter of a range.")
        .reads(seen);

fn seen(request: &Request, keyspace: &Keyspace) -> Result<Reply> {
    let filters = request.group()?.count();
    flag_seen(request, keyspace, filters, &hash_all(request.rest()?)).map(Reply::Flags)
}

/// For each item, whether it may be in any of the first `count` filters of the command's range.
pub fn flag_seen(
    request: &Request,
    keyspace: &Keyspace,
    count: usize,
    items: &[Item],
) -> Result<Vec<bool>> {
    let filters = open_filters(request, keyspace, request.all_keys(), count)?;
    request
        .limits()
        .check_work(filters.iter().map(|(_, filter)| filter.work(items.len())).sum())?;
    let mut flags = vec![false; items.len()];
    for (name, filter) in filters.iter().rev() {
        filter
            .flag_present(items, &mut flags)
            .map_err(|damage| Error::from(damage).in_key(name))?;
    }
    Ok(flags)
}

/// The names and filters of the keys that exist, among the first `most` of each argument.
pub fn open_filters<'a>(
    request: &Request,
    keyspace: &'a Keyspace,
    arguments: &'a [KeyArgument],
    most: usize,
) -> Result<Vec<(&'a [u8], Filter<'a>)>> {
    let mut filters = Vec::new();
    request.for_each_value(keyspace, arguments, most, |name, bytes| {
        filters.extend(bytes.map(Filter::open).transpose()?.map(|filter| (name, filter)));
        Ok(())
    })?;
    Ok(filters)
}

pub static CARD: Command = Spec::new(c"BM.BF.CARD", Cost::CONSTANT, &[Key(READ_KEY)])
    .summary("Returns how many items were added to a Bloom filter.")
    .also_unprefixed()
    .reads(card);

fn card(request: &Request, keyspace: &Keyspace) -> Result<Reply> {
    let filter = keyspace.read(request.key()?)?.map(Filter::open).transpose()?;
    Ok(filter.map_or(0, |filter| filter.items()).into())
}

pub static INFO: Command = Spec::new(
    c"BM.BF.INFO",
    Cost::CONSTANT,
    &[Key(READ_KEY), Optional(&[OneOf(&["CAPACITY", "SIZE", "FILTERS", "ITEMS", "EXPANSION"])])],
)
.summary("Describes a Bloom filter.")
.also_unprefixed()
.reads(info);

fn info(request: &Request, keyspace: &Keyspace) -> Result<Reply> {
    let (name, selector) = (request.key()?, request.next().ok());
    request.end()?;
    let filter = Filter::open(keyspace.read(name)?.ok_or_else(not_found)?)?;
    let expansion =
        Some(u64::from(filter.parameters().expansion)).filter(|&expansion| expansion > 0);
    let fields = [
        ("CAPACITY", c"Capacity", filter.capacity().into()),
        ("SIZE", c"Size", filter.size().into()),
        ("FILTERS", c"Number of filters", filter.layer_count().into()),
        ("ITEMS", c"Number of items inserted", filter.items().into()),
        ("EXPANSION", c"Expansion rate", expansion.into()),
    ];
    let chosen =
        fields.into_iter().filter(|(word, ..)| selector.is_none_or(|selector| selector.is(word)));
    let mut chosen: Vec<_> = chosen.map(|(_, name, value)| (Reply::Status(name), value)).collect();
    match chosen.len() {
        0 => Err(Error::Verbatim("Invalid information value")),
        1 if !request.context.is_resp3() => Ok(Reply::Array(vec![chosen.remove(0).1])),
        _ => Ok(Reply::Map(chosen)),
    }
}
