//! Creating filters and adding items.
//!
//! Replicas get the resolved parameters, and then only the items that the primary added.

use bitmill_core::bloom::{
    ALTERED_BLOCK, Added, Additions, Blueprint, Filter, Item, Parameters, add_all, add_if_room,
};
use bitmill_core::{Buffer, Error, Result, error, refuse};

use super::common::{hash_all, not_found};
use super::creation::Creation;
use super::read::flag_seen;
use crate::request::spec::Term::{Key, Options, Value, Values, Word};
use crate::request::spec::{Cost, EXPIRY, KeySlot, OptionSpec, UPDATE_KEY};
use crate::request::{Change, Command, Record, Reply, Request, Spec};
use crate::server::{Access, Event, Keyspace, OwnedText, Text};

const CAPACITY: OptionSpec = OptionSpec::value(&["CAPACITY"], "n");
const ERROR: OptionSpec = OptionSpec::value(&["ERROR"], "e");
const EXPANSION: OptionSpec = OptionSpec::value(&["EXPANSION"], "n");
const NONSCALING: OptionSpec = OptionSpec::flag(&["NONSCALING"]);
/// A range of filters, of which only the last is written.
const WINDOW: KeySlot =
    KeySlot { name: "keys", access: Access::Update, range_access: Some(Access::Read) };

const RESERVED: Event = Event::string(c"bf.reserve");
const ADDED: Event = Event::string(c"bf.add");

pub static RESERVE: Command = Spec::new(
    c"BM.BF.RESERVE",
    Cost::slow("O(N) for N bytes in the filter"),
    &[
        Key(UPDATE_KEY),
        Value("error"),
        Value("capacity"),
        Options(&[EXPANSION, NONSCALING, EXPIRY]),
    ],
)
.summary("Creates a Bloom filter.")
.also_unprefixed()
.writes(reserve);

fn reserve(request: &Request, keyspace: &mut Keyspace) -> Result<Reply> {
    let (name, creation) = (request.key()?, Creation::for_reserve(request)?);
    let change = Change::of_string(request, keyspace, name)?;
    if let Some(bytes) = change.value() {
        Filter::open(bytes)?;
        refuse!(Argument, "item exists");
    }
    let blueprint = Blueprint::new(creation.parameters, request.limits())?;
    change.commit(|key, record| {
        blueprint.write(key.create(blueprint.size()));
        record_creation(record, &creation);
        Ok(Reply::OK)
    })
}

fn record_creation(record: &mut Record, creation: &Creation) {
    let Parameters { error, capacity, expansion } = creation.parameters;
    let words =
        [format!("{error:e}"), capacity.to_string(), "EXPANSION".into(), expansion.to_string()]
            .map(OwnedText::new);
    record.as_command(RESERVED, c"BM.BF.RESERVE", words.iter().map(|word| &**word));
    record.expires(creation.deadline);
}

pub static ADD: Command =
    Spec::new(c"BM.BF.ADD", Cost::CONSTANT, &[Key(UPDATE_KEY), Value("item")])
        .summary("Adds an item to a Bloom filter.")
        .also_unprefixed()
        .writes(add);

fn add(request: &Request, keyspace: &mut Keyspace) -> Result<Reply> {
    let (name, texts) = (request.key()?, request.rest()?);
    let item = Item::new(texts[0].bytes());
    let change = Change::of_string(request, keyspace, name)?;
    let outcome = change.commit(|key, record| {
        if key.value().is_none() {
            return Ok(None);
        }
        let outcome = add_if_room(key.bytes_mut(), item, request.limits())?;
        if outcome == Some(Added::New) {
            record.as_given(ADDED);
        }
        Ok(outcome)
    })?;
    if let Some(outcome) = outcome {
        return Ok(reply_for(outcome, None, request, name));
    }
    // The filter must first be created, or grow.
    let creation = Creation::from_settings();
    let additions = add_items(request, keyspace, name, &creation, texts.iter(), &[item])?;
    Ok(reply_for(additions.outcomes[0], additions.obstacle.as_ref(), request, name))
}

pub static MADD: Command =
    Spec::new(c"BM.BF.MADD", Cost::EACH_ARGUMENT, &[Key(UPDATE_KEY), Values("item")])
        .summary("Adds items to a Bloom filter.")
        .also_unprefixed()
        .writes(madd);

fn madd(request: &Request, keyspace: &mut Keyspace) -> Result<Reply> {
    add_rest(request, keyspace, request.key()?, &Creation::from_settings())
}

pub static INSERT: Command = Spec::new(
    c"BM.BF.INSERT",
    Cost::EACH_ARGUMENT,
    &[
        Key(UPDATE_KEY),
        Options(&[CAPACITY, ERROR, EXPANSION, OptionSpec::flag(&["NOCREATE"]), NONSCALING, EXPIRY]),
        Word("ITEMS"),
        Values("item"),
    ],
)
.summary("Adds items to a Bloom filter, creating it with the given options.")
.also_unprefixed()
.writes(insert);

fn insert(request: &Request, keyspace: &mut Keyspace) -> Result<Reply> {
    add_rest(request, keyspace, request.key()?, &Creation::for_insert(request)?)
}

fn add_rest(
    request: &Request,
    keyspace: &mut Keyspace,
    name: &Text,
    creation: &Creation,
) -> Result<Reply> {
    let texts = request.rest()?;
    let additions = add_items(request, keyspace, name, creation, texts.iter(), &hash_all(texts))?;
    Ok(reply_for_all(&additions, request, name))
}

pub static DEDUPE: Command = Spec::new(
    c"BM.BF.DEDUPE",
    Cost::EACH_KEY_AND_ARGUMENT,
    &[Key(WINDOW), Options(&[CAPACITY, ERROR, EXPIRY]), Word("ITEMS"), Values("item")],
)
.summary("Adds to the last Bloom filter of a range each item that is in none of them.")
.writes(dedupe);

fn dedupe(request: &Request, keyspace: &mut Keyspace) -> Result<Reply> {
    let window = request.group()?;
    let (name, creation) = (window.last_name(), Creation::for_dedupe(request, window.count())?);
    let texts = request.rest()?;
    let items = hash_all(texts);
    let seen = flag_seen(request, keyspace, window.count() - 1, &items)?;

    let unseen = || (0..items.len()).filter(|&index| !seen[index]);
    let (unseen_texts, unseen_items) =
        (unseen().map(|index| &texts[index]), Vec::from_iter(unseen().map(|index| items[index])));
    let mut additions = add_items(request, keyspace, name, &creation, unseen_texts, &unseen_items)?;

    // The items that older filters had go back between the others, up to one that ends the batch.
    let mut of_unseen = std::mem::take(&mut additions.outcomes).into_iter();
    for is_seen in seen {
        let outcome = if is_seen { Some(Added::Present) } else { of_unseen.next() };
        additions.outcomes.extend(outcome);
        if outcome.is_none_or(Added::ends_batch) {
            break;
        }
    }
    Ok(reply_for_all(&additions, request, name))
}

/// `items` are the hashes of `texts`.
fn add_items<'t>(
    request: &Request,
    keyspace: &mut Keyspace,
    name: &'t Text,
    creation: &Creation,
    texts: impl Iterator<Item = &'t Text>,
    items: &[Item],
) -> Result<Additions> {
    let change = Change::of_string(request, keyspace, name)?;
    let blueprint = match change.value() {
        Some(_) => None,
        None if creation.is_allowed => Some(Blueprint::new(creation.parameters, request.limits())?),
        None => return Err(not_found()),
    };
    change.commit(|key, record| {
        if let Some(blueprint) = &blueprint {
            blueprint.write(key.create(blueprint.size()));
        }
        let additions = add_all(key, items, request.limits());
        match (&blueprint, &additions) {
            (Some(_), Ok(_)) => record_creation(record, creation),
            (Some(_), Err(_)) => _ = key.delete(),
            (None, _) => {}
        }
        let additions = additions?;
        let outcomes = &additions.outcomes;
        let added = outcomes.iter().filter(|&&outcome| outcome == Added::New).count();
        // Repeating the request is cheaper, and right for the commands that touch one filter.
        if added == items.len() && request.spec.has_unprefixed_name {
            record.as_given(ADDED);
        } else if added > 0 {
            let added = texts.zip(outcomes).filter(|(_, outcome)| **outcome == Added::New);
            record.as_command(ADDED, c"BM.BF.MADD", added.map(|(text, _)| text));
        }
        Ok(additions)
    })
}

#[inline]
fn reply_for(outcome: Added, obstacle: Option<&Error>, request: &Request, name: &Text) -> Reply {
    Reply::Error(match outcome {
        Added::New | Added::Present => return Reply::Flag(outcome == Added::New),
        // The `BF.*` names keep to RedisBloom's words, which leave out the reason.
        Added::CannotGrow => match obstacle {
            Some(reason) if !request.is_unprefixed() => reason.clone(),
            _ => error!(Argument, "problem inserting into filter"),
        },
        Added::Full => error!(Argument, "non scaling filter is full"),
        Added::Damaged => Error::from(ALTERED_BLOCK).in_key(name.bytes()),
    })
}

fn reply_for_all(additions: &Additions, request: &Request, name: &Text) -> Reply {
    let outcomes = additions.outcomes.iter().copied();
    if outcomes.clone().all(|outcome| matches!(outcome, Added::New | Added::Present)) {
        return Reply::Flags(outcomes.map(|outcome| outcome == Added::New).collect());
    }
    Reply::array(
        outcomes.map(|outcome| reply_for(outcome, additions.obstacle.as_ref(), request, name)),
    )
}
