//! The id dictionary: names to dense ids and back, in one native hash.
//!
//! | Field           | Value                         |
//! |-----------------|-------------------------------|
//! | `#format`       | `bitmill dictionary 1`        |
//! | `#next`         | the next id to give           |
//! | `n` and a name  | its id                        |
//! | `i` and an id   | its name                      |
//!
//! The first byte of a field says what it is, so no name can collide with the bookkeeping.

use std::collections::HashMap;

use bitmill_core::{Damage, Error, Quoted, Result, Span, refuse};

use super::ids::add_spans;
use crate::reply::Reply;
use crate::request::{Request, number};
use crate::server::{Event, HashKey, OwnedText, Text};
use crate::table::Effect;

const FORMAT_FIELD: &str = "#format";
const FORMAT: &[u8] = b"bitmill dictionary 1";
const NEXT_FIELD: &str = "#next";

fn name_field(name: &Text) -> OwnedText {
    OwnedText::new([b"n", name.bytes()].concat())
}

fn id_field(id: u64) -> OwnedText {
    OwnedText::new(format!("i{id}"))
}

fn decimal(number: u64) -> OwnedText {
    OwnedText::new(number.to_string())
}

struct Dictionary<'a> {
    hash: HashKey<'a>,
    next: u64,
}

/// The ids of some names, worked out but not yet written.
struct Assignment<'a> {
    ids: Vec<u64>,
    /// In the order of their ids.
    new_names: Vec<&'a Text>,
}

impl<'a> Dictionary<'a> {
    fn open(request: &Request<'a>, name: &Text) -> Result<Self> {
        let hash =
            HashKey::open(request.context, name, request.route.command.effect != Effect::Reads)?;
        if !hash.exists {
            refuse!(
                Argument,
                "no dictionary at {}; BM.DICT.CREATE makes one, whose ids start at 0",
                Quoted(name.bytes())
            );
        }
        Self::of(hash, name)
    }

    fn of(hash: HashKey<'a>, name: &Text) -> Result<Self> {
        if hash.get(&OwnedText::new(FORMAT_FIELD)).is_none_or(|format| format.bytes() != FORMAT) {
            let name = Quoted(name.bytes());
            return Err(Error::WrongType(Some(
                format!("the hash {name} is not a dictionary of this version of bitmill").into(),
            )));
        }
        let next = hash
            .get(&OwnedText::new(NEXT_FIELD))
            .and_then(|next| number::strict::<i64>(next.bytes()));
        let next = next
            .and_then(|next| next.try_into().ok())
            .ok_or(Damage("its next id is missing or not a number"))?;
        Ok(Self { hash, next })
    }

    fn id(&self, name: &Text) -> Result<Option<u64>> {
        let Some(id) = self.hash.get(&name_field(name)) else { return Ok(None) };
        let id = number::strict(id.bytes()).filter(|&id| id < self.next);
        Ok(Some(id.ok_or(Damage("a name has an id that was never given out"))?))
    }

    fn plan(&self, names: &'a [Text]) -> Result<Assignment<'a>> {
        let (mut new_names, mut new_ids) = (Vec::new(), HashMap::new());
        let mut id_for = |name: &'a Text| {
            *new_ids.entry(name.bytes()).or_insert_with(|| {
                new_names.push(name);
                self.next + new_names.len() as u64 - 1
            })
        };
        let ids = names
            .iter()
            .map(|name| Ok(self.id(name)?.unwrap_or_else(|| id_for(name))))
            .collect::<Result<_>>()?;
        if !new_names.is_empty() && self.hash.get(&id_field(self.next)).is_some() {
            return Err(Damage("its next id is already in use").into());
        }
        Ok(Assignment { ids, new_names })
    }

    /// A replica holds the same dictionary, so the same new names get the same ids there.
    fn commit(mut self, request: &Request, name: &Text, new_names: &[&Text]) {
        if new_names.is_empty() {
            return;
        }
        for (id, new_name) in (self.next..).zip(new_names) {
            self.hash.set(&name_field(new_name), Some(&decimal(id)));
            self.hash.set(&id_field(id), Some(new_name));
        }
        self.hash
            .set(&OwnedText::new(NEXT_FIELD), Some(&decimal(self.next + new_names.len() as u64)));
        drop(self);
        request
            .context
            .replicate(c"BM.DICT.ASSIGN", [name].into_iter().chain(new_names.iter().copied()));
        request.context.announce(name, Event::HSET);
    }
}

pub fn create(request: &Request) -> Result<Reply> {
    let name = request.key()?;
    let mut hash = HashKey::open(request.context, name, true)?;
    if hash.exists {
        return Dictionary::of(hash, name).map(|_| false.into());
    }
    hash.set(&OwnedText::new(FORMAT_FIELD), Some(&OwnedText::new(FORMAT)));
    hash.set(&OwnedText::new(NEXT_FIELD), Some(&decimal(0)));
    drop(hash);
    request.replicate_as_given();
    request.context.announce(name, Event::HSET);
    Ok(true.into())
}

pub fn assign(request: &Request) -> Result<Reply> {
    let name = request.key()?;
    let dictionary = Dictionary::open(request, name)?;
    let Assignment { ids, new_names } = dictionary.plan(request.rest()?)?;
    dictionary.commit(request, name, &new_names);
    Ok(Reply::array(ids))
}

pub fn mark(request: &Request) -> Result<Reply> {
    let (name, bitmap) = (request.key()?, request.key()?);
    let deadline = request.deadline(&request.options()?)?;
    request.expect("NAMES")?;
    let names = request.rest()?;
    let Assignment { ids, new_names } = Dictionary::open(request, name)?.plan(names)?;

    // The bitmap goes first, since it alone can still refuse.
    let mut spans = ids.into_iter().map(Span::single).collect();
    Span::normalize(&mut spans);
    let added = add_spans(request, bitmap, &spans).map_err(|error| error.in_key(bitmap.bytes()))?;
    if added > 0 {
        let spelled = |span: &Span| OwnedText::new(format!("{}..{}", span.first, span.last));
        let spans: Vec<_> = spans.iter().map(spelled).collect();
        request
            .context
            .replicate(c"BM.ADD", [bitmap].into_iter().chain(spans.iter().map(|span| &**span)));
    }
    Dictionary::open(request, name)?.commit(request, name, &new_names);
    if added > 0 {
        request.context.announce(bitmap, Event::SETBIT);
    }
    request.expire(bitmap, deadline);
    Ok(added.into())
}

pub fn ids(request: &Request) -> Result<Reply> {
    let dictionary = Dictionary::open(request, request.key()?)?;
    request
        .rest()?
        .iter()
        .map(|name| dictionary.id(name))
        .collect::<Result<Vec<_>>>()
        .map(Reply::array)
}

pub fn names(request: &Request) -> Result<Reply> {
    let dictionary = Dictionary::open(request, request.key()?)?;
    let mut bytes = 0;
    let mut name_of = |id| {
        let name = dictionary.hash.get(&id_field(number::id(id)?));
        bytes += name.as_ref().map_or(0, |name| name.bytes().len());
        request.limits().check_new_bytes(bytes)?;
        Ok(name.map(|name| name.bytes().to_vec()))
    };
    request.rest()?.iter().map(&mut name_of).collect::<Result<Vec<_>>>().map(Reply::array)
}

pub fn forget(request: &Request) -> Result<Reply> {
    let (name, names) = (request.key()?, request.rest()?);
    let mut dictionary = Dictionary::open(request, name)?;
    let mut known = HashMap::new();
    for name in names {
        known.extend(dictionary.id(name)?.map(|id| (id, name)));
    }
    for (&id, name) in &known {
        dictionary.hash.set(&name_field(name), None);
        dictionary.hash.set(&id_field(id), None);
    }
    drop(dictionary);
    if !known.is_empty() {
        request.replicate_as_given();
        request.context.announce(name, Event::HDEL);
    }
    Ok(known.len().into())
}
