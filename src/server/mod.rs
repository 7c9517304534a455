//! Safe wrappers over the raw module API. All of this crate's `unsafe` is here.
//!
//! The wrappers in `redis-module` are not used: some panic on binary names or on types newer than
//! the crate, and its argument and reply vectors cost more than a small command does.

/// A function of the module API that every supported server has.
macro_rules! api {
    ($name:ident) => {
        redis_module::raw::$name.expect(concat!("the server lacks ", stringify!($name)))
    };
}

mod allocator;
mod config;
mod context;
mod entry;
mod key;
mod memory;
mod register;
mod send;
mod text;
mod valkey;

pub use context::{Context, Event, Refusal};
pub use key::{HashKey, StringKey};
pub use text::{OwnedText, Text};

const OK: libc::c_int = redis_module::raw::REDISMODULE_OK as libc::c_int;
const ERR: libc::c_int = redis_module::raw::REDISMODULE_ERR as libc::c_int;

/// `text` for a C function. Messages quote users' bytes, so none holds a NUL.
fn c_string(text: &str) -> std::ffi::CString {
    std::ffi::CString::new(text.replace('\0', " ")).expect("the NULs were replaced")
}
