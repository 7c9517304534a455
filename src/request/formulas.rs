//! Remembers the formulas seen lately. An application sends the same few for ever, and reading one
//! takes longer than checking an id with it.

use std::cell::RefCell;
use std::mem::ManuallyDrop;
use std::num::NonZero;
use std::rc::Rc;

use bitmill_core::Result;
use bitmill_core::query::formula::Formula;
use lru::LruCache;

use crate::server::Text;

/// These two keep the memory under a megabyte.
const REMEMBERED: NonZero<usize> = NonZero::new(64).unwrap();
const MOST_BYTES: usize = 128;

type RecentFormulas = LruCache<Box<[u8]>, Rc<Formula>>;

thread_local! {
    // A destructor would outlive the library, if the module is unloaded before the thread ends.
    static RECENT: ManuallyDrop<RefCell<RecentFormulas>> =
        ManuallyDrop::new(RefCell::new(LruCache::new(REMEMBERED)));
}

pub fn parse(text: &Text) -> Result<Rc<Formula>> {
    let text = text.bytes();
    let parse = || Formula::parse(text).map(Rc::new);
    if text.len() > MOST_BYTES {
        return parse();
    }
    RECENT.with(|recent| {
        let mut recent = recent.borrow_mut();
        if let Some(known) = recent.get(text) {
            return Ok(known.clone());
        }
        parse().inspect(|formula| _ = recent.put(text.into(), formula.clone()))
    })
}

/// For unloading.
pub fn forget() {
    RECENT.with(|recent| recent.borrow_mut().clear());
}
