//! The Redis module API, made safe. All of this crate's `unsafe` is here, and nothing here knows
//! about bitmill's commands.
//!
//! The wrappers in `redis-module` are not used: some panic on binary names or on types newer than
//! the crate, and its argument and reply vectors cost more than a small command does.

#[macro_use]
mod api;

mod affinity;
mod allocator;
mod blocked;
mod call;
pub mod config;
mod context;
pub mod entry;
mod events;
mod handle;
mod hash_key;
mod keyspace;
mod memory;
pub mod product;
pub mod register;
mod send;
mod string_key;
mod text;
mod tracking;
mod turns;
mod unloading;

pub use allocator::{allocated, peak_allocated};
pub use blocked::{Blocked, ClientId, OnLeaving};
pub use call::Refusal;
pub use context::{Access, Context};
pub use events::OnChange;
pub use hash_key::{HashKey, HashView};
pub use keyspace::{Event, Keyspace, OpenKey};
pub use string_key::{BeforeWrite, StringKey};
pub use text::{OwnedText, Text};
pub use turns::{OnTurn, Turn, Turns};
