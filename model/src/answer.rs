//! A reply, whatever the protocol.

use std::fmt;

#[derive(Clone, Debug, PartialEq)]
pub enum Answer {
    Nil,
    Number(i128),
    Real(f64),
    Text(String),
    List(Vec<Answer>),
    /// The refusal of a formula that is true for ids in no key at all.
    Unbounded,
    /// The refusal to read a number key as packed fields.
    WrongType,
}

impl Answer {
    pub fn list<T: Into<Self>>(items: impl IntoIterator<Item = T>) -> Self {
        Self::List(items.into_iter().map(Into::into).collect())
    }

    pub fn pair(first: impl Into<Self>, second: impl Into<Self>) -> Self {
        Self::List(vec![first.into(), second.into()])
    }

    /// Names and values in turn, as RESP2 sends a map.
    pub fn map<const N: usize>(fields: [(&str, Self); N]) -> Self {
        Self::list(fields.into_iter().flat_map(|(name, value)| [name.into(), value]))
    }
}

macro_rules! from_numbers {
    ($($number:ty),*) => {$(
        impl From<$number> for Answer {
            fn from(number: $number) -> Self {
                Self::Number(number as i128)
            }
        }
    )*};
}

from_numbers!(bool, i32, i64, u64, usize, i128, u128);

impl From<&str> for Answer {
    fn from(text: &str) -> Self {
        Self::Text(text.into())
    }
}

impl From<String> for Answer {
    fn from(text: String) -> Self {
        Self::Text(text)
    }
}

impl<T: Into<Self>> From<Option<T>> for Answer {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Nil, Into::into)
    }
}

impl fmt::Display for Answer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Nil => f.write_str("nil"),
            Self::Number(number) => number.fmt(f),
            Self::Real(number) => number.fmt(f),
            Self::Text(text) => write!(f, "{text:?}"),
            Self::List(items) => {
                write!(f, "[{}]", items.iter().map(Self::to_string).collect::<Vec<_>>().join(", "))
            }
            Self::Unbounded => f.write_str("(error) no bounds"),
            Self::WrongType => f.write_str("(error) WRONGTYPE"),
        }
    }
}
