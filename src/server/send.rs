//! Sends a reply in the client's protocol.

use libc::{c_int, c_long};

use super::{Context, OK, c_string};
use crate::reply::Reply;

impl Context {
    pub fn send(&self, reply: &Reply) {
        let raw = self.raw;
        // SAFETY: the context is live, the server copies what it is given, and each array and map
        // is followed by as many elements as it announced.
        unsafe {
            match reply {
                Reply::Nil => api!(RedisModule_ReplyWithNull)(raw),
                Reply::Status(text) => api!(RedisModule_ReplyWithSimpleString)(raw, text.as_ptr()),
                Reply::Integer(number) => api!(RedisModule_ReplyWithLongLong)(raw, *number),
                Reply::Double(number) => api!(RedisModule_ReplyWithDouble)(raw, *number),
                Reply::Flag(flag) => api!(RedisModule_ReplyWithBool)(raw, c_int::from(*flag)),
                Reply::Bytes(bytes) => {
                    api!(RedisModule_ReplyWithStringBuffer)(raw, bytes.as_ptr().cast(), bytes.len())
                }
                Reply::Error(error) => {
                    api!(RedisModule_ReplyWithError)(raw, c_string(&error.to_string()).as_ptr())
                }
                Reply::Array(items) => {
                    api!(RedisModule_ReplyWithArray)(raw, items.len() as c_long);
                    items.iter().for_each(|item| self.send(item));
                    OK
                }
                Reply::Flags(flags) => {
                    api!(RedisModule_ReplyWithArray)(raw, flags.len() as c_long);
                    let send = api!(RedisModule_ReplyWithBool);
                    flags.iter().for_each(|&flag| _ = send(raw, c_int::from(flag)));
                    OK
                }
                Reply::Map(fields) => {
                    api!(RedisModule_ReplyWithMap)(raw, fields.len() as c_long);
                    fields
                        .iter()
                        .flat_map(|(name, value)| [name, value])
                        .for_each(|item| self.send(item));
                    OK
                }
            };
        }
    }
}
