//! What a handler answers. Nothing is sent until it returns, so an error never follows half a
//! reply.

use std::ffi::CStr;

use bitmill_core::Error;
use bitmill_core::engine::Answer;

use crate::server::{Context, OwnedText};

pub enum Reply {
    Nil,
    Status(&'static CStr),
    Integer(i64),
    Double(f64),
    /// A boolean in RESP3, and 1 or 0 in RESP2.
    Flag(bool),
    Bytes(Vec<u8>),
    /// A string that the server has already copied.
    Text(OwnedText),
    Array(Vec<Reply>),
    /// An array of flags.
    Flags(Vec<bool>),
    /// Names and their values. RESP2 has no maps, and gets them as one flat array.
    Map(Vec<(Reply, Reply)>),
    Error(Error),
    /// The handler has blocked the client, and answers it later.
    Later,
}

impl Reply {
    pub const OK: Self = Self::Status(c"OK");

    pub fn array<T: Into<Self>>(items: impl IntoIterator<Item = T>) -> Self {
        Self::Array(items.into_iter().map(Into::into).collect())
    }

    pub fn map(fields: impl IntoIterator<Item = (&'static str, Self)>) -> Self {
        Self::Map(fields.into_iter().map(|(name, value)| (name.into(), value)).collect())
    }

    pub fn send(&self, context: &Context) {
        match self {
            Self::Nil => context.send_nil(),
            Self::Status(text) => context.send_status(text),
            Self::Integer(number) => context.send_integer(*number),
            Self::Double(number) => context.send_double(*number),
            Self::Flag(flag) => context.send_flag(*flag),
            Self::Bytes(bytes) => context.send_bytes(bytes),
            Self::Text(text) => context.send_bytes(text.bytes()),
            Self::Array(items) => {
                context.start_array(items.len());
                items.iter().for_each(|item| item.send(context));
            }
            Self::Flags(flags) => {
                context.start_array(flags.len());
                flags.iter().for_each(|&flag| context.send_flag(flag));
            }
            Self::Map(fields) => {
                context.start_map(fields.len());
                for (name, value) in fields {
                    name.send(context);
                    value.send(context);
                }
            }
            Self::Error(error) => context.send_error(&error.to_string()),
            Self::Later => {}
        }
    }
}

/// A number that RESP's signed 64 bits cannot hold is sent as a decimal string.
macro_rules! from_numbers {
    ($($number:ty),*) => {$(
        impl From<$number> for Reply {
            fn from(number: $number) -> Self {
                let as_text = |_| Self::Bytes(number.to_string().into());
                i64::try_from(number).map_or_else(as_text, Self::Integer)
            }
        }
    )*};
}
from_numbers!(u64, u128, i128, usize);

impl From<Answer> for Reply {
    fn from(answer: Answer) -> Self {
        match answer {
            Answer::Ok => Self::OK,
            Answer::Nil => Self::Nil,
            Answer::Integer(number) => number.into(),
            Answer::Real(number) => Self::Double(number),
            Answer::Text(bytes) => Self::Bytes(bytes),
            Answer::List(items) => Self::array(items),
            Answer::Map(fields) => {
                Self::map(fields.into_iter().map(|(name, value)| (name, value.into())))
            }
        }
    }
}

impl From<i64> for Reply {
    fn from(number: i64) -> Self {
        Self::Integer(number)
    }
}

/// A `bool` is sent as the integer 1 or 0 in either protocol, unlike [`Reply::Flag`].
impl From<bool> for Reply {
    fn from(bit: bool) -> Self {
        Self::Integer(bit.into())
    }
}

impl From<Vec<u8>> for Reply {
    fn from(bytes: Vec<u8>) -> Self {
        Self::Bytes(bytes)
    }
}

impl From<&[u8]> for Reply {
    fn from(bytes: &[u8]) -> Self {
        Self::Bytes(bytes.into())
    }
}

impl From<&str> for Reply {
    fn from(text: &str) -> Self {
        text.as_bytes().into()
    }
}

impl<T: Into<Self>> From<Option<T>> for Reply {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Nil, Into::into)
    }
}
