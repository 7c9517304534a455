//! Bitmaps as plain sets of ids.

use std::collections::{BTreeMap, BTreeSet};

use crate::numbers::Numbers;

pub type Set = BTreeSet<u64>;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Bitmap {
    pub ids: Set,
    /// The bytes that it has as a plain string, or would have.
    pub len: u64,
    pub is_sparse: bool,
    /// Set for a number key, which is sparse.
    pub numbers: Option<Numbers>,
}

impl Bitmap {
    /// Just long enough for its highest id. An empty set is stored as no key at all.
    pub fn of(ids: Set, is_sparse: bool) -> Option<Self> {
        Some(Self { len: ids.last()? / 8 + 1, ids, is_sparse, numbers: None })
    }

    pub fn of_numbers(numbers: Numbers) -> Option<Self> {
        let members = Self::of(numbers.units.keys().copied().collect(), true)?;
        Some(Self { numbers: Some(numbers), ..members })
    }

    /// The number of a member of a number key.
    pub fn number(&self, id: u64) -> Option<i128> {
        self.numbers.as_ref()?.units.get(&id).map(|&units| units.into())
    }

    pub fn from_plain(bytes: &[u8]) -> Self {
        // Most of a test's long keys are zeros, which are passed over in blocks.
        let blocks = (0..).step_by(256).zip(bytes.chunks(256));
        let used = blocks.filter(|(_, block)| *block != [0; 256]);
        let ids = used.flat_map(|(start, block)| (start..).zip(block)).flat_map(|(at, byte)| {
            (0..8).filter(move |bit| byte & (0x80 >> bit) != 0).map(move |bit| at * 8 + bit)
        });
        Self { ids: ids.collect(), len: bytes.len() as u64, ..Self::default() }
    }

    pub fn to_plain(&self) -> Vec<u8> {
        let mut bytes = vec![0; self.len as usize];
        self.ids.iter().for_each(|id| bytes[*id as usize / 8] |= 0x80 >> (id % 8));
        bytes
    }

    /// Does as `SETBIT`, which lengthens the string even to clear a bit. Returns the old bit.
    pub fn set(&mut self, id: u64, bit: bool) -> bool {
        self.len = self.len.max(id / 8 + 1);
        if bit { !self.ids.insert(id) } else { self.ids.remove(&id) }
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Keyspace(pub BTreeMap<String, Bitmap>);

impl Keyspace {
    /// A missing key is an empty bitmap.
    pub fn bitmap(&self, name: &str) -> &Bitmap {
        static EMPTY: Bitmap = Bitmap { ids: Set::new(), len: 0, is_sparse: false, numbers: None };
        self.0.get(name).unwrap_or(&EMPTY)
    }

    pub fn ids(&self, name: &str) -> &Set {
        &self.bitmap(name).ids
    }

    pub fn sets(&self, names: &[String]) -> Vec<&Set> {
        names.iter().map(|name| self.ids(name)).collect()
    }

    /// Those of any of the keys that is a number key, or else 0.
    pub fn decimals(&self, names: &[String]) -> u32 {
        let numbers = names.iter().find_map(|name| self.bitmap(name).numbers.as_ref());
        numbers.map_or(0, |numbers| numbers.decimals)
    }

    pub fn union(&self, names: &[String]) -> Set {
        names.iter().flat_map(|name| self.ids(name)).copied().collect()
    }

    /// Replaces the key, or deletes it if there is no value.
    pub fn put(&mut self, name: &str, value: Option<Bitmap>) {
        self.0.remove(name);
        self.0.extend(value.map(|bitmap| (name.into(), bitmap)));
    }
}
