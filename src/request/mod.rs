//! One command, from its arguments to its reply.
//!
//! Take `BM.COUNT OR day:[1..3]`. Its `spec` says where the keys are, `locate` finds them among the
//! arguments, and `keys` expands the range to three names. The `guard` has the server check those
//! names. Then `dispatch` calls the handler, which reads `arguments` from a [`Request`], borrows
//! the keys' bytes through `read`, makes any write through a [`Change`], and returns a [`Reply`].

mod arguments;
mod change;
pub mod cluster;
mod command;
pub mod describe;
pub mod dispatch;
mod empty_ranges;
mod expansion;
pub mod formulas;
mod guard;
pub mod io_threads;
mod keys;
mod layout;
mod locate;
mod mistakes;
pub mod number;
mod options;
mod read;
mod reply;
pub mod spec;
mod syntax;
mod transaction;

pub use arguments::Request;
pub use change::{Change, Deadline, Record};
pub use command::Command;
pub use expansion::forget_ranges;
pub use guard::allow_relative_read;
pub use keys::KeyArgument;
pub use options::Options;
pub use reply::Reply;
pub use spec::{Spec, Spelling};
