//! What bitmill should answer, worked out one id at a time. It shares no code with bitmill.
//!
//! A [`Keyspace`] holds sets of ids, some with a number for each. A [`Read`] is a request as data: it prints as the command to
//! send, and [`Read::answer`] gives the reply to expect. A [`Schema`] makes random keys and reads.

mod answer;
mod calendar;
mod fields;
mod formula;
mod keyspace;
mod numbers;
mod random;
mod random_measures;
mod read;
mod reports;
mod runs;
mod scope;
mod sets;
mod targeting;
mod words;

pub use answer::Answer;
pub use calendar::{By, Keys, Range, Unit};
pub use fields::FieldType;
pub use formula::{Expr, Name, Query};
pub use keyspace::{Bitmap, Keyspace, Set};
pub use numbers::{Amount, Numbers};
pub use random::{Motion, Schema};
pub use read::{Page, Read};
pub use reports::*;
pub use runs::Order;
pub use scope::Scope;
pub use sets::Shape;
pub use targeting::Targeting;
