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

use bitmill_core::{Damage, Error, Limits, Quoted, Result, refuse};
use smallvec::SmallVec;

use crate::request::{Change, Reply, Request, number};
use crate::server::{Event, HashKey, HashView, Keyspace, OwnedText, Text};

const FORMAT_FIELD: &str = "#format";
const FORMAT: &[u8] = b"bitmill dictionary 1";
const NEXT_FIELD: &str = "#next";

fn field(kind: u8, rest: &[u8]) -> OwnedText {
    let mut field = SmallVec::<[u8; 64]>::from_slice(&[kind]);
    field.extend_from_slice(rest);
    OwnedText::new(field)
}

fn name_field(name: &Text) -> OwnedText {
    field(b'n', name.bytes())
}

fn id_field(id: u64) -> OwnedText {
    field(b'i', itoa::Buffer::new().format(id).as_bytes())
}

/// Makes a missing key a dictionary with no names.
pub fn create(hash: &mut HashKey) {
    hash.set(&OwnedText::new(FORMAT_FIELD), Some(&OwnedText::new(FORMAT)));
    hash.set(&OwnedText::new(NEXT_FIELD), Some(&number::spelled(0)));
}

pub fn remove(hash: &mut HashKey, id: u64, name: &Text) {
    hash.set(&name_field(name), None);
    hash.set(&id_field(id), None);
}

/// A dictionary that is open for reading.
pub struct Dictionary<'a> {
    key: &'a Text,
    hash: HashView<'a>,
    next: u64,
}

impl<'a> Dictionary<'a> {
    pub fn open(keyspace: &'a Keyspace, key: &'a Text) -> Result<Self> {
        let (hash, shown) = (HashView::open(keyspace, key)?, Quoted(key.bytes()));
        if !hash.exists {
            refuse!(
                Argument,
                "no dictionary at {shown}; BM.DICTCREATE makes one, whose ids start at 0"
            );
        }
        if hash.get(&OwnedText::new(FORMAT_FIELD)).is_none_or(|format| format.bytes() != FORMAT) {
            return Err(Error::WrongType(Some(
                format!("the hash {shown} is not a dictionary of this version of bitmill").into(),
            )));
        }
        let next = hash.get(&OwnedText::new(NEXT_FIELD));
        let next = next.and_then(|next| number::strict::<i64>(next.bytes())?.try_into().ok());
        let next = next.ok_or_else(|| damaged(key, "its next id is missing or not a number"))?;
        Ok(Self { key, hash, next })
    }

    pub fn id(&self, name: &Text) -> Result<Option<u64>> {
        let Some(id) = self.hash.get(&name_field(name)) else { return Ok(None) };
        let id = number::strict(id.bytes()).filter(|&id| id < self.next);
        id.map(Some).ok_or_else(|| damaged(self.key, "a name has an id that was never given out"))
    }

    /// The name of each id, or nil if it has none.
    pub fn names(&self, ids: impl IntoIterator<Item = u64>, limits: &Limits) -> Result<Vec<Reply>> {
        let (ids, mut bytes) = (ids.into_iter(), 0);
        let mut names = Vec::with_capacity(ids.size_hint().0);
        for id in ids {
            let name = self.hash.get(&id_field(id));
            bytes += name.as_ref().map_or(0, |name| name.bytes().len());
            limits.check_new_bytes(bytes)?;
            names.push(name.map_or(Reply::Nil, Reply::Text));
        }
        Ok(names)
    }

    /// Works out the ids that `names` have or will have.
    pub fn plan<'n>(&self, names: impl IntoIterator<Item = &'n Text>) -> Result<Assignment<'n>> {
        let (mut new_names, mut new_ids) = (Vec::new(), HashMap::new());
        let mut id_for = |name: &'n Text| {
            *new_ids.entry(name.bytes()).or_insert_with(|| {
                new_names.push(name);
                self.next + new_names.len() as u64 - 1
            })
        };
        let ids = names
            .into_iter()
            .map(|name| Ok(self.id(name)?.unwrap_or_else(|| id_for(name))))
            .collect::<Result<_>>()?;
        if !new_names.is_empty() && self.hash.get(&id_field(self.next)).is_some() {
            return Err(damaged(self.key, "its next id is already in use"));
        }
        Ok(Assignment { ids, first_new: self.next, new_names })
    }
}

fn damaged(key: &Text, why: &'static str) -> Error {
    Error::from(Damage(why)).in_key(key.bytes())
}

/// The ids of some names, worked out but not yet written.
pub struct Assignment<'a> {
    pub ids: SmallVec<[u64; 2]>,
    /// The id of the first new name.
    first_new: u64,
    /// The names that have no id yet, in the order of the ids that they will get.
    new_names: Vec<&'a Text>,
}

impl Assignment<'_> {
    /// Gives the new names their ids in the request's `DICT`. Nothing can refuse that, so it comes
    /// after whatever can refuse the write that uses the ids.
    pub fn commit(&self, request: &Request, keyspace: &mut Keyspace) -> Result<()> {
        request.dictionary.map_or(Ok(()), |key| self.commit_to(request, keyspace, key))
    }

    /// A replica holds the same dictionary, so the same new names get the same ids there.
    pub fn commit_to(&self, request: &Request, keyspace: &mut Keyspace, key: &Text) -> Result<()> {
        if self.new_names.is_empty() {
            return Ok(());
        }
        Change::of_hash(request, keyspace, key)?.commit(|hash, record| {
            for (id, name) in (self.first_new..).zip(&self.new_names) {
                hash.set(&name_field(name), Some(&number::spelled(id)));
                hash.set(&id_field(id), Some(name));
            }
            let next = self.first_new + self.new_names.len() as u64;
            hash.set(&OwnedText::new(NEXT_FIELD), Some(&number::spelled(next)));
            record.as_command(Event::HSET, c"BM.DICT.ASSIGN", self.new_names.iter().copied());
            Ok(())
        })
    }
}

/// The ids that a write is about. Its members are names if it has a `DICT`, and else ids.
pub fn ids_to_write<'n>(
    request: &Request,
    keyspace: &Keyspace,
    members: impl IntoIterator<Item = &'n Text>,
) -> Result<Assignment<'n>> {
    match request.dictionary {
        Some(key) => Dictionary::open(keyspace, key)?.plan(members),
        None => {
            let ids = members.into_iter().map(id_without_dictionary).collect::<Result<_>>()?;
            Ok(Assignment { ids, first_new: 0, new_names: Vec::new() })
        }
    }
}

/// The same for a read, in which an unknown name has no id.
pub fn ids_to_read<'n>(
    request: &Request,
    keyspace: &Keyspace,
    members: impl IntoIterator<Item = &'n Text>,
) -> Result<Vec<Option<u64>>> {
    let dictionary = request.dictionary.map(|key| Dictionary::open(keyspace, key)).transpose()?;
    let id_of = |member| match &dictionary {
        Some(dictionary) => dictionary.id(member),
        None => id_without_dictionary(member).map(Some),
    };
    members.into_iter().map(id_of).collect()
}

fn id_without_dictionary(text: &Text) -> Result<u64> {
    number::whole(text, "without DICT, an id")
}

/// Puts names in the place of ids in a reply. It may outlive its command, as a long read does.
pub struct Naming {
    key: OwnedText,
    limits: Limits,
}

impl Naming {
    /// Checks the request's `DICT`, if it has one, before any work is done.
    pub fn of(request: &Request, keyspace: &Keyspace) -> Result<Option<Self>> {
        let Some(key) = request.dictionary else { return Ok(None) };
        Dictionary::open(keyspace, key)?;
        Ok(Some(Self { key: OwnedText::new(key.bytes()), limits: *request.limits() }))
    }

    /// The name of each id, or nil if it has none.
    pub fn names(
        &self,
        keyspace: &Keyspace,
        ids: impl IntoIterator<Item = u64>,
    ) -> Result<Vec<Reply>> {
        Dictionary::open(keyspace, &self.key)?.names(ids, &self.limits)
    }
}
