//! How large the data is. `--users` shrinks every suite alike.

use std::sync::OnceLock;

/// The number of users that the targets are meant for.
pub const FULL: usize = 100_000_000;

static USERS: OnceLock<usize> = OnceLock::new();

/// Rounds down, so that a day is a whole number of 64-bit words.
pub fn parse(text: &str) -> Result<usize, String> {
    let users = text.parse::<usize>().ok().filter(|users| (1_000_000..=FULL).contains(users));
    users.map(|users| users / 64 * 64).ok_or(format!("give a number from 1000000 to {FULL}"))
}

pub fn set_users(users: usize) {
    USERS.set(users).expect("it is set once");
}

pub fn users() -> usize {
    *USERS.get().expect("it is set at the start")
}

/// A size that is `at_full` in a full run.
pub fn scaled(at_full: usize) -> usize {
    (at_full as u128 * users() as u128 / FULL as u128) as usize
}

/// A count as a title gives it: "100 million".
pub fn in_words(count: usize) -> String {
    match count {
        _ if count.is_multiple_of(1_000_000_000) => format!("{} billion", count / 1_000_000_000),
        1_000_000.. => format!("{} million", (count / 100_000) as f64 / 10.0),
        _ => count.to_string(),
    }
}
