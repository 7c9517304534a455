//! Spelling out the arguments of a command.

use std::fmt::Display;

pub fn joined<T: Display>(items: impl IntoIterator<Item = T>, between: &str) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(between)
}

pub fn option(word: &str, value: Option<impl Display>) -> String {
    value.map_or(String::new(), |value| format!("{word} {value}"))
}

pub fn flag(word: &str, is_given: bool) -> &str {
    if is_given { word } else { "" }
}
