//! The result of a read, in the shape of its reply.

use crate::Decimals;

#[derive(Clone, Debug, PartialEq)]
pub enum Answer {
    Ok,
    Nil,
    Integer(i128),
    Real(f64),
    Text(Vec<u8>),
    List(Vec<Answer>),
    Map(Vec<(&'static str, Answer)>),
}

impl Answer {
    pub fn list(items: impl IntoIterator<Item: Into<Self>>) -> Self {
        Self::List(items.into_iter().map(Into::into).collect())
    }

    pub fn pair(first: impl Into<Self>, second: impl Into<Self>) -> Self {
        Self::List(vec![first.into(), second.into()])
    }

    /// So many units of a number key: an integer, or text with exactly its places.
    pub fn number(units: i128, decimals: Decimals) -> Self {
        if decimals.get() == 0 {
            Self::Integer(units)
        } else {
            Self::Text(decimals.format(units).into())
        }
    }

    /// The two parts of each row, of an answer that is a list of pairs.
    pub fn into_pairs(self) -> impl Iterator<Item = (Self, Self)> {
        let items = |list: Self| if let Self::List(items) = list { items } else { Vec::new() };
        items(self)
            .into_iter()
            .flat_map(move |row| <[Self; 2]>::try_from(items(row)))
            .map(From::from)
    }

    /// About the memory that it takes.
    pub fn size(&self) -> usize {
        size_of::<Self>()
            + match self {
                Self::Text(text) => text.len(),
                Self::List(items) => items.iter().map(Self::size).sum(),
                Self::Map(fields) => {
                    fields.iter().map(|(_, value)| size_of::<&str>() + value.size()).sum()
                }
                _ => 0,
            }
    }
}

impl From<i128> for Answer {
    fn from(number: i128) -> Self {
        Self::Integer(number)
    }
}

impl From<u64> for Answer {
    fn from(number: u64) -> Self {
        Self::Integer(number.into())
    }
}

impl From<Vec<u8>> for Answer {
    fn from(text: Vec<u8>) -> Self {
        Self::Text(text)
    }
}

impl<T: Into<Self>> From<Option<T>> for Answer {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Nil, Into::into)
    }
}
