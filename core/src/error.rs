//! Why a request fails, and the words and error code that its sender sees.

use std::fmt;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Error {
    /// Stored bytes break their format. `key` is filled in by the caller that knows it.
    Damaged { key: Option<Box<[u8]>>, damage: Damage },
    /// The key holds another type of value, which the text may describe.
    WrongType(Option<Box<str>>),
    /// The request is sound, but costs more than is allowed.
    Exceeds(Excess),
    /// The request is at fault. The text names the cause and the remedy.
    Invalid(Fault, Box<str>),
    /// The server does not allow the request here, now, or to this user.
    Denied(Denial),
    /// A whole reply that RedisBloom's clients match letter for letter.
    Verbatim(&'static str),
}

/// What is wrong with a stored value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Damage(pub &'static str);

/// The part of a request that is at fault.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    Argument,
    Range,
    Formula,
    /// The keys do not fit the formula's names.
    Binding,
    /// The options or the ranges of a report do not fit together.
    Report,
    /// Bytes to import, load or merge.
    Data,
    /// A bug in bitmill.
    Internal,
}

/// The limit that a request passes: what it needs, and the most that it may have.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Excess {
    Work { needed: u64, most: u64 },
    Cells { needed: u64, most: usize },
    ValueLen { needed: u64, most: usize },
    NewBytes { needed: usize, most: usize },
    Memory { needed: usize },
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Denial {
    Acl,
    /// Holds the argument whose keys lie in several slots.
    CrossSlot(Box<[u8]>),
    /// Holds a whole reply with its code, such as `MOVED`.
    Reply(Box<str>),
    Migrating,
    ClusterDown,
}

/// Builds an [`Error::Invalid`] from a [`Fault`] and a format string.
#[macro_export]
macro_rules! error {
    ($fault:ident, $($message:tt)*) => {
        $crate::Error::Invalid($crate::Fault::$fault, format!($($message)*).into())
    };
}

/// Returns an [`error!`] from the enclosing function.
#[macro_export]
macro_rules! refuse {
    ($($parts:tt)*) => {
        return Err($crate::error!($($parts)*))
    };
}

impl Error {
    pub const WRONG_TYPE: Self = Self::WrongType(None);

    /// A write for bitmaps has met a number key.
    pub fn not_a_bitmap() -> Self {
        let why = "the key holds numbers; write it with BM.NUMSET, BM.NUMINCRBY or BM.REM, or copy \
                   its members to a bitmap with BM.STORE";
        Self::WrongType(Some(why.into()))
    }

    /// A command for number keys has met a bitmap.
    pub fn not_numbers() -> Self {
        let why = "the key holds a bitmap, which has no numbers; BM.NUMSET and BM.NUMINCRBY create \
                   a number key where there is no key";
        Self::WrongType(Some(why.into()))
    }

    /// Says which key is damaged, unless that is known. Other errors pass through.
    pub fn in_key(self, name: &[u8]) -> Self {
        match self {
            Self::Damaged { key: None, damage } => Self::Damaged { key: Some(name.into()), damage },
            other => other,
        }
    }
}

impl From<Damage> for Error {
    fn from(damage: Damage) -> Self {
        Self::Damaged { key: None, damage }
    }
}

impl From<Excess> for Error {
    fn from(excess: Excess) -> Self {
        Self::Exceeds(excess)
    }
}

impl From<Denial> for Error {
    fn from(denial: Denial) -> Self {
        Self::Denied(denial)
    }
}

/// The whole error reply, starting with its code.
impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Damaged { key: None, damage } => {
                write!(f, "ERR the value is damaged: {}", damage.0)
            }
            Self::Damaged { key: Some(key), damage } => {
                write!(f, "ERR key {} is damaged: {}", Quoted(key), damage.0)
            }
            Self::WrongType(None) => {
                f.write_str("WRONGTYPE Operation against a key holding the wrong kind of value")
            }
            Self::WrongType(Some(why)) => write!(f, "WRONGTYPE {why}"),
            Self::Exceeds(excess) => excess.fmt(f),
            Self::Invalid(_, why) => write!(f, "ERR {why}"),
            Self::Denied(denial) => denial.fmt(f),
            Self::Verbatim(text) => f.write_str(text),
        }
    }
}

impl fmt::Display for Excess {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Work { needed, most } => write!(
                f,
                "ERR the request is estimated at {needed} bytes of work, past bitmill.max-work \
                 ({most}); ask about fewer keys or ids, or raise the setting"
            ),
            Self::Cells { needed, most } => write!(
                f,
                "ERR the reply would hold {needed} cells, past bitmill.max-cells ({most}); ask for \
                 less, or raise the setting"
            ),
            Self::ValueLen { needed, most } => write!(
                f,
                "ERR the value would take {needed} bytes, past the size limit of a string \
                 ({most}); high ids need the sparse encoding"
            ),
            Self::NewBytes { needed, most } => write!(
                f,
                "ERR the request needs {needed} new bytes, past bitmill.max-new-bytes ({most})"
            ),
            Self::Memory { needed } => write!(
                f,
                "OOM the request needs at least {needed} new bytes, more than is left under 'maxmemory'"
            ),
        }
    }
}

impl fmt::Display for Denial {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Acl => f.write_str(
                "NOPERM this user has no permissions to access one of the keys that the arguments \
                 stand for; ACL LOG names it",
            ),
            Self::CrossSlot(argument) => write!(
                f,
                "CROSSSLOT the keys of {} must share its slot; put a {{hash tag}} outside the \
                 brackets, as in active:{{7}}:[2024-06-01..2024-06-30]",
                Quoted(argument)
            ),
            Self::Reply(reply) => f.write_str(reply),
            Self::Migrating => f.write_str("TRYAGAIN the slot of the keys is being migrated"),
            Self::ClusterDown => f.write_str("CLUSTERDOWN The cluster is down"),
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
