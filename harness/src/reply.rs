//! A reply in either protocol, with a compact text form to compare against.

use std::fmt;

use redis::Value;

#[derive(Clone, Debug, PartialEq)]
pub enum Reply {
    Nil,
    Status(String),
    Error(String),
    Integer(i64),
    Double(f64),
    Flag(bool),
    Bytes(Vec<u8>),
    Array(Vec<Reply>),
    Map(Vec<(Reply, Reply)>),
}

impl From<Value> for Reply {
    fn from(value: Value) -> Self {
        match value {
            Value::Nil => Self::Nil,
            Value::Okay => Self::Status("OK".into()),
            Value::SimpleString(text) => Self::Status(text),
            Value::ServerError(error) => Self::Error(
                format!("{} {}", error.code(), error.details().unwrap_or("")).trim_end().into(),
            ),
            Value::Int(number) => Self::Integer(number),
            Value::Double(number) => Self::Double(number),
            Value::Boolean(flag) => Self::Flag(flag),
            Value::BulkString(bytes) => Self::Bytes(bytes),
            Value::VerbatimString { text, .. } => Self::Bytes(text.into()),
            Value::Array(items) | Value::Set(items) | Value::Push { data: items, .. } => {
                Self::Array(items.into_iter().map(Self::from).collect())
            }
            Value::Map(fields) => Self::Map(
                fields.into_iter().map(|(name, value)| (name.into(), value.into())).collect(),
            ),
            other => panic!("unexpected reply {other:?}"),
        }
    }
}

impl Reply {
    /// An integer, or a decimal string.
    #[track_caller]
    pub fn number<T: std::str::FromStr>(&self) -> T {
        self.text().parse().unwrap_or_else(|_| panic!("not a number: {self}"))
    }

    #[track_caller]
    pub fn numbers<T: std::str::FromStr>(&self) -> Vec<T> {
        self.items().iter().map(|item| item.number()).collect()
    }

    /// Without the quotes of a string.
    pub fn text(&self) -> String {
        match self {
            Self::Bytes(bytes) => String::from_utf8_lossy(bytes).into(),
            other => other.to_string(),
        }
    }

    #[track_caller]
    pub fn bytes(&self) -> &[u8] {
        let Self::Bytes(bytes) = self else { panic!("not a string: {self}") };
        bytes
    }

    #[track_caller]
    pub fn items(&self) -> &[Self] {
        let Self::Array(items) = self else { panic!("not an array: {self}") };
        items
    }

    /// A field of a map, in either protocol.
    #[track_caller]
    pub fn field(&self, name: &str) -> &Self {
        let found = match self {
            Self::Map(fields) => {
                fields.iter().find(|field| field.0.text() == name).map(|field| &field.1)
            }
            _ => {
                self.items().chunks(2).find(|field| field[0].text() == name).map(|field| &field[1])
            }
        };
        found.unwrap_or_else(|| panic!("no field {name} in {self}"))
    }

    /// One field of a reply to `INFO`; empty if there is none.
    pub fn info_field(&self, name: &str) -> String {
        let text = self.text();
        let value = text.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(':'));
        value.unwrap_or_default().into()
    }

    pub fn is_error(&self) -> bool {
        matches!(self, Self::Error(_))
    }

    #[track_caller]
    pub fn is_error_about(&self, cause: &str) -> bool {
        matches!(self, Self::Error(text) if text.contains(cause))
    }
}

impl fmt::Display for Reply {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Nil => f.write_str("nil"),
            Self::Status(text) => f.write_str(text),
            Self::Error(text) => write!(f, "(error) {text}"),
            Self::Integer(number) => number.fmt(f),
            Self::Double(number) => number.fmt(f),
            Self::Flag(flag) => flag.fmt(f),
            Self::Bytes(bytes) => write!(f, "\"{}\"", bytes.escape_ascii()),
            Self::Array(items) => {
                write!(f, "[{}]", items.iter().map(Self::to_string).collect::<Vec<_>>().join(", "))
            }
            Self::Map(fields) => {
                let fields = fields.iter().map(|(name, value)| format!("{}: {value}", name.text()));
                write!(f, "{{{}}}", fields.collect::<Vec<_>>().join(", "))
            }
        }
    }
}
