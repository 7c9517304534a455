//! The parts of a reply. The server words each in the client's protocol.

use std::ffi::CStr;

use libc::{c_int, c_long};

use super::api::c_string;
use super::context::Context;

/// Defines a method that passes its arguments to one `ReplyWith` function.
macro_rules! senders {
    ($($method:ident($($name:ident: $kind:ty),*) => $function:ident($($argument:expr),*);)*) => {$(
        #[inline]
        pub fn $method(&self, $($name: $kind),*) {
            // SAFETY: the context is live, and the server copies what it is given.
            unsafe { api!($function)(self.raw, $($argument),*) };
        }
    )*};
}

impl Context {
    senders! {
        send_nil() => RedisModule_ReplyWithNull();
        send_status(text: &CStr) => RedisModule_ReplyWithSimpleString(text.as_ptr());
        send_integer(number: i64) => RedisModule_ReplyWithLongLong(number);
        send_double(number: f64) => RedisModule_ReplyWithDouble(number);
        send_flag(flag: bool) => RedisModule_ReplyWithBool(c_int::from(flag));
        send_bytes(bytes: &[u8]) =>
            RedisModule_ReplyWithStringBuffer(bytes.as_ptr().cast(), bytes.len());
        send_error(text: &str) => RedisModule_ReplyWithError(c_string(text).as_ptr());
        start_array(items: usize) => RedisModule_ReplyWithArray(items as c_long);
        start_map(pairs: usize) => RedisModule_ReplyWithMap(pairs as c_long);
    }
}
