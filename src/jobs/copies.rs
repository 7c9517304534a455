//! Copies of keys, which let a job keep to one instant while the keys themselves are written.

use std::cell::RefCell;
use std::mem::ManuallyDrop;
use std::rc::{Rc, Weak};
use std::time::{Duration, Instant};

use crate::server::Context;

/// For all jobs together.
const MOST_BYTES: usize = 512 << 20;
/// A server that evicts is always full, so there the copies may take this share of `maxmemory`.
const SHARE_IF_EVICTING: usize = 16;
/// Filling a used buffer is several times quicker than touching new memory, so the buffers of
/// finished jobs are kept for this long.
const SPARE_FOR: Duration = Duration::from_secs(10);

pub struct Copy {
    stamp: u64,
    pub bytes: Vec<u8>,
}

#[derive(Default)]
struct Copies {
    in_use: Vec<Weak<Copy>>,
    spare: Vec<(Vec<u8>, Instant)>,
    /// The memory of the buffers in use.
    bytes: usize,
}

thread_local! {
    static COPIES: ManuallyDrop<RefCell<Copies>> = ManuallyDrop::default();
}

fn with<T>(work: impl FnOnce(&mut Copies) -> T) -> T {
    COPIES.with(|copies| work(&mut copies.borrow_mut()))
}

/// The memory of all copies, spare buffers included.
pub fn bytes() -> usize {
    with(|copies| copies.bytes + copies.spare_bytes())
}

/// Whether any job holds a copy, and so will free some memory when it ends.
pub fn are_in_use() -> bool {
    with(|copies| copies.bytes > 0)
}

/// Whether so many more bytes may be copied.
pub fn have_room(context: &Context, bytes: usize) -> bool {
    with(|copies| {
        let under_max_memory =
            context.room().zip(context.max_memory()).is_none_or(|(room, most)| {
                bytes <= room + copies.spare_bytes()
                    || (context.evicts() && copies.bytes + bytes <= most / SHARE_IF_EVICTING)
            });
        bytes == 0 || (under_max_memory && copies.bytes + bytes <= MOST_BYTES)
    })
}

/// Gets buffers ready for copies of so many bytes each, and tells whether it finished by `deadline`.
/// Touching new memory can take ten times as long as the copy, but unlike that it can be sliced.
pub fn prepare(lens: impl Iterator<Item = usize>, deadline: Instant) -> bool {
    const STEP: usize = 32 << 10;
    with(|copies| {
        let mut buffers: Vec<_> = lens.map(|len| (copies.buffer_for(len), len)).collect();
        let is_ready = buffers.iter_mut().all(|(buffer, len)| {
            while buffer.len() < *len {
                buffer.resize((buffer.len() + STEP).min(*len), 0);
                if buffer.len() < *len && Instant::now() >= deadline {
                    return false;
                }
            }
            true
        });
        copies.spare.extend(buffers.into_iter().map(|(buffer, _)| (buffer, Instant::now())));
        is_ready
    })
}

/// Jobs that want the same version of a key share one copy.
pub fn of(stamp: u64, bytes: &[u8]) -> Rc<Copy> {
    with(|copies| {
        copies.in_use.retain(|copy| copy.strong_count() > 0);
        let mut in_use = copies.in_use.iter().filter_map(Weak::upgrade);
        if let Some(shared) = in_use.find(|copy| copy.stamp == stamp) {
            return shared;
        }
        let mut buffer = copies.buffer_for(bytes.len());
        buffer.clear();
        buffer.extend_from_slice(bytes);
        copies.bytes += buffer.capacity();
        let copy = Rc::new(Copy { stamp, bytes: buffer });
        copies.in_use.push(Rc::downgrade(&copy));
        copy
    })
}

/// Frees the buffers that have been spare for a while, or all if the server is short of memory.
pub fn free_spares(is_short: bool) {
    with(|copies| copies.spare.retain(|(_, since)| !is_short && since.elapsed() < SPARE_FOR));
}

impl Copies {
    fn spare_bytes(&self) -> usize {
        self.spare.iter().map(|(buffer, _)| buffer.capacity()).sum()
    }

    /// A spare buffer of about the right size, or else a new one.
    fn buffer_for(&mut self, len: usize) -> Vec<u8> {
        let fits = |(buffer, _): &(Vec<u8>, _)| (len..=len * 2).contains(&buffer.capacity());
        if let Some(spare) = self.spare.iter().rposition(fits) {
            return self.spare.remove(spare).0;
        }
        if self.bytes + self.spare_bytes() + len > MOST_BYTES {
            self.spare.clear();
        }
        // A key that is being written tends to grow.
        Vec::with_capacity(len + len / 64)
    }
}

impl Drop for Copy {
    fn drop(&mut self) {
        let buffer = std::mem::take(&mut self.bytes);
        with(|copies| {
            copies.bytes -= buffer.capacity();
            copies.spare.push((buffer, Instant::now()));
        });
    }
}
