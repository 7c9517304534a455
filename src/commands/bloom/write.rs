//! Creating filters and adding items.
//!
//! Replicas get the resolved parameters, and then only the items that the primary added.

use bitmill_core::bloom::{
    ALTERED_BLOCK, Added, Blueprint, Filter, Hash, Outcomes, Parameters, add_all,
};
use bitmill_core::{Error, Result, error, refuse};

use super::creation::Creation;
use super::read::flag_seen;
use super::{hash_all, not_found};
use crate::reply::Reply;
use crate::request::Request;
use crate::server::{Event, OwnedText, StringKey, Text};

const RESERVED: Event = Event::string(c"bf.reserve");
const ADDED: Event = Event::string(c"bf.add");

pub fn reserve(request: &Request) -> Result<Reply> {
    let (name, creation) = (request.key()?, Creation::for_reserve(request)?);
    let mut key = StringKey::open(request.context, name)?;
    if let Some(bytes) = key.value() {
        Filter::open(bytes)?;
        refuse!(Argument, "item exists");
    }
    let blueprint = Blueprint::new(creation.parameters, request.limits())?;
    blueprint.write(key.create(blueprint.size()));
    drop(key);
    publish_creation(request, name, &creation);
    Ok(Reply::OK)
}

fn publish_creation(request: &Request, name: &Text, creation: &Creation) {
    let Parameters { error, capacity, expansion } = creation.parameters;
    let words =
        [format!("{error:e}"), capacity.to_string(), "EXPANSION".into(), expansion.to_string()]
            .map(OwnedText::new);
    request
        .context
        .replicate(c"BM.BF.RESERVE", [name].into_iter().chain(words.iter().map(|word| &**word)));
    request.context.announce(name, RESERVED);
    request.expire(name, creation.deadline);
}

pub fn add(request: &Request) -> Result<Reply> {
    let (name, item) = (request.key()?, request.rest()?);
    Ok(reply_for(
        add_items(request, name, &Creation::from_settings(), item.iter(), &hash_all(item))?[0],
        name,
    ))
}

pub fn madd(request: &Request) -> Result<Reply> {
    add_rest(request, request.key()?, &Creation::from_settings())
}

pub fn insert(request: &Request) -> Result<Reply> {
    add_rest(request, request.key()?, &Creation::for_insert(request)?)
}

fn add_rest(request: &Request, name: &Text, creation: &Creation) -> Result<Reply> {
    let items = request.rest()?;
    Ok(reply_for_all(add_items(request, name, creation, items.iter(), &hash_all(items))?, name))
}

pub fn dedupe(request: &Request) -> Result<Reply> {
    let window = request.group()?;
    let (name, creation) = (window.last_name(), Creation::for_dedupe(request, window.count())?);
    let items = request.rest()?;
    let hashes = hash_all(items);
    let seen = flag_seen(request, window.count() - 1, &hashes)?;

    let unseen = || (0..items.len()).filter(|&index| !seen[index]);
    let unseen_hashes: Vec<_> = unseen().map(|index| hashes[index]).collect();
    let mut added =
        add_items(request, name, &creation, unseen().map(|index| &items[index]), &unseen_hashes)?
            .into_iter();
    let mut has_ended = false;
    let outcomes = seen.iter().map_while(|&seen| {
        let outcome =
            if seen { Some(Added::Present) } else { added.next() }.filter(|_| !has_ended)?;
        has_ended = matches!(outcome, Added::Full | Added::Damaged);
        Some(outcome)
    });
    Ok(reply_for_all(outcomes.collect(), name))
}

fn add_items<'t>(
    request: &Request,
    name: &'t Text,
    creation: &Creation,
    items: impl Iterator<Item = &'t Text>,
    hashes: &[Hash],
) -> Result<Outcomes> {
    let mut key = StringKey::open(request.context, name)?;
    let is_new = key.value().is_none();
    if is_new {
        if !creation.is_allowed {
            return Err(not_found());
        }
        let blueprint = Blueprint::new(creation.parameters, request.limits())?;
        blueprint.write(key.create(blueprint.size()));
    }
    let outcomes = add_all(&mut key, hashes, request.limits());
    if outcomes.is_err() && is_new {
        key.delete();
    }
    drop(key);
    let outcomes = outcomes?;

    if is_new {
        publish_creation(request, name, creation);
    }
    let added = outcomes.iter().filter(|&&outcome| outcome == Added::New).count();
    // Cheaper, and right for the commands that touch one filter, which a replica now has.
    if added == hashes.len() && request.route.command.has_alias {
        request.replicate_as_given();
    } else if added > 0 {
        let added = items.zip(&outcomes).filter(|(_, outcome)| **outcome == Added::New);
        request
            .context
            .replicate(c"BM.BF.MADD", [name].into_iter().chain(added.map(|(item, _)| item)));
    }
    if added > 0 {
        request.context.announce(name, ADDED);
    }
    Ok(outcomes)
}

fn reply_for(outcome: Added, name: &Text) -> Reply {
    match outcome {
        Added::New => Reply::Flag(true),
        Added::Present => Reply::Flag(false),
        Added::CannotGrow => Reply::Error(error!(Argument, "problem inserting into filter")),
        Added::Full => Reply::Error(error!(Argument, "non scaling filter is full")),
        Added::Damaged => Reply::Error(Error::from(ALTERED_BLOCK).in_key(name.bytes())),
    }
}

fn reply_for_all(outcomes: Outcomes, name: &Text) -> Reply {
    if outcomes.iter().all(|outcome| matches!(outcome, Added::New | Added::Present)) {
        return Reply::Flags(
            outcomes.iter().map(|outcome| matches!(outcome, Added::New)).collect(),
        );
    }
    Reply::array(outcomes.into_iter().map(|outcome| reply_for(outcome, name)))
}
