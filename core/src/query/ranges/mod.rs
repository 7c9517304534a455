//! Key ranges: `active:[2024-06-01..2024-06-30]` stands for thirty keys.
//!
//! Take `hits:[today-1..today|step=hour|tz=Asia/Tokyo|utc]` at noon on 2 June 2024 in Tokyo.
//!
//! 1. `pattern` finds the brackets, and `modifiers` reads what follows the first `|`.
//! 2. `bound` turns each bound into a period of the calendar: the local days 1 and 2 June.
//! 3. `resolve` cuts that stretch of time into `steps`: 48 hours, from 15:00 UTC on 31 May.
//! 4. `range` spells a name for each, from `hits:2024-05-31T15` on, in a `layout` or a `format`.
//!
//! A *step* is the period or the number that one key stands for. It is also a row of a report.

mod advice;
mod bound;
mod event_time;
mod format;
mod layout;
mod modifiers;
mod pattern;
mod range;
mod resolve;
mod step;
mod steps;
mod time;
mod unit;

pub use bound::{is_relative, parse_date};
pub use event_time::parse_event_time;
pub use pattern::{KeyPattern, hash_tag, lone_bound};
pub use range::{KeyRange, MAX_NAME_LEN};
pub use step::Step;
pub use steps::Steps;
pub use time::{Clock, Zone};
pub use unit::Unit;
