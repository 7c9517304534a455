//! Errors, worded for the person who typed the command.

use std::fmt;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Error {
    /// Stored bytes break their format. The caller knows which key held them.
    Damaged(Damage),
    /// A whole error reply, starting with its code (`ERR`, `OOM`, ...).
    Reply(String),
}

/// What is wrong with a stored value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Damage(pub &'static str);

/// Builds an `ERR` error from a format string.
#[macro_export]
macro_rules! error {
    ($($message:tt)*) => {
        $crate::Error::Reply(format!("ERR {}", format_args!($($message)*)))
    };
}

/// Returns an `ERR` error from the enclosing function.
#[macro_export]
macro_rules! refuse {
    ($($message:tt)*) => {
        return Err($crate::error!($($message)*))
    };
}

impl Error {
    /// Says which key is damaged. Other errors pass through.
    pub fn in_key(self, name: &[u8]) -> Self {
        match self {
            Self::Damaged(Damage(what)) => error!("key {} is damaged: {what}", Quoted(name)),
            other => other,
        }
    }
}

impl From<Damage> for Error {
    fn from(damage: Damage) -> Self {
        Self::Damaged(damage)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Damaged(Damage(what)) => write!(f, "ERR the value is damaged: {what}"),
            Self::Reply(text) => f.write_str(text),
        }
    }
}

impl std::error::Error for Error {}

/// Shows a user's bytes inside a message: quoted, on one line, and cut short if long.
pub struct Quoted<'a>(pub &'a [u8]);

impl fmt::Display for Quoted<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const SHOWN: usize = 128;
        f.write_str("'")?;
        for chunk in self.0[..self.0.len().min(SHOWN)].utf8_chunks() {
            for letter in chunk.valid().chars() {
                match letter {
                    '\\' | '"' | '\'' => write!(f, "{letter}")?,
                    _ => write!(f, "{}", letter.escape_debug())?,
                }
            }
            write!(f, "{}", chunk.invalid().escape_ascii())?;
        }
        f.write_str(if self.0.len() > SHOWN { "...'" } else { "'" })
    }
}
