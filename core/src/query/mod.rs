//! From the text of a request to its meaning: which keys, and which formula over them.

pub mod formula;
pub mod inputs;
pub mod lookup;
pub mod periods;
pub mod ranges;
