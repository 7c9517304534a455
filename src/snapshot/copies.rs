//! Copies of keys, which let a job keep to one instant while the keys themselves are written.

use std::cell::{OnceCell, RefCell};
use std::collections::HashMap;
use std::mem::{ManuallyDrop, MaybeUninit};
use std::rc::{Rc, Weak};
use std::time::Instant;

use bitmill_core::schedule::Allotment;

use super::versions;
use crate::memory;
use crate::server::{Context, Text};

/// One version of one key, shared by all the jobs that read it. Its bytes are the key's own, until
/// it has a copy of them.
pub struct Value {
    stamp: u64,
    copy: OnceCell<(Vec<u8>, Allotment)>,
}

thread_local! {
    /// By their stamps. At exit the server is past answering, so nothing here may be dropped then.
    static VALUES: ManuallyDrop<RefCell<HashMap<u64, Weak<Value>>>> = ManuallyDrop::default();
}

impl Value {
    pub fn of(stamp: u64) -> Rc<Self> {
        Self::in_use(stamp).unwrap_or_else(|| {
            let value = Rc::new(Self { stamp, copy: OnceCell::new() });
            VALUES.with(|values| values.borrow_mut().insert(stamp, Rc::downgrade(&value)));
            value
        })
    }

    fn in_use(stamp: u64) -> Option<Rc<Self>> {
        VALUES.with(|values| values.borrow().get(&stamp)?.upgrade())
    }

    pub fn copy(&self) -> Option<&[u8]> {
        self.copy.get().map(|(bytes, _)| &bytes[..])
    }

    /// `bytes` must be this version's. `memory` pays for the empty buffer `blank`.
    pub fn keep(&self, bytes: &[u8], mut blank: Vec<u8>, memory: Allotment) {
        self.copy.get_or_init(|| {
            blank.extend_from_slice(bytes);
            (blank, memory)
        });
    }
}

impl Drop for Value {
    fn drop(&mut self) {
        VALUES.with(|values| values.borrow_mut().remove(&self.stamp));
    }
}

/// The memory of all copies.
pub fn bytes() -> usize {
    let len = |value: &Weak<Value>| Some(value.upgrade()?.copy()?.len());
    VALUES.with(|values| values.borrow().values().filter_map(len).sum())
}

/// Unlike a stock write, one of bitmill's own is known beforehand. So if there is memory, the key is
/// copied for the jobs that read it, and they need not start again.
#[inline]
pub fn before_write(context: &Context, name: &Text, bytes: &[u8]) {
    if VALUES.with(|values| !values.borrow().is_empty())
        && let Some(stamp) = versions::stamp_of(context.db(), name.bytes(), bytes.len())
        && let Some(value) = Value::in_use(stamp).filter(|value| value.copy().is_none())
        && let Some(memory) = memory::ledger().allot(bytes.len())
    {
        value.keep(bytes, Vec::with_capacity(bytes.len()), memory);
    }
}

/// Empty buffers for copies that are about to be made.
///
/// The first touch of new memory can take ten times as long as a copy into it. Unlike the copy, it
/// can be done in slices.
#[derive(Default)]
pub struct Blanks {
    /// Each with the number of bytes that have been touched.
    buffers: Vec<(Vec<u8>, usize)>,
}

impl Blanks {
    /// The memory that the copy of a key may take. A key that is being written tends to grow.
    pub fn size_for(len: usize) -> usize {
        len + len / 64
    }

    pub fn new(lens: impl Iterator<Item = usize>) -> Self {
        Self { buffers: lens.map(|len| (Vec::with_capacity(Self::size_for(len)), 0)).collect() }
    }

    /// Touches each page, and tells whether it finished by `deadline`.
    pub fn prepare(&mut self, deadline: Instant) -> bool {
        const PAGE: usize = 4096;
        for (buffer, touched) in &mut self.buffers {
            for pages in buffer.spare_capacity_mut()[*touched..].chunks_mut(32 * PAGE) {
                pages.iter_mut().step_by(PAGE).for_each(|byte| *byte = MaybeUninit::new(0));
                *touched += std::hint::black_box(&pages).len();
                if pages.len() == 32 * PAGE && Instant::now() >= deadline {
                    return false;
                }
            }
        }
        true
    }

    /// A buffer for `len` bytes, of at most [`Blanks::size_for`] that many.
    pub fn take(&mut self, len: usize) -> Vec<u8> {
        let fits =
            |(buffer, _): &(Vec<u8>, _)| (len..=Self::size_for(len)).contains(&buffer.capacity());
        match self.buffers.iter().position(fits) {
            Some(at) => self.buffers.swap_remove(at).0,
            None => Vec::with_capacity(len),
        }
    }
}
