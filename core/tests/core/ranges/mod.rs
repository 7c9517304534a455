//! Key ranges, the periods that they merge into, and one user's days across them.

mod attendance;
mod calendars;
mod expand;
mod spelling;
