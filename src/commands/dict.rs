//! The commands on an id dictionary itself.

use std::collections::HashMap;

use bitmill_core::{Result, Span};

use super::dictionary::{self, Dictionary};
use super::ids::add_spans;
use crate::request::spec::Term::{Key, Options, Values, Word};
use crate::request::spec::{Category, Cost, ENCODING, EXPIRY, KeySlot, Term, UPDATE_KEY};
use crate::request::{Change, Command, Record, Reply, Request, Spec, number};
use crate::server::{Access, Event, Keyspace, OwnedText};

const READ: Term = Key(KeySlot::dictionary(Access::Read));
const UPDATE: Term = Key(KeySlot::dictionary(Access::Update));

pub static CREATE: Command = Spec::new(c"BM.DICT.CREATE", Cost::CONSTANT, &[UPDATE])
    .summary("Creates a dictionary from names to dense ids.")
    .category(Category::Hash)
    .writes(create);

fn create(request: &Request, keyspace: &mut Keyspace) -> Result<Reply> {
    let name = request.key()?;
    let change = Change::of_hash(request, keyspace, name)?;
    if change.exists {
        drop(change);
        return Dictionary::open(keyspace, name).map(|_| false.into());
    }
    change.commit(|hash, record| {
        dictionary::create(hash);
        record.as_given(Event::HSET);
        Ok(true.into())
    })
}

pub static ASSIGN: Command =
    Spec::new(c"BM.DICT.ASSIGN", Cost::EACH_ARGUMENT, &[UPDATE, Values("name")])
        .summary("Returns the ids of names, giving new names the next free ones.")
        .category(Category::Hash)
        .writes(assign);

fn assign(request: &Request, keyspace: &mut Keyspace) -> Result<Reply> {
    let name = request.key()?;
    let assignment = Dictionary::open(keyspace, name)?.plan(request.rest()?)?;
    assignment.commit_to(request, keyspace, name)?;
    Ok(Reply::array(assignment.ids))
}

pub static MARK: Command = Spec::new(
    c"BM.DICT.MARK",
    Cost::EACH_ARGUMENT,
    &[UPDATE, Key(UPDATE_KEY), Options(&[EXPIRY, ENCODING]), Word("NAMES"), Values("name")],
)
.summary("Assigns ids to names and sets them in a bitmap, in one step.")
.category(Category::Hash)
.writes(mark);

fn mark(request: &Request, keyspace: &mut Keyspace) -> Result<Reply> {
    let (name, bitmap, options) = (request.key()?, request.key()?, request.options()?);
    request.expect("NAMES")?;
    let names = request.rest()?;
    let assignment = Dictionary::open(keyspace, name)?.plan(names)?;

    // The bitmap is written first: that write may still be refused, and the dictionary's cannot.
    let mut spans = assignment.ids.iter().copied().map(Span::single).collect();
    Span::normalize(&mut spans);
    let record = |record: &mut Record| {
        let spelled = |span: &Span| OwnedText::new(format!("{}..{}", span.first, span.last));
        let spans: Vec<_> = spans.iter().map(spelled).collect();
        record.as_command(Event::SETBIT, c"BM.ADD", spans.iter().map(|span| &**span));
    };
    let added = add_spans(request, keyspace, bitmap, &options, &spans, record)
        .map_err(|error| error.in_key(bitmap.bytes()))?;
    assignment.commit_to(request, keyspace, name)?;
    Ok(added.into())
}

pub static IDS: Command = Spec::new(c"BM.DICT.IDS", Cost::EACH_ARGUMENT, &[READ, Values("name")])
    .summary("Looks up the ids of names.")
    .category(Category::Hash)
    .reads(ids);

fn ids(request: &Request, keyspace: &Keyspace) -> Result<Reply> {
    let dictionary = Dictionary::open(keyspace, request.key()?)?;
    let ids = request.rest()?.iter().map(|name| dictionary.id(name));
    ids.collect::<Result<Vec<_>>>().map(Reply::array)
}

pub static NAMES: Command = Spec::new(c"BM.DICT.NAMES", Cost::EACH_ARGUMENT, &[READ, Values("id")])
    .summary("Looks up the names of ids.")
    .category(Category::Hash)
    .reads(names);

fn names(request: &Request, keyspace: &Keyspace) -> Result<Reply> {
    let dictionary = Dictionary::open(keyspace, request.key()?)?;
    let ids = request.rest()?.iter().map(number::id).collect::<Result<Vec<_>>>()?;
    dictionary.names(ids, request.limits()).map(Reply::Array)
}

pub static FORGET: Command =
    Spec::new(c"BM.DICT.FORGET", Cost::EACH_ARGUMENT, &[UPDATE, Values("name")])
        .summary("Removes names. Their ids are never given out again.")
        .category(Category::Hash)
        .frees(forget);

fn forget(request: &Request, keyspace: &mut Keyspace) -> Result<Reply> {
    let (name, names) = (request.key()?, request.rest()?);
    let (dictionary, mut known) = (Dictionary::open(keyspace, name)?, HashMap::new());
    for name in names {
        known.extend(dictionary.id(name)?.map(|id| (id, name)));
    }
    drop(dictionary);
    Change::of_hash(request, keyspace, name)?.commit(|hash, record| {
        known.iter().for_each(|(&id, name)| dictionary::remove(hash, id, name));
        if !known.is_empty() {
            record.as_given(Event::HDEL);
        }
        Ok(known.len().into())
    })
}
