//! Turns a command into what the server is told of it.

use super::command::{Command, Effect};
use super::spec::{Category, Spelling};
use super::{io_threads, syntax};
use crate::server::register::Description;

/// Describes the command under one of its names, if it has a name of that spelling.
pub fn description(command: &Command, spelling: Spelling) -> Option<Description> {
    let Command { spec, layout, effect, .. } = command;
    let (effect, access) = match effect {
        Effect::Reads => ("readonly", "read"),
        Effect::Grows => ("write deny-oom", "write"),
        Effect::Frees => ("write", "write"),
    };
    let (fast, speed) = if spec.cost.is_fast { (" fast", "fast") } else { ("", "slow") };
    let data = match spec.category {
        Category::Bitmap => "bitmap",
        Category::Hash => "hash",
    };
    Some(Description {
        // The server shows its own commands in lower case, in errors and statistics.
        name: spec.spelled(spelling)?.to_lowercase(),
        flags: format!("{effect}{fast}"),
        categories: format!("{access} {speed} {data}"),
        summary: spec.summary,
        cost: spec.cost.complexity,
        since: if spelling == Spelling::OneDot { "0.2.0" } else { spec.since },
        arity: if layout.is_exact { layout.least as i32 } else { -(layout.least as i32) },
        keys: layout.key_specs(),
        is_asked_for_keys: io_threads::is_asked_for_keys(layout),
        arguments: syntax::arguments(spec.syntax),
    })
}
