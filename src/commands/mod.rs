//! The handlers, by family. Each reads its arguments, lends keys to the core, and builds a reply.

pub mod bitfield;
pub mod bits;
pub mod bloom;
pub mod convert;
pub mod dict;
pub mod fields;
pub mod ids;
pub mod inspect;
pub mod query;
pub mod replay;
pub mod reports;
pub mod store;
