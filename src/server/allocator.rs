//! Allocates apart from the server, and keeps count.
//!
//! The server evicts keys and refuses writes by what its own allocator holds, and asks no module to
//! give anything up first. Results and copies that only save time must never cost data, so they stay
//! out of that count, as the server's own buffers for replicas do. Stored values are the server's.

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

struct Allocator;

#[global_allocator]
static ALLOCATOR: Allocator = Allocator;
static BYTES: AtomicUsize = AtomicUsize::new(0);
static PEAK: AtomicUsize = AtomicUsize::new(0);

/// All the memory that the module holds.
#[inline]
pub fn allocated() -> usize {
    BYTES.load(Relaxed)
}

/// The most that it has held.
pub fn peak_allocated() -> usize {
    PEAK.load(Relaxed)
}

#[inline]
fn count(bytes: usize) {
    let total = BYTES.fetch_add(bytes, Relaxed) + bytes;
    if total > PEAK.load(Relaxed) {
        PEAK.fetch_max(total, Relaxed);
    }
}

// SAFETY: each method passes its caller's promises on to the system's allocator.
unsafe impl GlobalAlloc for Allocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        count(layout.size());
        // SAFETY: as above.
        unsafe { System.alloc(layout) }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        count(layout.size());
        // SAFETY: as above.
        unsafe { System.alloc_zeroed(layout) }
    }

    unsafe fn realloc(&self, pointer: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        BYTES.fetch_sub(layout.size(), Relaxed);
        count(size);
        // SAFETY: as above.
        unsafe { System.realloc(pointer, layout, size) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        BYTES.fetch_sub(layout.size(), Relaxed);
        // SAFETY: as above.
        unsafe { System.dealloc(pointer, layout) }
    }
}
