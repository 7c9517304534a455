//! The real names behind one key argument, and a memory of the arguments seen lately.
//!
//! An application sends the same few ranges for ever, and reading one takes longer than a small
//! command's own work.

use std::cell::RefCell;
use std::mem::ManuallyDrop;
use std::num::NonZero;
use std::rc::Rc;

use bitmill_core::Result;
use bitmill_core::query::ranges::{Clock, KeyPattern, Steps};
use lru::LruCache;

use crate::server::OwnedText;

/// These three keep the memory under a megabyte.
const REMEMBERED: NonZero<usize> = NonZero::new(128).unwrap();
const MOST_NAMES: usize = 64;
const MOST_BYTES: usize = 2048;

/// What a range or an escaped name stands for at one moment.
pub struct Expansion {
    pub clock: Clock,
    /// `None` for an escaped name.
    pub steps: Option<Steps>,
    /// At least one.
    pub names: Vec<OwnedText>,
}

type Recent = LruCache<Box<[u8]>, Rc<Expansion>>;

thread_local! {
    // At exit the server is past freeing strings, so nothing here may be dropped then.
    static RECENT: ManuallyDrop<RefCell<Recent>> =
        ManuallyDrop::new(RefCell::new(LruCache::new(REMEMBERED)));
}

impl Expansion {
    /// Gives `None` for a name that stands for itself. `admit` is told the number of keys before
    /// any is spelled out.
    #[inline]
    pub fn of(
        text: &[u8],
        clock: Clock,
        admit: impl FnOnce(u128) -> Result<()>,
    ) -> Result<Option<Rc<Self>>> {
        let known = RECENT.with(|recent| recent.borrow_mut().get(text).cloned());
        if let Some(known) = known.filter(|known| known.clock == clock) {
            return admit(known.names.len() as u128).map(|()| Some(known));
        }
        let pattern = KeyPattern::parse(text, clock)?;
        let steps = if let KeyPattern::Range(range) = &pattern { Some(range.steps) } else { None };
        let count = steps.map_or(1, Steps::count);
        admit(count)?;
        let (mut names, mut bytes) = (Vec::with_capacity(count as usize), text.len());
        let mut add = |name: &[u8]| {
            names.push(OwnedText::new(name));
            bytes += name.len();
        };
        match pattern {
            KeyPattern::Literal => return Ok(None),
            KeyPattern::Escaped(name) => add(&name),
            KeyPattern::Range(range) => range.for_each_name(add)?,
        }
        let expansion = Rc::new(Self { clock, steps, names });
        if expansion.names.len() <= MOST_NAMES && bytes <= MOST_BYTES {
            RECENT.with(|recent| recent.borrow_mut().put(text.into(), expansion.clone()));
        }
        Ok(Some(expansion))
    }
}

/// For unloading.
pub fn forget_ranges() {
    RECENT.with(|recent| recent.borrow_mut().clear());
}
