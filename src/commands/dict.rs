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
use crate::request::spec::Term::{Key, Options, Values, Word};
use crate::request::spec::{Category, Cost, ENCODING, EXPIRY, KeySlot, Term, UPDATE_KEY};
use crate::request::{Change, Command, Record, Reply, Request, Spec, number};
use crate::server::{Access, Event, HashKey, HashView, Keyspace, OwnedText, Text};

const READ: Term = Key(KeySlot::one("dict", Access::Read));
const UPDATE: Term = Key(KeySlot::one("dict", Access::Update));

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
    hash: &'a HashView<'a>,
    next: u64,
}

/// The ids of some names, worked out but not yet written.
struct Assignment<'a> {
    ids: Vec<u64>,
    /// The id of the first new name.
    first_new: u64,
    /// The names that have no id yet, in the order of the ids that they will get.
    new_names: Vec<&'a Text>,
}

impl<'a> Dictionary<'a> {
    fn open(hash: &'a HashView<'a>, name: &Text) -> Result<Self> {
        if !hash.exists {
            refuse!(
                Argument,
                "no dictionary at {}; BM.DICTCREATE makes one, whose ids start at 0",
                Quoted(name.bytes())
            );
        }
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

    fn plan<'n>(&self, names: &'n [Text]) -> Result<Assignment<'n>> {
        let (mut new_names, mut new_ids) = (Vec::new(), HashMap::new());
        let mut id_for = |name: &'n Text| {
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
        Ok(Assignment { ids, first_new: self.next, new_names })
    }
}

impl Assignment<'_> {
    /// A replica holds the same dictionary, so the same new names get the same ids there.
    fn commit<'c>(&self, change: Change<'c, HashKey<'c>>) -> Result<()> {
        if self.new_names.is_empty() {
            return Ok(());
        }
        change.commit(|hash, record| {
            for (id, name) in (self.first_new..).zip(&self.new_names) {
                hash.set(&name_field(name), Some(&decimal(id)));
                hash.set(&id_field(id), Some(name));
            }
            let next = self.first_new + self.new_names.len() as u64;
            hash.set(&OwnedText::new(NEXT_FIELD), Some(&decimal(next)));
            record.as_command(Event::HSET, c"BM.DICT.ASSIGN", self.new_names.iter().copied());
            Ok(())
        })
    }
}

pub static CREATE: Command = Spec::new(c"BM.DICT.CREATE", Cost::CONSTANT, &[UPDATE])
    .summary("Creates a dictionary from names to dense ids.")
    .category(Category::Hash)
    .writes(create);

fn create(request: &Request, keyspace: &mut Keyspace) -> Result<Reply> {
    let name = request.key()?;
    let change = Change::of_hash(request, keyspace, name)?;
    if change.exists {
        return Dictionary::open(&change, name).map(|_| false.into());
    }
    change.commit(|hash, record| {
        hash.set(&OwnedText::new(FORMAT_FIELD), Some(&OwnedText::new(FORMAT)));
        hash.set(&OwnedText::new(NEXT_FIELD), Some(&decimal(0)));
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
    let change = Change::of_hash(request, keyspace, name)?;
    let assignment = Dictionary::open(&change, name)?.plan(request.rest()?)?;
    assignment.commit(change)?;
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
    let assignment = Dictionary::open(&HashView::open(keyspace, name)?, name)?.plan(names)?;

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
    assignment.commit(Change::of_hash(request, keyspace, name)?)?;
    Ok(added.into())
}

pub static IDS: Command = Spec::new(c"BM.DICT.IDS", Cost::EACH_ARGUMENT, &[READ, Values("name")])
    .summary("Looks up the ids of names.")
    .category(Category::Hash)
    .reads(ids);

fn ids(request: &Request, keyspace: &Keyspace) -> Result<Reply> {
    let name = request.key()?;
    let hash = HashView::open(keyspace, name)?;
    let dictionary = Dictionary::open(&hash, name)?;
    request
        .rest()?
        .iter()
        .map(|name| dictionary.id(name))
        .collect::<Result<Vec<_>>>()
        .map(Reply::array)
}

pub static NAMES: Command = Spec::new(c"BM.DICT.NAMES", Cost::EACH_ARGUMENT, &[READ, Values("id")])
    .summary("Looks up the names of ids.")
    .category(Category::Hash)
    .reads(names);

fn names(request: &Request, keyspace: &Keyspace) -> Result<Reply> {
    let name = request.key()?;
    let hash = HashView::open(keyspace, name)?;
    let dictionary = Dictionary::open(&hash, name)?;
    let mut bytes = 0;
    let mut name_of = |id| {
        let name = dictionary.hash.get(&id_field(number::id(id)?));
        bytes += name.as_ref().map_or(0, |name| name.bytes().len());
        request.limits().check_new_bytes(bytes)?;
        Ok(name.map(|name| name.bytes().to_vec()))
    };
    request.rest()?.iter().map(&mut name_of).collect::<Result<Vec<_>>>().map(Reply::array)
}

pub static FORGET: Command =
    Spec::new(c"BM.DICT.FORGET", Cost::EACH_ARGUMENT, &[UPDATE, Values("name")])
        .summary("Removes names. Their ids are never given out again.")
        .category(Category::Hash)
        .frees(forget);

fn forget(request: &Request, keyspace: &mut Keyspace) -> Result<Reply> {
    let (name, names) = (request.key()?, request.rest()?);
    let change = Change::of_hash(request, keyspace, name)?;
    let dictionary = Dictionary::open(&change, name)?;
    let mut known = HashMap::new();
    for name in names {
        known.extend(dictionary.id(name)?.map(|id| (id, name)));
    }
    change.commit(|hash, record| {
        for (&id, name) in &known {
            hash.set(&name_field(name), None);
            hash.set(&id_field(id), None);
        }
        if !known.is_empty() {
            record.as_given(Event::HDEL);
        }
        Ok(known.len().into())
    })
}
