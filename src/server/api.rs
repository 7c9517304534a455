//! What every wrapper of the C API needs.

use std::ffi::CString;
use std::panic::{AssertUnwindSafe, catch_unwind};

use libc::c_int;
use redis_module::raw;

/// A function of the module API that every supported server has.
macro_rules! api {
    ($name:ident) => {
        redis_module::raw::$name.expect(concat!("the server lacks ", stringify!($name)))
    };
}

pub const OK: c_int = raw::REDISMODULE_OK as c_int;
pub const ERR: c_int = raw::REDISMODULE_ERR as c_int;

/// Prepares `text` for a C function. Messages escape users' bytes, so a NUL is not expected.
pub fn c_string(text: &str) -> CString {
    CString::new(text.replace('\0', " ")).expect("the NULs were replaced")
}

/// Runs `work`, and turns a panic into its message. A panic must not unwind into the server.
#[inline]
pub fn contained<T>(work: impl FnOnce() -> T) -> Result<T, String> {
    catch_unwind(AssertUnwindSafe(work)).map_err(|panic| {
        let message = panic.downcast_ref::<String>().map(String::as_str);
        format!(
            "internal error: {}",
            message.or(panic.downcast_ref().copied()).unwrap_or("?").escape_debug()
        )
    })
}
