//! Allocates through the server, so that `used_memory` and `maxmemory` see it.

use std::alloc::{GlobalAlloc, Layout, System};

/// The most that the server's allocator promises. The thread pool asks for more, in a few places.
const SERVER_ALIGN: usize = 16;

struct Allocator;

#[global_allocator]
static ALLOCATOR: Allocator = Allocator;

// SAFETY: a layout always goes to the same allocator. The server's returns memory aligned to the
// largest power of two, up to 16, that divides the size, and sizes are padded to the alignment.
// Nothing allocates before the module API is initialised, which is the first thing a load does.
unsafe impl GlobalAlloc for Allocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller gives a valid layout.
        unsafe {
            match layout.align() {
                ..=SERVER_ALIGN => api!(RedisModule_Alloc)(layout.pad_to_align().size()).cast(),
                _ => System.alloc(layout),
            }
        }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller gives a valid layout.
        unsafe {
            match layout.align() {
                ..=SERVER_ALIGN => api!(RedisModule_Calloc)(1, layout.pad_to_align().size()).cast(),
                _ => System.alloc_zeroed(layout),
            }
        }
    }

    unsafe fn realloc(&self, pointer: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: the caller gives a pointer that was allocated here with `layout`.
        unsafe {
            match layout.align() {
                align @ ..=SERVER_ALIGN => {
                    api!(RedisModule_Realloc)(pointer.cast(), size.next_multiple_of(align)).cast()
                }
                _ => System.realloc(pointer, layout, size),
            }
        }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: the caller gives a pointer that was allocated here with `layout`.
        unsafe {
            match layout.align() {
                ..=SERVER_ALIGN => api!(RedisModule_Free)(pointer.cast()),
                _ => System.dealloc(pointer, layout),
            }
        }
    }
}
